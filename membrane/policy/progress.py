"""How far a granted proposal has come, judged by the ledger alone."""

from collections.abc import Collection, Mapping, Sequence
from datetime import UTC, datetime, timedelta

from membrane.policy.letters import QUESTIONS, is_a_deed
from membrane.state.base import Reason
from membrane.state.case import Status
from membrane.state.proposal import UNDONE, Action, Confirmation, Effect, EffectState, Proposal, Receipt

OUTCOMES = "[what became of each action]"  # Stands for those lines in a mail's body.
OVERDUE = "overdue"  # The reason of a case whose outside event has not come in time.

FOR_STAFF = "for_staff"  # And of one that waits for a job to be done by hand.
TOLD_AS = {
    EffectState.SUCCEEDED: "done",
    EffectState.PENDING: "pending",
    EffectState.BLOCKED: "pending",
    EffectState.UNKNOWN: "pending",
    EffectState.FAILED: "failed",
    EffectState.WAIVED: "dropped",
}
PARTLY_DONE = "partly_done"
ON_HOLD = "on_hold"  # And of one that does nothing until its requester's later word has been read.
OTHERWISE = "otherwise"  # The `result` of a payment that failed, and that a person then made in another way.
GIVEN_UP = "given_up"  # Why an action was waived, unless its effect's `result` says otherwise.
_TOLD = (EffectState.SUCCEEDED, EffectState.WAIVED)
_PASSED = (EffectState.SUCCEEDED, EffectState.SKIPPED)
# A card refund that has succeeded can still fail for about 30 days.
_WATCH = timedelta(days=35)
LONGEST_WAIT = timedelta(days=1)  # So a time further ahead was written by a clock that was wrong.
AT_ONCE = datetime(1970, 1, 1, tzinfo=UTC)  # Due, whatever the clock says.


def is_due(action: Action, effects: Mapping[str, Effect], confirmed: Collection[str]) -> bool:
    """Whether `action` is to be tried now. `effects` has each action's last attempt."""
    own = effects.get(action.name)
    untried = own is None or own.state is EffectState.VOID
    if action.tells:
        outcomes = _outcomes(action, effects)
        return outcomes is not None and (
            untried or bool(own and own.state in _TOLD and own.action.args["told"] != outcomes)
        )
    if action.reports:
        other = effects.get(action.reports.action)
        if other is None or other.state is not action.reports.state:
            return False
        # What we told of an attempt that has since failed says nothing of this one.
        return untried or bool(own and own.state in _TOLD and own.seq < other.seq)
    earlier = effects.get(action.after or "")
    if not untried or (action.after and not (earlier and (earlier.state in _PASSED or is_made_up_for(earlier)))):
        return False
    return action.awaits is None or action.awaits.name in confirmed


def as_sent(action: Action, effects: Mapping[str, Effect]) -> Action:
    """The action with what the ledger says filled in."""
    own = effects.get(action.name)
    if not action.tells:
        same = own if own and action.sequel and own.action.sequel == action.sequel else None
        is_repeated = same and (same.state in _TOLD or same.action.args["body"] == action.sequel)
        return action.model_copy(update={"args": {**action.args, "body": action.sequel}}) if is_repeated else action
    outcomes = _outcomes(action, effects) or ""
    body = action.sequel if own and own.action.args["told"] != outcomes else action.args["body"]
    return action.model_copy(
        update={"args": {**action.args, "body": body.replace(OUTCOMES, outcomes), "told": outcomes}}
    )


def _outcomes(action: Action, effects: Mapping[str, Effect]) -> str | None:
    """None while it is too early to say."""
    if not all(name in effects and effects[name].state in TOLD_AS for name in action.tells):
        return None
    return "\n".join(lines[TOLD_AS[effects[name].state]] for name, lines in action.tells.items())


