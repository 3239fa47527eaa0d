import random
import time
from collections import Counter
from decimal import ROUND_HALF_EVEN, ROUND_HALF_UP, Decimal

import pytest

from membrane.policy.refund.pricing import discrepancy, share
from membrane.policy.refund.splits import cost_of
from membrane.policy.refund.totals import may_hide_added_tax
from membrane.state.refund.order import TaxRate
from tests.policy.samples import codes, line, order

BOOK, PAN = line("BOOK", 1, 5000), line("PAN", 1, 5000)
MUG, COAT = line("MUG", 1, 2000), line("COAT", 1, 8000)


def rate(name, amount):
    return TaxRate(name=name, percent=name.split()[-1].rstrip("%"), amount=amount)


def taxed(*lines, rates, **fields):
    rates = [rate(name, amount) for name, amount in rates.items()]
    return order(*lines, **{"rates": rates, "tax": sum(each.amount for each in rates)} | fields)


def cost(bought, units=None, with_shipping=False):
    """By default of one unit of the first line."""
    assert discrepancy(bought) is None
    none = [0] * len(bought.lines)
    return cost_of(bought, units or [1, *none[1:]], none, with_shipping=with_shipping)


def with_tax(bought, tax):
    return bought.model_copy(update={"tax": tax})


@pytest.mark.parametrize(
    ("bought", "price"),
    [
        pytest.param(taxed(MUG, rates={"VAT 20%": 500}), 2400, id="shipping is taxed"),
        pytest.param(taxed(MUG, COAT, rates={"VAT 20%": 400}), 2400, id="beside a zero-rated line"),
        pytest.param(taxed(COAT, MUG, rates={"VAT 20%": 420}), 8000, id="shipping is taxed in part"),
        pytest.param(taxed(MUG, COAT, rates={"VAT 7%": 140, "VAT 19%": 1615}), 2140, id="shipping at the higher rate"),
        pytest.param(taxed(MUG, rates={"VAT 20%": 700}, duties=1000, total=4200), 2400, id="duties are taxed"),
        pytest.param(taxed(line("MUG", 1, 2020), COAT, rates={"Tax 10%": 852}, subtotal=8517), 1889, id="a discount"),
        pytest.param(taxed(BOOK, PAN, rates={"VAT 7%": 327, "VAT 19%": 798}, total=10500), 5000, id="included"),
        pytest.param(
            taxed(line("CAP", 1, 640), COAT, rates={"State 6%": 518, "District 0.25%": 22}), 680, id="a tiny rate"
        ),
        pytest.param(taxed(line("PIN", 100, 33), rates={"Tax 8%": 300}), 36, id="rounded by the unit"),
        pytest.param(order(with_tax(MUG, 400), with_tax(COAT, 0), tax=500), 2400, id="each line's tax"),
        pytest.param(order(with_tax(MUG, 400), COAT, tax=400), 2400, id="an empty cell"),
        pytest.param(order(with_tax(MUG, 400), tax=401, shipping=0), 2401, id="a spare cent"),
        pytest.param(order(MUG, tax=160, shipping_tax="none"), 2160, id="said to be untaxed"),
        pytest.param(order(MUG, tax=500, shipping_tax="as_goods"), 2400, id="said to be taxed alike"),
        pytest.param(order(MUG, MUG, tax=320, shipping=0), 2160, id="one product"),
        pytest.param(order(MUG, line("TEA", 1, 900, taxable=False), tax=160, shipping=0), 2160, id="one taxable line"),
        pytest.param(order(line("TEA", 1, 900, taxable=False), tax=40), 900, id="only shipping is taxable"),
    ],
)
def test_a_price_that_every_split_agrees_on_needs_nobody(bought, price):
    found = cost(bought)
    assert (sum(found.prices), found.holds, found.readings) == (price, [], [])


