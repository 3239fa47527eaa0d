"""What is proposed for an agent's call, and how it stands."""

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime
from decimal import Decimal

from membrane.policy.calls import UNDO, last_word, to_undo
from membrane.state.base import Json, Reason, digest
from membrane.state.case import CLOSED, Answer, CaseRow, Event, Status
from membrane.state.money import Money, decimals
from membrane.state.proposal import UNDONE, Action, Change, Effect, EffectState, Proposal, Quorum, Use
from membrane.state.tool_calls import GUARD, RESPOND, TOOL_CALLS, CallTerms, Guarded, Standing

CALL = "call"  # The name of its one action.
DONE_BEFORE, NEEDS_ANSWER, CHANGED = "done_before", "needs_answer", "tool_changed"

Ending = tuple[Status, Reason]

_EDITED = Reason(code="answered_by_person", text="A person changed the arguments.")
_DONE_MEANWHILE = Reason(code=DONE_BEFORE, text="Another case has made the same call meanwhile.")
_UNSEEN = re.compile(
    r"\r(?!\n)|[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\xad\u061c\u200b\u200e\u200f\u2028-\u202e\u2060-\u2069\ufeff"
    r"\U000e0000-\U000e007f]"
)


def terms_in(events: Sequence[Event]) -> CallTerms | None:
    """None if the case has been erased."""
    noted = next((event.data for event in reversed(events) if event.kind == GUARD), None)
    return (
        CallTerms(**{name: value for name, value in noted.items() if name in CallTerms.model_fields}) if noted else None
    )


def arguments_now(terms: CallTerms, answer: Answer | None) -> Json:
    return dict(answer.fields.get("arguments", terms.arguments) if answer else terms.arguments)


def sameness(tool: str, requester: str, arguments: Json) -> str:
    """The resource that each such call takes a share of."""
    return f"{TOOL_CALLS}:same:{digest([tool, requester, loosely(arguments)])}"


def loosely(value: object) -> object:
    """A model may write one value as 20, 20.0 or "20"."""
    if isinstance(value, dict):
        return {key: loosely(item) for key, item in value.items() if item is not None}
    if isinstance(value, list | tuple):
        return [loosely(item) for item in value]
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def money_of(guarded: Guarded, arguments: Json) -> Money | Reason | None:
    if not (guarded.amount and guarded.currency):
        return None
    given, currency = arguments.get(guarded.amount), str(arguments.get(guarded.currency, guarded.currency)).upper()
    with suppress(ArithmeticError, ValueError):
        money = Money.of(Decimal(str(given)).scaleb(-decimals(currency) * guarded.minor_units), currency)
        if money.minor >= 0 and re.fullmatch("[A-Z]{3}", currency):
            return money
    return Reason(code="bad_amount", text=f"{guarded.amount}: {str(given)[:40]} {currency[:20]} is no amount of money.")


def drafted(
    tool: str,
    terms: CallTerms,
    *,
    requester: str,
    answer: Answer | None,
    expires_at: datetime | None = None,
    twins: Sequence[Effect] = (),
    namesakes: Sequence[Effect] = (),
) -> Proposal | Ending:
    """`twins` are the same call in other cases, and `namesakes` those with its key. Each has, or may have, happened."""
    if answer and answer.rejects:
        why = Reason(code="rejected", text=f"Rejected by {answer.by}. {answer.fields['reason']}".strip())
        return Proposal(outcome=Status.DENIED, reason=why, actions=())
    if answer and RESPOND in answer.fields:
        return Status.COMPLETED, Reason(code="responded", text=f"{answer.by} answered in the tool's place.")
    arguments = arguments_now(terms, answer)
    rows = tuple(_row(name, terms.arguments.get(name, value), value) for name, value in arguments.items())
    if terms.tier == 1:
        why = Reason(code="kept", text=f"{tool} has run. Denying or closing this case undoes it.")
        return Proposal(outcome=Status.COMPLETED, reason=why, actions=(), label=tool, changes=rows)
    if not (answer or "approve" in terms.allowed_decisions):
        return Status.NEEDS_REVIEW, Reason(code=NEEDS_ANSWER, text=f"{tool} does not run as the model asked for it.")
    if isinstance(money := money_of(terms, arguments), Reason):
        return Status.DENIED, money
    if isinstance(quorum := _quorum(terms, requester), Reason):
        return Status.DENIED, quorum
    # A grant covers one more such call than its card told of.
    limit = None if terms.repeatable else len(twins) + 1
    share = Use(resource=sameness(tool, requester, arguments), quantity=1, limit=limit, excess=_DONE_MEANWHILE)
    args = {"arguments": arguments} | ({"namesakes": len(namesakes)} if namesakes else {})
    known = {"About": terms.description, "Expires": f"{expires_at:%Y-%m-%d at %H:%M} UTC" if expires_at else ""}
    holds = [
        _warning("The same call", twins) or _warning("A call with the same key", namesakes),
        Reason(code=CHANGED, text=terms.changed) if terms.changed else None,
        _EDITED if answer else None,
        Reason(code="needs_approvers", text=f"It needs {quorum}.") if quorum else None,
    ]
    return Proposal(
        outcome=Status.COMPLETED,
        pending=Status.WAITING,
        reason=Reason(code="done", text=f"{tool} has run."),
        actions=(Action(name=CALL, tool=tool, args=args, text=f"Run {tool}", money=money, uses=(share,)),),
        holds=tuple(filter(None, holds)),
        quorum=quorum,
        label=tool,
        context=tuple(Change(what=what, after=text) for what, text in known.items() if text),
        changes=rows,
        basis=arguments,
    )


