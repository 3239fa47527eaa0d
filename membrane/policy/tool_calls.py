"""What is proposed for an agent's call."""

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from decimal import Decimal

from membrane.state.base import Json, Reason, digest
from membrane.state.case import Answer, Status
from membrane.state.money import Money, decimals
from membrane.state.proposal import Action, Change, Effect, EffectState, Proposal, Use
from membrane.state.tool_calls import RESPOND, TOOL_CALLS, Guarded

CALL = "call"  # The name of its one action.
DONE_BEFORE, NEEDS_ANSWER = "done_before", "needs_answer"

Ending = tuple[Status, Reason]

_EDITED = Reason(code="answered_by_person", text="A person changed the arguments.")
_DONE_MEANWHILE = Reason(code=DONE_BEFORE, text="Another case has made the same call meanwhile.")


def arguments_now(asked: Json, answer: Answer | None) -> Json:
    return dict(answer.fields.get("arguments", asked) if answer else asked)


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
    tool: str, asked: Json, guarded: Guarded, *, requester: str, answer: Answer | None, before: Sequence[Effect]
) -> Proposal | Ending:
    """`before` has the same call's effects in other cases, unless they are known not to have happened."""
    if answer and answer.rejects:
        why = Reason(code="rejected", text=f"Rejected by {answer.by}. {answer.fields['reason']}".strip())
        return Proposal(outcome=Status.DENIED, reason=why, actions=())
    if answer and RESPOND in answer.fields:
        return Status.COMPLETED, Reason(code="responded", text=f"{answer.by} answered in the tool's place.")
    arguments = arguments_now(asked, answer)
    rows = tuple(
        Change(what=name, before=shown(asked[name]) if asked.get(name, value) != value else "", after=shown(value))
        for name, value in arguments.items()
    )
    if guarded.tier == 1:
        why = Reason(code="kept", text=f"{tool} has run. Denying or closing this case undoes it.")
        return Proposal(outcome=Status.COMPLETED, reason=why, actions=(), label=tool, changes=rows)
    if not (answer or "approve" in guarded.allowed_decisions):
        return Status.NEEDS_REVIEW, Reason(code=NEEDS_ANSWER, text=f"{tool} does not run as the model asked for it.")
    if isinstance(money := money_of(guarded, arguments), Reason):
        return Status.DENIED, money
    # A grant covers one more such call than its card told of.
    limit = None if guarded.repeatable else len(before) + 1
    share = Use(resource=sameness(tool, requester, arguments), quantity=1, limit=limit, excess=_DONE_MEANWHILE)
    call = Action(name=CALL, tool=tool, args={"arguments": arguments}, text=f"Run {tool}", money=money, uses=(share,))
    return Proposal(
        outcome=Status.COMPLETED,
        reason=Reason(code="done", text=f"{tool} has run."),
        actions=(call,),
        holds=(*map(_warning, before[-1:]), *[_EDITED] * bool(answer)),
        label=tool,
        changes=rows,
        basis=arguments,
    )


def shown(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _warning(effect: Effect) -> Reason:
    verb = "was already done" if effect.state is EffectState.SUCCEEDED else "may already have been done"
    text = f"The same call {verb}, on {effect.created_at:%Y-%m-%d at %H:%M} UTC, in case {effect.case}."
    return Reason(code=DONE_BEFORE, text=f"{text} Approving this one does it again.")
