"""After a restore: bringing the database in line with what the journals and the providers say was done meanwhile.

What they tell of is taken up, and not done again. What nothing accounts for goes to a person. It sends nothing.
"""

import uuid
from collections.abc import Collection, Iterator, Sequence

from membrane import handling
from membrane.bootstrap import Services
from membrane.checkpoints.arrivals import admit, has_acted, pass_on, take_up_again
from membrane.checkpoints.database import Database, Transaction
from membrane.checkpoints.refund.payouts import Payouts
from membrane.checkpoints.review import give_up_waiting
from membrane.errors import ConfigError, Outage
from membrane.policy import gaps
from membrane.policy.arrival import REOPENED
from membrane.policy.progress import AT_ONCE
from membrane.policy.refund.history import name_of
from membrane.reports.gaps import Finding, unaccounted
from membrane.state.base import Reason
from membrane.state.case import AT_THE_GATE, CLOSED, CaseRow, Status
from membrane.state.journal import Gap, JournalLine
from membrane.state.proposal import Effect, EffectState, Proposal, Receipt
from membrane.state.refund.story import PASSED_ON
from membrane.state.request import Request
from membrane.tools.refund.payers import CLOCKS_DIFFER

_UNKNOWN_BATCHES = 100  # Numbers that are skipped, since finance may hold batches that nothing here tells of.
_OPEN = (EffectState.SENDING, EffectState.PENDING)


def reconcile(services: Services) -> list[Finding]:
    """Doing it again changes nothing, and says what is still unaccounted for."""
    db = services.db
    db.check_the_journals()
    with db.read() as tx:
        gap = tx.lost.gap
    if gap is None:
        return []
    findings = list(_ask_the_providers(services, gap))
    if not gap.is_reconciled:
        _take_up(db, gap)
    with db.read() as tx:
        return [*findings, *unaccounted(tx, gap, next_batch=Payouts(tx.session).last_batch() + 1)]


def queue_what_is_unfinished(services: Services) -> list[CaseRow]:
    """Opens a case for a person in place of each that is lost whole: an undecided form, or an unfinished remedy."""
    with services.db.read() as tx:
        names = dict.fromkeys(line.case for line in (tx.lost.all() if tx.lost.gap else ()))
        gone = [name for name in names if not (tx.cases.exists(name) or tx.lost.stand_in_for(name))]
        unfinished = [_unfinished(tx, name) for name in gone if not tx.lost.settled_under(name)]
    return [_stand_in(services, lines) for lines in unfinished if lines and lines[0].graph in services.graphs]


def _unfinished(tx: Transaction, case: str) -> list[JournalLine]:
    """One that was opened for goods which came back has the lines of those, unless their return goes on anew."""
    lines = tx.lost.of(case)
    if (owed := gaps.still_open(lines)) or not (request := gaps.undecided_form(lines)):
        return owed
    parcels = [line for line in tx.lost.unentered(request.reference or "") if gaps.is_of_a_parcel(line)]
    if parcels and tx.cases.exists(parcels[0].case):
        return []
    return [request, *(line for line in parcels if line.state is EffectState.WAIVED)]


def _stand_in(services: Services, lines: Sequence[JournalLine]) -> CaseRow:
    first = lines[0]
    if first.kind == "request" and first.reference:
        advice = "Goods had come back unsettled, or staff had reopened that case. Find out, and answer this one."
    elif first.kind == "request":
        advice = "It was undecided. Look in the sent mail, or ask the customer what it was for, and answer this case."
    elif any(gaps.is_owed(line) or line.is_a_job for line in lines):
        advice = gaps.TO_GIVE_WHAT_IS_OWED
    else:
        advice = "Record finance's word with `membrane payouts paid` or `failed`, or dismiss it once it is through."
    why = " ".join([f"Case {first.case} is lost.", *map(gaps.told, lines), advice])
    referral = Reason(code=REOPENED, text=why)  # It was promised, so a window that has closed since is no bar.
    source = _source(services, first.graph)
    case = admit(
        services.db,
        first.graph,
        gaps.stand_in(first),
        level_setting=services.level_setting,
        source=source,
        referral=referral,
    )
    return handling.run(services, case.id)


