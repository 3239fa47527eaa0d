from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st

from membrane.policy.refund.decide import decide
from membrane.policy.refund.intangibles import names_a_gift_card
from membrane.policy.refund.pricing import discrepancy, paid_for_lines, paid_for_shipping, price_units, share
from membrane.state.refund.claims import Refund
from tests.policy.samples import DAMAGED, NOW, claim, history, line, order

BOOK = line("BOOK", 1, 2000, taxable=False)
LAMP = line("LAMP", 1, 3000)


@pytest.mark.parametrize(
    ("amount", "weights", "parts"),
    [(100, [1, 1, 1], [34, 33, 33]), (10, [1, 2, 4], [1, 3, 6]), (1, [0, 5, 5], [0, 1, 0]), (7, [0, 0], [0, 0])],
)
def test_spare_cents_go_to_the_largest_remainders(amount, weights, parts):
    assert share(amount, weights) == parts


@given(st.integers(0, 10**16), st.lists(st.integers(0, 10**12), min_size=1).filter(any))
def test_shares_add_up_and_only_the_largest_remainders_are_rounded_up(amount, weights):
    parts = share(amount, weights)
    errors = [part - Fraction(amount * weight, sum(weights)) for part, weight in zip(parts, weights, strict=True)]
    assert sum(parts) == amount
    assert all(abs(error) < 1 for error in errors)
    assert max(errors) - min(errors) <= 1


@pytest.mark.parametrize(
    ("bought", "lines", "shipping"),
    [
        pytest.param(order(subtotal=4500), [1800, 2700], 500, id="order discount"),
        pytest.param(order(BOOK, line("LAMP", 1, 3000, discount=1000), subtotal=3000), [1500, 1500], 500, id="both"),
        pytest.param(order(tax=400), [2160, 3240], 500, id="tax on top"),
        pytest.param(order(tax=400, total=5500), [2000, 3000], 500, id="tax included"),
        pytest.param(order(BOOK, LAMP, subtotal=4500, tax=270), [1800, 2970], 500, id="untaxed line"),
        pytest.param(order(BOOK, tax=40), [2000], 540, id="tax on shipping alone"),
        pytest.param(order(line("GIFT", 1, 0), LAMP, tax=300), [0, 3300], 500, id="free gift"),
    ],
)
def test_a_line_costs_its_share_of_discounts_and_tax(bought, lines, shipping):
    assert discrepancy(bought) is None
    assert (paid_for_lines(bought), paid_for_shipping(bought)) == (lines, shipping)


def test_the_first_units_of_a_line_bear_its_spare_cents():
    bought = order(line("MUG", 3, 400), line("REMOVED", 0, 900), subtotal=1001)
    assert [price_units(bought, [1, 0], [taken, 0]) for taken in range(3)] == [[334, 0], [334, 0], [333, 0]]


@pytest.mark.parametrize(
    ("bought", "says"),
    [
        (order(tax=400, total=5901), "the total of 59.01 USD"),
        (order(lines=()), "no lines"),
        (order(line("MUG", 1, 100, discount=101), LAMP), "discount is above its price"),
        (order(subtotal=5001), "the lines come to 50.00 USD"),
        (order(subtotal=4000, discount=999), "the subtotal is 40.00 USD"),
    ],
)
def test_figures_that_do_not_add_up_are_named(bought, says):
    assert says in discrepancy(bought)


@st.composite
def purchases(draw):
    """An order, and what its goods cost with their tax."""
    lines = []
    for number in range(draw(st.integers(1, 5))):
        quantity, price = draw(st.integers(1, 4)), draw(st.integers(0, 9999))
        discount = draw(st.integers(0, quantity * price))
        lines.append(line(f"SKU{number}", quantity, price, discount=discount, taxable=draw(st.booleans())))
    weights = [x.price * x.quantity - x.discount for x in lines]
    subtotal = sum(weights) - draw(st.integers(0, sum(weights)))
    tax = draw(st.integers(0, sum(weight for weight, x in zip(weights, lines, strict=True) if x.taxable) // 4))
    goods, shipping = subtotal + tax * draw(st.booleans()), draw(st.integers(0, 999))
    return order(*lines, subtotal=subtotal, tax=tax, shipping=shipping, total=goods + shipping), goods


@given(purchases(), st.booleans(), st.data())
def test_refunding_unit_by_unit_in_any_order_returns_exactly_what_was_paid(purchase, with_shipping, data):
    bought, goods = purchase
    clause = DAMAGED.model_copy(update={"refund_shipping": with_shipping})
    taken, paid = [0] * len(bought.lines), [0] * len(bought.lines)
    refunded = 0
    for i in data.draw(st.permutations([i for i, x in enumerate(bought.lines) for _ in range(x.quantity)])):
        before = history(units=taken, ours=refunded)
        result = decide(claim((f"SKU{i}", 1)), bought, before, clause, arrived=NOW, zone=NOW.tzinfo)
        if isinstance(result, Refund):
            assert result.amount == result.prices[i] + result.shipping
            refunded += result.amount
            paid[i] += result.prices[i]
        else:
            assert result.code == "nothing_to_refund"
        taken[i] += 1
    assert paid == paid_for_lines(bought)
    assert sum(paid) == goods
    assert refunded == goods + bought.shipping * with_shipping


@pytest.mark.parametrize(("count", "before", "price"), [(500, 0, 3248), (500, 500, 3247), (37, 0, 241)])
def test_a_part_of_many_cheap_units_gets_only_its_share_of_the_spare_cents(count, before, price):
    assert price_units(order(line("LABEL", 1000, 6), shipping=0, tax=495), [count], [before]) == [price]


@pytest.mark.parametrize(
    "name", ["Bon d'achat", "Waardebon", "Buono acquisto", "Vale de compra", "Voucher 25", "Guthabenkarte", "Tegoedbon"]
)
def test_a_voucher_is_known_by_its_everyday_names(name):
    assert names_a_gift_card(name) and not names_a_gift_card("Bonbon dish")
