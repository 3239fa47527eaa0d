"""The desk's routine work: taking requests in, running cases, and sweeping."""

import logging
import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta
from functools import partial
from hashlib import sha256

from membrane.bootstrap import Services
from membrane.checkpoints.arrivals import admit
from membrane.checkpoints.database import Transaction
from membrane.checkpoints.marks import PAUSED
from membrane.checkpoints.refund.payouts import Payout
from membrane.checkpoints.review import Review
from membrane.errors import ConfigError, DatabaseError, DecisionError, InputError, MembraneError, Outage
from membrane.state.base import Json, Reason
from membrane.state.case import UNDECIDED, CaseRow, Status
from membrane.state.request import Request
from membrane.state.user import NAME
from membrane.tools.refund.payouts import PayoutList

log = logging.getLogger(__name__)

_SHOWN = 4000  # Bytes of an unreadable mail: enough of its headers to find it by.


@dataclass(frozen=True)
class Clerk:
    services: Services

    def prepare(self, graph: str) -> None:
        shell = self.services.definition(graph).shell
        if not self.services.server_url:
            shell.judge("small")
        shell.source()

    def admit(self, graph: str, given: object, *, user: str | None = None) -> CaseRow:
        """Stores a form, or a mail's bytes, without running its case. A graph for staff takes it as `user`'s."""
        self.prepare(graph)
        definition = self.services.definition(graph)
        if user and not definition.staff:
            raise ConfigError(f"The {graph} graph's requests name their own sender, and are not run as a user.")
        if user is not None and not re.fullmatch(NAME, user):
            raise ConfigError(f"{user[:100]!r} is not a user's name.")
        if definition.staff and isinstance(given, bytes):
            raise InputError(f"The {graph} graph takes no mail, since a mail doesn't prove who wrote it.")
        request = (
            self._read_mail(given) if isinstance(given, bytes) else definition.read_form(given, user and user.lower())
        )
        return self._store(graph, request)

    def run(self, case: CaseRow) -> CaseRow:
        from membrane.runtime.runner import run

        def drive(case: CaseRow) -> None:
            self.services.driver(case.graph)(case)  # A graph that can't be built sets back only its own cases.

        case = run(self.services.db, case.id, drive, retries=self.services.settings.sweep.retries)
        if child := case.about.get("child"):
            self.run(self._case(child))
        return case

    def decide(self, review: Review, decision: Callable[[Review], None]) -> CaseRow:
        case = self._case(review.case)
        if case.graph in self.services.graphs:
            self.services.definition(case.graph)  # A missing key is reported before the decision is stored.
        decision(review)
        return self.run(case)

    def amend(self, review: Review, changes: Json) -> CaseRow:
        if not changes:
            raise DecisionError("Say what to set, such as the clause, items, amount or reply.")
        case = self._case(review.case)
        terms = self.services.definition(case.graph).terms
        # Items, such as findings, may still be judged once their case needs nobody.
        itemised = case.status is Status.COMPLETED and any(term.kind == "item" for term in terms.offered(case))
        statuses = {Status.COMPLETED} if itemised else UNDECIDED
        review.check(*statuses)
        fields = terms.amend(case, changes)
        return self.decide(review, lambda review: review.amend(fields, statuses))

    def sweep(self, *, hand_to: Callable[[CaseRow], CaseRow] | None = None) -> list[CaseRow]:
        """Runs the cases itself, or has `hand_to` start them. Such a sweep may come every few seconds, and so waits
        ever longer to retry after an outage.

        Recovery comes first and the alerts go out whatever fails, so that no part's trouble can hold up another.
        """
        from membrane.tools.alerts import Alerts

        services, db, run = self.services, self.services.db, hand_to or self.run
        webhook = partial(services.secret, "MEMBRANE_ALERT_WEBHOOK", "[alerts] webhook")
        alerts = Alerts(db=db, settings=services.settings, mailer=services.mailer, webhook=webhook)
        services.dial.catch_up(db)
        self._settle()
        alerts.end_questions()
        with db.read() as tx:
            in_shadow = services.dial.read(tx) == "shadow"
            runnable = [tx.cases.get(case) for case in tx.cases.runnable()]
            runnable = [case for case in runnable if not (hand_to and _is_resting(tx, case, in_shadow))]
        try:
            swept = {case.id: run(case) for case in runnable}
            return list((swept | {case.id: run(case) for case in self._poll()}).values())
        finally:
            if not in_shadow:
                alerts.send()

    def export_payouts(self) -> list[Payout]:
        """A row may have waited for days, so its order is read once more before finance gets it."""
        from membrane.tools.refund.tools import reason_to_withhold

        payouts, sound = PayoutList(self.services.db), []
        with self.services.db.read() as tx:
            unclaimed = [row for row in tx.payouts.open() if row.batch is None]
        for row in unclaimed:
            case = self._case(row.case)
            if why := reason_to_withhold(
                self.services.db, self.services.definition(case.graph).shell.executor, case, row
            ):
                payouts.withhold(row, f"Withheld from finance. {why}")
                log.warning("Case %s: %s", case.id, self.run(case).reason.text)
            else:
                sound.append(row)
        return payouts.export(sound)

    def _case(self, case: str) -> CaseRow:
        with self.services.db.read() as tx:
            return tx.cases.get(case)

    def _settle(self) -> None:
        with self.services.db.read() as tx:
            open_effects = tx.ledger.to_check()
        for effect in open_effects:
            try:
                self.services.definition(effect.graph).shell.executor.settle(effect)
            except DatabaseError:
                raise
            except Exception as error:
                log.warning("Case %s: %s", effect.case, error, exc_info=not isinstance(error, MembraneError))

    def _poll(self) -> list[CaseRow]:
        if not self.services.settings.imap:
            return []
        from membrane.intake.polling import poll

        arrived: list[CaseRow] = []
        try:
            poll(self.services.db, self.services.mailbox(), lambda mail: arrived.append(self._admit_from_mailbox(mail)))
        except Outage as error:
            log.warning("%s", error)
        return list({case.id: case for case in arrived}.values())

    def _admit_from_mailbox(self, mail: bytes) -> CaseRow:
        """Nobody is there to be told of a mail that can't be read, so it becomes a case for a person."""
        assert self.services.settings.imap
        graph = self.services.settings.imap.graph
        try:
            return self.admit(graph, mail)
        except InputError as error:
            stand_in = Request(
                id=sha256(mail).hexdigest()[:32],
                sender="",
                channel="mail",
                verified=False,
                received_at=self.services.db.now(),
                text="",
                full_text=mail[:_SHOWN].decode(errors="replace"),
            )
            why = Reason(code="unreadable_mail", text=f"Find this mail in the mailbox, and answer it there. {error}")
            return self._store(graph, stand_in, why)

    def _read_mail(self, data: bytes) -> Request:
        from membrane.intake.mail import read_shops_mail

        return read_shops_mail(data, self.services.settings, self.services.db.now())

    def _store(self, graph: str, request: Request, referral: Reason | None = None) -> CaseRow:
        source = self.services.definition(graph).shell.source()
        return admit(self.services.db, graph, request, dial=self.services.dial, source=source, referral=referral)


def _is_resting(tx: Transaction, case: CaseRow, in_shadow: bool) -> bool:
    if case.reason.code == "paused":
        return bool(tx.marks.get(PAUSED))
    if case.reason.code == "shadow_mode":
        return in_shadow
    patience = timedelta(minutes=2 ** min(case.setbacks, 6))
    return case.reason.code == "outage" and abs(tx.now - case.updated_at) < patience
