"""Rules, gifts and jobs, from the request to the ledger."""

import pytest

from evals.peers.customer import text_of
from evals.peers.models import an_ask, reading
from membrane import DecisionError

POSTAGE = {"name": "Return postage", "when": {"clause": "changed_mind", "remedy": "refund"}, "fee": {"USD": "4.00"}}
BONUS = {"name": "Thank-you", "when": {"remedy": "store_credit"}, "bonus_percent": 20}
GIFTS = {"name": "Gifts", "when": {"gift": True}, "remedies": ["exchange", "store_credit"]}
BO = "bo@example.net"


def under(shop, *rules):
    shop.configure(refund={"rules": rules})


def test_the_page_and_the_letters_show_a_fee_that_the_first_parcel_bears(shop, ada):
    under(shop, POSTAGE)
    preview = ada.choose("changed_mind", MUG=1, POT=1)
    assert "36.00 USD back" in text_of(preview) and "Return postage: -4.00 USD" in text_of(preview)
    assert "Return postage: -4.00 USD" in text_of(ada.confirm(preview))
    (case,) = ada.desk.inbox()
    for sku in ("POT", "MUG"):
        ada.desk.confirm_return(case.id, items={sku: 1})
    assert (ada.listed(), "postage" in ada.last_mail) == ([2600, 1000], False)


def test_a_bonus_takes_nothing_from_what_the_other_goods_get(shop, ada):
    under(shop, BONUS)
    credit = ada.ask(items="POT=1", remedy="store_credit")
    assert (str(credit.amount), ada.desk.record(credit.id, "store_credit", happened=True).status) == (
        "36.00",
        "completed",
    )
    ada.ask(items="MUG=2")
    assert (ada.listed(), "refunded" in text_of(ada.page()).lower()) == ([2500], False)


def test_a_rule_counts_the_claims_on_other_orders(shop, ada):
    under(shop, {"name": "Again", "when": {"earlier_claims": 1}, "needs_approval": True})
    forms = [shop.form(order) for order in (ada.order, shop.sell(ada.order.email), shop.sell())]
    shop.configure(forms={"signed_in": True})
    assert [ada.desk.submit("refund", form).reason for form in forms] == ["pending", "clause_needs_approval", "pending"]


def given(ada, wish="store_credit", words=""):
    ask = an_ask("gift", (2, 1), clause="changed_mind", wishes=[wish], detail="blue", sentences=[1, 2])
    number = ada.order.number.lstrip("#")
    return ada.write(
        f"I was given your pot, and the slip says {number}. Credit or a blue one, please{words}", ask, sender=BO
    )


def test_a_recipient_gets_credit_and_the_buyer_hears_nothing(shop, ada):
    under(shop, GIFTS)
    case = given(ada)
    assert (case.status, case.reason, shop.outbox()) == ("needs_approval", "gift_unproved", [])
    ada.desk.confirm_return(ada.desk.approve(case.id).id)
    assert f"Give {BO} 30.00 USD of store credit" in ada.desk.case(case.id).detail
    ada.desk.record(case.id, "store_credit", happened=True)
    letters = [(mail["To"], mail.get_content()) for mail in shop.outbox()]
    assert {to for to, _ in letters} == {BO}
    assert not any(secret in words for _, words in letters for secret in ("Mug", "/returns", ada.order.email))
    assert "30.00" not in text_of(ada.page())
    assert (ada.ask(items="POT=1").reason, ada.listed()) == ("units_taken", [])


def test_the_code_on_the_slip_proves_a_gift(shop, ada):
    under(shop, GIFTS)
    shop.export(ada.order, **{"Gift Code": "K7Q2-9XWB"})
    assert given(ada, words=", code k7q2-9xwb").status == "awaiting_return"


def test_with_no_model_a_reviewer_says_who_gets_it_and_the_buyer_gets_no_link(shop, keyless):
    case = keyless.write(f"I was given a pot from order {keyless.order.number}, and would like credit.", sender=BO)
    assert (case.reason, shop.outbox()) == ("other_customer", [])
    terms = {"order": keyless.order.number, "clause": "changed_mind", "items": {"POT": 1}, "gift": True}
    with pytest.raises(Exception, match="Money never goes to a gift's recipient"):
        keyless.desk.edit(case.id, **terms)
    keyless.desk.approve(keyless.desk.edit(case.id, **terms, remedy="store_credit").id)
    assert [mail["To"] for mail in shop.outbox()] == [BO]


