"""From an export's tax, gift cards and columns to what is paid alone, and what a person sees."""

import pytest

MUG, POT = [{"sku": "MUG", "quantity": 1}], [{"sku": "POT", "quantity": 1}]
BOTH = [{"sku": "MUG", "quantity": 2}, *POT]


def taxed(tax, *rates):
    """For two mugs at 10.00, a pot at 30.00, and 5.00 for shipping."""
    columns = {"Taxes": f"{tax:.2f}", "Total": f"{55 + tax:.2f}"}
    for n, (name, value) in enumerate(rates, 1):
        columns |= {f"Tax {n} Name": name, f"Tax {n} Value": value}
    return columns


def outcome(case):
    return case.reason if case.status == "needs_approval" else case.status, str(case.amount)


def submit(shop, order, **fields):
    with shop.open() as desk:
        case = desk.submit("refund", shop.form(order, **fields))
        return outcome(case), desk.card(case.id).markdown()


@pytest.mark.parametrize(
    ("columns", "amount"),
    [
        pytest.param(taxed(4, ("State Tax 8%", "4.00")), "10.80", id="shipping untaxed"),
        pytest.param(taxed(11, ("GB VAT 20%", "11.00")), "12.00", id="shipping taxed"),
        pytest.param(taxed(4, ("GB VAT 20%", "4.00")), "12.00", id="the pot is zero-rated"),
        pytest.param(taxed(6, ("GB VAT 20%", "6.00")), "10.00", id="the mugs are zero-rated"),
        pytest.param(taxed(3.85, ("MWST 7,7 %", "3.85")), "10.77", id="a decimal comma"),
        pytest.param(taxed(7.1, ("MwSt 7%", "1.40"), ("MwSt 19%", "5.70")), "10.70", id="two rates"),
        pytest.param(taxed(7.81, ("MwSt 7%", "1.54"), ("MwSt 19%", "6.27")), "10.70", id="shipping at both"),
        pytest.param(taxed(3.5, ("State 6%", "3.00"), ("County 1%", "0.50")), "10.70", id="stacked"),
        pytest.param(taxed(4.85, ("GST 5%", "2.75"), ("PST 7%", "2.10")), "10.50", id="stacked on one line"),
        pytest.param({"Taxes": "8.78"}, "10.00", id="included"),
        pytest.param(taxed(4, ("Tax 8%", "4.00")) | {"Duties": "7.00", "Total": "66.00"}, "10.80", id="duties"),
        pytest.param({"Duties": "7.00"}, "10.00", id="duties included"),
    ],
)
def test_a_mug_is_refunded_alone_with_its_own_tax(small_shop, columns, amount):
    assert submit(small_shop, small_shop.sell(**columns), items=MUG)[0] == ("refund_pending", amount)


def test_rates_that_fit_in_two_ways_are_shown_and_a_person_decides(shop):
    shop.sell()
    order = shop.sell(**taxed(7.8, ("MwSt 7%", "2.10"), ("MwSt 19%", "5.70")) | {"Subtotal": "60", "Total": "72.80"})
    shop.export(order, **{"Lineitem price": "15.00"})
    (reason, _), card = submit(shop, order, items=POT)
    assert reason == "tax_unclear"
    assert "32.10 USD" in card and "35.70 USD" in card and "MwSt 19% was on Pot" in card


@pytest.mark.parametrize("rates", [[], [("VAT", "4.00")], [("Tax 8%", "#N/A")], [("Tax 9%", "4.00")]])
def test_tax_with_no_rate_that_explains_it_holds_a_part_but_not_the_whole(small_shop, rates):
    part, whole = (small_shop.sell(**taxed(4, *rates)) for _ in range(2))
    assert submit(small_shop, part, items=MUG)[0] == ("tax_unclear", "10.80")
    assert submit(small_shop, whole)[0] == ("refund_pending", "59.00")


@pytest.mark.parametrize(
    ("columns", "said", "result"),
    [
        (taxed(11, ("VAT 20%", "11.00")), None, ("refund_pending", "60.00")),
        (taxed(4), None, ("tax_unclear", "54.00")),
        (taxed(4), "none", ("refund_pending", "54.00")),
        (taxed(11, ("VAT 20%", "11.00")), "none", ("tax_unclear", "61.00")),
    ],
)
def test_shipping_that_is_kept_keeps_its_tax(small_shop, columns, said, result):
    small_shop.config["refund"]["clauses"]["damaged_in_transit"]["refund_shipping"] = False
    small_shop.configure(orders={"shipping_tax": said} if said else {})
    assert submit(small_shop, small_shop.sell(**columns))[0] == result


