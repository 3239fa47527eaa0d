"""What the lines of a lost time mean for a case. It happened, whatever the database says, and doubt holds."""

import re
from collections import Counter
from collections.abc import Sequence

from membrane.state.base import Json, Reason, digest
from membrane.state.case import CaseRow
from membrane.state.journal import GOODS, JournalLine, fingerprint
from membrane.state.proposal import IN_A_PARCEL, UNDONE, Action, Effect, EffectState, Grant, Proposal, Receipt
from membrane.state.request import Request

RESTORED = "restored"  # The code of each such doubt.
STAND_IN = "lost-"  # Before a lost case's id, it is the id of the request that stands in for it.
TO_GIVE_WHAT_IS_OWED = "To give what is owed, answer this case with the order, the clause, those items and that amount."
UNSURE = "It may have been done in a time that the database has lost."
WROTE_AGAIN = "wrote again"  # The name of the doubt that a lost request casts on its sender's earlier ones.
_NUMBER = re.compile(r"(?=.*\d)[#\w-]{1,30}")  # Whatever else was typed there may be a person's.
_OPEN = (EffectState.SENDING, EffectState.PENDING)
_UNDER_WAY = (EffectState.SUCCEEDED, EffectState.PENDING)


def may_have_happened(line: JournalLine) -> bool:
    """Whether a journal or a provider tells of this effect, and not of its failure."""
    return line.kind == "effect" and line.state not in UNDONE


def has_given(line: JournalLine) -> bool:
    """Whether it is a payment or a job that somebody has been handed."""
    return may_have_happened(line) and line.irreversible and not line.is_only_promised


def is_owed(line: JournalLine) -> bool:
    """Whether it was promised, and nobody has it to do."""
    has_failed = line.kind == "effect" and line.irreversible and line.state is EffectState.FAILED
    return line.kind == "promise" or line.is_only_promised or has_failed


def still_open(lines: Sequence[JournalLine]) -> list[JournalLine]:
    """Of one case's lines, the payments and jobs that were owed or under way when the journal ends."""
    last = {line.name: line for line in lines if line.kind == "promise" or (line.effect and line.irreversible)}
    withdrawn = {line.proposal for line in lines if line.kind == "withdrawal"}
    found = (line for line in last.values() if is_owed(line) or line.state in _OPEN)
    return [line for line in found if line.kind != "promise" or line.proposal not in withdrawn]


def sent_by(sender: str) -> str:
    """On the line of a request, so that a restore can tell whose word it has lost."""
    return f"from:{digest(sender)}"


def arrival_of(request: Request, graph: str, opened_from: CaseRow | None) -> Json:
    """What its line says of a case's first request. No mailbox brings back a form, or a case that the desk has
    `opened_from` another, so those have their order's number too.
    """
    order = request.fields.get("order") if request.channel == "form" else None
    line: Json = {"resources": (sent_by(request.sender),)}
    if opened_from:
        order = (order or opened_from.about.get("order")) if opened_from.graph == graph else None
        line = {"reference": opened_from.id}
    return line | ({"graph": graph, "order": str(order)} if _NUMBER.fullmatch(str(order or "")) else {})


def undecided_form(lines: Sequence[JournalLine]) -> JournalLine | None:
    """The line of a case's form about an order, if nothing shows that it was decided."""
    is_decided = any(line.proposal or line.kind in ("withdrawal", "erasure") for line in lines)
    return None if is_decided else next((line for line in lines if line.kind == "request" and line.order), None)


def unheard_word(lines: Sequence[JournalLine]) -> JournalLine | None:
    """Of the lines of a case that is still here, the last word of its customer's, if nothing has come of that yet."""
    telling = [line for line in lines if line.kind == "request" or line.proposal or line.name == WROTE_AGAIN]
    return telling[-1] if telling and telling[-1].kind == "request" and not telling[-1].resources else None


