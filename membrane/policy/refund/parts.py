"""Each lane makes a part of the proposal. Here the parts become the whole: one card, granted all at once."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from membrane.policy.refund.letters import Letters
from membrane.state.base import Json, Reason, digest
from membrane.state.case import Status
from membrane.state.proposal import Action, Change, EffectState, Fact, Proposal, Report


class News(NamedTuple):
    """A mail that goes out once the action of that name is in that state."""

    name: str
    action: str
    state: EffectState
    paragraphs: Sequence[str | None]


@dataclass(frozen=True, kw_only=True)
class Part:
    outcome: Status = Status.COMPLETED
    reason: Reason
    label: str
    to: str  # An order's details go to the order's own address, or nowhere.
    says: Sequence[str | None] = ()  # What is true at once, for the first mail.
    letter: str | None = None  # That mail's name, if this is the only part.
    deeds: Sequence[Action] = ()
    news: Sequence[News] = ()
    facts: Sequence[Fact] = ()
    holds: Sequence[Reason] = ()
    context: Sequence[Change] = ()
    changes: Sequence[Change] = ()


def given_up(job: Action, what: str, letters: Letters) -> list[News]:
    """A customer who was told that staff would do `what` also hears if they won't."""
    words = letters.fill("outcome_dropped", action=what)
    return [News(f"{job.name} given up", job.name, EffectState.WAIVED, [words])] if job.by_staff else []


def compose(
    parts: Sequence[Part],
    letters: Letters,
    *,
    basis: Json,
    holds: Sequence[Reason] = (),
    evidence: Sequence[str] = (),
) -> Proposal:
    to = parts[0].to
    says = [*dict.fromkeys(filter(None, (paragraph for part in parts for paragraph in part.says)))]
    closing = letters.fill("anything_else")
    says.sort(key=lambda paragraph: paragraph == closing)
    if len(parts) > 1 and says and any(part.news and not any(part.says) for part in parts):
        says = [*(paragraph for paragraph in says if paragraph != closing), letters.fill("separately")]
    # Named by its words, a mail is sent anew only if a later proposal has something else to say.
    name = f"{parts[0].letter}{letters.again}" if len(parts) == 1 and parts[0].letter else f"answer {digest(says)[:6]}"
    first = [letters.mail(name, *says, to=to)] if says and to else []
    news = [
        letters.mail(each.name, *each.paragraphs, to=to, reports=Report(action=each.action, state=each.state))
        for part in parts
        for each in part.news
        if to
    ]
    return Proposal(
        outcome=_outcome(parts),
        pending=Status.REFUND_PENDING,
        reason=Reason(code=parts[0].reason.code, text=" ".join(part.reason.text for part in parts)),
        actions=(*first, *(deed for part in parts for deed in part.deeds), *news),
        facts=tuple({digest([f.tool, f.args]): f for part in parts for f in part.facts}.values()),
        holds=tuple(dict.fromkeys([*holds, *(hold for part in parts for hold in part.holds)])),
        follows_up=all(part.outcome is Status.COMPLETED and not part.deeds for part in parts),
        label="+".join(sorted({part.label for part in parts})),
        context=once_each(parts),
        changes=tuple(row for part in parts for row in part.changes),
        evidence=tuple(dict.fromkeys(evidence)),
        basis=basis,
    )


def _outcome(parts: Sequence[Part]) -> Status:
    """It is "refunded" only if all that it gives is money back."""
    giving = {part.outcome for part in parts if any(deed.money for deed in part.deeds)}
    outcomes = giving or {part.outcome for part in parts if part.label} or {Status.COMPLETED}  # A reply has no label.
    return outcomes.pop() if len(outcomes) == 1 else Status.COMPLETED


def once_each(parts: Sequence[Part]) -> tuple[Change, ...]:
    """An order is described by a run of rows that starts with its number. Two asks about it would repeat that."""
    runs: dict[Change, list[Change]] = {}
    for part in parts:
        run: list[Change] = []
        for row in part.context:
            if row.what.startswith(("Order ", "Clause ")):
                run = [] if row in runs else runs.setdefault(row, [])
            run.append(row)
    return tuple(row for run in runs.values() for row in run)
