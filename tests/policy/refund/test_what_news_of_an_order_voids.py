import pytest

from membrane.policy.refund.actions import READ_ORDER
from membrane.policy.refund.decide import BY_PERSON, decide
from membrane.policy.refund.history import reckon, why_not_now
from membrane.policy.refund.intangibles import is_intangible
from membrane.policy.refund.preconditions import same_facts
from membrane.policy.refund.repricing import why_wrong
from membrane.policy.refund.taxes import as_recorded, for_the_record
from membrane.state.proposal import Fact
from membrane.state.refund.claims import OrderFacts
from membrane.state.refund.order import Line, TaxRate
from membrane.state.refund.settings import Clause
from tests.policy.samples import NOW, action, claim, codes, history, line, order, proposal, usd

BARE = order(tax=1100)  # Spread evenly, the lamp costs 36.60.
KNOWN = order(tax=1100, rates=[TaxRate(name="VAT 20%", percent=20, amount=1100)])
CARD = order(line("MUG", 2, 1000), line("LAMP", 1, 3000, physical=False), tax=1100)


def read(bought):
    return OrderFacts(order=bought, history=history()).plain()


def wrong(now, amount=3660, holds=(), **args):
    args = {"order": "#1042", "units": [0, 1], "shipping": False, "priced": True} | args
    refund = action(args=args, money=amount and usd(amount))
    facts = [Fact(tool=READ_ORDER, args={}, value=read(BARE))]
    return why_wrong(proposal(refund, facts=facts, holds=holds), refund, now)


def test_a_grant_is_wrong_if_the_tax_now_shows_another_price():
    assert "cost 36.00 USD" in wrong(KNOWN)
    assert wrong(KNOWN, 732, priced=False)  # A share of that price.


def test_so_is_one_for_a_gift_card_that_nobody_was_shown():
    assert "gift card" in wrong(CARD)
    assert wrong(CARD, holds=[BY_PERSON]) is None


@pytest.mark.parametrize(
    ("now", "granted"),
    [
        pytest.param(BARE, {}, id="nothing new"),
        pytest.param(KNOWN, {"amount": 6600, "units": [2, 1], "shipping": True}, id="the whole"),
        pytest.param(KNOWN, {"priced": False, "holds": [BY_PERSON]}, id="a person's own amount"),
        pytest.param(KNOWN, {"remedy": "replacement"}, id="goods"),
        pytest.param(KNOWN, {"amount": None}, id="no money"),
        pytest.param(KNOWN.model_copy(update={"total": 1}), {}, id="a change that is told otherwise"),
    ],
)
def test_other_grants_stand(now, granted):
    assert wrong(now, **granted) is None


def test_only_a_record_from_before_rates_were_read_keeps_its_even_spread():
    assert [each.tax for each in as_recorded(BARE).lines] == [440, 660]
    recorded = OrderFacts(**read(for_the_record(BARE))).order
    assert [each.tax for each in as_recorded(recorded).lines] == [None, None]
    assert "rates" not in for_the_record(order()).plain()


def test_details_alone_leave_a_reading_the_same():
    assert same_facts(read(BARE), read(KNOWN)) and same_facts(read(BARE), read(CARD))
    assert not same_facts(read(BARE), read(KNOWN) | {"voids_grant": True})


def test_tax_that_may_not_be_in_the_prices_is_a_doubt():
    (doubt,) = reckon(order(tax_in_doubt=True), [], None, case="c", payer="stripe").doubts
    assert doubt.code == "tax_unclear"


def test_a_source_that_no_longer_shows_refunds_stops_a_payment():
    blind = order(refunds_unknown="No column.")
    seen, unseen = ((each, reckon(each, [], None, case="c", payer="stripe")) for each in (order(), blind))
    assert why_not_now(action(), seen, unseen) == "No column."
    assert why_not_now(action(), unseen, unseen) is None


@pytest.mark.parametrize(
    "name", ["Gift Card - $50", "GIFTCARD_25", "eGift", "Geschenkgutschein", "Carte-cadeau", "Tarjeta de regalo"]
)
def test_a_gift_card_is_known_by_its_name(name):
    assert is_intangible(Line(sku="X", name=name, quantity=1, price=1))


@pytest.mark.parametrize("name", ["Gift box", "Gift card holder", "Birthday card", "Large gift set", "Gift cardigan"])
def test_other_gifts_are_goods(name):
    assert not is_intangible(Line(sku="X", name=name, quantity=1, price=1))


def test_a_cancellation_waits_too_since_a_code_is_mailed_before_anything_ships():
    bought = order(line("MUG", 2, 1000), line("CODE", 1, 3000, physical=False), fulfilled_at=None, duties=1, total=5501)
    clause = Clause(text="Not yet shipped.", before_shipping=True)
    refund = decide(claim(), bought, history(), clause, arrived=NOW, zone=NOW.tzinfo)
    assert (refund.amount, codes(refund.holds)) == (5501, ["not_physical"])


def test_a_person_may_cancel_an_order_that_does_not_add_up_for_an_amount():
    bought, clause = order(total=9000, fulfilled_at=None), Clause(text="Not yet shipped.", before_shipping=True)
    refund = decide(claim(source="person", amount=4000), bought, history(), clause, arrived=NOW, zone=NOW.tzinfo)
    assert (refund.amount, refund.prices) == (4000, (0, 0))
