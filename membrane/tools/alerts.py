"""No gate becomes a silent bottleneck: a reminder, then an escalation, each sent once. Time never approves."""

import logging
import uuid
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import timedelta
from functools import partial

import httpx

from membrane.checkpoints.database import Database
from membrane.checkpoints.marks import SIGNED_OUT
from membrane.deadline import TimeUp, within
from membrane.errors import MembraneError, Outage, SignedOut
from membrane.state.case import CaseRow
from membrane.state.settings import ShellSettings
from membrane.tools.mail import Letter, Mailer
from membrane.tools.tiers import Declined, Uncertain

log = logging.getLogger(__name__)

_LISTED = 20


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
        for sent, (name, hours, to) in enumerate(stages):
            if cases := self._claim(sent, hours):
                subject = f"{name}: {len(cases)} case{'s' * (len(cases) > 1)} waiting for more than {hours:g} hours"
                errors = self._tell(subject, self._listing(cases), to)
                self._note(cases, sent, name, errors)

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
            is_told = (tx.marks.get(SIGNED_OUT) or {}).get("told")
            tx.marks.set(SIGNED_OUT, why and {"why": why, "told": is_told or tells})
        if why and tells and not is_told:
            to = self.settings.alerts.remind or (self.settings.shop.email,)
            if all(
                isinstance(error, Outage) for error in self._tell("The mailbox needs a new sign-in", f"{why}\n", to)
            ):
                with self.db.write() as tx:
                    tx.marks.set(SIGNED_OUT, {"why": why, "told": False})

    def _claim(self, sent: int, hours: float) -> list[CaseRow]:
        """Counted before it is sent, so that a crash or a second sweep can't repeat it."""
        with self.db.read() as tx:
            due = tx.waiting.overdue("person", since=tx.now - timedelta(hours=hours), alerts=sent)
        if not due:
            return []
        self.mailer()  # A missing secret must not use the alert up.
        if self.settings.alerts.webhook:
            self.webhook()
        with self.db.write() as tx:
            return [case for case in due if tx.waiting.count_alert(case, was=sent, now=sent + 1)]

    def _listing(self, cases: Sequence[CaseRow]) -> str:
        base = f"{self.settings.inbox.url.rstrip('/')}/cases/" if self.settings.inbox.url else "membrane show "
        lines = [f"{case.graph}, {case.status} ({case.reason.code}): {base}{case.id}" for case in cases[:_LISTED]]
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