@pytest.mark.parametrize(
    ("bought", "prices"),
    [
        pytest.param(taxed(BOOK, PAN, rates={"VAT 7%": 350, "VAT 19%": 950}, shipping=0), {5350, 5950}, id="swapped"),
        pytest.param(taxed(MUG, rates={"VAT 20%": 400}, shipping=2000), {2400, 2000}, id="goods or shipping"),
        pytest.param(order(MUG, tax=500), {2500, 2400}, id="no rate"),
        pytest.param(order(COAT, tax=40), {8040, 8000}, id="little enough to be the shipping's"),
        pytest.param(order(MUG, tax=500, shipping_tax="own_rate"), {2500, 2400}, id="shipping's own rate"),
        pytest.param(order(MUG, COAT, tax=400, shipping_tax="none"), {2080, 2000, 2400}, id="no rate, two lines"),
        pytest.param(taxed(MUG, rates={"VAT 20%": 500}, shipping_tax="none"), {2500, 2400}, id="wrongly said"),
        pytest.param(taxed(MUG, rates={"VAT 20%": 400}, shipping_tax="as_goods"), {2400, 2320}, id="wrongly said too"),
        pytest.param(taxed(MUG, rates={"VAT 20%": 400}, tax=500), {2500, 2400}, id="a rate is missing"),
        pytest.param(order(with_tax(MUG, 100), tax=500), {2500, 2400}, id="too much is left"),
        pytest.param(order(with_tax(MUG, 400), tax=500, shipping_tax="none"), {2500, 2400}, id="some is left"),
        pytest.param(order(line("CUP", 2, 1000, tax=80), tax=160), {1080, 1064}, id="the tax of one unit"),
    ],
)
def test_otherwise_each_price_is_shown(bought, prices):
    found = cost(bought)
    assert codes(found.holds) == ["tax_unclear"]
    assert {int(row.after[:-4].replace(".", "")) for row in found.readings} == prices
    assert found.readings[0].after == str(bought.money(sum(found.prices)))


def test_the_operators_word_on_shipping_settles_what_the_figures_leave_open():
    written = {"rates": {"VAT 20%": 400}, "shipping": 2000}
    found = [cost(taxed(MUG, **written, shipping_tax=said)) for said in ("none", "own_rate")]
    assert [(each.prices, each.holds) for each in found] == [([2400], []), ([2000], [])]


def test_the_whole_payment_is_certain_however_the_tax_is_split():
    found = cost(order(MUG, COAT, tax=437), [1, 1], with_shipping=True)
    assert (sum(found.prices) + found.shipping, found.holds) == (10937, [])


def test_a_code_is_read_together_with_the_tax():
    bought = taxed(MUG, COAT, rates={"VAT 20%": 200}, subtotal=9000, discount_code="TEN")
    found = cost(bought)
    assert (found.prices[0], codes(found.holds)) == (1200, ["discount_unclear"])
    assert found.readings[0].what == "If TEN (10.00 USD) came off only Mug (MUG)"
    assert (sum(cost(bought, [1, 1]).prices), cost(bought, [1, 1]).holds) == (9200, [])


def many(count, seed=1):
    chance = random.Random(seed)
    return [line(f"S{n}", 1, chance.randrange(1000, 9000)) for n in range(count)]


def test_a_large_order_at_one_rate_needs_nobody():
    lines = many(2000)
    bought = taxed(*lines, rates={"Tax 8%": sum(round(x.price * 0.08) for x in lines)})
    assert cost(bought).holds == []


@pytest.mark.parametrize("count", [14, 60, 2000])
def test_a_large_order_at_two_rates_is_given_up_quickly(count):
    lines = many(count)
    low, high = (sum(x.price for x in lines[start::2]) for start in (0, 1))
    bought = taxed(*lines, rates={"Food 7%": round(low * 0.07), "Other 19%": round(high * 0.19)}, discount_code="X")
    started = time.process_time()
    assert codes(cost(bought).holds) == ["tax_unclear"]
    assert time.process_time() - started < 3


