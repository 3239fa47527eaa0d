"""A card: what a person needs to decide one case. It is drawn from the proposal's data, for any graph."""

import re

from pydantic import Field

from membrane.checkpoints.database import Transaction
from membrane.checkpoints.home_values import TRACES
from membrane.policy.arrival import is_reopening
from membrane.state.base import Frozen, Json
from membrane.state.case import UNDECIDED, Case, CaseRow
from membrane.state.proposal import Action, Effect, EffectState, Grant, Proposal
from membrane.state.request import Request
from membrane.state.tool_calls import TOOL_CALLS

_RECENT, _SHOWN = 30, 500  # Of a sender's cases, and characters of what they wrote.


class Card(Frozen):
    case: Case
    linked_to: str | None
    requests: list[Request]
    proposal: Proposal | None
    grant: Grant | None
    effects: list[Effect]
    trace: str | None = None  # A link to its latest run in LangSmith.
    related: dict[str, str] = Field(default_factory=dict)  # A warning about each linked case that bears on this one.

    @property
    def terms(self) -> Json:
        """What a person may edit."""
        if self.proposal and self.proposal.basis:
            return self.proposal.basis
        return {"order": self.case.order, "clause": self.case.clause, "items": None}

    def _repr_markdown_(self) -> str:
        """For a notebook."""
        return self.markdown()

    def markdown(self, notice: str | None = None) -> str:
        parts = [f"**Not taken:** {_text(notice)}"] if notice else []
        parts.append(f"**{_text(self.case.status)}**: {_text(self.case.detail)}")
        parts += map(_text, self.related.values())
        for request in self.requests:
            parts.append(f"{_text(request.sender)} ({'verified' if request.verified else 'not verified'}) wrote:")
            parts.append(_block(f"{request.subject}\n\n{request.text}"))
            if request.full_text:
                parts += ["In full, with what is not evidence:", _block(request.full_text)]
        if self.case.suggestions:
            parts.append(f"Suggested: {_text(', '.join(self.case.suggestions))}")
        if self.proposal:
            parts.append(f"Proposed to end as **{_text(self.proposal.outcome)}**: {_text(self.proposal.reason.text)}")
            changes = (*self.proposal.context, *self.proposal.changes)
            parts.append(
                "\n".join(f"- {_text(c.what)}: {_text(c.before and f'{c.before} → ')}{_text(c.after)}" for c in changes)
            )
            for action in self.proposal.actions:
                parts.append(_text(action.text + condition(action)))
                parts.append(_block(str(action.args["body"])) if "body" in action.args else "")
        return "\n\n".join(filter(None, parts))


def card_of(tx: Transaction, case: CaseRow) -> Card:
    proposal, grant = tx.proposals.current(case) or (None, None)
    return Card(
        case=case.public(),
        linked_to=case.linked_to,
        requests=tx.requests.ever(case.id, thanks_too=True),
        proposal=proposal,
        grant=grant,
        effects=tx.ledger.of(case.id),
        trace=_trace(tx, case),
        related=_related(tx, case),
    )


def _related(tx: Transaction, case: CaseRow) -> dict[str, str]:
    """Whoever works on one of a sender's cases must know of the others that bear on it."""
    found = {}
    for other in tx.cases.of_sender(case.sender, most=_RECENT):
        if other.id == case.linked_to and other.status in UNDECIDED:
            found[other.id] = f"Their earlier case {other.id} is still open, as {other.status}. {other.reason.text}"
        elif other.linked_to == case.id and other.id != case.about.get("child"):
            words = " ".join(" ".join(request.text for request in tx.requests.of(other.id)).split())[:_SHOWN]
            what = f"They have written again, “{words}”" if words else "A part of it goes on elsewhere"
            what = "It was reopened" if is_reopening(other.referral) else what
            found[other.id] = f"{what}: see case {other.id}, which is {other.status}."
        elif other.id != case.id and _are_open_on_one_order(case, other):
            found[other.id] = f"Case {other.id} is about this order too, and is {other.status}. Give nothing twice."
        elif other.id != case.id and _are_open_calls_of_one_tool(case, other):
            found[other.id] = f"They have also asked for this tool in case {other.id}, which is {other.status}."
    return found


def _are_open_on_one_order(*both: CaseRow) -> bool:
    """A remedy that waits for approval or for a return is in no ledger yet, so neither knows of the other."""
    orders = {str(case.about.get("order") or "") for case in both}
    return len(orders) == 1 and "" not in orders and all(case.status in UNDECIDED for case in both)


def _are_open_calls_of_one_tool(*both: CaseRow) -> bool:
    """A user who changes their mind leaves the first card open."""
    tools = {case.about.get("clause") for case in both}
    return len(tools) == 1 and all(case.graph == TOOL_CALLS and case.status in UNDECIDED for case in both)


def _trace(tx: Transaction, case: CaseRow) -> str | None:
    traces = [event.data["trace"] for event in tx.cases.events(case.id) if "trace" in event.data]
    if not traces:
        return None
    project, _, run = traces[-1].rpartition("/")
    address = tx.home_values.get(TRACES + project)
    return f"{address}/r/{run}" if address else None


def condition(action: Action) -> str:
    if action.instead_of:
        return f", only if {action.instead_of} fails"
    if action.when:
        return f", if {action.when}"
    if action.reports and action.reports.state is EffectState.WAIVED:
        return f", only if the {action.reports.action} is given up"
    if action.reports:
        verb = "is" if action.reports.state is EffectState.PENDING else "has"
        return f", once the {action.reports.action} {verb} {action.reports.state}"
    return f", once the {action.awaits.name} is confirmed" if action.awaits else ""


def _text(words: str) -> str:
    return re.sub(r"([\\`*_\[\]<>&!|~$#:@])", r"\\\1", re.sub(r"\s", " ", words))


def _block(words: str) -> str:
    """Indented, which no text can break out of."""
    return "\n".join(f"    {line}" for line in words.strip().splitlines())
