"""No gate becomes a silent bottleneck: a reminder, then an escalation, each sent once. Time never approves."""

import logging
import uuid
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import timedelta
from functools import partial

import httpx

from membrane.checkpoints.database import Database, Transaction
from membrane.checkpoints.home_values import SIGNED_OUT
from membrane.deadline import TimeUp, within
from membrane.errors import MembraneError, Outage, SignedOut
from membrane.state.case import CaseRow, WaitsFor
from membrane.state.settings import ShellSettings
from membrane.state.tool_calls import TOOL_CALLS
from membrane.tools.mail import Letter, Mailer
from membrane.tools.tiers import Declined, Uncertain

log = logging.getLogger(__name__)

_LISTED = 20
_HOURS_FOR_A_GLANCE = 24
_ANNOUNCED = "announced"  # A kind of event.


@dataclass(frozen=True, kw_only=True)
class Alerts:
    """They name cases by id and reason alone, so no customer's words reach a chat channel."""

    db: Database
    settings: ShellSettings
    mailer: Callable[[], Mailer]
    webhook: Callable[[], str]

    def send(self) -> None:
        rules = self.settings.alerts
        remind = rules.remind or (() if rules.webhook else (self.settings.shop.email,))
        stages = [("Reminder", rules.sla_hours, remind)]
        stages += [("Escalation", rules.sla_hours + rules.escalate_after_hours, rules.escalate or remind)]
        if rules.announce:  # Those that the webhook was down for, or that a crash kept from it.
            self.announce(*self._overdue("person", 0))
        for sent, (name, hours, to) in enumerate(stages):
            if cases := self._claim(self._overdue("person", hours, sent), sent):
                subject = f"{name}: {_counted(cases)} waiting for more than {hours:g} hours"
                errors = self._tell(subject, self._listing(cases), to)
                self._note(cases, sent, name, errors)
        # One reminder covers the newer ones too, so that there is at most one a day.
        if self._overdue("glance", _HOURS_FOR_A_GLANCE) and (mails := self._claim(self._overdue("glance", 0), 0)):
            url = self.settings.inbox.url
            where = f"{url.rstrip('/')}/?view=filtered" if url else "membrane inbox filtered"
            body = f"Nobody has looked through the mail that was filtered out. It may hold a customer's: {where}\n"
            self._note(mails, 0, "Reminder", self._tell(f"Reminder: {_counted(mails)} filtered out", body, remind))

    def announce(self, *cases: CaseRow) -> None:
        """Tells the webhook of those that have just come to need a person, once for each wait."""
        if not self.settings.alerts.announce:
            return
        with self.db.read() as tx:
            new = [case for case in cases if _is_unannounced(tx, case)]
        if not new:
            return
        with self.db.write() as tx:  # Noted before it is sent, so that a crash or a second process can't repeat it.
            locked = [tx.cases.get(name, lock=True) for name in sorted(case.id for case in new)]
            new = [case for case in locked if _is_unannounced(tx, case)]
            for case in new:
                tx.cases.note(case.id, _ANNOUNCED, "Announced through the webhook.")
        try:
            if new:
                _post(self.webhook, f"New: {_counted(new)} waiting for a person\n{self._listing(new)}")
        except MembraneError as error:
            log.warning("An announcement may not have been sent. %s", error)
            with self.db.write() as tx:
                for case in [] if isinstance(error, Uncertain) else new:  # Nobody got it, so the next sweep tries.
                    tx.cases.note(case.id, _ANNOUNCED, f"That announcement failed. {error}", failed=True)

    def of_consent(self, token: Callable[[], str], *, tells: bool) -> None:
        """A lapsed sign-in is told once. Mail may well be down with it, so the inbox and the log say so too."""
        why = None
        try:
            token()
        except SignedOut as error:
            log.error("%s", why := str(error))
        except Outage:
            return
        with self.db.write() as tx:
            tx.lock(SIGNED_OUT)
            is_told = (tx.home_values.get(SIGNED_OUT) or {}).get("told")
            tx.home_values.set(SIGNED_OUT, why and {"why": why, "told": is_told or tells})
        if why and tells and not is_told:
            to = self.settings.alerts.remind or (self.settings.shop.email,)
            if all(
                isinstance(error, Outage) for error in self._tell("The mailbox needs a new sign-in", f"{why}\n", to)
            ):
                with self.db.write() as tx:
                    tx.home_values.set(SIGNED_OUT, {"why": why, "told": False})

    def _overdue(self, whom: WaitsFor, hours: float, sent: int = 0) -> list[CaseRow]:
        with self.db.read() as tx:
            return tx.waiting.overdue(whom, since=tx.now - timedelta(hours=hours), alerts=sent)

    def _claim(self, due: Sequence[CaseRow], sent: int) -> list[CaseRow]:
        """Counted before it is sent, so that a crash or a second sweep can't repeat it."""
        if not due:
            return []
        self.mailer()  # A missing secret must not use the alert up.
        if self.settings.alerts.webhook:
            self.webhook()
        with self.db.write() as tx:
            return [case for case in due if tx.waiting.count_alert(case, was=sent, now=sent + 1)]

    def _listing(self, cases: Sequence[CaseRow]) -> str:
        base = f"{self.settings.inbox.url.rstrip('/')}/cases/" if self.settings.inbox.url else "membrane show "
        lines = [f"{_kind(case)}, {case.status} ({case.reason.code}): {base}{case.id}" for case in cases[:_LISTED]]
        return "\n".join(lines + [f"and {len(cases) - _LISTED} more"] * (len(cases) > _LISTED)) + "\n"

    def _tell(self, subject: str, body: str, to: Sequence[str]) -> list[MembraneError | None]:
        letters = [Letter(uuid.uuid4().hex, "alert", self.db.now(), address, subject, body) for address in to]
        sends: list[Callable[[], object]] = [partial(self.mailer().post, letter) for letter in letters]
        sends += [partial(_post, self.webhook, f"{subject}\n{body}")] * self.settings.alerts.webhook
        errors: list[MembraneError | None] = []
        for send in sends:
            try:
                send()
                errors.append(None)
            except (Outage, Declined, Uncertain) as error:
                if not isinstance(error, SignedOut):  # That has been logged.
                    log.warning("An alert may not have been sent. %s", error)
                errors.append(error)
        return errors

    def _note(self, cases: Sequence[CaseRow], sent: int, name: str, errors: Sequence[MembraneError | None]) -> None:
        with self.db.write() as tx:
            for case in cases:
                if all(isinstance(error, Outage) for error in errors):  # Nobody got it, so the next sweep tries.
                    tx.waiting.count_alert(case, was=sent + 1, now=sent)
                else:
                    tx.cases.note(case.id, "alert", " ".join([f"{name} sent.", *map(str, filter(None, errors))]))