def test_a_job_is_nobodys_decision_and_its_customer_hears_how_it_ends(shop, ada):
    shop.configure(refund={"jobs": shop.jobs})
    case = ada.write("I need a VAT invoice.", an_ask("job", clause="invoice"))
    assert (case.reason, "send you the invoice for order #1001" in ada.last_mail) == ("for_staff", True)
    assert ada.desk.record(case.id, "invoice", happened=True).status == "completed"
    assert "We have done what you asked" in ada.last_mail


def test_spam_gets_no_answer_and_can_be_brought_back(shop, ada):
    shop.configure(mail={"acknowledge": True})
    case = ada.write("We can double your traffic.", an_ask("spam"), sender=BO)
    assert (case.status, case.reason, shop.outbox()) == ("ignored", "spam", [])
    assert ada.desk.reopen(case.id).status == "needs_review"


def test_a_request_for_data_shows_its_deadline_with_no_model(keyless):
    case = keyless.write("Under the GDPR, please erase my personal data.")
    assert (case.flags, "Answer by 2026-04-07" in keyless.desk.cautions(case.id)[0]) == (["data"], True)


@pytest.mark.parametrize(
    ("shown", "greeting"),
    [
        ("Ada Byron", "Hello Ada,"),
        ('"Byron, Ada"', "Hello Ada,"),
        ("Visit spam.example", "Hello,"),
        ("Dr Byron", "Hello,"),
    ],
)
def test_a_plain_name_is_greeted_and_a_broken_mug_is_regretted(shop, ada, model, shown, greeting):
    model.replies.append(reading())
    mail = shop.mail(ada.order.email, "A mug broke.").replace(
        f"From: {ada.order.email}".encode(), f"From: {shown} <{ada.order.email}>".encode()
    )
    ada.desk.submit("refund", mail)
    assert ada.last_mail.startswith(f"{greeting} We are sorry that your order arrived damaged. We have approved")


def with_free_mugs(shop, ada):
    free = {"Lineitem discount": "20.00", "Discount Amount": "20.00"}
    shop.export(ada.order, **free, Subtotal="30.00", Total="35.00")


CHEAP = {"name": "Cheap", "when": {"value_under": {"USD": "5.00"}}, "needs_return": False}
FREE = {"name": "Free mug", "when": {"sku": "MUG"}, "free_gift": "deduct"}
STANDARD = {"name": "Standard rate", "refund_shipping": True, "shipping_at_most": {"USD": "2.00"}}


def test_a_free_gift_that_comes_back_is_not_charged_for(shop, ada):
    under(shop, CHEAP, FREE), with_free_mugs(shop, ada)
    case = ada.ask("changed_mind", "POT=1 MUG=2")
    assert (case.amount, "2 × Mug" in ada.last_mail) == (30, True)


def test_a_reviewer_sees_a_parcel_that_lacks_the_free_gift(shop, ada):
    under(shop, FREE), with_free_mugs(shop, ada)
    ada.desk.confirm_return(ada.ask("changed_mind", "POT=1 MUG=2").id, items={"POT": 1})
    assert (ada.listed(), [case.status for case in ada.desk.inbox()]) == ([], ["needs_approval"])


def test_half_a_set_is_not_paid_for_alone(shop, ada):
    under(shop, {"name": "Set", "when": {"sku": "*"}, "together": True})
    ada.desk.confirm_return(ada.ask("changed_mind", "POT=1 MUG=2").id, items={"POT": 1})
    (other,) = ada.desk.cases("needs_approval")
    assert (ada.listed(), other.amount, "Not done" in ada.last_mail) == ([], 30, False)
    assert "belong with" in ada.last_mail and "belong with" in str(ada.desk.events(other.id))


def test_a_limit_on_shipping_comes_off_the_shipping(shop, ada):
    under(shop, STANDARD)
    case = ada.ask("changed_mind", "POT=1 MUG=2")
    ada.desk.confirm_return(case.id, items={"POT": 1}), ada.desk.confirm_return(case.id)
    assert ada.listed() == [3000, 2200]