def test_each_lines_own_tax_is_used(small_shop):
    order = small_shop.sell(**taxed(5) | {"Lineitem tax": "4.00"})
    small_shop.rows[1]["Lineitem tax"] = "0"
    small_shop.export()
    assert submit(small_shop, order, items=MUG)[0] == ("refund_pending", "12.00")


def test_a_unit_price_may_have_more_decimals(small_shop):
    thirds = {"Lineitem quantity": 3, "Lineitem price": "6.666667"}
    order = small_shop.sell(**thirds)
    assert submit(small_shop, order, items=[{"sku": "MUG", "quantity": 3}])[0] == ("refund_pending", "20.00")


@pytest.mark.parametrize("line", [{"Lineitem requires shipping": "false"}, {"Lineitem name": "E-Gift Card $10"}])
@pytest.mark.parametrize("asked", [{"items": MUG}, {}, {"items": MUG, "remedy": "store_credit"}])
def test_what_came_in_no_parcel_waits_for_a_person(small_shop, line, asked):
    small_shop.configure(refund={"remedy_limits": {"store_credit": {"USD": "100.00"}}})
    card, pot = small_shop.sell(**line), small_shop.sell(**line)
    assert submit(small_shop, card, **asked)[0][0] == "not_physical"
    assert submit(small_shop, pot, items=POT)[0] == ("refund_pending", "30.00")


def with_refunds_under(shop, heading, amount):
    order = shop.sell()
    del shop.rows[0]["Refunded Amount"]
    shop.export(order, **{heading: amount})
    return order


def test_with_no_column_for_refunds_nothing_runs_alone_and_the_likely_one_is_named(small_shop):
    order = with_refunds_under(small_shop, "Amount Refunded", "55.00")
    (reason, _), card = submit(small_shop, order)
    assert reason == "refunds_unknown" and 'refunded = "Amount Refunded"' in card
    assert submit(small_shop, order, reason="customer_damage")[0][0] == "refunds_unknown"
    assert any("Amount Refunded" in str(line) and "warning" in str(line) for line in small_shop.command("doctor"))


@pytest.mark.parametrize(
    ("column", "amount", "status"),
    [("Amount Refunded", "55.00", "denied"), ("", "0.00", "refund_pending"), ("", "55.00", "refunds_unknown")],
)
def test_the_operator_names_the_column_or_says_that_there_is_none(small_shop, column, amount, status):
    small_shop.configure(orders={"columns": {"refunded": column}})
    assert submit(small_shop, with_refunds_under(small_shop, "Amount Refunded", amount))[0][0] == status


def test_a_payout_is_withheld_if_a_newer_export_has_lost_its_refunds(small_shop):
    with small_shop.open() as desk:
        desk.submit("refund", small_shop.form(small_shop.sell()))
        with_refunds_under(small_shop, "Notes", "")
        del small_shop.rows[2]["Refunded Amount"]
        small_shop.export()
        assert desk.export_payouts() == []


LEARNT = [
    pytest.param(POT, ("Tax 22%", "11.00"), "36.60", id="the same amount"),
    pytest.param(POT, ("VAT 20%", "11.00"), "36.00", id="another amount"),
    pytest.param(BOTH, ("VAT 20%", "11.00"), "66.00", id="other shares of the same amount"),
]


@pytest.mark.parametrize(("items", "rate", "right"), LEARNT)
def test_a_grant_outlives_news_of_the_rates_only_if_its_amount_does(shop, desk, items, rate, right):
    order = shop.sell(**taxed(11))
    card = desk.submit("refund", shop.form(order, items=items, reason="not_received"))
    shop.export(order, **taxed(11, rate))
    case = desk.approve(card.id)
    assert (case.status, str(case.amount)) == (
        "refund_pending" if str(card.amount) == right else "needs_approval",
        right,
    )
    if case.status == "needs_approval":
        assert desk.approve(card.id).status == "refund_pending"


@pytest.mark.parametrize(("items", "rate", "right"), LEARNT)
def test_so_does_a_listed_payout(shop, desk, items, rate, right):
    order = shop.sell(**taxed(11))
    case = desk.approve(desk.submit("refund", shop.form(order, items=items, reason="not_received")).id)
    shop.export(order, **taxed(11, rate))
    assert len(desk.export_payouts()) == (str(case.amount) == right)
