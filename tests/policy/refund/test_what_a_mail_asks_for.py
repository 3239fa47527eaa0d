import pytest

from evals.peers.models import an_ask, new_address, reading
from membrane.policy.refund import asks, pages
from membrane.policy.refund.reading import MailReading, as_seen, question
from membrane.state.passage import Passage
from membrane.state.refund.asks import Ask, Asks, View
from membrane.state.refund.settings import Clause, RefundPolicy
from membrane.state.verdict import Verdict
from tests.policy.samples import DAMAGED, NOW, POLICY, line, order, request

SHOP = RefundPolicy(clauses={"damaged_in_transit": DAMAGED, "cancellation": Clause(text="No.", before_shipping=True)})
MUGS_AND_LAMP = as_seen(order(), NOW)
SCARF = as_seen(order(line("SCARF", 1, 4000), number="#1050", fulfilled_at=None, placed_at=NOW), NOW)
MOVED = "Please send it to 12 Elm St, Columbus OH 43004."


def checked(said, text="One mug came broken.", orders=(MUGS_AND_LAMP,), owners=None, policy=SHOP, **mail):
    view = View(orders=orders, owners=owners or {})
    return asks.check(Verdict(judge="chat", fingerprint="f", output=said), [request(text, **mail)], view, policy)


def outcome(*said, **world):
    """For each ask: why it is left to a person, what the customer must add, or else its order."""
    read = checked(reading(*said), **world)
    return [ask.left.code if ask.left else ask.missing.fields if ask.missing else ask.order for ask in read.asks]


def test_an_ask_becomes_a_claim_with_the_customers_sentences():
    read = checked(reading(an_ask(wishes=["replacement", "refund", "refund"], pleads=True), language="other"))
    (ask,) = read.asks
    assert (ask.order, ask.evidence, read.language) == ("1042", ("One mug came broken.",), "en")
    assert [(item.sku, item.quantity) for item in ask.claim.items] == [("MUG", 1)]
    assert (ask.claim.wishes, ask.claim.pleads) == (("replacement", "refund"), True)
    assert (asks.lane_of(read), asks.summary(read)) == ("passed", "The asks: remedy.")


def test_a_sentence_that_the_reading_passes_over_is_left_to_a_person():
    text = "One mug came broken. The scarf is going back."
    read = checked(reading(), text)
    assert [(ask.left, ask.evidence) for ask in read.asks][1:] == [(asks.UNREAD, ("The scarf is going back.",))]
    assert asks.lane_of(read) == "rejected"
    assert len(checked(reading(no_request=[2]), text).asks) == 1


@pytest.mark.parametrize(
    "flawed",
    [
        [an_ask(sentences=[9])],
        [an_ask(sentences=[])],
        [an_ask("remedy", (7, 1))],
        [an_ask("remedy", (1, -1))],
        [an_ask("remedy", (1, 3))],
        [an_ask("remedy", (1, 2), (1, 1))],
        [an_ask(order="#1050")],
        [an_ask(wishes=["exchange"], detail="a gold watch")],
        [an_ask("address", order="1050", address=new_address())],
        [an_ask("question", detail=str(n)) for n in range(9)],
    ],
)
def test_a_reading_that_cannot_be_true_is_not_used_at_all(flawed):
    sound = an_ask("where_order", order="1050")
    assert outcome(sound, *flawed, orders=(MUGS_AND_LAMP, SCARF)) == ["inconsistent_verdict"]


def test_an_answer_in_another_shape_is_malformed():
    assert checked({"asks": "all"}).code == "malformed_output"


@pytest.mark.parametrize(
    ("said", "expected"),
    [
        (an_ask("remedy", (3, 0)), ["1050"]),
        (an_ask("remedy", (1, 1), (3, 1)), ["1042", "1050"]),
        (an_ask("where_order", order="Order 1050"), ["1050"]),
        (an_ask("cancel", order="#1050"), ["1050"]),
        (an_ask(items=[], order="#1050"), ["1050"]),
        (an_ask("where_order"), [("order",)]),
        (an_ask("where_order", order="#9"), [("order",)]),
        (an_ask(missing=["order"]), [("order",)]),
        (an_ask("remedy", (1, 0)), [("items",)]),
        (an_ask(items=[], order="#1042"), [("items",)]),
        (an_ask(missing=["reason", "items"], confidence="low"), [("reason", "items")]),
        (an_ask(wishes=["exchange"]), [("details",)]),
        (an_ask(missing=["address"]), ["low_confidence"]),
        (an_ask(confidence="low"), ["low_confidence"]),
        (an_ask(clause="none"), ["insufficient_evidence"]),
        (an_ask("for_staff"), ["no_lane"]),
        (an_ask("other"), ["not_a_refund_request"]),
        (an_ask("question", detail="Is it safe?", missing=["order"]), [""]),
    ],
)
def test_each_ask_finds_its_order_or_what_it_lacks(said, expected):
    assert outcome(said, orders=(MUGS_AND_LAMP, SCARF)) == expected


@pytest.mark.parametrize(
    ("owner", "expected"),
    [("other", "other_customer"), ("unknown", "unreadable_order"), ("nobody", ("order",)), ("sender", "order_unclear")],
)
def test_the_order_that_the_mail_names_is_never_swapped_for_another(owner, expected):
    world = {"text": "A mug of order #1050 came broken.", "orders": (MUGS_AND_LAMP, SCARF), "owners": {"1050": owner}}
    assert outcome(an_ask(), **world) == [expected]


