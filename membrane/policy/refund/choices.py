"""What the returns page offers for an order, and how it sums up a proposal for the customer."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from membrane.policy.refund.clauses import cancelling, is_in
from membrane.policy.refund.decide import FINAL_SALE
from membrane.policy.refund.proposals import CANCEL
from membrane.state.base import Frozen, Json
from membrane.state.case import Case, Status
from membrane.state.money import Money
from membrane.state.proposal import Action, Proposal
from membrane.state.refund.arguments import RemedyArgs
from membrane.state.refund.claims import OrderFacts
from membrane.state.refund.order import Order, serial
from membrane.state.refund.remedies import IN_MONEY, REMEDIES
from membrane.state.refund.settings import Clause, RefundPolicy

KEEP = "keep"  # Offered beside the remedies: a share of the price, with the goods staying where they are.


class Goods(NamedTuple):
    """All of an order's units of one SKU."""

    sku: str
    name: str
    bought: int
    shipped: int
    taken: int  # By a remedy that has been given, or by a request that is still open.

    @property
    def free(self) -> int:
        return max(self.shipped - self.taken, 0)


class Given(Frozen):
    remedy: str
    money: Money
    units: dict[str, int]  # By SKU.
    with_shipping: bool
    after_return: bool


class Forecast(Frozen):
    """What confirming will do. With neither `given` nor `refusal`, only a person can tell."""

    given: tuple[Given, ...] = ()
    cancels: bool = False
    refusal: str | None = None  # A denial's code, for the units that are not among those given.
    clause: str | None = None
    alone: bool = False  # No person has to approve it.


def goods_of(found: OrderFacts, asked_for: Mapping[str, int]) -> list[Goods]:
    """`asked_for` has the units that open requests want, and that the ledger doesn't hold yet."""
    order, goods = found.order, dict[str, Goods]()
    for line, taken in zip(order.lines, found.history.units, strict=True):
        was = goods.get(line.sku) or Goods(line.sku, line.name, 0, 0, asked_for.get(line.sku, 0))
        shipped = line.quantity * (line.shipped and order.has_shipped and not order.cancelled)
        goods[line.sku] = was._replace(
            bought=was.bought + line.quantity, shipped=was.shipped + shipped, taken=was.taken + taken
        )
    return [each for each in goods.values() if each.bought]


def reasons_for(order: Order, policy: RefundPolicy) -> dict[str, Clause]:
    """Code picks a country's own clause, so only the general ones are offered. Those that refuse are too."""
    is_cheaper = any(line.sku in policy.prices.get(order.currency, ()) for line in order.lines)
    return {
        name: clause
        for name, clause in policy.clauses.items()
        if not (clause.before_shipping or clause.instead_of)
        and (is_cheaper or not clause.price_difference)
        and (not clause.countries or is_in(order.country, clause.countries))
    }


def remedies_of(clause: Clause) -> list[str]:
    """A clause that lists none allows them all, but only one way of sending goods makes sense under it."""
    if not clause.refundable:
        return []
    fitting = [name for name, kind in REMEDIES.items() if not kind.sends_goods or kind.swaps == clause.needs_return]
    listed = clause.remedies or fitting
    if clause.price_difference:
        return [remedy for remedy in listed if remedy in IN_MONEY]
    return [*listed, *[KEEP] * bool(clause.keep_percent and "refund" in listed)]


def cancellation_for(order: Order, goods: Sequence[Goods], policy: RefundPolicy) -> str | None:
    """The clause under which the order can still be cancelled."""
    is_open = not (order.has_shipped or order.cancelled or any(each.taken for each in goods))
    return next(iter(cancelling(policy)), None) if is_open else None


def given_by(actions: Iterable[Action], order: Order) -> list[Given]:
    """The remedies among `actions` that are for this order."""
    return [
        Given(
            remedy=args.remedy,
            money=action.money,
            units=_by_sku(args.lines),
            with_shipping=args.shipping and args.priced,  # A person's sum has no parts.
            after_return=bool(action.awaits),
        )
        for action in actions
        if action.money and serial((args := RemedyArgs.of(action)).order) == serial(order.number)
    ]


def units_of(form: Json, order: Order) -> Counter[str]:
    """A form that names a reason and no item is for the whole order."""
    units = Counter[str]()
    for item in form.get("items") or ([line.plain() for line in order.lines] if form.get("reason") else ()):
        units[item["sku"]] += item["quantity"]
    return +units


def forecast(case: Case, proposal: Proposal | None, order: Order, form: Json) -> Forecast:
    if proposal is None:
        return Forecast()
    given = given_by(proposal.actions, order)
    left_out = units_of(form, order) - sum((Counter(each.units) for each in given), Counter[str]())
    return Forecast(
        given=tuple(given),
        cancels=any(action.tool.endswith(CANCEL) for action in proposal.actions),
        refusal=proposal.reason.code if proposal.outcome is Status.DENIED else FINAL_SALE if left_out else None,
        clause=case.clause,
        alone=case.status is proposal.outcome,
    )


def _by_sku(lines: Mapping[str, int]) -> Counter[str]:
    return sum((Counter({key.rpartition("#")[0]: count}) for key, count in lines.items()), Counter[str]())
