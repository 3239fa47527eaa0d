import pytest

from membrane.policy.refund.splits import cost_of
from membrane.state.refund.order import Line, Order


def first_line(prices, discount, code="", names="ABCD", **more):
    """What the first line may have cost."""
    lines = tuple(Line(sku=sku, name=sku, quantity=1, price=price) for sku, price in zip(names, prices, strict=False))
    paid = sum(prices) - discount
    order = Order(number="1", email="", currency="USD", lines=lines, subtotal=paid, total=paid, discount_code=code)
    order = order.model_copy(update=more)
    units = [1] + [0] * (len(lines) - 1)
    return set(cost_of(order, units, [0] * len(lines), with_shipping=False, order_wide=["ALL*"]).totals)


@pytest.mark.parametrize(
    ("prices", "discount", "true"),
    [([20000, 15000], 8000, 12000), ([3000, 20000], 1500, 1500), ([4700, 5700], 1200, 3500), ([4000, 4000], 800, 3200)],
)
def test_a_discount_with_no_code_may_have_come_off_one_line(prices, discount, true):
    assert len(costs := first_line(prices, discount)) > 1 and true in costs


@pytest.mark.parametrize(
    ("prices", "discount"),
    [
        ([3000, 7000], 1000),
        ([1999, 2499], 450),
        ([1805, 2205, 12030], 802),
        (list(range(1001, 1013)), 1208),
        ([1111, 9999], 1111),
        ([3990, 3990], 2793),
    ],
    ids=["a round sum", "half a unit", "a usual share of two lines", "too many lines to tell", "a free unit", "70%"],
)
def test_so_may_one_that_is_a_round_share_of_the_order_and_something_else_too(prices, discount):
    assert len(first_line(prices, discount, names="ABCDEFGHIJKL")) > 1


@pytest.mark.parametrize(("prices", "discount"), [([2310, 7720], 1003), ([1999, 2799], 480)])
def test_one_that_is_a_round_share_only_of_the_whole_order_did_not(prices, discount):
    assert len(first_line(prices, discount)) == 1


def test_a_gift_card_may_have_borne_none():
    assert first_line([5000, 5000], 500, "ALL", names=["Mug", "Gift Token"]) == {4500, 4750}


@pytest.mark.parametrize(
    ("code", "discount", "is_certain"),
    [
        ("ALL10", 1000, True),
        ("ALL12", 1200, True),
        ("ALL", 1500, True),
        ("ALL10, ALL", 2800, True),
        ("ALL10", 2800, False),
        ("ALL10", 3000, False),
        ("ALL", 2800, False),
    ],
)
def test_a_listed_code_does_not_explain_a_promotion_that_came_with_it(code, discount, is_certain):
    assert (len(first_line([2000, 8000], discount, code)) == 1) == is_certain


@pytest.mark.parametrize(("others", "is_certain"), [([10000], False), ([6000, 4000], False), ([9900], True)])
def test_a_listed_codes_size_may_be_a_share_of_only_some_lines(others, is_certain):
    assert (len(first_line([2200, *others], 1000, "ALL10", names="ABC")) == 1) == is_certain


@pytest.mark.parametrize(
    ("prices", "discount", "costs"),
    [([1500, 7000], 1000, {1324, 1000}), ([200, 7000], 1000, {172, 0}), ([1510, 7000], 851, {1359})],
)
def test_another_shop_may_take_a_listed_codes_sum_off_each_unit_alike(prices, discount, costs):
    assert first_line(prices, discount, "ALL10", may_share_by_unit=True) == costs


@pytest.mark.parametrize(("prices", "discount"), [([3998, 5962], 498), ([1899, 1899, 4185], 798)])
def test_a_round_price_for_some_goods_is_no_share_of_the_order(prices, discount):
    assert len(first_line(prices, discount)) > 1


@pytest.mark.parametrize(("taxes", "is_certain"), [((600, 480), False), ((540, 540), True), ((540, 189), True)])
def test_the_lines_own_taxes_may_show_that_a_listed_code_spared_one(taxes, is_certain):
    lines = tuple(
        Line(sku=sku, name=sku, quantity=1, price=3000, tax=tax) for sku, tax in zip("AB", taxes, strict=True)
    )
    costs = first_line([3000, 3000], 600, "ALL10", lines=lines, tax=sum(taxes), total=5400 + sum(taxes))
    assert costs == {3240} if is_certain else 3600 in costs
