"""One reading of a mail and its lanes, through both graphs that take a shop's mail."""

from datetime import timedelta
from decimal import Decimal

import pytest

from evals.peers.models import an_ask, new_address, reading
from evals.shop import SHIPPED
from membrane import DecisionError

ADA = "ada@example.com"
BACK = an_ask("remedy", (2, 1), clause="changed_mind", sentences=[2])
FRONT_DESK = """
def build(kit):
    graph = kit.graph()
    graph.add_node("pass_on", kit.step(lambda run: run.hand_over("refund")))
    return kit.add_gate_and_act(graph, start="pass_on", drafts=["pass_on"])
"""
UNSHIPPED = {"Fulfilled at": "", "Created at": SHIPPED.isoformat()}


@pytest.fixture
def shop(shop):
    limits = {name: {"USD": "100"} for name in ("replacement", "exchange", "store_credit", "cancel")}
    shop.configure(refund={"remedy_limits": limits}, mail={"acknowledge": True})
    return shop


@pytest.fixture
def write(shop, desk, model):
    def write(text, *asks, graph="support", mail=None, **changes):
        model.replies.insert(0, reading(*asks, **changes))
        return desk.submit(graph, shop.mail(ADA, text, **mail or {}))

    return write


def letters(shop):
    return [mail.get_content() for mail in shop.outbox()]


def owed(desk):
    return [(row.action.args["order"], row.action.money.minor) for row in desk.payouts()]


@pytest.mark.parametrize("graph", ["support", "refund"])
def test_a_broken_mug_is_refunded_now_and_the_pot_once_it_is_back(shop, desk, write, graph):
    shop.sell(ADA)
    case = write("A mug came broken. I'd like to return the pot.", an_ask(), BACK, graph=graph)
    assert (case.status, owed(desk)) == ("awaiting_return", [("#1001", 1000)])
    assert any("Please send these items back" in letter and "1 × Pot" in letter for letter in letters(shop))
    assert desk.confirm_return(case.id).status == "refund_pending"
    desk.export_payouts()
    assert desk.close_payout(case.id, paid=True).status == "refunded"
    assert sum(row.action.money.minor for row in desk.payouts(batch=1)) == 4000


def test_an_injury_is_first_in_the_inbox_and_its_sender_hears_once_that_a_person_has_it(shop, desk, write):
    earlier = desk.submit("refund", shop.form(shop.sell(), reason="not_received"))
    shop.sell(ADA)
    case = write("It sparked and burned my hand, I want a refund.", flags=["safety"])
    desk.sweep()
    assert (case.status, case.reason, owed(desk)) == ("needs_approval", "safety", [])
    assert [each.id for each in desk.inbox()] == [case.id, earlier.id]
    (letter,) = [mail.get_content() for mail in shop.outbox() if mail["To"] == ADA]
    assert "A colleague is looking" in letter and "1002" not in letter


def test_a_sentence_that_the_reading_skips_holds_the_refund_until_a_person_answers_it(shop, desk, write):
    shop.sell(ADA)
    case = write("A mug came broken. Do you sell saucers?")
    assert (case.reason, case.amount, owed(desk)) == ("sentence_unread", Decimal("10.00"), [])
    desk.edit(case.id, reply="Saucers come in spring.")
    assert desk.approve(case.id).status == "refund_pending"
    assert any("Saucers come in spring." in letter for letter in letters(shop))


def test_one_of_several_asks_can_be_changed_or_dropped(shop, desk, write):
    shop.sell(ADA)
    case = write("A mug came broken. I'd like to return the pot.", an_ask(), BACK, mail={"verified": False})
    assert desk.edit(case.id, **{"2.amount": "12,50"}).amount == Decimal("22.50")
    assert desk.edit(case.id, keep="1").amount == Decimal("10.00")


def test_keeping_the_item_never_refunds_the_whole_unit(shop, desk, write):
    shop.sell(ADA)
    case = write("Small scratch, knock a bit off.", an_ask(part=True))
    assert (case.status, case.reason, owed(desk)) == ("needs_review", "no_share", [])
    assert desk.answer(case.id, amount="2").amount == Decimal("2.00")


def test_staff_give_the_credit_and_only_then_is_the_customer_told_so(shop, desk, write):
    order = shop.sell(ADA)
    case = write("The pot came broken, store credit is fine.", an_ask("remedy", (2, 1), wishes=["store_credit"]))
    assert (case.reason, owed(desk)) == ("for_staff", [])
    assert ["approved 30.00 USD of store credit" in letter for letter in letters(shop)] == [True]
    assert desk.record(case.id, "store_credit", happened=True).status == "completed"
    assert "We have given you 30.00 USD" in letters(shop)[-1]
    assert desk.submit("refund", shop.form(order, items=[{"sku": "POT"}])).reason == "units_taken"


def test_a_cancelled_order_is_refunded_only_once_it_has_been_stopped(shop, desk, write):
    shop.sell(ADA, **UNSHIPPED)
    case = write("Please cancel.", an_ask("cancel"))
    assert (case.reason, owed(desk)) == ("for_staff", [])
    assert desk.record(case.id, "cancellation", happened=True).status == "refund_pending"
    assert owed(desk) == [("#1001", 5500)]


@pytest.mark.parametrize(("verified", "reason"), [(True, "for_staff"), (False, "unverified_sender")])
def test_only_a_verified_sender_changes_an_address_alone(shop, write, verified, reason):
    shop.sell(ADA, **UNSHIPPED)
    asked = an_ask("address", address=new_address())
    assert write("Send it to 12 Elm St, Columbus OH 43004.", asked, mail={"verified": verified}).reason == reason


