"""The Python API. The command line is a thin layer over it."""

import getpass
import logging
import os
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from membrane import aftercare, handling, notices
from membrane.bootstrap import Services
from membrane.checkpoints.database import Database
from membrane.checkpoints.home_values import PAUSED
from membrane.checkpoints.refund.payouts import Payout, Payouts
from membrane.checkpoints.review import Review
from membrane.checkpoints.waiting import FILTERED
from membrane.errors import ConfigError, DecisionError
from membrane.policy.refund.terms import typed
from membrane.reconciling import queue_what_is_unfinished, reconcile
from membrane.reports.cards import Card, card_of
from membrane.reports.gaps import Finding
from membrane.reports.refund.cautions import cautions
from membrane.state.base import Reason, storable
from membrane.state.case import IN_THE_INBOX, Autonomy, Case, CaseRow, Event, Status
from membrane.state.proposal import Proposal
from membrane.state.refund.claims import Item
from membrane.sweep import check_calls, sweep
from membrane.tools.refund.payouts import PayoutList

if TYPE_CHECKING:
    from langchain_core.language_models import BaseChatModel
    from langgraph.store.base import BaseStore

    from membrane.runtime.compiling import Graph

log = logging.getLogger(__name__)

_MOST_FILTERED = 500  # At once. The next ones show when those are cleared.

Items = Mapping[str, int] | Sequence[Mapping[str, object]]


