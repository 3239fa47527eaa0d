from datetime import timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from membrane.policy.refund.history import describe, reckon, why_not_now
from membrane.state.refund.claims import OurRefund, Payment, ProviderRefund
from tests.policy.samples import ADA, NOW, action, codes, history, line, order, reason, usd

amounts = st.lists(st.integers(1, 500), max_size=5)


def ours(number, amount, **fields):
    usual = {"order": order(), "lines": {"MUG#1": 1}, "shipping": False, "outside": 0, "settled": True}
    return OurRefund(effect=f"e{number}", case=f"c{number}", amount=amount, **usual | fields)


def reckoned(ledger=(), payment=None, *, shown=0, case="new"):
    return reckon(order(refunded=shown), ledger, payment, case=case, payer="stripe")


def test_other_cases_take_their_units_and_shipping_even_while_open():
    ledger = [ours(1, 1000), ours(2, 4500, lines={"MUG#1": 1, "LAMP#1": 1}, shipping=True, settled=False)]
    assert reckoned(ledger) == history(ours=5500, settled=1000, units=(2, 1), shipping=True)


def test_a_refund_from_before_a_line_was_added_takes_none_of_it():
    grown = order(line("SOFA", 1, 9000), line("MUG", 2, 1000), line("MUG", 1, 700))
    assert reckon(grown, [ours(1, 1000)], None, case="new", payer="stripe").units == (0, 1, 0)


@pytest.mark.parametrize(("shown", "outside"), [(0, 0), (300, 300), (1000, 0), (1300, 1300)])
def test_what_our_refunds_do_not_explain_exactly_went_back_by_other_hands(shown, outside):
    assert reckoned([ours(1, 1000)], shown=shown).outside == outside


@pytest.mark.parametrize("marker", [None, "another-desk"])
def test_an_open_refund_at_the_provider_counts_but_is_not_settled(marker):
    payment = Payment(collected=5500, refunds=[ProviderRefund(marker=marker, amount=700, settled=False)], disputed=True)
    assert reckoned(payment=payment) == history(outside=700, disputed=True)


def test_a_payment_that_is_not_the_orders_is_a_problem():
    assert reckoned(payment=Payment(collected=5499)).problem.code == "payment_differs"
    assert reckoned(payment=Payment(collected=0, problem=reason("other_currency"))).problem.code == "other_currency"


@given(amounts, amounts, st.booleans(), st.data())
def test_a_refund_counts_once_however_many_witnesses_know_of_it(earlier, own, live, data):
    ledger = [ours(i, amount, outside=sum(earlier)) for i, amount in enumerate(own)]
    refunds = [ProviderRefund(marker=None, amount=amount, settled=True) for amount in earlier]
    refunds += [ProviderRefund(marker=r.effect, amount=r.amount, settled=True) for r in ledger]
    payment = Payment(collected=5500, refunds=data.draw(st.permutations(refunds))) if live else None
    exported = data.draw(st.integers(0, len(own)))
    past = reckoned(ledger, payment, shown=sum(earlier) + sum(own[:exported]))
    assert (past.outside, past.ours, past.settled) == (sum(earlier), sum(own), sum(earlier + own))


@given(amounts, st.integers(1, 500), st.integers(0, 500), st.booleans())
def test_a_cases_own_refund_leaves_its_facts_as_they_were(others, amount, outside, exported):
    ledger = [ours(i, other, outside=outside) for i, other in enumerate(others)]
    shown = outside + sum(others)
    own = ours("own", amount, outside=outside, shipping=True)
    after = reckoned([*ledger, own], shown=shown + amount * exported, case=own.case)
    assert after == reckoned(ledger, shown=shown, case=own.case)


def test_an_outside_refund_that_was_once_known_is_never_put_down_to_ours():
    assert reckoned([ours(1, 2000), ours(2, 500, outside=1000)], shown=1000).outside == 1000


def test_a_failed_refund_takes_nothing():
    assert reckoned([ours(1, 1000, failed=True, settled=False, shipping=True)]) == history()


def test_a_source_that_shows_a_failed_refund_is_believed_unless_a_provider_says_otherwise():
    ledger = [ours(1, 1000, failed=True, settled=False)]
    assert reckoned(ledger, shown=1000).outside == 1000
    assert reckoned(ledger, Payment(collected=5500), shown=1000).outside == 0


def test_a_refund_that_was_called_failed_counts_if_the_provider_has_it():
    payment = Payment(collected=5500, refunds=[ProviderRefund(marker="e1", amount=1000, settled=True)])
    assert reckoned([ours(1, 1000, failed=True, settled=False)], payment) == history(outside=1000, settled=1000)