def _source(services: Services, graph: str) -> str | None:
    try:
        return handling.prepare(services, graph)
    except ConfigError:  # As when the export is named only on the command line.
        return None


def _ask_the_providers(services: Services, gap: Gap) -> Iterator[Finding]:
    """Keeps their word on each refund of ours that is in neither the ledger nor a journal."""
    from membrane.tools.refund import connect

    try:
        payers = connect.payers(services.connectors)
    except ConfigError as error:
        payers = []
        yield Finding("", f"No provider could be asked for its refunds. {error}")
    for payer in payers:
        try:
            made = payer.made_since(gap.since - CLOCKS_DIFFER)
        except Outage as error:
            yield Finding("", f"{name_of(payer.name)} could not be asked for its refunds. {error}")
            continue
        with services.db.write() as tx:
            known = {line.effect for line in tx.lost.all()}
            lines = [
                JournalLine(kind="effect", irreversible=True, **refund._asdict())
                for refund in made
                if refund.effect not in known
            ]
            if payer.name == "stripe":  # It lists every refund. Shopify may not show an old order's.
                lines += _failed_since(tx, payer.name, {refund.effect for refund in made}, gap)
            tx.lost.add(line for line in lines if not tx.lost.is_in_the_ledger(line))


def _failed_since(tx: Transaction, payer: str, standing: Collection[str], gap: Gap) -> list[JournalLine]:
    """A line for each refund that the payer had accepted, as a journal tells, and no longer shows as `standing`."""
    accepted = (line for line in tx.lost.all() if line.tool == payer and line.reference and line.at >= gap.since)
    return [
        JournalLine(kind="effect", at=tx.now, case=line.case, effect=line.effect, state=EffectState.FAILED)
        for line in accepted
        if gaps.may_have_happened(line) and line.effect not in standing
    ]


def _take_up(db: Database, gap: Gap) -> None:
    with db.read() as tx:
        lines, told = tx.lost.all(), tx.lost.with_news()
    with db.write() as tx:
        _doubt_what_lost_words_follow(tx, lines)
    open_cases = []
    for seen in db.cases():
        open_cases += [seen.id] * (seen.status not in CLOSED and "order" in seen.about)
        if seen.id in told or seen.status not in CLOSED:
            with db.write() as tx:
                _take_up_case(tx, tx.cases.get(seen.id, lock=True), gap, has_news=seen.id in told)
                tx.session.lines.clear()  # None of it is news to a journal, and another copy would take it for such.
    with db.write() as tx:
        _hold_for_lost_words(tx, lines, open_cases)
        tx.session.lines.clear()
        payouts = Payouts(tx.session)
        last = max([payouts.last_batch(), *(line.batch or 0 for line in lines)])
        payouts.skip_to(last + _UNKNOWN_BATCHES if gap.is_blind else last)
        if tx.lost.gap == gap:
            tx.lost.set_gap(gap.model_copy(update={"is_reconciled": True}))
            tx.lost.note_as_taken_up()


def _doubt_what_lost_words_follow(tx: Transaction, lines: Sequence[JournalLine]) -> None:
    """For the earlier requests that no case can hold: those that are undecided, and those that are lost themselves."""
    words = [line for line in lines if line.kind == "request" and line.resources and not tx.cases.exists(line.case)]
    latest = {line.resources[0]: line for line in words}
    doubts = [
        gaps.doubt_of_a_later_word(line.case, last, owed)
        for line in words
        if (last := latest[line.resources[0]]).case != line.case
        and (owed := [each for each in gaps.still_open(tx.lost.of(line.case)) if gaps.is_owed(each) or each.is_a_job])
    ]
    for case in tx.cases.page(AT_THE_GATE, after=None, size=tx.cases.count(AT_THE_GATE)) if latest else ():
        word = latest.get(gaps.sent_by(case.sender))
        if word and word.at >= case.created_at and "order" in case.about and not tx.lost.of(case.id):
            doubts.append(gaps.doubt_of_a_later_word(case.id, word))
    tx.lost.add(doubt for doubt in doubts if doubt not in lines)