def test_a_fee_waits_for_a_parcel_that_can_bear_it(shop, ada):
    under(shop, POSTAGE | {"fee": {"USD": "12.00"}})
    case = ada.ask("changed_mind", "POT=1 MUG=1")
    ada.desk.confirm_return(case.id, items={"MUG": 1}), ada.desk.confirm_return(case.id)
    assert ada.listed() == [1000, 1800]


def test_shipping_that_a_return_is_to_refund_is_no_other_claims(shop, ada):
    shop.config["refund"]["clauses"]["late_delivery"] = {"text": "It came late.", "shipping_only": True}
    under(shop, STANDARD)
    case, late = ada.ask("changed_mind", "POT=1 MUG=2"), ada.ask("late_delivery", "")
    assert late.reason == "shipping_refunded"
    ada.desk.approve(ada.desk.edit(late.id, amount="3.00").id), ada.desk.confirm_return(case.id)
    assert ada.listed() == [300, 5200]


def test_a_recipient_hears_of_no_other_line_and_no_shipping(shop, ada):
    under(shop, GIFTS, FREE, STANDARD), with_free_mugs(shop, ada)
    case = ada.desk.approve(given(ada).id)
    assert (case.amount, "mug" in ada.last_mail.lower()) == (30, False)


def test_the_buyers_page_does_not_show_that_a_gift_was_given_back(shop, ada):
    under(shop, GIFTS)
    ada.desk.confirm_return(ada.desk.approve(given(ada).id).id)
    assert "already in a request" not in text_of(ada.page())


LABEL = {"name": "Our label", "when": {"clause": "changed_mind", "remedy": "refund"}, "label_fee": {"USD": "3.50"}}


@pytest.mark.parametrize("labels", [0, 1, 2])
@pytest.mark.parametrize("parcels", [[{"POT": 1, "MUG": 1}], [{"MUG": 1}, {"POT": 1}]])
def test_a_labels_fee_is_due_once_and_only_with_a_label(shop, ada, labels, parcels):
    under(shop, LABEL)
    ada.confirm(ada.choose("changed_mind", MUG=1, POT=1))
    (case,) = ada.desk.inbox()
    assert "40.00 USD" in ada.last_mail and "If we send you one, 3.50 USD comes off" in ada.last_mail
    for number in range(labels):
        now = ada.desk.attach_label(case.id, b"%PDF-1.4 " + bytes(number))
        assert (now.status, str(now.amount), "Our label: -3.50 USD" in ada.last_mail) == (
            "awaiting_return",
            "36.50",
            True,
        )
        assert "36.50 USD" in text_of(ada.page())
    for items in parcels:
        ada.desk.confirm_return(case.id, items=items)
    assert sum(ada.listed()) == (3650 if labels else 4000)
    ada.ask(items="MUG=1")
    assert ada.listed()[-1] == 1500  # With the shipping.


def test_a_reviewers_edit_keeps_the_fee_of_a_label_that_was_sent(shop, ada):
    under(shop, LABEL)
    ada.desk.attach_label((case := ada.ask("changed_mind", "MUG=2 POT=1")).id, b"%PDF-1.4")
    assert str(ada.desk.edit(case.id, items={"POT": 1}).amount) == "26.50"


def test_an_exchange_with_a_label_that_becomes_a_refund_bears_its_fee(shop, ada):
    under(shop, LABEL)
    ada.desk.attach_label(ada.ask("changed_mind", items="POT=1", remedy="exchange", wanted="blue").id, b"%PDF-1.4")
    ask = an_ask("remedy", (2, 1), clause="changed_mind", wishes=["refund"], request=1, bearing="changes")
    assert str(ada.write("I would rather have my money back.", ask).amount) == "26.50"


def test_the_letter_says_that_their_first_wish_gave_way(shop, ada):
    under(shop, {"name": "No swaps", "when": {"clause": "changed_mind"}, "remedies": ["refund"]})
    ask = an_ask("remedy", (2, 1), clause="changed_mind", wishes=["exchange", "refund"], detail="blue")
    assert ada.write("A blue pot please, or else my money back.", ask).status == "awaiting_return"
    assert "we can't offer an exchange" in ada.last_mail