# What a line or the shipping may bear in each place. The first is the usual.
PLACES = {
    "Ohio": [["State 5.75%", "County 1.5%", "Transit 0.5%"], []],
    "Illinois": [["State 6.25%", "City 1.25%"], ["Food 1%"], []],
    "Texas": [["State 8.25%"], []],
    "British Columbia": [["GST 5%", "PST 7%"], ["GST 5%"], []],
    "Britain": [["VAT 20%"], ["VAT 5%"], []],
    "Germany": [["MwSt 19%"], ["MwSt 7%"]],
}


def sold(chance, place, *, mixed, shipping_taxed, tells="rates"):
    """An order as a shop would write it, and what each line and the shipping really cost."""
    lines = [
        line(f"S{n}", chance.choice([1, 1, 1, 2, 3]), chance.choice([chance.randrange(300, 9000), 500 * (n + 1)]))
        if mixed
        else line(f"S{n}", chance.choice([1, 1, 1, 2, 3]), chance.randrange(300, 9000))
        for n in range(chance.randint(1, 5))
    ]
    goods, shipping, code = [x.full_price for x in lines], chance.choice([0, 495, 500, 695, 1500]), ""
    if chance.random() < 0.15:
        goods = share(sum(goods) * 9 // 10, goods)
        code = "ALL"
    elif mixed and chance.random() < 0.15:
        goods[chance.randrange(len(goods))] -= 250
        code = "ONE"
    borne = [chance.choice(PLACES[place]) if mixed else PLACES[place][0] for _ in lines]
    parts = [(at, Decimal(base), names) for at, (base, names) in enumerate(zip(goods, borne, strict=True))]
    if shipping_taxed and chance.random() < 0.5:
        parts += [(-1, shipping * base / sum(goods), names) for _, base, names in parts]
    elif shipping_taxed:
        parts.append((-1, Decimal(shipping), PLACES[place][0]))
    rounding, by_line = chance.choice([ROUND_HALF_UP, ROUND_HALF_EVEN]), chance.random() < 0.5
    exact = Counter()
    for at, base, names in parts:
        for name in names:
            exact[name, at] += base * rate(name, 0).percent / 100
    rates, taxes = Counter(), Counter()
    for (name, at), tax in exact.items():
        rates[name] += tax.to_integral_value(rounding) if by_line else tax
        taxes[at] += tax.to_integral_value(rounding) if by_line else tax
    rates = {name: int(tax.to_integral_value(rounding)) for name, tax in rates.items() if tax}
    fields = {"subtotal": sum(goods), "shipping": shipping, "discount_code": code, "tax": sum(rates.values())}
    if tells == "lines":
        lines = [with_tax(x, round(taxes[at])) for at, x in enumerate(lines)]
    bought = taxed(*lines, rates=rates if tells == "rates" else {}, **fields)
    return bought, [base + taxes[at] for at, base in enumerate(goods)], shipping + taxes[-1]


def refund(chance, bought, paid, shipping):
    """Whether some units would be refunded alone. If so, their price must be right."""
    units = [chance.randint(0, x.quantity) for x in bought.lines]
    if not any(units):
        units = [x.quantity for x in bought.lines]
    with_shipping = units == [x.quantity for x in bought.lines] and chance.random() < 0.5
    found = cost_of(bought, units, [0] * len(units), with_shipping=with_shipping, order_wide=["ALL"])
    right = sum(Decimal(whole) * n / x.quantity for whole, n, x in zip(paid, units, bought.lines, strict=True))
    if with_shipping:
        right += shipping
    if not found.holds:  # Each line's spare cents may fall on any of its units.
        assert abs(sum(found.prices) + found.shipping - right) <= 2 + sum(map(bool, units)), (bought, units)
    return not found.holds


@pytest.mark.parametrize("tells", ["rates", "lines", "only the sum"])
@pytest.mark.parametrize("place", PLACES)
def test_whatever_runs_alone_is_right(place, tells):
    chance, alone = random.Random(place + tells), 0
    for _ in range(200):
        purchase = sold(chance, place, mixed=True, shipping_taxed=chance.random() < 0.5, tells=tells)
        alone += refund(chance, *purchase)
    assert alone >= {"rates": 120, "lines": 160, "only the sum": 20}[tells]


@pytest.mark.parametrize(
    ("place", "shipping_taxed", "said", "least"),
    [
        ("Texas", False, None, 291),
        ("Ohio", False, None, 291),
        ("Ohio", False, "none", 300),
        ("Britain", True, None, 300),
    ],
)
def test_orders_at_one_rate_seldom_need_a_person(place, shipping_taxed, said, least):
    chance, alone = random.Random(place), 0
    for _ in range(300):
        bought, *paid = sold(chance, place, mixed=False, shipping_taxed=shipping_taxed)
        alone += refund(chance, bought.model_copy(update={"shipping_tax": said}), *paid)
    assert alone >= least


def test_tax_on_a_part_of_a_price_is_not_taken_for_another_lines():
    coat, shirt = line("COAT", 1, 22500), line("SHIRT", 1, 5000)  # Only the coat's last 50.00 were taxed.
    bought = taxed(shirt, coat, rates={"State Tax 6.25%": 313}, shipping=0, currency="USD")
    assert codes(cost(bought).holds) == ["tax_unclear"]
    assert 5000 in cost(bought).totals


def test_tax_on_duties_is_not_taken_for_that_of_a_line_with_their_price():
    bought = taxed(line("BOOK", 1, 2400), COAT, rates={"VAT 20%": 2080}, shipping=0, duties=2400, total=14880)
    assert {2400, 2880} == set(cost(bought).totals)


@pytest.mark.parametrize(
    ("bought", "said", "is_held"),
    [
        (order(with_tax(MUG, 400), tax=400, total=2500), None, True),
        (order(MUG, tax=500, total=2500), None, True),
        (order(with_tax(COAT, 580), tax=580, total=8500), None, True),
        (order(with_tax(MUG, 400), tax=400, total=2500), True, False),
        (order(with_tax(MUG, 333), tax=333, total=2500), None, False),
        (order(with_tax(MUG, 333), tax=333, total=2500), False, True),
        (order(with_tax(MUG, 400), tax=400), False, False),
        (taxed(MUG, rates={"Moms 25%": 500}, total=2500), None, False),
    ],
)
def test_a_gift_card_that_equals_the_tax_is_not_taken_for_prices_that_include_it(bought, said, is_held):
    assert may_hide_added_tax(bought, said) == is_held


def test_each_possibility_of_a_discount_keeps_the_lines_own_rate():
    lines = line("BOOK", 1, 3000), line("MUG", 2, 2000), line("GIFT-CARD", 1, 2500, taxable=False)
    bought = taxed(*lines, rates={"VAT 19%": 779, "VAT 7%": 189}, subtotal=8800, discount_code="TEN")
    shown = {row.what.partition("came off ")[2]: row.after.split()[0] for row in cost(bought).readings}
    assert shown.items() >= {"all but the gift card": "28.89", "every line alike": "29.74"}.items()
    assert sorted(set(shown.values())) == ["24.61", "28.89", "29.74", "32.10"]


def test_where_the_shop_rounds_each_line_its_tax_is_found_to_the_cent():
    chance, percents = random.Random(7), {"State 6.25%": Decimal("0.0625"), "City 2.5%": Decimal("0.025")}
    for _ in range(200):
        lines = [line(f"S{n}", 1, chance.randrange(300, 9000)) for n in range(chance.randint(2, 6))]
        borne = {
            name: [int((x.price * percent).to_integral_value(ROUND_HALF_UP)) for x in lines]
            for name, percent in percents.items()
        }
        found = cost(taxed(*lines, rates={name: sum(taxes) for name, taxes in borne.items()}, shipping=0))
        assert found.prices[0] == lines[0].price + sum(taxes[0] for taxes in borne.values())
