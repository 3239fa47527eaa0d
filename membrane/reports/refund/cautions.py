"""What somebody must know before they let a case's money go: a later mail, a colleague's note, and who has taken it."""

from collections.abc import Sequence

from membrane.checkpoints.database import Transaction
from membrane.checkpoints.refund.payouts import Payout
from membrane.checkpoints.refund.stories import held_by, why_on_hold, words_holding
from membrane.checkpoints.search import NOTE
from membrane.policy.arrival import arrival
from membrane.policy.refund.actions import TAKE_BACK
from membrane.policy.refund.alarms import flag_for
from membrane.state.case import CLOSED, CaseRow, Status
from membrane.state.proposal import Action, EffectState

_SHOWN = 300  # Characters of a note.


def hold_on(tx: Transaction, case: CaseRow, actions: Sequence[Action] | None = None) -> str | None:
    """Why those actions wait. By default they are all that the case has yet to do."""
    if actions is None:
        current, effects = tx.proposals.current(case), tx.ledger.latest(case.id)
        proposed = current.proposal.actions if current and case.status not in CLOSED else ()
        over = (EffectState.SUCCEEDED, EffectState.WAIVED)
        actions = [a for a in proposed if not (a.name in effects and effects[a.name].state in over)]
    on_orders = (
        a
        for a in actions
        if (a.money or a.by_staff) and all(isinstance(a.args.get(n), str) for n in ("order", "customer", "payment"))
    )
    return next(filter(None, (why_on_hold(tx, case, action) for action in on_orders)), None)


def holds_up(tx: Transaction, case: CaseRow) -> str | None:
    """For a later word. Whoever closes it lets the earlier case go on, whatever they have told the customer."""
    if case.status is Status.NEEDS_APPROVAL and (current := tx.proposals.current(case)):
        taken_back = [action for action in current.proposal.actions if action.tool == TAKE_BACK]
        has_more = any(action.money and not action.after for action in current.proposal.actions)
        if taken_back and has_more:
            return (
                f"If you deny this, case {taken_back[0].args['case']} goes on. To refuse only one ask, drop that one."
            )
    if case.status is Status.NEEDS_REVIEW and (held := held_by(tx, case)):
        return f"Case {held[0].id} goes on once this is decided: {held[1].text}. If it shouldn't, stop it first."
    return None


def deadline_of(tx: Transaction, case: CaseRow) -> str | None:
    """Of a request for a person's data."""
    is_one = "data" in case.about.get("flags", ()) and case.status not in CLOSED
    return flag_for("data", arrival(tx.requests.of(case.id)[0], case)).text if is_one else None


def cautions(tx: Transaction, case: CaseRow, actions: Sequence[Action] | None = None, *, to: str = "") -> list[str]:
    """`to` is whoever is told, and needn't hear that they have taken the case themselves."""
    notes = [event for event in tx.cases.events(case.id) if event.kind == NOTE]
    said = [f"{note.data.get('by')} noted: “{' '.join(note.text.split())[:_SHOWN]}”" for note in notes]
    taken = f"{case.taken_by} has taken this case." if case.taken_by not in (None, to) else None
    said = [*filter(None, [deadline_of(tx, case)]), *said]
    return [
        *filter(None, [hold_on(tx, case, actions) or (actions is None and holds_up(tx, case)) or None, *said, taken])
    ]


def cautions_on(tx: Transaction, row: Payout) -> list[str]:
    """For finance."""
    case, wait = tx.cases.get(row.case), why_to_wait(tx, row)
    return [wait, *cautions(tx, case, ())] if wait else cautions(tx, case, [row.action])


def why_to_wait(tx: Transaction, row: Payout) -> str | None:
    """A row that finance has already can't be held, so they are asked to wait."""
    is_theirs = row.batch and row.state is EffectState.PENDING
    if is_theirs and (later := words_holding(tx, tx.cases.get(row.case), row.action)):
        return f"The customer has written since, in case {later[0].case.id}. Don't pay this until that is decided."
    return None
