"""Each lane makes a part of the proposal. Here the parts become the whole: one card, granted all at once."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from membrane.policy.letters import is_letter
from membrane.policy.refund.actions import JOB
from membrane.policy.refund.history import PAYOUT_LIST
from membrane.policy.refund.letters import Letters
from membrane.state.base import Json, Reason, digest
from membrane.state.case import Status
from membrane.state.proposal import Action, Change, EffectState, Fact, Proposal, Report
from membrane.state.refund.arguments import OrderArgs


def news(name: str, deed: Action, state: EffectState, letters: Letters, *paragraphs: str | None, to: str) -> Action:
    """A mail that goes out once the deed is in that state."""
    return letters.mail(name, *paragraphs, to=to, reports=Report(action=deed.name, state=state))


@dataclass(frozen=True, kw_only=True)
class Part:
    outcome: Status = Status.COMPLETED
    reason: Reason
    label: str
    to: str  # An order's details go to the order's own address, or nowhere.
    says: Sequence[str | None] = ()  # What is true at once, for the first mail.
    letter: str | None = None  # That mail's name, if this is the only part.
    letter_args: Json = field(default_factory=dict)  # What is filled into that mail as it leaves.
    first: Action | None = None  # It must succeed before anything is said or done.
    deeds: Sequence[Action] = ()
    news: Sequence[Action] = ()  # The mails that tell how the deeds go.
    facts: Sequence[Fact] = ()
    holds: Sequence[Reason] = ()
    context: Sequence[Change] = ()
    changes: Sequence[Change] = ()


def why_not_beside(parts: Sequence[Part], part: Part) -> Reason | None:
    """Why one case can't hold it as well as the others."""
    deeds = [deed for each in (*parts, part) for deed in each.deeds]
    if len({deed.money.currency for deed in deeds if deed.money}) > 1:
        return Reason(code="two_currencies", text="One case can move only one currency.")
    changing = (deed for deed in deeds if not (deed.money or "case" in deed.args or deed.tool == JOB))
    changed = [OrderArgs.of(deed).order or deed.tool for deed in changing]
    if len(set(changed)) < len(changed):
        return Reason(code="two_changes", text="The mail asks for two changes to one order, or for one twice.")
    if parts and part.to != parts[0].to:
        text = "One case can write to only one address. Drop the other asks first, as with keep=0."
        return Reason(code="two_addresses", text=text)
    return None


def compose(
    parts: Sequence[Part],
    letters: Letters,
    *,
    basis: Json,
    holds: Sequence[Reason] = (),
    evidence: Sequence[str] = (),
    is_an_appeal: bool = False,
    follows_an_answer: bool = False,
) -> Proposal:
    to = parts[0].to
    parts = [_told_at_once(part, letters) for part in parts] if len(parts) > 1 else parts
    says = [*dict.fromkeys(filter(None, (paragraph for part in parts for paragraph in part.says)))]
    closing = letters.fill("anything_else")
    says.sort(key=lambda paragraph: paragraph == closing)
    if len(parts) > 1 and says and any(part.news and not any(part.says) for part in parts):
        says = [*(paragraph for paragraph in says if paragraph != closing), letters.fill("separately")]
    # Named by its words, a mail is sent anew only if a later proposal has something else to say.
    name = f"{parts[0].letter}{letters.again}" if len(parts) == 1 and parts[0].letter else f"answer {digest(says)[:6]}"
    before_all = [*{part.first.name: part.first for part in parts if part.first}.values()]
    letter, filled_in = letters.mail(name, *says, to=to), _filled_in(parts)
    letter = letter.model_copy(
        update={"args": letter.args | filled_in, "after": before_all[-1].name if before_all else None}
    )
    said = [letter] if says and to else []
    told = [mail for part in parts for mail in part.news if to or not is_letter(mail)]
    return Proposal(
        outcome=_outcome(parts),
        pending=Status.REFUND_PENDING,
        reason=Reason(code=parts[0].reason.code, text=" ".join(part.reason.text for part in parts)),
        actions=(*before_all, *said, *(deed for part in parts for deed in part.deeds), *told),
        facts=tuple({digest([f.tool, f.args]): f for part in parts for f in part.facts}.values()),
        holds=tuple(dict.fromkeys([*holds, *(hold for part in parts for hold in part.holds)])),
        follows_up=follows_an_answer or all(_may_follow_up(part, is_an_appeal=is_an_appeal) for part in parts),
        label="+".join(sorted({part.label for part in parts})),
        context=once_each(parts),
        changes=tuple(row for part in parts for row in part.changes),
        evidence=tuple(dict.fromkeys(evidence)),
        basis=basis,
    )


def _told_at_once(part: Part, letters: Letters) -> Part:
    """What goes on a list, for finance or staff, is sure to be under way. So the one letter can say that."""
    listed = {d.name for d in part.deeds if (d.by_staff or d.tool == PAYOUT_LIST) and not (d.awaits or d.after)}
    notices = [
        m for m in part.news if m.reports and m.reports.action in listed and m.reports.state is EffectState.PENDING
    ]
    says = [*part.says, *map(letters.words_of, notices)]
    return replace(part, says=says, news=[mail for mail in part.news if mail not in notices])


def _filled_in(parts: Sequence[Part]) -> Json:
    args = {name: value for part in parts for name, value in part.letter_args.items()}
    links = [*dict.fromkeys(order for part in parts for order in part.letter_args.get("links", ()))]
    return args | {"links": links} if links else args


def _may_follow_up(part: Part, *, is_an_appeal: bool) -> bool:
    """Whoever writes again about a decision is not refused unseen, and an appeal gives nothing unseen."""
    return part.outcome is not Status.DENIED and not (is_an_appeal and part.deeds)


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
            if row.what.startswith(("Order ", "Clause ", "Rule ")):
                run = [] if row in runs else runs.setdefault(row, [])
            run.append(row)
    return tuple(row for run in runs.values() for row in run)
