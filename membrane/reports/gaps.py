"""What a person must look into after the database has lost a time."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import NamedTuple

from membrane.checkpoints.database import Transaction
from membrane.policy import gaps
from membrane.state.case import AT_THE_GATE, CLOSED, CaseRow
from membrane.state.journal import Gap, JournalLine
from membrane.state.proposal import EffectState


class Finding(NamedTuple):
    """Something that a person should look into."""

    case: str  # Empty if it is about no one case.
    text: str

    def __str__(self) -> str:
        return f"Case {self.case}: {self.text}" if self.case else self.text


def unaccounted(tx: Transaction, gap: Gap, *, next_batch: int) -> Iterator[Finding]:
    if gap.is_blind:
        yield Finding(
            "",
            f"No journal here is sure to tell of all that was done from {gap.since:%Y-%m-%d %H:%M} to "
            f"{gap.until:%Y-%m-%d %H:%M} UTC. Ask finance which batches they got in that time, and look at the sent "
            f"mail. The next batch is number {next_batch}.",
        )
        if names := [user.name for user in tx.users.all()]:
            yield Finding("", f"Users have the rights and passwords that they had before. Check: {', '.join(names)}.")
    by_case: dict[str, list[JournalLine]] = {}
    for line in tx.lost.all():
        if line.kind != "user":
            by_case.setdefault(line.case, []).append(line)
        elif line.at >= gap.since and not tx.users.get(line.name):
            why = "their rights, password or token had changed since, or they had been removed"
            yield Finding("", f"The user {line.name} is shut out, as {why}. `membrane users add` lets them in again.")
    for name, lines in by_case.items():
        case = tx.cases.get(name) if tx.cases.exists(name) else None
        yield from (Finding(name, text) for text in dict.fromkeys(_of_a_case(tx, case, lines, gap)))


def unlisted(tx: Transaction) -> Iterator[str]:
    """Why the payout list may not show all that finance has yet to pay."""
    if tx.lost.is_unreconciled:
        yield f"This list may be out of date. {tx.home_values.why_paused()}"
    for line in tx.lost.all() if tx.lost.gap else ():
        if line.batch and line.state is EffectState.PENDING and not tx.lost.is_in_the_ledger(line):
            yield f"Finance also has this, whose row the database has lost: {line}."


def _of_a_case(tx: Transaction, case: CaseRow | None, lines: Sequence[JournalLine], gap: Gap) -> Iterator[str]:
    unfinished = gaps.still_open(lines)
    for line in lines:
        if line.kind == "request" and (case is None or _last_heard(tx, case) < line.at):
            yield gaps.told(line)
        elif line.kind == "erasure" and case and case.sender:
            yield f"It was erased, and is back. Run `membrane forget {case.sender}` again."
        elif line.kind == "withdrawal" and case and case.status in AT_THE_GATE:
            yield "It was changed, rejected or dismissed since, and needs a decision again."
        elif (gaps.may_have_happened(line) or line in unfinished) and not tx.lost.is_in_the_ledger(line):
            is_taken_up = case and line.proposal and line.proposal == case.digest
            is_settled = case and case.status in CLOSED and case.updated_at >= gap.until
            stand_in = tx.lost.stand_in_for(line.case)
            is_settled_elsewhere = (stand_in and tx.cases.get(stand_in).status in CLOSED) or (
                gaps.is_owed(line) and tx.lost.settled_under(line.case)
            )
            if not (is_taken_up or is_settled or is_settled_elsewhere) and (line.proposal or line.money or not case):
                yield gaps.told(line)
        elif line.name == gaps.WROTE_AGAIN and not (case and case.status in CLOSED):
            yield gaps.doubts(line.case, [line], None)[0].text
        elif line.kind == "doubt" and case and case.status not in CLOSED:
            yield f"It may have gone further since. {_what_is_open(tx, case)}".strip()


def _last_heard(tx: Transaction, case: CaseRow) -> datetime:
    event = tx.cases.last_event(case.id, "input")
    return event.at if event else case.updated_at  # One that was forgotten has no such event.


def _what_is_open(tx: Transaction, case: CaseRow) -> str:
    proposal, _ = tx.proposals.current(case) or (None, None)
    done = {name for name, effect in tx.ledger.latest(case.id).items() if effect.state is EffectState.SUCCEEDED}
    left = [action.text for action in (proposal.actions if proposal else ()) if action.name not in done]
    return f"Find out about: {'; '.join(dict.fromkeys(left))}." if left else ""