def status_now(proposal: Proposal, effects: Mapping[str, Effect], confirmed: Collection[str]) -> tuple[Status, Reason]:
    """The status that is true now. Trouble comes first, so that nothing hides it from a person."""
    begun = {effect.state: effect for effect in reversed(list(effects.values())) if not is_made_up_for(effect)}
    if trouble := begun.get(EffectState.UNKNOWN) or begun.get(EffectState.FAILED):
        verb = "may or may not have happened" if trouble.state is EffectState.UNKNOWN else "failed"
        text = f'"{trouble.action.text}" {verb}. {trouble.detail}'
        return Status.NEEDS_REVIEW, Reason(
            code=f"{trouble.action.name.partition(' in ')[0]}_{trouble.state}", text=text
        )
    if blocked := begun.get(EffectState.BLOCKED):
        return Status.NEEDS_REVIEW, Reason(code=f"{blocked.action.name}_blocked", text=blocked.detail)
    if EffectState.SENDING in begun or any(is_due(a, effects, confirmed) for a in proposal.actions):
        return Status.RUNNING, Reason(code="in_flight", text="Waiting to learn how a call to a provider ended.")
    if chores := [effect.action for effect in in_doubt(effects)]:
        text = " ".join(f'Do this by hand, then record {chore.name}: "{chore.text}".' for chore in chores)
        return Status.NEEDS_REVIEW, Reason(code=FOR_STAFF, text=text)
    if event := awaited(proposal, confirmed):
        return event.status, event.reason or Reason(
            code="waiting", text=f"It goes on once the {event.name} is confirmed."
        )
    if pending := begun.get(EffectState.PENDING):
        return proposal.pending, Reason(code="pending", text=pending.detail)
    if dropped := [effect for effect in effects.values() if effect.state is EffectState.WAIVED]:
        return _with_some_dropped(proposal, effects, dropped)
    return proposal.outcome, proposal.reason


def _with_some_dropped(
    proposal: Proposal, effects: Mapping[str, Effect], dropped: Sequence[Effect]
) -> tuple[Status, Reason]:
    deeds = [effect for effect in effects.values() if is_a_deed(effect.action) and not effect.action.only_prepares]
    done = [effect for effect in deeds if effect.state is EffectState.SUCCEEDED]
    why = " ".join(dict.fromkeys(effect.detail for effect in dropped))
    text = f"Not done: {'; '.join(effect.action.text for effect in dropped)}. {why}".strip()
    if not done and (first := next((effect for effect in deeds if effect in dropped), None)):
        return Status.CALLED_OFF, Reason(code=why_waived(first), text=text)
    is_unpaid = proposal.outcome is Status.REFUNDED and not any(effect.action.money for effect in done)
    return Status.COMPLETED if is_unpaid else proposal.outcome, Reason(code=PARTLY_DONE, text=text)


def why_waived(effect: Effect) -> str:
    return effect.result if isinstance(effect.result, str) else GIVEN_UP


def awaited(proposal: Proposal, confirmed: Collection[str]) -> Confirmation | None:
    """The first outside event that has yet to come."""
    return next((a.awaits for a in proposal.actions if a.awaits and a.awaits.name not in confirmed), None)


def questions_asked(effects: Mapping[str, Effect]) -> int:
    asked = (effects[name] for name in QUESTIONS if name in effects)
    return sum(effect.state is not EffectState.VOID for effect in asked)


def next_check(effect: Effect, state: EffectState, *, now: datetime, polled: bool) -> datetime | None:
    """When to ask the provider again: at once while it is open, and ever more rarely afterwards."""
    if state is EffectState.SENDING or (polled and state in (EffectState.PENDING, EffectState.BLOCKED)):
        return AT_ONCE
    age = now - effect.created_at
    may_change = state is EffectState.UNKNOWN or (polled and (state is EffectState.SUCCEEDED or effect.vouched))
    return now + min(age / 4, LONGEST_WAIT) if may_change and age < _WATCH else None


def may_be_under_way(effect: Effect, timeout: timedelta, now: datetime) -> bool:
    return -LONGEST_WAIT < now - effect.sent_at < timeout


def overrules(receipt: Receipt, effect: Effect) -> bool:
    """A person's word stands until the provider shows the opposite."""
    opposite = receipt.state is not EffectState.UNKNOWN and (receipt.state in UNDONE) != (effect.state in UNDONE)
    return opposite or not effect.vouched or effect.state is EffectState.PENDING


def in_doubt(effects: Mapping[str, Effect]) -> list[Effect]:
    """What a person may settle, once the case has come to them."""
    doubtful = (EffectState.UNKNOWN, EffectState.FAILED, EffectState.SENDING)
    open_ = (effect for effect in effects.values() if not is_made_up_for(effect))
    return [e for e in open_ if e.state in doubtful or (e.state is EffectState.PENDING and e.action.by_staff)]


def is_made_up_for(effect: Effect) -> bool:
    """It has failed, and its fallback takes over. So it is never tried again."""
    return effect.state is EffectState.FAILED and effect.action.fallback is not None