@pytest.mark.parametrize("settled", [True, False])
def test_one_of_ours_that_staff_made_by_hand_counts_once(settled):
    payment = Payment(collected=5500, refunds=[ProviderRefund(marker=None, amount=1000, settled=settled)])
    assert reckoned([ours(1, 1000)], payment) == history(ours=1000, settled=1000, units=(1, 0))
    assert reckoned([ours(1, 1000, settled=False)], payment).outside == 1000


def test_a_payout_that_was_never_exported_explains_nothing_in_the_source():
    assert reckoned([ours(1, 1000, settled=False, unsent=True)], shown=1000).outside == 1000


@pytest.mark.parametrize(
    ("total", "said", "outside", "doubts"),
    [(3000, None, 3000, ["refunds_unclear"]), (3000, True, 2000, []), (1000, False, 1000, []), (500, True, 500, [])],
)
def test_the_operator_may_say_whether_the_source_shows_our_refunds(total, said, outside, doubts):
    past = reckon(order(refunded=total), [ours(1, 1000)], None, case="new", payer="payout_list", shown=said)
    assert (past.outside, codes(past.doubts)) == (outside, doubts)


def test_a_source_that_shows_ours_and_some_of_what_the_provider_knows_is_explained():
    refunds = [
        ProviderRefund(marker=marker, amount=n, settled=True) for marker, n in [("e1", 1000), (None, 5), (None, 7)]
    ]
    past = reckoned([ours(1, 1000)], Payment(collected=5500, refunds=refunds), shown=1005)
    assert (past.outside, past.doubts) == (12, ())


def test_very_many_refunds_are_reckoned_without_trying_every_choice():
    assert reckoned([ours(n, 2**n) for n in range(40)], shown=2**40 - 1).outside == 0


def test_another_stores_refund_reserves_the_number_but_takes_nothing_of_this_order():
    theirs = ours(1, 1000, order=order(email="bob@example.com", payment_reference="pi_2"))
    assert reckoned([theirs]) == history(namesakes=1000)


@pytest.mark.parametrize(("same_source", "counted"), [(True, 1000), (False, 0)])
def test_a_refund_that_may_be_this_orders_is_named(same_source, counted):
    past = reckoned([ours(1, 1000, order=order(payment_reference="pi_2", placed_at=NOW), same_source=same_source)])
    assert (past.ours, codes(past.doubts), "c1" in past.doubts[0].text) == (counted, ["same_order_unsure"], True)


@pytest.mark.parametrize(
    ("bought", "past", "word"),
    [
        (order(), history(ours=4500), None),
        (order(delivered_at=NOW, number="1042"), history(), None),
        (order(), history(ours=4501), "left"),
        (order(), history(outside=1), "elsewhere"),
        (order(cancelled=True), history(), "cancelled"),
        (order(paid=False), history(), "paid"),
        (order(email="new@example.com"), history(), "address"),
        (order(payment_reference="pi_2"), history(), "payment"),
        (order(subtotal=1, total=5500), history(), "adds up"),
        (order(), history(disputed=True), "disputed"),
        (order(), history(problem=reason("trouble")), "trouble"),
        (order(), history(doubts=[reason("older_export")]), "older_export"),
    ],
)
def test_a_granted_refund_is_not_paid_once_its_order_speaks_against_it(bought, past, word):
    why = why_not_now(action(money=usd(1000)), (order(), history()), (bought, past))
    assert word in why if word else why is None


def described(bought, past):
    return {row.what: row.after for row in describe(bought, past)}


def test_a_card_shows_the_order():
    assert described(order(), history()) == {
        "Order #1042": f"55.00 USD, {ADA}",
        "Bought": "2 × Mug, 1 × Lamp",
        "Shipped": "2026-03-02",
        "Earlier refunds": "None",
        "Dispute": "None known",
        "Who pays": "Stripe",
    }
    bare = described(order(email="", fulfilled_at=None), history())
    assert (bare["Order #1042"], bare["Shipped"]) == ("55.00 USD, no address", "Not yet")


def test_a_card_shows_what_has_happened_since():
    rows = described(order(delivered_at=NOW + timedelta(days=2)), history(ours=1000, outside=700, disputed=True))
    assert rows["Delivered"] == "2026-03-04"
    assert rows["Earlier refunds"] == "10.00 USD by this desk, 7.00 USD elsewhere"
    assert "disputed" in rows["Dispute"]