def _is_unannounced(tx: Transaction, case: CaseRow) -> bool:
    if case.waits_for != "person" or not case.waiting_since:
        return False
    last = tx.cases.last_event(case.id, _ANNOUNCED)
    return last is None or last.at < case.waiting_since or "failed" in last.data


def _counted(cases: Sequence[CaseRow]) -> str:
    return "1 case" if len(cases) == 1 else f"{len(cases)} cases"


def _kind(case: CaseRow) -> str:
    """A tool's name is its developer's word, and no user's."""
    return str(case.about.get("clause")) if case.graph == TOOL_CALLS else case.graph


def _post(url: Callable[[], str], text: str) -> None:
    """The URL is a secret, so no message of httpx's is passed on."""
    escaped = text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    try:
        status = within(20, lambda: httpx.post(url(), json={"text": escaped}, timeout=10)).status_code
    except (httpx.ConnectError, httpx.ConnectTimeout, httpx.InvalidURL, httpx.UnsupportedProtocol):
        raise Outage("The webhook can't be reached. Check MEMBRANE_ALERT_WEBHOOK.") from None
    except (httpx.HTTPError, TimeUp):
        raise Uncertain("The webhook did not answer.") from None
    if status >= 300:
        raise (Uncertain if status in (500, 502, 504) else Outage)(f"The webhook answered {status}.")