@dataclass(frozen=True)
class Desk:
    """One home, open. Several threads may share it, and several processes may open the same home.

    A case is named by its id, the start of its id, or its request's id. Each decision returns the case once it
    has come to rest again, or raises `DecisionError` and changes nothing. `by` is a name for the record.
    """

    _services: Services

    @classmethod
    def open(
        cls,
        home: str | os.PathLike[str] | None = None,
        *,
        orders: str | os.PathLike[str] | None = None,
        sources: str | os.PathLike[str] | None = None,
        autonomy: Autonomy | None = None,
        model: "BaseChatModel | None" = None,
        environ: Mapping[str, str] | None = None,
        clock: Callable[[], datetime] | None = None,
    ) -> Self:
        """`orders`, `sources`, `autonomy` and `model` stand in for what the home's configuration says."""
        return cls(
            Services.open(
                home, autonomy=autonomy, model=model, environ=environ, clock=clock, orders=orders, sources=sources
            )
        )

    def close(self) -> None:
        self._services.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def graph(self, name: str) -> "Graph":
        """The compiled LangGraph graph. A case that the desk started has its own id as its thread's."""
        return self._services.graph(name)

    @property
    def store(self) -> "BaseStore":
        """Long-term memory, under namespaces of a graph and an owner. It can be searched and deleted from."""
        return self._services.connectors.store()

    def prepare(self, graph: str) -> None:
        """Imports the orders and checks the keys now. Otherwise the first request does."""
        handling.prepare(self._services, graph)

    def submit(self, graph: str, request: Mapping[str, Any] | bytes, *, user: str | None = None) -> Case:
        """Runs a form, or a mail's bytes, until its case rests. The same request again is the same case.

        A graph for staff, such as `tasks`, takes it as `user`'s, or else as the owner's.
        """
        return self._run(handling.admit(self._services, graph, request, user=user))

    def sweep(self, *, after_deploy: bool = False) -> list[Case]:
        """Settles open effects, resumes unfinished cases and takes new mail. Returns the cases that it ran.

        `after_deploy`, it first has the agents on a LangGraph server check their waiting calls against their tools.
        """
        checked = check_calls(self._services) if after_deploy else []
        return [case.public() for case in (*checked, *sweep(self._services))]

    def pause(self, *, by: str | None = None) -> None:
        """Until `resume`, requests are taken and decided, but nothing is paid or sent."""
        pause(self._db, by)

    def resume(self) -> list[Case]:
        """Ends a pause, and sweeps. A database that has lost a time is reconciled first."""
        while True:
            with self._db.write() as tx:
                tx.lock(f"mark:{PAUSED}")
                if not tx.lost.is_unreconciled:
                    tx.home_values.set(PAUSED, None)
                    break
            self.reconcile()
        swept = self.sweep()  # First, since the mailbox may bring a lost case back.
        return [*swept, *(case.public() for case in queue_what_is_unfinished(self._services))]

    def reconcile(self) -> list[Finding]:
        """After a restore: takes up what the journal and the providers know. Returns what a person must look into."""
        return reconcile(self._services)

    def backup(self, file: str | os.PathLike[str], *, move: bool = False) -> int:
        """Saves the whole database in a new file, while the desk goes on working. Returns how many cases it holds.

        With `move`, the database is then retired, and every machine refuses it.
        """
        from membrane.checkpoints.backup import back_up, move_out

        return (move_out if move else back_up)(self._db, Path(file).expanduser())

    # Reading

    def case(self, case: str) -> Case:
        return self._find(case).public()

    def cases(self, *statuses: Status | str) -> Iterator[Case]:
        """Every case, or those with one of these statuses, in order of arrival."""
        if unknown := set(statuses) - set(Status):
            raise ConfigError(f"There is no status {unknown.pop()!r}. There is: {', '.join(Status)}.")
        return (case.public() for case in self._db.cases([Status(status) for status in statuses] or None))

    def inbox(self) -> list[Case]:
        """The cases that wait for a person, the flagged ones first."""
        return sorted(self.cases(*IN_THE_INBOX), key=lambda case: not case.flags)

    def filtered(self) -> list[Card]:
        """The mails that were ignored as automated or as spam, and that nobody has cleared. Newest first."""
        with self._db.read() as tx:
            return [card_of(tx, case) for case in tx.waiting.page(FILTERED, after=None, size=_MOST_FILTERED)]

    def card(self, case: str) -> Card:
        with self._db.read() as tx:
            return card_of(tx, tx.cases.find(case))

    def events(self, case: str) -> list[Event]:
        with self._db.read() as tx:
            return tx.cases.events(tx.cases.find(case).id)

    # Deciding

    def clear(self, *filtered: str, by: str | None = None) -> None:
        """Takes these cases off the list of filtered mail. They stay `ignored`, and can still be reopened."""
        with self._db.write() as tx:
            tx.waiting.clear([tx.cases.find(case).id for case in filtered], by=_name(by))

    def approve(self, case: str, *, by: str | None = None, digest: str | None = None) -> Case:
        """Grants the current proposal or, given the `digest` that you saw, only that one."""
        return self._decide(case, by, Review.approve, digest)

    def reject(self, case: str, *, by: str | None = None, reason: str = "", reply: str | None = None) -> Case:
        """Denies the request. `reason` is for the record, and `reply` for the customer."""
        return self._decide(case, by, lambda review: review.reject(reason, reply))

    def edit(
        self,
        case: str,
        *,
        by: str | None = None,
        order: str | None = None,
        clause: str | None = None,
        items: Items | None = None,
        amount: Decimal | str | None = None,
        reply: str | None = None,
        **other_terms: object,
    ) -> Case:
        """Sets these terms and keeps the rest. Code prices them, and the new proposal waits for approval."""
        given = {"order": order, "clause": clause, "items": items, "amount": amount, "reply": reply}
        changes = {name: value for name, value in (given | other_terms).items() if value is not None}
        row = self._find(case)
        review = Review(db=self._db, case=row.id, by=_name(by), revision=row.revision)
        return handling.amend(self._services, review, changes).public()

    answer = edit  # The same decision, for a case that has no proposal yet.

    def adopt(self, what_if: Mapping[str, Any], *, by: str | None = None) -> Case:
        """Proposes, for real, the terms that a forked thread's state came to."""
        row = self._find(str(what_if.get("case")))
        if not what_if.get("proposal"):
            raise DecisionError("That run came to no proposal, so there is nothing to adopt.")
        editor = self._services.definition(row.graph).editor
        return self.edit(row.id, by=by, **editor.of_what_if(Proposal.model_validate(what_if["proposal"])))

    def dismiss(self, case: str, *, by: str | None = None, reason: str = "", action: str | None = None) -> Case:
        """Closes the case, or gives up only that job or failed `action`. Only a promise that it breaks gets a reply."""
        if action:
            return self._decide(case, by, lambda review: aftercare.give_up(self._services, review, action, reason))
        return self._decide(case, by, lambda review: aftercare.dismiss(self._services, review, reason))

    def stop(
        self, case: str, *, by: str | None = None, action: str | None = None, reason: str = "", reply: str = ""
    ) -> Case:
        """Calls off what has been approved and is not yet done, or only that `action`, and tells the customer."""
        return self._decide(
            case, by, partial(aftercare.stop, self._services, action=action, reason=reason, reply=reply)
        )

    def reopen(self, case: str, *, by: str | None = None) -> Case:
        """Brings a decided case back to the inbox. If it has given something already, this returns a new case."""
        return self._decide(case, by, Review.reopen)

    def reply(self, case: str, text: str, *, by: str | None = None) -> Case:
        """Mails your words to the requester at once. The case stays as it is, whatever its status."""
        row = self._find(case)
        notices.send_message(self._services, Review(db=self._db, case=row.id, by=_name(by)), row, text)
        return self.case(row.id)

    def confirm(self, case: str, event: str | None = None, *, by: str | None = None) -> Case:
        """The outside event for which the case waits has come, so it goes on. Name the `event` to be sure of which."""
        return self._decide(case, by, lambda review: review.confirm(event))

    def confirm_return(
        self,
        case: str,
        *,
        by: str | None = None,
        items: Items = (),
        damaged: Items = (),
        order: str | None = None,
        note: str = "",
    ) -> Case:
        """A parcel has come, so what it holds is paid. With neither `items` nor `damaged` ones, that is everything."""
        review = Review(db=self._db, case=self._find(case).id, by=_name(by))
        lots = {"sound": _items(items), "damaged": _items(damaged)}
        return aftercare.receive(self._services, review, **lots, order=order, note=note).public()

    def attach_label(self, case: str, label: bytes, *, by: str | None = None) -> Case:
        """Mails a carrier's label for the case's return to its customer, and puts it on their page."""
        return self._decide(case, by, lambda review: aftercare.attach_label(self._services, review, label))

    def cautions(self, case: str) -> list[str]:
        """What to know before its money goes: the customer's later mail, colleagues' notes, and who has taken it."""
        with self._db.read() as tx:
            return cautions(tx, tx.cases.find(case))

    def retry(self, case: str, *, by: str | None = None) -> Case:
        """Runs a case again once you have fixed what stopped it."""
        return self._decide(case, by, Review.retry)

    def record(self, case: str, action: str, *, happened: bool, by: str | None = None, note: str = "") -> Case:
        """Says what really became of an action, such as "refund" or "reply", whose outcome is unknown or failed."""
        return self._decide(
            case, by, partial(aftercare.record, self._services, action=action, happened=happened, note=note)
        )

    def audit(self, case: str, *, right: bool, by: str | None = None, note: str = "") -> Case:
        """Judges a case that ran alone. A wrong one sends its class back to review."""
        return self._decide(case, by, lambda review: review.audit(upheld=right, note=note))

    # The payout list

    def payouts(self, *, batch: int | None = None) -> list[Payout]:
        """The rows that are not yet paid, or all those of one batch."""
        with self._db.read() as tx:
            return Payouts(tx.session).open() if batch is None else Payouts(tx.session).batch(batch)

    def export_payouts(self, *, only: Collection[str] | None = None) -> list[Payout]:
        """Claims the rows that are in no batch, or `only` these effects' rows, into a new one. None is ever in two."""
        from membrane.tools.refund.batches import export

        def withheld(case: CaseRow) -> None:
            log.warning("Case %s: %s", case.id, self._run(case).detail)

        return export(self._db, lambda graph: self._services.definition(graph).executor, withheld, only)

    def close_payout(
        self,
        case: str,
        *,
        paid: bool,
        batch: int | None = None,
        order: str | None = None,
        effect: str | None = None,
        by: str | None = None,
        note: str = "",
    ) -> Case:
        """Finance's word on a case's refunds on the payout list. `batch`, `order` or a row's `effect` say which."""
        row = self._find(case)
        self._services.definition(row.graph)
        lost = PayoutList(self._db).close(
            row.id, batch=batch, order=order, effect=effect, paid=paid, by=_name(by), note=storable(note)
        )
        aftercare.tell_of_lost_payouts(self._services, row.id, lost)
        return self._run(row)

    @property
    def _db(self) -> Database:
        return self._services.db

    def _find(self, case: str) -> CaseRow:
        with self._db.read() as tx:
            return tx.cases.find(case)

    def _decide(
        self, case: str, by: str | None, decide: Callable[[Review], str | None], digest: str | None = None
    ) -> Case:
        review = Review(db=self._db, case=self._find(case).id, by=_name(by), digest=digest)
        return handling.decide(self._services, review, decide).public()

    def _run(self, case: CaseRow) -> Case:
        return handling.run(self._services, case.id).public()


def pause(db: Database, by: str | None) -> None:
    """It needs no configuration, so that a desk can be stopped while its file is broken."""
    with db.write() as tx:
        tx.home_values.switch(PAUSED, {"by": _name(by)})


def _items(given: Items) -> tuple[Item, ...]:
    if isinstance(terms := typed({"items": given}), Reason):
        raise DecisionError(terms.text)
    return terms.items


def _name(by: str | None) -> str:
    try:
        return str(storable(by or getpass.getuser()))
    except (KeyError, OSError):  # A container's user may have no name.
        return "the owner"
