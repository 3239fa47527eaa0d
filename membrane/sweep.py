"""Everything that happens with time: recovery, deadlines, new mail and alerts. Doing it twice does no harm."""

import logging
from collections.abc import Callable
from datetime import timedelta
from hashlib import sha256

from membrane import aftercare, handling, notices
from membrane.bootstrap import Services
from membrane.checkpoints.database import Database, Transaction
from membrane.checkpoints.home_values import IMPORTING, PAUSED
from membrane.checkpoints.tool_calls import expire, has_yet_to_run
from membrane.errors import ConfigError, DatabaseError, InputError, MembraneError, Outage, SignedOut
from membrane.policy.arrival import NO_ANSWER
from membrane.policy.progress import ON_HOLD, OVERDUE
from membrane.state.base import Reason
from membrane.state.case import CaseRow, Status
from membrane.state.request import Request
from membrane.state.tool_calls import ASKED, EXPIRED

log = logging.getLogger(__name__)

_SHOWN = 4000  # Bytes of an unreadable mail: enough of its headers to find it by.


def sweep(services: Services, *, hand_to: Callable[[CaseRow], CaseRow] | None = None) -> list[CaseRow]:
    """Runs the cases itself, or has `hand_to` start them. Such a sweep may come every few seconds, and so waits
    ever longer to retry after an outage.

    Recovery comes first and the alerts go out whatever fails, so that no part's trouble can hold up another.
    """
    db, connectors, alerts = services.db, services.connectors, services.alerts()
    run = hand_to or (lambda case: handling.run(services, case.id))
    db.check_the_journals()
    services.level_setting.catch_up(db)
    _settle(services)
    _end_questions(db, timedelta(days=services.settings.alerts.question_days))
    overdue = [*_end_waits(db), *_end_calls(services), *aftercare.watch_returns(services)]
    with db.read() as tx:
        in_shadow = services.level_setting.read(tx) == "shadow"
        # A database that has lost a time would repeat the alerts of that time.
        is_silent = in_shadow or tx.lost.is_unreconciled
        runnable = [tx.cases.get(case) for case in tx.cases.runnable()]
        runnable = [case for case in runnable if not (hand_to and _is_resting(tx, case, in_shadow))]
    try:
        swept = {case.id: run(case) for case in runnable}
        swept |= {case.id: run(case) for case in _poll(services)}
        if not in_shadow:
            notices.catch_up(services)
        return [*overdue, *swept.values()]
    finally:
        if services.settings.oauth:
            alerts.of_consent(connectors.consent().token, tells=not is_silent)
        if not is_silent:
            alerts.send()


def check_calls(services: Services) -> list[CaseRow]:
    """After a deploy, has a server's agents look at each of their calls that waits. Returns those that have changed."""
    if not services.server_url:
        raise ConfigError("This needs MEMBRANE_SERVER_URL. In a program of your own, call guard.sweep(agent).")
    with services.db.read() as tx:
        cases = [tx.cases.get(row.case) for row in tx.tool_calls.watched()]
        pauses = [(case, tx.cases.last_event(case.id, ASKED)) for case in cases if has_yet_to_run(tx, case)]
    changed = []
    for case, pause in pauses:
        if not (pause and pause.data["assistant"]):
            continue
        if not services.remote(services.server_url).check_call(pause.data | {"case": case.id}):
            log.warning("Case %s: the server shows no such assistant. If that is deleted, dismiss the case.", case.id)
        with services.db.read() as tx:
            now = tx.cases.get(case.id)
        if (now.status, now.revision) != (case.status, case.revision):
            changed.append(handling.run(services, case.id))  # Its agent hears of that.
    return changed


def _settle(services: Services) -> None:
    with services.db.read() as tx:
        open_effects = tx.ledger.to_check()
    for effect in open_effects:
        try:
            services.definition(effect.graph).executor.settle(effect)
        except DatabaseError:
            raise
        except (Exception, SystemExit) as error:
            log.warning("Case %s: %s", effect.case, error, exc_info=not isinstance(error, MembraneError))


def _end_questions(db: Database, patience: timedelta) -> None:
    """A requester who hasn't answered in time leaves their case to a person."""
    with db.read() as tx:
        silent = tx.waiting.overdue("customer", since=tx.now - patience, alerts=0)
    for seen in silent:
        with db.write() as tx:
            case = tx.cases.get(seen.id, lock=True)
            if (case.status, case.revision) == (Status.NEEDS_INFO, seen.revision):
                tx.cases.decide_anew(case, referral=NO_ANSWER)


def _end_waits(db: Database) -> list[CaseRow]:
    """So does an outside event that hasn't come by its deadline. The grant stands, in case it comes late."""
    with db.read() as tx:
        late, ended = tx.cases.past_their_deadline(), []
    for name in late:
        with db.write() as tx:
            case = tx.cases.get(name, lock=True)
            if case.status is Status.WAITING and case.due_at and case.due_at <= tx.now:
                text = f"Its deadline passed on {case.due_at:%Y-%m-%d at %H:%M} UTC. {case.reason.text}"
                ended.append(tx.cases.set_status(case, Status.NEEDS_REVIEW, Reason(code=OVERDUE, text=text)))
    return ended


def _end_calls(services: Services) -> list[CaseRow]:
    """An agent's call expires, approved or not."""
    with services.db.read() as tx:
        late, ended = tx.tool_calls.past_their_time(), []
    for row in late:
        with services.db.write() as tx:
            was, case = tx.cases.get(row.case).reason, expire(tx, row)
        if case.reason == EXPIRED != was:
            ended.append(handling.run(services, case.id))  # On a server, its agent goes on.
    return ended


def _is_resting(tx: Transaction, case: CaseRow, in_shadow: bool) -> bool:
    if case.reason.code == "paused":
        return bool(tx.home_values.switches.get(PAUSED))
    if case.reason.code == "shadow_mode":
        return in_shadow
    if case.reason.code == ON_HOLD:  # Whatever ends the hold runs it, so this is only in case that was cut off.
        return abs(tx.now - case.updated_at) < timedelta(minutes=30)
    if case.reason.code == "importing":  # Not for ever, since it takes a run to finish an import that has crashed.
        return bool(tx.home_values.get(IMPORTING)) and abs(tx.now - case.updated_at) < timedelta(minutes=5)
    patience = timedelta(minutes=2 ** min(case.setbacks, 6))
    return case.reason.code == "outage" and abs(tx.now - case.updated_at) < patience


def _poll(services: Services) -> list[CaseRow]:
    if not (imap := services.settings.imap):
        return []
    from membrane.intake.polling import poll

    arrived: list[CaseRow] = []
    try:
        poll(
            services.db, services.connectors.mailbox(), lambda mail: arrived.append(_admit(services, imap.graph, mail))
        )
    except SignedOut:
        pass  # The alerts tell of that.
    except Outage as error:
        log.warning("%s", error)
    return list({case.id: case for case in arrived}.values())


def _admit(services: Services, graph: str, mail: bytes) -> CaseRow:
    """Nobody is there to be told of a mail that can't be read, so it becomes a case for a person."""
    try:
        return handling.admit(services, graph, mail)
    except InputError as error:
        stand_in = Request(
            id=sha256(mail).hexdigest()[:32],
            sender="",
            channel="mail",
            verified=False,
            received_at=services.db.now(),
            text="",
            full_text=mail[:_SHOWN].decode(errors="replace"),
        )
        why = Reason(code="unreadable_mail", text=f"Find this mail in the mailbox, and answer it there. {error}")
        return handling.take_in(services, graph, stand_in, referral=why)