def _hold_for_lost_words(tx: Transaction, lines: Sequence[JournalLine], open_cases: Sequence[str]) -> None:
    """A lost request may have taken back an approved one. An empty one in its place holds that, as it did itself."""
    lost = {
        name: line
        for line in lines
        if line.kind == "request" and not tx.cases.exists(line.case)
        for name in line.resources
    }
    for case in map(tx.cases.get, open_cases if lost else ()):
        line = lost.pop(gaps.sent_by(case.sender), None) if has_acted(tx, case) and case.status not in CLOSED else None
        if line is None or line.at < case.created_at:
            continue
        request = Request(
            id=f"word-{line.case}", sender=case.sender, channel="form", verified=False, received_at=line.at, text=""
        )
        if not tx.cases.exists(request.case_id(case.graph)):
            text = (
                f"The customer of case {case.id} wrote on {line.at:%Y-%m-%d at %H:%M} UTC, and the database has lost "
                "their words. Look in the mailbox, or ask them. What they were granted waits until you close this."
            )
            why = Reason(code=gaps.RESTORED, text=text)
            word = pass_on(tx, case, request, why, referral=why)
            tx.lost.add([JournalLine(kind="doubt", at=line.at, case=word.id)])


def _take_up_case(tx: Transaction, case: CaseRow, gap: Gap, *, has_news: bool) -> None:
    lines = tx.lost.of(case.id)
    case = _follow_the_journal(tx, case, lines) if has_news else case
    if case.status in CLOSED or any(map(gaps.is_of_a_parcel, tx.lost.unentered(case.id))):
        return
    if has_news and (word := gaps.unheard_word(lines)):
        tx.lost.add([gaps.doubt_of_a_later_word(case.id, word)])
        if case.status is Status.NEEDS_INFO and word.name == "form":  # No mailbox will bring that answer again.
            tx.cases.decide_anew(case, referral=tx.lost.doubts(case.id)[-1])
            return
    doubt = JournalLine(kind="doubt", at=gap.until, case=case.id)
    is_unsure = gap.is_blind and case.created_at <= gap.until and doubt not in lines
    if is_unsure:
        tx.lost.add([doubt])
    proposal, grant = tx.proposals.current(case) or (None, None)
    if (gap.is_blind and not is_unsure) or not (doubts := tx.lost.doubts(case.id, proposal)):
        return
    if grant and proposal and tx.ledger.is_beyond_recall(case.id):
        _doubt_what_is_left(tx, case, proposal, lines, gap)
    elif case.status in AT_THE_GATE:
        has_paid_the_debt = case.request_id.startswith(gaps.STAND_IN) and any(map(gaps.has_given, lines))
        was = "Dismiss this case once that is through." if has_paid_the_debt else case.reason.text
        text = " ".join([*(each.text for each in doubts if each.text not in was), was])
        tx.cases.set_status(case, case.status, case.reason.model_copy(update={"text": text}))
    elif grant and proposal and not (proposal.only_asks or gaps.grant_of([*filter(gaps.has_given, lines)], proposal)):
        tx.cases.decide_anew(case)  # It was granted by somebody who could not know.


def _follow_the_journal(tx: Transaction, case: CaseRow, lines: Sequence[JournalLine]) -> CaseRow:
    """Moves the ledger's rows on. A case that has acted since is woken, and the executor takes those actions up."""
    effects, has_moved = {effect.id: effect for effect in tx.ledger.of(case.id)}, False
    for line in lines:
        if effect := effects.get(line.effect):
            has_moved |= _move_on(tx, effect, line)
    proposal, grant = tx.proposals.current(case) or (None, None)
    parcels = [line for line in lines if gaps.is_of_a_parcel(line) and line.effect not in effects]
    if proposal and grant and parcels:
        return case if case.status in CLOSED else _pass_the_rest_on(tx, case, proposal, parcels)
    if proposal and any(line.kind == "withdrawal" and line.proposal == case.digest for line in lines):
        if tx.ledger.is_beyond_recall(case.id):
            return tx.cases.wake(case)
        return tx.cases.decide_anew(case) if grant else case  # Whatever was granted, somebody has taken it back since.
    begun = [line for line in lines if line.effect and line.effect not in effects and line.proposal == case.digest]
    if not (proposal and (begun or (has_moved and grant))):
        return case
    if not grant and (grant := gaps.grant_of(begun, proposal)):
        tx.proposals.grant(case, grant)
    return tx.cases.wake(case, confirmed=tuple(dict.fromkeys([*case.confirmed, *gaps.confirmed(lines, proposal)])))


