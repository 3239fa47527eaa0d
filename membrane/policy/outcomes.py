"""What counts as the same decision."""

from membrane.state.base import Json, Reason, digest
from membrane.state.case import Status
from membrane.state.journal import GOODS
from membrane.state.proposal import EffectState, Proposal
from membrane.state.ruling import Outcome

_WORDING = ("subject", "body", "refusal")
# Of a remedy, or of the instructions for its return. They decide nothing, and earlier records don't have them.
_PARTICULARS = ("clause", "goods", "wanted", "return_days", "language", "links", "store_mails")


def proposed(proposal: Proposal, about: Json, held: Reason | None) -> Outcome:
    actions = [
        (action.tool, _deciding(action.args))
        for action in proposal.actions
        if not (action.reports and action.reports.state is EffectState.WAIVED)  # It decides nothing.
    ]
    return Outcome(
        outcome=proposal.outcome,
        reason=proposal.reason.code,
        label=proposal.label,
        money=proposal.money,
        held=held and held.code,
        details=digest([actions, _content(about)])[:8],
    )


def ended(status: Status, why: Reason, about: Json) -> Outcome:
    return Outcome(outcome=status, reason=why.code, details=digest(_content(about))[:8])


def _deciding(args: Json) -> Json:
    left_out = (*_WORDING, *_PARTICULARS) if GOODS in args or "return_days" in args else _WORDING
    return {name: value for name, value in args.items() if name not in left_out}


def _content(about: Json) -> list[object]:
    return [about.get("result"), about.get("findings")]