def test_whoever_asks_after_a_lost_parcel_chooses_its_remedy(shop, ada):
    lost = {"text": "Lost.", "remedies": ["refund", "replacement"], "refund_shipping": True}
    shop.configure(refund={"clauses": {"not_received": lost}}, delivery={"lost_after_days": 0, "times": [{"days": 0}]})
    shop.configure(mail={"trusted_receiver": "mx.shop.example"})
    case = ada.write("Where is it?", where := an_ask("where_order"))
    assert (case.status, "count it as lost" in ada.last_mail) == ("needs_info", True)
    wish = an_ask("remedy", (1, 2), (2, 1), clause="not_received", wishes=["refund"], sentences=[2])
    answer = ada.write("My money back, please.", where, wish, answers=shop.outbox()[-1]["Message-ID"])
    assert (answer.id, answer.status, ada.listed()) == (case.id, "refund_pending", [5500])


def test_what_passes_for_thanks_does_not_leave_a_job_standing(shop, ada):
    shop.configure(refund={"jobs": {"parts": {"text": "A spare part.", "task": "Send it."}}})
    job = ada.write("The lid is missing.", an_ask("job", clause="parts"))
    later = ada.write("We have found it under the sofa.", an_ask("thanks"))
    assert (job.reason, later.status) == ("for_staff", "needs_review")
    assert later.id in ada.desk.cautions(job.id)[0]


@pytest.mark.parametrize("rule", [LABEL, POSTAGE])
def test_a_fee_that_the_first_parcel_bore_does_not_come_off_the_changed_rest(shop, ada, rule):
    under(shop, rule | {"when": {"clause": "changed_mind"}})
    case = ada.ask("changed_mind", "MUG=2 POT=1")
    ada.desk.attach_label(case.id, b"%PDF-1.4"), ada.desk.confirm_return(case.id, items={"MUG": 2})
    ask = an_ask("remedy", (2, 1), clause="changed_mind", wishes=["store_credit"], request=1, bearing="changes")
    assert ada.listed() < [2000] and str(ada.write("Credit for the pot, please.", ask).amount) == "30.00"


def test_a_label_is_charged_for_when_its_goods_are_settled_by_another_case(shop, ada):
    under(shop, LABEL)
    case = ada.ask("changed_mind", "POT=1")
    ada.desk.attach_label(case.id, b"%PDF-1.4"), ada.desk.confirm_return(case.id), ada.desk.stop(case.id)
    assert [str(each.amount) for each in ada.desk.inbox()] == ["26.50"]


WHOLE = {"name": "Shipping too", "when": {"clause": "changed_mind"}, "refund_shipping": True}


def test_a_set_in_two_parcels_comes_to_what_was_promised(shop, ada):
    under(shop, WHOLE | {"together": True})
    case = ada.ask("changed_mind", "MUG=2 POT=1")
    ada.desk.confirm_return(case.id, items={"POT": 1})
    ada.desk.approve(next(ada.desk.cases("needs_approval")).id), ada.desk.confirm_return(case.id)
    assert sum(ada.listed()) == 5500


def test_sound_goods_bear_the_fee_before_damaged_ones(shop, ada):
    under(shop, POSTAGE)
    ada.desk.confirm_return(ada.ask("changed_mind", "MUG=1 POT=1").id, items={"MUG": 1}, damaged={"POT": 1})
    assert (ada.listed(), [str(case.amount) for case in ada.desk.inbox()]) == ([600], ["30.00"])


def test_shipping_waits_for_the_goods_that_a_rule_wants_back(shop, ada):
    under(shop, {"name": "Back", "when": {"sku": "MUG"}, "needs_return": True})
    ada.ask(items="MUG=2 POT=1")
    assert ada.listed() == [3000]


def test_damaged_goods_can_be_given_their_bonus(shop, ada):
    under(shop, BONUS, WHOLE, POSTAGE | {"when": {"clause": "changed_mind"}})
    case = ada.ask("changed_mind", "MUG=2 POT=1", remedy="store_credit")
    ada.desk.confirm_return(case.id, damaged={"MUG": 2, "POT": 1})
    assert [(each.status, each.amount) for each in ada.desk.inbox()] == [("needs_approval", case.amount)]


def test_the_rest_of_a_return_is_named_to_whoever_asks(ada):
    ada.desk.confirm_return(ada.ask("changed_mind", "MUG=1 POT=1").id, items={"POT": 1})
    ada.write("Any news?", an_ask("where_refund", request=1, bearing="chases"))
    assert "1 × Mug" in ada.last_mail and "not yet recorded" not in ada.last_mail


