"""One order as its customer may see it: its goods, the requests about it, and the mail that the page may answer."""

from collections import Counter
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple, Self

from membrane import handling
from membrane.bootstrap import Services
from membrane.checkpoints.arrivals import has_acted
from membrane.checkpoints.database import Transaction
from membrane.nodes.refund.lanes import last_read
from membrane.policy.arrival import may_be_superseded
from membrane.policy.progress import FOR_STAFF, awaited
from membrane.policy.refund import choices
from membrane.policy.refund.choices import Given, Goods
from membrane.policy.refund.proposals import READ_ORDER, RETURN
from membrane.portal.pages import GRAPH, Refusal
from membrane.state.base import Json
from membrane.state.case import CLOSED, CaseRow, Status
from membrane.state.proposal import UNDONE
from membrane.state.refund.claims import OrderFacts
from membrane.state.refund.order import Order, serial
from membrane.state.request import Request
from membrane.tools.refund import connect
from membrane.tools.refund.links import Link
from membrane.tools.refund.sources.export import as_last_read

_MOST_CASES = 100  # Of one customer, the latest.
_STATES = {
    Status.NEEDS_INFO: "asked",
    Status.AWAITING_RETURN: "awaiting_return",
    Status.REFUND_PENDING: "approved",
    Status.REFUNDED: "refunded",
    Status.DENIED: "denied",
    Status.COMPLETED: "done",
    Status.IGNORED: "closed",
    Status.SHADOW: "closed",
}


class Asked(NamedTuple):
    """A case about the order. Only what has been granted is shown as given."""

    case: CaseRow
    at: datetime
    state: str  # The name of its wording.
    given: list[Given]
    sends_back: bool
    units: Counter[str]  # Those that it is about,
    wanted: Counter[str]  # and those of them that it may yet take, but that the ledger doesn't hold.
    request_ids: set[str]


@dataclass(frozen=True)
class OrderStanding:
    link: Link
    order: Order
    goods: list[Goods]
    asked: list[Asked]  # Newest first.
    answers: CaseRow | None  # The case that a request from the page would continue,
    earlier: Request | None  # and that case's first request.
    refunded: int
    is_behind: bool  # A newer export is being read, so the order may have changed.

    @classmethod
    def of(cls, services: Services, link: Link) -> Self:
        source = connect.source(services.connectors, handling.prepare(services, GRAPH))
        with as_last_read():
            order = source.order(link.order)
        if order is None or not link.is_for(order.email):
            raise Refusal(404, "link_gone")
        definition, now = services.definition(GRAPH), services.db.now()
        nobody = Request(id="view", sender=order.email, channel="form", verified=True, received_at=now, text="")
        with as_last_read() as behind:
            read = definition.file(definition.imagine(nobody)).observe(READ_ORDER, number=link.order).value
        if "problem" in read:
            raise Refusal(409, "unreadable")
        found = OrderFacts(**read)
        with services.db.read() as tx:
            invited = tx.cases.get(link.case) if link.case else None
            answers = invited if invited and _awaits_the_page(tx, invited, found.order) else None
            earlier = tx.requests.of(answers.id)[0] if answers else None
            every = (_asked(tx, case, found.order) for case in tx.cases.of_sender(order.email, most=_MOST_CASES))
            # A mail that the page answers is no request of its own, but a withdrawal stands whatever follows.
            asked = [each for each in every if each and (each.case != answers or _withdraws(earlier))]
        wanted = sum((each.wanted for each in asked if each.case != answers), Counter[str]())
        goods = choices.goods_of(found, wanted)
        return cls(link, found.order, goods, asked, answers, earlier, found.history.settled, behind.is_set())

    def guess(self, services: Services) -> Json:
        """What a judge made of the mail that the page answers, as a form."""
        if not self.answers:
            return {}
        file = services.definition(self.answers.graph).file(self.answers)
        read, form = last_read(file), file.requests[0].fields
        asks = [ask for ask in (read.asks if read else ()) if serial(ask.order) in ("", serial(self.order.number))]
        if claim := next((ask.claim for ask in asks if ask.claim), None):
            remedy = choices.KEEP if claim.part else next(iter(claim.wishes), None)
            form = {"reason": claim.clause, "items": claim.plain()["items"], "remedy": remedy, "wanted": claim.wanted}
        said = [note["label"] for note in file.notes("verdict")]
        reasons = [form.get("reason"), file.about.get("clause"), *file.about.get("suggestions", ()), *said[-1:]]
        clauses = services.settings.refund.clauses
        reason = next((clauses[name].instead_of or name for name in reasons if name in clauses), None)
        every_unit = [{"sku": each.sku, "quantity": each.free} for each in self.goods]
        return form | {"reason": reason} | ({"items": every_unit} if _withdraws(self.earlier) == "whole" else {})

    def case_answered_by(self, form: Json) -> CaseRow | None:
        """A message for a person settles nothing, and neither does a part of the order after withdrawing from all."""
        whole = choices.units_of({"reason": "any"}, self.order)
        is_enough = _withdraws(self.earlier) != "whole" or choices.units_of(form, self.order) == whole
        return self.answers if form.get("reason") and is_enough else None


def _withdraws(request: Request | None) -> str | None:
    return request.fields.get("withdrawal") if request else None


def _awaits_the_page(tx: Transaction, case: CaseRow, order: Order) -> bool:
    if not may_be_superseded(case, acted=False) or tx.requests.of(case.id)[0].supersedes:
        return False
    mails = [effect.action.args for effect in tx.ledger.of(case.id) if effect.state not in UNDONE]
    invited = any(args.get("to") == order.email and order.number in args.get("links", ()) for args in mails)
    return invited and may_be_superseded(case, acted=has_acted(tx, case))


def _asked(tx: Transaction, case: CaseRow, order: Order) -> Asked | None:
    proposal, grant = tx.proposals.current(case) or (None, None)
    requests, effects = tx.requests.of(case.id), tx.ledger.latest(case.id)
    first, actions = requests[0], proposal.actions if proposal else ()
    proposed = choices.given_by(actions, order)
    names_it = serial(str(case.about.get("order") or first.fields.get("order") or "")) == serial(order.number)
    if case.about.get("child") or not (proposed or names_it):
        return None
    units = _sum(proposed) or choices.units_of(first.fields, order)
    begun = [action for action in actions if action.name in effects and effects[action.name].state not in UNDONE]
    # Anybody can send a mail under the customer's name, and that must not keep them from asking themselves.
    counts = case.status not in CLOSED and (grant or first.verified)
    event = awaited(proposal, case.confirmed) if proposal and grant and case.status not in CLOSED else None
    state = _STATES.get(case.status) or ("approved" if grant and case.reason.code == FOR_STAFF else "waiting")
    return Asked(
        case=case,
        at=first.received_at,
        state=state,
        given=proposed if grant and state != "closed" else [],
        sends_back=bool(event and event.name == RETURN.name),
        units=units,
        wanted=units - _sum(choices.given_by(begun, order)) if counts else Counter(),
        request_ids={request.id for request in requests},
    )


def _sum(given: list[Given]) -> Counter[str]:
    return sum((Counter(each.units) for each in given), Counter[str]())
