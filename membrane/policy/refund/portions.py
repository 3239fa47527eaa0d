"""Takes a remedy's amount apart, into its lines, its shipping and its fees, each with its tax."""

from collections.abc import Sequence
from fractions import Fraction

from membrane.policy.refund.pricing import added_tax, discrepancy, paid_for_lines, paid_for_shipping, share, without_tax
from membrane.policy.refund.splits import cost_of
from membrane.policy.refund.taxes import as_recorded
from membrane.state.proposal import Action
from membrane.state.refund.arguments import RemedyArgs
from membrane.state.refund.books import Portion
from membrane.state.refund.order import Order


def portions_of(remedy: Action, order: Order | None, taken: Sequence[int]) -> list[Portion]:
    """They add up to its amount. `taken` are the units of each line that had gone back before.

    A fee, or a lower sum that a person has set, lowers the tax in the same proportion.
    """
    assert remedy.money
    args, amount = RemedyArgs.of(remedy), remedy.money.minor
    if order is None or discrepancy(order := as_recorded(order)):
        skus = [key.rpartition("#")[0] for key in args.lines]
        return [Portion(kind="other", amount=amount, tax=None, sku=" ".join(dict.fromkeys(skus)))]
    priced, left = _priced(args, order, taken), amount - args.adjusted_by
    if not any(each.amount for each in priced):
        return [Portion(kind="other", amount=amount, tax=round(Fraction(amount * _all_tax(order), order.total or 1)))]
    parts = share(min(left, sum(each.amount for each in priced)), [each.amount for each in priced])
    found = [_lowered(each, part) for each, part in zip(priced, parts, strict=True)]
    rate = Fraction(sum(each.tax or 0 for each in found), sum(parts) or 1)
    for each in args.adjustments:
        tax = round(min(each.amount, 0) * rate)
        own = {"name": each.rule, "is_estimated": bool(tax) and any(part.is_estimated for part in priced)}
        found.append(Portion(kind="bonus" if each.amount > 0 else "fee", amount=each.amount, tax=tax, **own))
    if rest := left - sum(parts):  # A tip or duties, or more than the goods cost.
        found.append(Portion(kind="other", amount=rest, tax=0))
    return found


def _priced(args: RemedyArgs, order: Order, taken: Sequence[int]) -> list[Portion]:
    units = args.units or [0] * len(order.lines)
    cost = cost_of(order, units, taken, with_shipping=args.shipping)
    taxes, on_shipping, is_certain = _taxes_within(cost.order)
    doubt = {"is_estimated": bool(cost.holds) or not is_certain}
    portions = []
    for line, count, before, price, tax in zip(
        order.lines, units, taken, args.prices or cost.prices, taxes, strict=True
    ):
        if count:
            own = _of_the_first(before + count, line.quantity, tax) - _of_the_first(before, line.quantity, tax)
            portions.append(
                Portion(kind="line", amount=price, tax=own, sku=line.sku, name=line.name, quantity=count, **doubt)
            )
    if cost.shipping:
        carriage, tax = cost.shipping - order.fees, on_shipping - order.tax_in_fees
        portions.append(Portion(kind="shipping", amount=carriage, tax=tax, **doubt))
        if order.fees and any(units):
            portions.append(Portion(kind="fee", amount=order.fees, tax=order.tax_in_fees, name="The order's fees"))
    return portions


def _taxes_within(order: Order) -> tuple[list[int], int, bool]:
    """The tax in what was paid for each line and for the shipping, and whether the order shows that."""
    paid, shipping = paid_for_lines(order), paid_for_shipping(order)
    if added_tax(order) or not order.tax:
        taxes = [gross - net for gross, net in zip(paid, paid_for_lines(without_tax(order)), strict=True)]
        return taxes, shipping - order.shipping + (order.tax_in_shipping or 0), True
    if all(line.tax is not None for line in order.lines):
        taxes = [line.tax or 0 for line in order.lines]
        return taxes, order.tax_in_shipping or max(order.tax - sum(taxes), 0), True
    taxable = [cost if line.taxable else 0 for line, cost in zip(order.lines, paid, strict=True)]
    bases = [[*taxable, 0], [*taxable, shipping]][: 1 if order.shipping_tax == "none" else 2]
    percent = Fraction(order.rates[0].percent) if order.rates and len(order.rates) == 1 else Fraction()
    fitting = [base for base in bases if abs(sum(base) * percent / (100 + percent) - order.tax) <= len(base)]
    *taxes, on_shipping = share(order.tax, (fitting or bases)[-1])
    return taxes, on_shipping, bool(fitting)


def _all_tax(order: Order) -> int:
    taxes, on_shipping, _ = _taxes_within(order)
    return sum(taxes) + on_shipping


def _of_the_first(count: int, quantity: int, tax: int) -> int:
    return (2 * tax * count + quantity) // (2 * quantity)


def _lowered(portion: Portion, amount: int) -> Portion:
    tax = round(Fraction((portion.tax or 0) * amount, portion.amount or 1))
    return portion.model_copy(update={"amount": amount, "tax": tax})
