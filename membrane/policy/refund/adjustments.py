"""What the rules take off a remedy or add to it, and the holds for goods that should come back with others."""

from collections.abc import Mapping, Sequence
from decimal import ROUND_HALF_UP, Decimal

from membrane.policy.refund.intangibles import is_intangible
from membrane.policy.refund.rules import LineTerms
from membrane.state.base import Reason
from membrane.state.money import Money
from membrane.state.refund.claims import History
from membrane.state.refund.order import Order
from membrane.state.refund.rules import Adjustment, Rule
from membrane.state.settings import Amounts

TermsByLine = Mapping[int, LineTerms]  # For every line of the order, by its place.


def adjustments_for(
    order: Order, history: History, terms: TermsByLine, units: Sequence[int], prices: Sequence[int], *, is_credit: bool
) -> list[Adjustment] | Reason:
    """`prices` are those of the claim's `units`. A bonus is a share of what is left after any percentage."""
    if isinstance(fee := fee_for("fee", order, history, terms, prices), Reason):
        return fee
    shares = _shares("fee_percent", terms, prices, sign=-1)
    left = [price + sum(share.lines[at] for share in shares) for at, price in enumerate(prices)]
    return [*shares, *fee, *(_shares("bonus_percent", terms, left, sign=1) if is_credit else ())]


def above_the_shipping_limit(order: Order, terms: TermsByLine, units: Sequence[int], shipping: int) -> list[Adjustment]:
    rules = (terms[at].rule_for("shipping_at_most") for at, count in enumerate(units) if count)
    limits = [(rule.sets["shipping_at_most"].get(order.currency), rule.name) for rule in rules if rule]
    most, name = max(
        ((Money.of(n, order.currency).minor, name) for n, name in limits if n is not None), default=(shipping, "")
    )
    return [Adjustment(rule=name, once=most - shipping, of_shipping=True)] if most < shipping else []


def for_gifts_kept(
    order: Order, history: History, terms: TermsByLine, units: Sequence[int], *, is_the_buyers: bool
) -> tuple[list[Adjustment], list[Reason]]:
    """For a return that leaves the customer with goods that cost nothing: their deductions, or else the holds."""
    deductions, holds, is_the_first = [], [], not (history.ours - history.planned or history.promised)
    for at in _free_gifts(order, terms):
        line, rule = order.lines[at], terms[at].rule_for("free_gift")
        if units[at] and rule and not is_the_first:
            text = f"They send back {line.name}. If an earlier return had its price taken off, add that to the amount."
            holds.append(Reason(code="free_gift_back", text=text))
        if (kept := line.quantity - history.taken[at] - units[at]) <= 0:
            continue
        if rule and line.price and is_the_first and is_the_buyers:
            if rule.name not in history.charged:
                deductions.append(Adjustment(rule=rule.name, once=-line.price * kept))
        else:
            advice = "Add it, or lower the amount" + ("" if is_the_first else ", unless an earlier case has done so")
            text = f"They keep {kept} × {line.name}, which came free with the order. {advice}."
            holds.append(Reason(code="free_gift_kept", text=text))
    return deductions, holds


def broken_bundles(order: Order, history: History, terms: TermsByLine, units: Sequence[int]) -> list[Reason]:
    """A hold for each bundle of which a return has some goods, and not all."""
    holds = []
    for name, lines in _bundles(terms).items():
        kept = [order.lines[at].name for at in lines if units[at] + history.taken[at] < order.lines[at].quantity]
        if kept and any(units[at] for at in lines):
            text = f"By the rule “{name}” these goods come back together, and they keep {', '.join(kept)}."
            holds.append(Reason(code="bundle_broken", text=text))
    return holds


def coming_together(
    order: Order, terms: TermsByLine, units: Sequence[int], prices: Sequence[int]
) -> list[tuple[int, ...]]:
    """The lines of each bundle in a return, and each of its free gifts with its dearest line."""
    bundles = [tuple(at for at in lines if units[at]) for lines in _bundles(terms).values()]
    gifts = [(prices.index(max(prices)), at) for at in _free_gifts(order, terms) if units[at]]
    return [lines for lines in (*bundles, *gifts) if sum(units[at] for at in lines) > 1]


def _free_gifts(order: Order, terms: TermsByLine) -> list[int]:
    """Those that the customer may not simply keep."""
    free = (at for at, line in enumerate(order.lines) if line.is_free and line.shipped and not is_intangible(line))
    return [at for at in free if not ((rule := terms[at].rule_for("free_gift")) and rule.free_gift == "keep")]


def _bundles(terms: TermsByLine) -> dict[str, list[int]]:
    bundles: dict[str, list[int]] = {}
    for at, each in terms.items():
        if (rule := each.rule_for("together")) and rule.together:
            bundles.setdefault(rule.name, []).append(at)
    return bundles


def fee_for(
    key: str, order: Order, history: History, terms: TermsByLine, prices: Sequence[int]
) -> list[Adjustment] | Reason:
    """The `fee` or the `label_fee`, if there is one. Where the lines have different ones, the highest counts."""
    fees = []
    for rule in filter(None, (terms[at].rule_for(key) for at, price in enumerate(prices) if price)):
        sums: Amounts = rule.sets[key]
        if order.currency not in sums and any(sums.values()):
            text = f"The rule “{rule.name}” has no fee in {order.currency}. Add one, or set the amount."
            return Reason(code="no_fee_in_currency", text=text)
        fees.append((Money.of(sums.get(order.currency, 0), order.currency).minor, rule.name))
    most, name = max(fees, default=(0, ""))
    fee = Adjustment(rule=name, once=-most, of_a_label=key == "label_fee")
    return [fee] if most and fee.charge not in history.charged else []


def _shares(key: str, terms: TermsByLine, prices: Sequence[int], *, sign: int) -> list[Adjustment]:
    """One for each rule that sets that percentage on some of the lines. Each line's is rounded by itself."""
    found: dict[str, tuple[Rule, list[int]]] = {}
    for at, price in enumerate(prices):
        if price and (rule := terms[at].rule_for(key)):
            share = (price * Decimal(str(rule.sets[key])) / 100).quantize(Decimal(1), ROUND_HALF_UP)
            found.setdefault(rule.name, (rule, [0] * len(prices)))[1][at] = sign * int(share)
    return [
        Adjustment(rule=rule.name, percent=rule.sets[key], lines=tuple(lines))
        for rule, lines in found.values()
        if any(lines)
    ]
