"""What the returns page offers for an order, and how it sums up a proposal for the customer."""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import zip_longest
from typing import NamedTuple

from membrane.policy.refund.actions import CANCEL, REFUSAL, TAKE_BACK
from membrane.policy.refund.clauses import cancelling, is_in
from membrane.policy.refund.identity import lines_with
from membrane.policy.refund.rules import FINAL_SALE, Rulebook
from membrane.state.base import Frozen, Json
from membrane.state.case import Case, Status
from membrane.state.money import Money
from membrane.state.proposal import Action, Proposal
from membrane.state.refund.arguments import RemedyArgs
from membrane.state.refund.claims import Claim, History, Item, OrderFacts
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


def split_by_shelf(claim: Claim, order: Order, history: History) -> list[Claim]:
    """Goods that have come back for an earlier request are a claim of their own, so that nobody waits for them."""
    asked = units_in(claim.items, order) if claim.items else units_left(order, history)
    shelved = asked & Counter(history.shelved)
    if not shelved or shelved == asked or claim.amount is not None or claim.goods:
        return [claim]
    here, to_come = ([Item(sku=key, quantity=n) for key, n in each.items()] for each in (shelved, asked - shelved))
    return [
        claim.model_copy(update={"items": tuple(here)}),
        claim.model_copy(update={"items": tuple(to_come), "reply": None}),
    ]


def units_left(order: Order, history: History) -> Counter[str]:
    """Those that no other case has, by the goods' keys."""
    free = [max(line.quantity - taken, 0) for line, taken in zip(order.lines, history.taken, strict=True)]
    return +order.goods_in(dict(zip(order.line_keys, free, strict=True)))


def split_by_terms(claim: Claim, book: Rulebook, history: History) -> list[Claim]:
    """A claim for each group of its goods that the rules treat alike, with those that are granted first.

    One for the whole order is split only if all of it is granted. Otherwise a person finds out what they mean.
    """
    order, clause = book.order, book.policy.clauses.get(claim.clause)
    if clause is None or clause.before_shipping or clause.shipping_only:
        return [claim]
    whole = units_left(order, history)
    groups: dict[tuple[bool, object], list[Item]] = {}
    free, coming_back = [], None
    for item in claim.items or [Item(sku=key, quantity=count) for key, count in whole.items()]:
        if not (lines := lines_with(order, item.sku)):
            return [claim]
        if all(order.lines[at].is_free for at in lines):
            free.append(item)
            continue
        terms = next(iter(book.terms(claim, clause, lines).values()))
        groups.setdefault(key := (terms.refusal is not None, terms.gist(claim)), []).append(item)
        coming_back = key if terms.clause.needs_return and not terms.refusal else coming_back
    if len(groups) < 2 or (not claim.items and any(is_refused for is_refused, _ in groups)):
        return [claim]
    keys = sorted(groups, key=lambda key: key[0])
    groups[coming_back or keys[0]] += free
    return [claim.model_copy(update={"items": tuple(groups[key])}) for key in keys]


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


def units_asked(form: Json, order: Order) -> Counter[str]:
    """A form that names a reason and no item is for the whole order."""
    items = [item for claim in (form, *form.get("also", ())) for item in claim.get("items") or ()]
    return units_in([Item(**item) for item in items], order) if items or form.get("reason") else Counter()


def units_in(items: Sequence[Item], order: Order) -> Counter[str]:
    """By the goods' keys. No item at all means the whole order."""
    keys, units = order.goods_keys, Counter[str]()
    for item in items:
        units[next((keys[at] for at in lines_with(order, item.sku)), item.sku)] += item.quantity
    return units or +order.goods_in(
        {key: line.quantity for key, line in zip(order.line_keys, order.lines, strict=True)}
    )


def still_asked(items: Sequence[Item], order: Order, history: History) -> tuple[Item, ...]:
    """What is left of a claim's items once the customer has asked for some of them on the page."""
    settled = Counter(history.answered)
    if not items:  # Then the claim is only for what no other case has.
        settled |= order.goods_in(dict(zip(order.line_keys, history.taken, strict=True)))
    return tuple(Item(sku=key, quantity=count) for key, count in (units_in(items, order) - settled).items())


def forecast(case: Case, proposal: Proposal | None, order: Order, form: Json) -> Forecast:
    if proposal is None:
        return Forecast()
    given = given_by(proposal.actions, order)
    left_out = units_asked(form, order) - sum((Counter(each.units) for each in given), Counter[str]())
    return Forecast(
        given=tuple(given),
        cancels=any(action.tool.endswith(CANCEL) for action in proposal.actions),
        takes_back=any(action.tool == TAKE_BACK for action in proposal.actions),
        refusal=proposal.reason.code if proposal.outcome is Status.DENIED else FINAL_SALE if left_out else None,
        why_not=next((action.args[REFUSAL] for action in proposal.actions if REFUSAL in action.args), ""),
        alone=case.status is proposal.outcome,
    )