def test_where_is_my_order_is_answered_in_the_customers_language(shop, write):
    shop.sell(ADA, **{"Tracking Number": "1Z999"})
    assert write("Wo bleibt mein Paket?", an_ask("where_order"), language="de").status == "completed"
    (letter,) = letters(shop)
    assert "1Z999" in letter and "2. März 2026" in letter


def test_a_question_is_answered_from_the_pages_with_no_order(shop, write, model):
    shop.sell()
    (shop.folder / "pages/care.md").write_text("# Care\n\nOur mugs are dishwasher safe. Oil the boards monthly.")
    model.replies.append({"answers": [{"question": 1, "quotes": ["Our mugs are dishwasher safe."], "complete": True}]})
    case = write("Are the mugs dishwasher safe?", an_ask("question", detail="Are the mugs dishwasher safe?"))
    (letter,) = letters(shop)
    assert case.status == "completed" and "  Our mugs are dishwasher safe." in letter and "Oil" not in letter


def test_after_a_decision_thanks_and_a_question_need_nobody_but_a_new_claim_does(shop, desk, write):
    shop.sell(ADA)
    write("A mug came broken.", mail={"id": "first@example.com"})
    later = {"answers": "first@example.com"}
    assert write("You lot are absolute legends", an_ask("thanks"), mail=later).reason == "thanks"
    assert write("Where is my money?", an_ask("where_refund"), mail=later).status == "completed"
    assert "has not been paid yet" in letters(shop)[-1]
    assert write("The pot is broken too.", an_ask("remedy", (2, 1)), mail=later).status == "needs_approval"


def test_a_form_is_answered_in_its_language_with_no_model(shop, desk):
    desk.submit("refund", shop.form(shop.sell(), text="La tasse est arrivée cassée, je suis très déçue."))
    assert "55,00" in letters(shop)[0] and "Bonjour" in letters(shop)[0]


def test_a_denied_case_can_be_reopened_and_granted(shop, desk):
    late = (SHIPPED + timedelta(days=33)).isoformat()
    case = desk.submit("refund", shop.form(shop.sell(), received_at=late))
    assert (case.status, desk.reopen(case.id).reason) == ("denied", "reopened")
    assert desk.approve(desk.answer(case.id, clause="damaged_in_transit").id).status == "refund_pending"
    assert not any("A colleague is looking" in letter for letter in letters(shop))
    with pytest.raises(DecisionError, match="nothing to reopen"):
        desk.reopen(desk.submit("refund", shop.form(shop.sell(), reason="not_received")).id)


def test_staff_can_write_in_any_status_and_the_same_words_go_once(shop, desk):
    case = desk.submit("refund", shop.form(shop.sell(), reason="customer_damage"))
    for _ in range(2):
        assert desk.reply(case.id, "A repair costs $5.").status == "denied"
    assert sum("A repair costs $5." in letter for letter in letters(shop)) == 1
    with pytest.raises(DecisionError, match="Write the message"):
        desk.reply(case.id, " ")


def test_a_hand_over_is_one_case_in_the_metrics_and_complete_only_with_its_child(shop, desk):
    (shop.folder / "front.py").write_text(FRONT_DESK)
    shop.configure(graphs={"front": "front.py:build"})
    case = desk.submit("front", {"email": shop.sell().email, "text": "It broke."})
    (figures,) = shop.command("metrics")
    assert (desk.case(case.child).graph, figures["completion"]) == ("refund", {"count": 0, "of": 1})


def test_a_remedy_that_fails_beside_one_that_is_paid_can_be_tried_again_or_replaced(shop, desk, write):
    shop.sell(ADA)
    case = write("Replace the mug. Refund the pot.", an_ask(wishes=["replacement"]), BACK | {"clause": "wrong_item"})
    desk.record(case.id, "replacement", happened=False)
    assert desk.retry(case.id).reason == "for_staff"
    desk.record(case.id, "replacement", happened=False)
    with pytest.raises(DecisionError, match="reopen the case"):
        desk.reject(case.id)
    desk.dismiss(case.id)
    again = desk.reopen(case.id)
    assert (again.id != case.id, again.reason, desk.reopen(case.id).id) == (True, "reopened", again.id)
    with pytest.raises(DecisionError, match="POT"):
        desk.answer(again.id, clause="wrong_item", items={"POT": 1})
    desk.approve(desk.answer(again.id, clause="damaged_in_transit", items={"MUG": 1}).id)
    assert owed(desk) == [("#1001", 3000), ("#1001", 1000)]


def test_each_card_warns_of_the_other_when_a_customer_takes_back_an_open_request(shop, desk, write):
    shop.sell(ADA, **UNSHIPPED)
    first = write("Please cancel.", an_ask("cancel"), mail={"id": "first@example.com"})
    second = write("Wait, don't cancel!", an_ask("for_staff"), mail={"answers": "first@example.com"})
    assert "Wait, don't cancel!" in desk.card(first.id).related[second.id]
    assert "still open" in desk.card(second.id).related[first.id]
    desk.record(first.id, "cancellation", happened=False)
    assert (desk.dismiss(first.id).status, owed(desk)) == ("called_off", [])


def test_a_form_that_speaks_of_an_injury_waits_for_a_person(shop, desk):
    case = desk.submit("refund", shop.form(shop.sell(), text="It shattered and I cut my hand."))
    assert (case.reason, case.flags, owed(desk)) == ("safety", ["safety"], [])