def doubt_of_a_later_word(case: str, word: JournalLine, owed: Sequence[JournalLine] = ()) -> JournalLine:
    """It shares what is `owed`, and so reaches whichever case comes to give that."""
    resources = tuple(dict.fromkeys(name for line in owed for name in line.resources))
    return JournalLine(kind="doubt", name=WROTE_AGAIN, at=word.at, case=case, resources=resources)


def is_of_a_parcel(line: JournalLine) -> bool:
    """Whether it is a part that was split off a granted return, and so is in no proposal from before."""
    return line.kind == "effect" and line.money is not None and IN_A_PARCEL in line.name


def told(line: JournalLine) -> str:
    """Of something that may have happened or is owed, and is not in the ledger."""
    if line.state is EffectState.WAIVED:
        return f"This was left to a reviewer, or called off: {line}."
    if line.kind == "request":
        about = f" about order {line.order}" if line.order else ""
        if line.reference:
            return f"A case{about} that was opened from case {line.reference} is not in the database."
        return f"A request{about} that came on {line.at:%Y-%m-%d at %H:%M} UTC is not in the database."
    if line.kind == "promise":
        return f"This was promised for when the goods, or whatever else it awaits, have come: {line}."
    if line.state is EffectState.FAILED:
        return f"This was tried and failed, so it may still be owed: {line}."
    if line.is_only_promised:
        return f"This was promised, but no batch is known to have had it, so it may still be owed: {line}."
    if line.state is EffectState.PENDING:
        return f"This was begun, and the database has lost the record of it: {line}."
    return f"This was done, and the database has lost the record of it: {line}."


def doubts(case: str, lines: Sequence[JournalLine], proposal: Proposal | None) -> list[Reason]:
    """`lines` are in no row of the ledger. The case's own for this very proposal are no doubt: it takes them up."""
    texts = []
    for line in lines:
        when = f"{line.at:%Y-%m-%d %H:%M} UTC"
        if line.kind == "doubt" and line.name == WROTE_AGAIN:
            texts.append(
                f"Its customer wrote again on {when}, perhaps to take it back, and the database has lost their words. "
                "First look in the mailbox, or ask them."
            )
        elif line.kind == "doubt":
            texts.append(
                f"The database has lost some of what was done before {when}, and this may have been dealt with then. "
                "First look at finance's batches and the sent mail."
            )
        elif line.kind == "withdrawal":
            texts.append(f"This was changed, rejected or dismissed on {when}, and the database has lost how.")
        elif line.state is EffectState.WAIVED and line.money and line.case == case:
            texts.append(
                f"This was called off: {line}. An approval only records that. To give it, reopen the case then."
            )
        elif not (may_have_happened(line) or is_owed(line)):
            continue
        elif line.case != case:
            texts.append(f"Case {line.case}: {told(line)}")
        elif (line.proposal or line.money) and not _is_of(line, proposal):
            texts.append(told(line))  # With neither, it was an acknowledgement or a message from staff.
    return [Reason(code=RESTORED, text=text) for text in dict.fromkeys(texts)]


def conflict(lines: Sequence[JournalLine], proposal: Proposal) -> str | None:
    """Why the proposal can't be approved. `lines` are its case's own, and in no row of the ledger."""
    same = {fingerprint(action) for action in proposal.actions}
    for line in lines:
        if has_given(line) and line.action not in same and not _is_of(line, proposal):
            return (
                f"This case has given something already, of which the database has lost the record: {line}. "
                "If it was edited first, make the same edit again. Otherwise dismiss it."
            )
    return None


def stand_in(line: JournalLine) -> Request:
    """The request that takes the place of this line's case, which is lost whole."""
    about = {"order": line.order or None}
    return Request(
        id=STAND_IN + line.case, sender="", channel="form", verified=False, received_at=line.at, text="", about=about
    )


def stands_in_for(request_id: str, sender: str) -> str | None:
    """The lost case whose place such a request takes."""
    return request_id.removeprefix(STAND_IN) if request_id.startswith(STAND_IN) and not sender else None