def standing(case: CaseRow, terms: CallTerms | None, effect: Effect | None, events: Sequence[Event]) -> Standing:
    """`effect` is its last attempt. A call of tier 1 has none, since its events tell of it."""
    is_rejected = bool(case.answer and case.answer.rejects)
    if case.answer and (RESPOND in case.answer.fields or case.answer.fields.get("reply")):
        return Standing.ANSWERED
    if effect and effect.state not in UNDONE:
        return {EffectState.SUCCEEDED: Standing.RAN, EffectState.PENDING: Standing.UNDER_WAY}.get(
            effect.state, Standing.APPROVED if case.status is Status.RUNNING else Standing.IN_DOUBT
        )
    if terms and terms.tier == 1:
        once = last_word(events, str(case.about.get("clause")), {"arguments": terms.arguments})
        if is_rejected and to_undo(events) and case.status in (Status.RUNNING, Status.WAITING):
            return Standing.APPROVED
        if "value" in once or once.get("begun"):
            return Standing.RAN if "value" in once else Standing.IN_DOUBT
        if any(event.kind == UNDO for event in events):
            return Standing.UNDONE
    if case.status is Status.NEEDS_APPROVAL or case.reason.code == NEEDS_ANSWER:
        return Standing.WAITING
    if case.status in (Status.RUNNING, Status.WAITING) and not is_rejected:
        return Standing.APPROVED
    return Standing.NOT_RUN if is_rejected or case.status in CLOSED else Standing.FAILED


def shown(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def visible(argument: object) -> str:
    """For its approver. One with characters that a page would hide, drop or reorder is written as escaped JSON."""
    if not _UNSEEN.search(text := shown(argument)):
        return text
    return _UNSEEN.sub(lambda found: json.dumps(found[0])[1:-1], json.dumps(argument, ensure_ascii=False))


def _row(name: str, was: object, now: object) -> Change:
    return Change(what=name, before=visible(was) if was != now else "", after=visible(now))


def _quorum(guarded: Guarded, requester: str) -> Quorum | Reason | None:
    if guarded.approvals == 1 and not guarded.approvers:
        return None
    quorum = Quorum(count=guarded.approvals, among=guarded.approvers, but=requester)
    if guarded.approvers and len(set(guarded.approvers) - {requester}) < guarded.approvals:
        return Reason(code="too_few_approvers", text=f"It needs {quorum}, so it can never be approved.")
    return quorum


def _warning(what: str, earlier: Sequence[Effect]) -> Reason | None:
    if not earlier:
        return None
    last = max(earlier, key=lambda effect: effect.created_at)
    verb = "was already done" if last.state is EffectState.SUCCEEDED else "may already have been done"
    text = f"{what} {verb}, on {last.created_at:%Y-%m-%d at %H:%M} UTC, in case {last.case}."
    return Reason(code=DONE_BEFORE, text=f"{text} Approving this one does it again.")