def _pass_the_rest_on(tx: Transaction, case: CaseRow, proposal: Proposal, parcels: Sequence[JournalLine]) -> CaseRow:
    """The case can't go on without its lost parcels. A new one can, since those count against its order."""
    what = [f"Goods of case {case.id} came back in the lost time.", *map(gaps.told, parcels)]
    advice = (
        "Set the terms for whatever is still awaited, damaged or unpaid, with goods=back for what is here. "
        "If nothing is, dismiss this case."
    )
    rest = take_up_again(tx, case, Reason(code=REOPENED, text=" ".join([*what, advice])))
    give_up_waiting(tx, case, proposal, f"A parcel came in the lost time, so it goes on in case {rest.id}.", PASSED_ON)
    return tx.cases.get(case.id)


def _move_on(tx: Transaction, effect: Effect, line: JournalLine) -> bool:
    """Says whether the line has another state than the ledger had."""
    payouts = Payouts(tx.session)
    row = payouts.get(effect.id)
    if row and line.batch and not row.batch:
        payouts.put_back(row, line.batch)
        tx.cases.note(effect.case, "payout", f"Exported in batch {line.batch}, as the journal shows.", batch=line.batch)
        if effect.state is EffectState.UNKNOWN and line.state in (None, *_OPEN):  # This journal has come late.
            _record(tx, effect, Receipt(state=EffectState.PENDING, detail=f"Finance has it, in batch {line.batch}."))
            return True
    if line.state and line.state not in (*_OPEN, effect.state):
        _record(tx, effect, Receipt(state=line.state, reference=line.reference, detail="So the journal says."))
    return line.state not in (None, effect.state)


def _doubt_what_is_left(
    tx: Transaction, case: CaseRow, proposal: Proposal, lines: Sequence[JournalLine], gap: Gap
) -> None:
    """It is too late to propose anew. So each action that isn't known to be done goes to a person in its turn."""
    effects, told = tx.ledger.latest(case.id), {line.name for line in lines if gaps.may_have_happened(line)}
    for action in proposal.actions:
        effect = effects.get(action.name)
        if effect and effect.state in _OPEN and not action.tells:
            if _may_be_done_twice(tx, effect):
                _record(tx, effect, Receipt(state=EffectState.UNKNOWN, detail=gaps.UNSURE))
                case = tx.cases.wake(case)
        elif action.name not in told and (action.tells or not effect or effect.state is not EffectState.SUCCEEDED):
            irreversible = bool(action.money) or action.by_staff
            unsure = {"effect": uuid.uuid4().hex, "name": action.name, "irreversible": irreversible}
            tx.lost.add([JournalLine(kind="doubt", at=gap.until, case=case.id, **unsure)])


def _may_be_done_twice(tx: Transaction, effect: Effect) -> bool:
    """Whatever a provider has accepted, or finance has in a batch, is not handed to them again."""
    row = Payouts(tx.session).get(effect.id)
    return effect.state is EffectState.SENDING or effect.action.by_staff or bool(row and row.batch is None)


def _record(tx: Transaction, effect: Effect, receipt: Receipt) -> None:
    if row := Payouts(tx.session).get(effect.id):
        Payouts(tx.session).close(row, receipt.state, row.note)
    is_watched = effect.check_at is not None and not row
    tx.ledger.record(effect, receipt, check_at=AT_ONCE if is_watched else None)