def beyond_the_debt(lines: Sequence[JournalLine], proposal: Proposal) -> str | None:
    """Why a stand-in's proposal can't be approved. `lines` are those of the case that it stands in for."""
    if undecided_form(lines):
        return None
    if not (unfinished := still_open(lines)):
        return "Nothing is owed any more. Dismiss this case."
    if not (owed := [line for line in unfinished if is_owed(line) or line.is_a_job]):
        return (
            f"This is under way already: {unfinished[0]}. Once it is through, dismiss this case. "
            "If finance could not pay it, first mark this case with `membrane payouts failed`."
        )
    sums = [line.money for line in owed if line.money]
    if proposal.money and len(sums) == len(owed) and proposal.money.minor > sum(each.minor for each in sums):
        return (
            f"The lost case owed only {' and '.join(map(str, sums))}. If another case on this order has given that "
            "since, dismiss this one. Otherwise edit the amount."
        )
    goods = sum((Counter[str](line.kept.get(GOODS, {})) for line in owed), Counter[str]())
    if goods and any(Counter[str](action.args.get(GOODS, {})) - goods for action in proposal.actions):
        return f"This covers more goods than the lost case did: {'; '.join(map(str, owed))}. Name only those items."
    return None


def grant_of(lines: Sequence[JournalLine], proposal: Proposal) -> Grant | None:
    """The one that it must have had, if its case's `lines` show that it was begun."""
    is_begun = any(line.effect and _is_of(line, proposal) for line in lines)
    return Grant(digest=proposal.digest, kind="owner", by="somebody, as the journal shows") if is_begun else None


def confirmed(lines: Sequence[JournalLine], proposal: Proposal) -> list[str]:
    """The outside events that must have come, since actions which await them were begun."""
    begun = {line.name for line in lines if line.effect and _is_of(line, proposal)}
    return [action.awaits.name for action in proposal.actions if action.awaits and action.name in begun]


def _is_of(line: JournalLine, proposal: Proposal | None) -> bool:
    return proposal is not None and line.proposal == proposal.digest


def earlier_attempt(lines: Sequence[JournalLine], action: Action, own: Sequence[Effect]) -> JournalLine | None:
    """The lost attempt that stands in the way of a new one. `own` has the case's effects."""
    entered = {effect.id for effect in own}
    told_of = [effect for effect in own if action.reports and effect.action.name == action.reports.action][-1:]
    for retry in (effect for effect in told_of if effect.attempt > 1):  # What was said before it was of another.
        began = next((line.at for line in lines if line.effect == retry.id), retry.created_at)
        lines = [line for line in lines if line.at >= began]
    named = [line for line in lines if line.effect and line.name == action.name and line.effect not in entered]
    # One that failed, or was given up, stays so until a person says otherwise.
    if same := [line for line in named if line.action == fingerprint(action) and line.state is not EffectState.VOID]:
        return same[-1]
    for line in reversed([line for line in named if line.state not in UNDONE]):
        since = [effect for effect in own if effect.created_at > line.at]
        if line.is_only_promised or any(effect.action.name == action.name for effect in since):
            continue  # Nobody has it, or a person has been asked about it.
        is_news = any(not effect.vouched and effect.state in _UNDER_WAY for effect in since)
        if line.irreversible or not (line.action or is_news):
            return line
    return None


def as_it_stands(line: JournalLine, action: Action) -> Receipt | None:
    """What a new row for `action` starts as, given that earlier attempt. None if its provider is to be asked."""
    if not line.action:
        return Receipt(state=EffectState.UNKNOWN, detail=f"{UNSURE} It has not been done since.")
    if line.action != fingerprint(action):
        text = f"The database has lost the record of {line}. This one differs from that, and has not been sent."
        return Receipt(state=EffectState.UNKNOWN, detail=text)
    if line.state in (EffectState.SUCCEEDED, EffectState.UNKNOWN, EffectState.FAILED, EffectState.WAIVED):
        assert line.state
        return Receipt(state=line.state, reference=line.reference, detail="So the journal says.")
    return None