def test_a_policy_with_no_cancellation_cancels_nothing():
    assert outcome(an_ask("cancel"), policy=POLICY) == ["no_cancellation"]


def test_a_forms_ticks_outrank_the_reading():
    ticked = {"items": [{"sku": "LAMP", "quantity": 1}], "remedy": "store_credit"}
    claim = checked(reading(an_ask(wishes=["refund"], missing=[])), fields=ticked).asks[0].claim
    assert (claim.items[0].sku, claim.wishes) == ("LAMP", ("store_credit",))


@pytest.mark.parametrize(
    ("text", "changes", "expected"),
    [
        (MOVED, {}, "1042"),
        (MOVED, {"address": None}, ("address",)),
        (MOVED, {"address": new_address(postcode="")}, ("address",)),
        (MOVED, {"missing": ["details"]}, "low_confidence"),
        (MOVED, {"address": new_address(street="2 Elm St")}, "inconsistent_verdict"),
        ("Please send it to 12 Elm St, Apt 4B, Columbus OH 43004.", {}, "address_unclear"),
    ],
)
def test_an_address_is_whole_and_in_the_customers_words(text, changes, expected):
    unshipped = as_seen(order(fulfilled_at=None), NOW)
    assert outcome(an_ask("address", **{"address": new_address()} | changes), text=text, orders=[unshipped]) == [
        expected
    ]


def test_nobody_is_asked_for_the_new_address_of_a_parcel_that_has_left():
    assert outcome(an_ask("address", missing=["address"])) == ["already_shipped"]


@pytest.mark.parametrize(
    ("said", "text", "closes"),
    [
        (reading(an_ask("thanks")), "You are stars!", True),
        (reading(an_ask("thanks")), "Thanks, and the lamp?", False),
        (reading(an_ask("thanks", confidence="medium")), "Thanks, I suppose.", False),
        (reading(an_ask("thanks"), flags=["safety"]), "Thanks, the burn is healing.", False),
        (reading(asks=[], no_request=[1]), "Well.", False),
    ],
)
def test_only_sure_and_plain_thanks_close_a_case(said, text, closes):
    assert asks.only("thanks", checked(said, text)) is closes


def test_the_customer_is_asked_first_only_if_no_person_is_needed_anyway():
    unclear = an_ask("remedy", (1, 0))
    assert asks.to_ask_first(checked(reading(unclear))).fields == ("items",)
    assert asks.lane_of(checked(reading(unclear))) == "unknown"
    assert asks.to_ask_first(checked(reading(unclear, flags=["legal"]))) is None
    assert asks.to_ask_first(checked(reading(unclear, an_ask("for_staff")))) is None


def test_the_model_sees_numbered_lines_and_nothing_of_money_or_people():
    view = View(orders=(MUGS_AND_LAMP, SCARF))
    asked = question([request("Hello.")], view, SHOP, follows="#1042")
    assert "#1050: placed 0 days ago, not shipped\n  line 3: 1 x Scarf (SCARF)" in asked.context
    assert "answers one of ours about order #1042" in asked.context and asked.optional
    assert not any(private in asked.context for private in ("ada@", "40.00", "4000", "pi_1"))
    assert asked.schema.model_validate(reading()).label == "damaged_in_transit"
    assert MailReading.model_validate(reading(an_ask("thanks"))).label is None


PAGE = Passage(source="care.md", text="The mugs are safe in the dishwasher. The pot is not safe in the oven.")
QUESTION = Asks(asks=(Ask(kind="where_order"), Ask(kind="question", query="Oven?", evidence=("Can it bake?",))))


@pytest.mark.parametrize(
    ("quotes", "complete", "sent"),
    [
        (["The pot is not safe in the oven."], True, ("The pot is not safe in the oven.",)),
        (["safe in the oven"], True, ("The pot is not safe in the oven.",)),
        (["The pot is safe in the oven."], True, ()),
        (["The pot is not safe in the oven."], False, ()),
        ([], True, ()),
    ],
)
def test_an_answer_is_whole_sentences_of_the_pages_or_else_a_persons(quotes, complete, sent):
    said = Verdict(
        judge="chat", fingerprint="f", output={"answers": [{"question": 1, "quotes": quotes, "complete": complete}]}
    )
    other, ask = pages.answered(QUESTION, said, [PAGE]).asks
    assert (ask.quotes, bool(ask.left), other) == (sent, not sent, QUESTION.asks[0])


def test_a_question_is_put_with_the_pages_and_without_an_answer_is_left():
    assert pages.question(QUESTION, [PAGE]).context == f"Pages\n{PAGE.text}\n\nquestion 1: Oven?"
    assert pages.answered(QUESTION, None, []).asks[1].left.code == "not_in_pages"


def test_an_order_that_cannot_be_read_may_be_the_one_that_is_meant():
    view, verdict = (
        View(orders=[MUGS_AND_LAMP], has_unreadable=True),
        Verdict(judge="chat", fingerprint="f", output=reading()),
    )
    assert asks.check(verdict, [request("One mug came broken.")], view, SHOP).asks[0].missing.fields == ("order",)
