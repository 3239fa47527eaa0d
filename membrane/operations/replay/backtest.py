"""A shop's old requests, decided in shadow mode in a throwaway database whose clock stands at each one's arrival."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Self

from membrane.bootstrap import Services
from membrane.checkpoints.arrivals import admit
from membrane.checkpoints.database import Database, Transaction
from membrane.errors import InputError
from membrane.handling import read_mail
from membrane.home import Home
from membrane.judges.providers import for_models
from membrane.operations.replay.backtest_orders import OrdersBefore
from membrane.reports.refund.backtest import Trial
from membrane.runtime.compiling import compile_graph
from membrane.runtime.runner import run
from membrane.state.base import Json, Reason
from membrane.state.case import CaseRow, Status
from membrane.state.proposal import EffectState, Grant, Proposal, Receipt
from membrane.state.request import Request
from membrane.state.ruling import RULING, Ruling
from membrane.tools.connectors import Connectors
from membrane.tools.refund.connect import source_name

_GRAPH = "refund"
_NO_DATE = datetime(1900, 1, 1, tzinfo=UTC)  # The clock while requests are read. None can be dated so early.
_CUT_OFF: Json = {**dict.fromkeys(("stripe", "shopify", "woocommerce", "smtp", "imap", "oauth")), "graphs": {}}


class Backtest(Services):
    """The refund graph under a home's policy, cut off from its database and from every service but its model."""

    _now = _NO_DATE

    def __init__(self, home: Home, environ: Mapping[str, str], orders: Path, scratch: Path) -> None:
        alone = replace(home, settings=home.settings.model_copy(update=_CUT_OFF))
        db = Database(scratch, None, lambda: self._now)
        super().__init__(Connectors(alone, db, for_models(environ), paths={"orders": orders}), "shadow")
        self._export = orders
        self._source = source_name(self.connectors)
        self._held: dict[str, Reason | None] = {}

    @classmethod
    @contextmanager
    def of(cls, home: Home, environ: Mapping[str, str], orders: Path) -> Iterator[Self]:
        with TemporaryDirectory() as scratch, cls(home, environ, orders, Path(scratch)) as backtest:
            backtest.connectors.judge("small")  # A missing key or a bad export is said once, and at the start.
            backtest.source()
            yield backtest

    def source(self) -> OrdersBefore:
        """It takes the place of the export's own source."""
        return self._once(f"source:{self._source}", lambda: OrdersBefore(self.db, self._export, self.settings))

    def driver(self, name: str) -> Callable[[CaseRow], None]:
        graph = self._once(f"graph:{name}", partial(compile_graph, self.definition(name)))

        def drive(case: CaseRow) -> None:
            graph.invoke({"case": case.id}, interrupt_before=["gate"])

        return drive

    def read(self, given: object) -> Request:
        """A form, or a mail's bytes."""
        self._now = _NO_DATE
        if isinstance(given, bytes):
            request = read_mail(self, _GRAPH, given)
        else:
            request = self.definition(_GRAPH).read_form(given, None)
        if request.received_at == _NO_DATE and not request.is_a_machines:
            lacks = "received_at" if request.channel == "form" else "readable Date or Received header"
            raise InputError(f"It has no {lacks}, and a window counts to the day on which a request arrived.")
        photos = tuple(each.model_copy(update={"content": None}) for each in request.attachments)
        return request.model_copy(update={"attachments": photos})

    def decide(self, request: Request) -> None:
        """Call this in order of arrival."""
        self._now = request.received_at.astimezone(UTC)
        case = admit(self.db, _GRAPH, request, level_setting=self.level_setting, source=self._source)
        if case.status is not Status.RUNNING:
            return
        case = run(self.db, case.id, self.driver(_GRAPH), retries=0)
        with self.db.write() as tx:
            if current := tx.proposals.current(case):
                authority = self.definition(_GRAPH).executor.authority
                self._held[case.id] = next(
                    iter(authority.standing_objections(tx, case, current.proposal, "auto")), None
                )
                self._suppose_done(tx, case, current.proposal)

    def trials(self) -> Iterator[Trial]:
        for case in self.db.cases():
            with self.db.read() as tx:
                proposal, _ = tx.proposals.current(case) or (None, None)
                ruling = tx.cases.last_event(case.id, RULING) if proposal else None
                requests = tx.requests.of(case.id)
            yield Trial(
                case=case.public(),
                requests=requests,
                decision=Ruling.in_event(ruling).decision if ruling else None,
                held=self._held[case.id] if proposal else None,
                evidence=proposal.evidence if proposal else (),
                priced=tuple(change for change in proposal.changes if not change.before) if proposal else (),
                awaits_return=bool(proposal and any(action.awaits for action in proposal.actions)),
            )

    def _suppose_done(self, tx: Transaction, case: CaseRow, proposal: Proposal) -> None:
        """Only in the ledger. So the next request meets the caps, the units and the question that this one left."""
        executor = self.definition(_GRAPH).executor
        tx.proposals.grant(case, Grant(digest=proposal.digest, kind="owner", by="the backtest"))
        for action in (action for action in proposal.actions if not action.reports):
            tool = executor.authority.tool(action)
            uses = [*action.uses, *tool.caps(case, action, tx.now)]
            effect = tx.ledger.open(case, action, uses, attempt=1, irreversible=tool.tier == 3)
            tx.ledger.record(effect, Receipt(state=EffectState.SUCCEEDED), check_at=None)
        tx.cases.set_status(case, proposal.outcome, proposal.reason)