def test_attaching_a_label_does_its_job(shop, ada):
    shop.configure(refund={"jobs": {"return_label": {"text": "A label.", "task": "Attach one."}}})
    case = ada.write(
        "Unwanted. A label, please.", an_ask(clause="changed_mind"), an_ask("job", clause="return_label", sentences=[2])
    )
    assert (case.reason, ada.desk.attach_label(case.id, b"%PDF-1.4").status) == ("for_staff", "awaiting_return")


def test_words_of_no_clear_language_are_not_called_english(shop, ada):
    words = "E1 : Héron: 0,9 L (minimum 0,3); Erdre: 1,5 L (minimum 0,5); Mamie Jo: 2 L."
    shop.configure(refund={"jobs": {"sizes": {"text": "Sizes.", "reply": words}}})
    ada.model.replies.append(reading(an_ask("job", clause="sizes"), language="fr"))
    ada.write("Quelles sont les contenances ?")
    assert words in ada.last_mail and "anglais" not in ada.last_mail


def test_a_recipients_claim_runs_beside_a_labels_fee(shop, ada):
    under(shop, GIFTS, LABEL)
    assert given(ada).reason == "gift_unproved"


def test_a_label_costs_what_it_did_when_it_was_sent(shop, ada):
    under(shop, rule := LABEL | {"when": {"clause": "changed_mind"}})
    ada.desk.attach_label(ada.ask("changed_mind", "POT=1").id, b"%PDF-1.4")
    under(shop, rule | {"label_fee": {"USD": "7.00"}})
    ask = an_ask("remedy", (2, 1), clause="changed_mind", wishes=["store_credit"], request=1, bearing="changes")
    assert str(ada.write("Credit, please.", ask).amount) == "26.50"


FEE = {"name": "Handling", "when": {"clause": "changed_mind"}, "fee": {"USD": "4.00"}}


def test_a_fee_is_borne_once_though_each_part_of_a_return_is_changed(shop, keyless):
    under(shop, FEE)
    keyless.desk.confirm_return(keyless.ask("changed_mind", "MUG=1 POT=1").id, items={"MUG": 1})
    assert keyless.change(0, MUG=1).amount == 6
    assert keyless.change(-1, POT=1).amount == 30


def test_one_rules_fee_and_label_fee_each_stay_through_a_change(shop, keyless):
    under(shop, FEE | {"label_fee": {"USD": "6.00"}})
    case = keyless.ask("changed_mind", "POT=1")
    assert (keyless.desk.attach_label(case.id, b"%PDF-1.4").amount, keyless.change(0, POT=1).amount) == (20, 20)


def test_a_full_parcel_for_a_narrowed_return_is_all_recorded_once_and_bears_one_fee(shop, ada, staff):
    under(shop, {"name": "Postage", "when": {"clause": "changed_mind"}, "fee": {"USD": "4.00"}})
    old = ada.ask("changed_mind", "MUG=2 POT=1")
    new = ada.change(0, "refund", MUG=1, POT=1)
    listed = text_of(staff().get("/parcels", params={"q": old.id[:6]}))
    assert old.id[:6].upper() in listed and new.id[:6].upper() in listed
    with pytest.raises(DecisionError, match="Say which items"):
        ada.desk.confirm_return(old.id)
    ada.desk.confirm_return(old.id, items={"MUG": 2, "POT": 1})
    ada.desk.approve(next(ada.desk.cases("needs_approval")).id)
    assert sorted(ada.listed()) == [1000, 3600]
    with pytest.raises(DecisionError, match="awaits no goods"):
        ada.desk.confirm_return(old.id, items={"POT": 1})
    ada.desk.export_payouts(), ada.desk.close_payout(new.id, paid=True)
    with pytest.raises(DecisionError, match="awaits no goods"):
        ada.desk.confirm_return(old.id, items={"POT": 1})


def test_the_parcel_that_bears_the_fee_does_not_take_it_into_credit_unseen(shop, ada):
    under(shop, {"name": "Postage", "when": {"clause": "changed_mind", "remedy": "refund"}, "fee": {"USD": "4.00"}})
    ada.desk.confirm_return(ada.ask("changed_mind", "MUG=1 POT=1").id, items={"MUG": 1})
    assert "that bore its fee" in str(ada.desk.events(ada.change(0, MUG=1).id))
