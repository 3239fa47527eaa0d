"""What the returns page offers for an order, and how it sums up a proposal for the customer."""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import zip_longest
from typing import NamedTuple

from membrane.policy.refund.actions import CANCEL, REFUSAL, TAKE_BACK
from membrane.policy.refund.clauses import cancelling, is_in
from membrane.policy.refund.rules import FINAL_SALE, Rulebook
from membrane.policy.refund.units import units_asked
from membrane.state.base import Frozen, Json
from membrane.state.case import Case, Status
from membrane.state.money import Money
from membrane.state.proposal import Action, Proposal
from membrane.state.refund.arguments import RemedyArgs
from membrane.state.refund.claims import Claim, OrderFacts
from membrane.state.refund.order import Order, serial
from membrane.state.refund.remedies import IN_MONEY, REMEDIES
from membrane.state.refund.rules import Adjustment
from membrane.state.refund.settings import Clause, RefundPolicy
from membrane.state.refund.story import Story, units_of

KEEP = "keep"  # Offered beside the remedies: a share of the price, with the goods staying where they are.


class Goods(NamedTuple):
    """All of an order's units of one product."""

    key: str  # See `Order.goods_keys`.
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
    units: dict[str, int]  # By the goods' key.
    with_shipping: bool
    after_return: bool
    adjustments: tuple[Adjustment, ...] = ()


class Forecast(Frozen):
    """What confirming will do. With neither `given` nor `refusal`, only a person can tell."""

    given: tuple[Given, ...] = ()
    cancels: bool = False
    takes_back: bool = False
    refusal: str | None = None  # A denial's code, for the units that are not among those given.
    why_not: str = ""  # In the words of its letter.
    alone: bool = False  # No person has to approve it.


def goods_of(found: OrderFacts, story: Story) -> list[Goods]:
    """Anybody can send a mail under the customer's name, and that must not keep them from asking themselves."""
    order, goods = found.order, dict[str, Goods]()
    unentered = (e for e in story.entries if e.is_open and e.counts and not e.in_the_ledger)
    asked_for = units_of(entry for entry in unentered if not entry.needs_the_goods)
    # The buyer isn't shown what a gift's recipient has given back.
    own = (n - gifted for n, gifted in zip_longest(found.history.taken, found.history.gifted_units, fillvalue=0))
    for key, line, taken in zip(order.goods_keys, order.lines, own, strict=True):
        was = goods.get(key) or Goods(key, line.sku, line.name, 0, 0, asked_for[key])
        shipped = line.quantity * (line.shipped and order.has_shipped and not order.cancelled)
        goods[key] = was._replace(
            bought=was.bought + line.quantity, shipped=was.shipped + shipped, taken=was.taken + taken
        )
    return [each for each in goods.values() if each.bought]


def reasons_for(order: Order, policy: RefundPolicy) -> dict[str, Clause]:
    """Code picks a country's own clause, so only the general ones are offered. Those that refuse are too."""
    is_cheaper = any(line.sku in policy.prices.get(order.currency, ()) for line in order.lines)
    return {
        name: clause
        for name, clause in policy.clauses.items()
        if not (clause.before_shipping or clause.instead_of or clause.shipping_only)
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


def at_its_widest(name: str, clause: Clause, book: Rulebook) -> Clause:
    """With each remedy that the rules give for some of the order's goods. The next page says what holds for these."""
    if not book.policy.rules:
        return clause
    terms = book.terms(Claim(source="form", clause=name), clause, range(len(book.order.lines)))
    open_to_it = [each.clause for each in terms.values() if each.clause.refundable]
    remedies = dict.fromkeys(remedy for each in open_to_it for remedy in remedies_of(each) if remedy != KEEP)
    share = next((each.keep_percent for each in open_to_it if each.keep_percent), None)
    return clause.model_copy(update={"refundable": bool(remedies), "remedies": (*remedies,), "keep_percent": share})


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
            units=order.goods_in(args.lines),
            with_shipping=args.shipping and args.priced,  # A person's sum has no parts.
            after_return=bool(action.awaits),
            adjustments=args.adjustments,
        )
        for action in actions
        if action.money and serial((args := RemedyArgs.of(action)).order) == serial(order.number)
    ]


def forecast(case: Case, proposal: Proposal | None, order: Order, form: Json) -> Forecast:
    if proposal is None:
        return Forecast()
    given = given_by(proposal.actions, order)
    left_out = units_asked(form, order) - sum((Counter(each.units) for each in given), Counter[str]())
    cancels = any(action.tool.endswith(CANCEL) for action in proposal.actions)  # Perhaps with nothing to pay back.
    is_in_part = bool(left_out) and not cancels
    return Forecast(
        given=tuple(given),
        cancels=cancels,
        takes_back=any(action.tool == TAKE_BACK for action in proposal.actions),
        refusal=proposal.reason.code if proposal.outcome is Status.DENIED else FINAL_SALE if is_in_part else None,
        why_not=next((action.args[REFUSAL] for action in proposal.actions if REFUSAL in action.args), ""),
        alone=case.status is proposal.outcome,
    )
