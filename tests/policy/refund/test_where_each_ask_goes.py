from datetime import UTC, date, timedelta

import pytest

from membrane.policy.refund import alarms, terms
from membrane.policy.refund.actions import cancellation_of
from membrane.policy.refund.clauses import in_language
from membrane.policy.refund.lanes import Lanes
from membrane.policy.refund.letters import Letters
from membrane.policy.refund.proposals import reject
from membrane.state.base import Reason
from membrane.state.proposal import Fact
from membrane.state.refund.asks import Ask, Asks, NewAddress
from membrane.state.refund.claims import Missing
from membrane.state.refund.delivery import Delivery
from membrane.state.refund.remedies import OTHER_REMEDIES
from membrane.state.refund.settings import Clause, RefundPolicy
from membrane.state.refund.story import Story
from tests.policy.samples import (
    DAMAGED,
    MISUSE,
    NOW,
    TEMPLATES,
    claim,
    codes,
    entry,
    history,
    letters,
    line,
    order,
    request,
    story_of,
    usd,
)

CLAUSES = {
    "damaged_in_transit": DAMAGED,
    "misuse": MISUSE,
    "scratch": Clause(text="Scratched.", keep_percent=15),
    "price_drop": Clause(text="Cheaper now.", price_difference=True),
    "changed_mind": Clause(text="Unwanted.", window_days=7, needs_return=True, remedies=["refund", "exchange"]),
    "withdrawal": Clause(text="EU.", window_days=14, countries=["eu"], instead_of="changed_mind", refund_shipping=True),
    "sent_back": Clause(text="Faulty.", needs_return=True, refund_shipping=True),
    "credit_only": Clause(text="A gift.", remedies=["store_credit"]),
    "cancellation": Clause(text="Not shipped.", before_shipping=True),
}
MUG, LAMP = ("MUG", 1), ("LAMP", 1)
UNSHIPPED = order(fulfilled_at=None, placed_at=NOW, country="US")
ELM = NewAddress(street="12 Elm St", postcode="43004", city="Columbus")
STOCK = {"MUG": {"own": "white", "others": {"blue": "Blue", "big": "Blue Large"}}}


def wants(*items, order="1042", **fields):
    return Ask(kind="remedy", order=order, claim=claim(*items, **{"source": "chat"} | fields), evidence=("It broke.",))


def lanes_of(bought=None, past=None, story=None, days=0, mail="", delivery=None, **policy):
    """Order 1042 is `bought`. Order 7 is in euros, and order 8 can't be read."""
    policy = RefundPolicy(**{"clauses": CLAUSES} | policy)
    orders = {"1042": (bought or order(), past or history()), "7": (order(number="#7", currency="EUR"), history())}

    def observe(tool, number=None, clause=None, **_):
        if tool == "read_clause":
            value = {"clause": policy.clauses[clause].plain() if clause in policy.clauses else None}
        elif tool == "read_order":
            found = orders.get(number)
            value = {"order": found[0].plain(), "history": found[1].plain()} if found else {"problem": "Torn."}
        else:
            value = STOCK if tool == "read_variants" else (story or Story()).plain()
        return Fact(tool=tool, args={"of": number or clause}, value=value)

    of_shopify = [f"shopify_{deed}" for deed in (*OTHER_REMEDIES, "cancel_order", "change_address")]
    arrived, words = NOW + timedelta(days=days), letters(request(mail))
    more = {"letters": words, "tools": of_shopify, "promises": Delivery(**delivery or {})}
    return Lanes(observe=observe, policy=policy, zone=UTC, arrived=arrived, **more)


def price(*asks, flags=(), reply=None, **world):
    return lanes_of(**world).price(Asks(asks=asks, flags=flags), by_person=bool(reply), reply=reply).result


def deeds(proposal):
    return [(a.tool, a.money and a.money.minor) for a in proposal.actions if a.tool != "send_mail"]


def said(proposal):
    return "\n".join(action.args.get("body", "") for action in proposal.actions)


@pytest.mark.parametrize(
    ("ask", "world", "done", "status"),
    [
        (wants(MUG), {}, [("stripe", 1000)], "refunded"),
        (wants(MUG, wishes=["store_credit"]), {}, [("store_credit", 1000)], "completed"),
        (wants(wishes=["replacement"]), {}, [("replacement", 5000)], "completed"),
        (wants(MUG, clause="changed_mind", wishes=["replacement", "refund"]), {}, [("stripe", 1000)], "refunded"),
        (wants(LAMP, clause="scratch", part=True), {}, [("stripe", 450)], "refunded"),
        (wants(("MUG", 2), clause="price_drop"), {"prices": {"USD": {"MUG": "7.50"}}}, [("stripe", 500)], "refunded"),
        (wants(clause="cancellation"), {"bought": UNSHIPPED}, [("cancel_order", None), ("stripe", 5500)], "refunded"),
        (wants(MUG), {"days": 35, "transit_days": 5}, [("stripe", 1000)], "refunded"),
        (wants(MUG), {"days": 36, "transit_days": 5}, [], "denied"),
        (wants(MUG), {"days": 31, "transit_days": 5, "bought": order(delivered_at=NOW)}, [], "denied"),
        (wants(MUG, clause="changed_mind"), {"final_sale": {"skus": ["mu*"]}}, [], "denied"),
        (wants(MUG), {"final_sale": {"skus": ["mu*"]}}, [("stripe", 1000)], "refunded"),
        (wants(clause="changed_mind"), {"days": 14, "bought": order(country="DE")}, [("stripe", 5500)], "refunded"),
        (wants(clause="withdrawal"), {"bought": order(country="US")}, [("stripe", 5000)], "refunded"),
        (wants(clause="withdrawal"), {"days": 15, "bought": order(country="DE")}, [], "denied"),
    ],
)
def test_the_customer_gets_what_they_want_and_the_clause_allows(ask, world, done, status):
    proposal = price(ask, **world)
    assert (deeds(proposal), proposal.outcome, proposal.holds) == (done, status, ())


@pytest.mark.parametrize(
    ("ask", "world", "why"),
    [
        (wants(LAMP, part=True), {}, "no_share"),
        (wants(MUG, part=True, wishes=["replacement"]), {}, "remedy_not_allowed"),
        (wants(MUG, clause="price_drop"), {}, "no_lower_price"),
        (wants(MUG, clause="gone"), {}, "unknown_clause"),
        (wants(MUG, order="8"), {}, "unreadable_order"),
        (wants(MUG, source="person", wishes=["replacement"], amount=5), {}, "bad_terms"),
        (wants(clause="changed_mind"), {"final_sale": {"skus": ["MUG"]}}, "partly_final_sale"),
        (wants(MUG, source="person", wishes=["exchange"]), {}, "bad_terms"),
        (wants(MUG, clause="cancellation"), {"bought": UNSHIPPED}, "part_cancellation"),
        (wants(clause="cancellation", wishes=["store_credit"]), {"bought": UNSHIPPED}, "remedy_not_allowed"),
        (wants(clause="cancellation"), {"bought": UNSHIPPED, "past": history(outside=5500)}, "nothing_to_refund"),
        (Ask(kind="address", order="1042", address=ELM), {}, "already_shipped"),
        (
            Ask(kind="address", order="1042", address=ELM.model_copy(update={"country": "CA"})),
            {"bought": UNSHIPPED},
            "other_country",
        ),
        (Ask(kind="where_refund", order="1042"), {}, "no_refund_on_record"),
        (Ask(kind="where_order", order="1042"), {"story": story_of(entry("asked"))}, "status_unclear"),
        (Ask(kind="remedy", missing=Missing(fields=("items",))), {}, "missing_details"),
        (Ask(kind="question"), {}, "no_lane"),
    ],
)
def test_what_no_lane_can_settle_goes_to_a_person(ask, world, why):
    assert price(ask, **world).code == why


def test_a_clause_for_some_countries_is_not_for_others(monkeypatch):
    monkeypatch.setitem(CLAUSES, "local", Clause(text="Only here.", countries=["DE"]))
    assert price(wants(clause="local"), bought=order(country="FR")).code == "other_country"


def test_several_asks_share_an_order_without_taking_a_unit_twice():
    back, broken = wants(LAMP, clause="changed_mind"), wants(MUG)
    proposal = price(back, broken, wants(MUG, wishes=["replacement"]), return_addresses={"EU": "Berlin"})
    assert deeds(proposal) == [("stripe", 1000), ("replacement", 1000), ("stripe", 3000)]
    assert [bool(action.awaits) for action in proposal.actions if action.money] == [False, False, True]
    assert (proposal.outcome, proposal.holds) == ("completed", ())
    assert [row.what for row in proposal.context].count("Clause damaged_in_transit") == 1
    assert codes(price(wants(LAMP), wants(LAMP, wishes=["replacement"])).holds) == ["units_taken"]


def test_goods_that_are_final_sale_are_denied_and_the_others_taken_back():
    tagged = order(tags={"MUG": ("Outlet",)}, country="FR", fulfilled_at=NOW - timedelta(days=1))
    policy = {"final_sale": {"tags": ["outlet"], "clauses": ["withdrawal"]}, "return_addresses": {"EU": "Berlin"}}
    assert "<final_sale>" in said(price(wants(MUG, clause="changed_mind"), bought=tagged, **policy))
    proposal = price(wants(MUG, LAMP, clause="changed_mind"), final_sale={"skus": ["MUG"]}, return_address="Ohio")
    assert deeds(proposal) == [("stripe", 3000)] and "<final_sale>" in said(proposal) and "Ohio" in said(proposal)


@pytest.mark.parametrize(
    ("second", "why"),
    [
        (Ask(kind="for_staff", left=Reason(code="no_lane", text="No."), evidence=("And a poem.",)), "no_lane"),
        (wants(MUG, order="7"), "two_currencies"),
    ],
)
def test_an_ask_that_is_left_holds_the_rest_and_goes_on_the_work_list(second, why):
    proposal = price(wants(MUG), second)
    assert (deeds(proposal), codes(proposal.holds)) == ([("stripe", 1000), ("answer_customer", None)], [why])
    assert "<rest>" in said(proposal)
    assert ("answer_customer", None) in deeds(price(wants(MUG), second, reply="Hello.")) or second.left
    answered = price(wants(MUG), second.model_copy(update={"answered": True}), reply="Roses are red.")
    assert deeds(answered) == [("stripe", 1000)] and "Roses are red." in said(answered)


def test_an_order_is_not_both_cancelled_and_sent_elsewhere():
    moved = Ask(kind="address", order="1042", address=ELM)
    assert deeds(price(moved, bought=UNSHIPPED)) == [("change_address", None)]
    assert codes(price(moved, wants(clause="cancellation"), bought=UNSHIPPED).holds) == ["two_changes"]


def test_a_flag_holds_whatever_is_proposed_and_leads_any_referral():
    assert codes(price(wants(MUG), flags=["safety"]).holds) == ["safety"]
    assert price(Ask(kind="question"), Ask(kind="other"), flags=["legal"]).code == "legal_threat"


def test_a_plea_holds_a_denial_but_no_refund():
    assert codes(price(wants(MUG, pleads=True), days=99).holds) == ["pleads"]
    assert price(wants(MUG, pleads=True)).holds == ()


@pytest.mark.parametrize(
    ("fields", "tool", "variants"),
    [
        ({"wishes": ["replacement"]}, "shopify_replacement", [["white", 1]]),
        ({"wishes": ["exchange"], "wanted": "the blue one"}, "shopify_exchange", [["blue", 1]]),
        ({"wishes": ["exchange"], "wanted": "large blue"}, "shopify_exchange", [["big", 1]]),
        ({"wishes": ["exchange"], "wanted": "blue, maybe large"}, "exchange", None),
        ({"wishes": ["exchange"], "wanted": "green"}, "exchange", None),
    ],
)
def test_shopify_sends_goods_only_if_one_variant_is_meant(fields, tool, variants):
    proposal = price(wants(MUG, **fields), bought=order(address="1 Old Road"), past=history(payer="shopify"))
    (deed,) = [action for action in proposal.actions if action.money]
    assert (deed.tool, deed.args.get("variants"), bool(deed.awaits)) == (tool, variants, "wanted" in fields)


def test_goods_that_were_sent_anew_hold_the_next_remedy():
    assert codes(price(wants(LAMP), past=history(units=(1, 0), remedied=True)).holds) == ["earlier_remedy"]


def test_the_status_is_told_by_line_and_a_second_time_only_by_a_person():
    bought = order(line("MUG", 2, 1000), line("LAMP", 1, 3000, shipped=False), tracking={"MUG": "1Z9"})
    where = Ask(kind="where_order", order="1042")
    proposal = price(where, bought=bought)
    assert "2 × Mug: <line_shipped> Shop, <tracking> Shop 1Z9\n  1 × Lamp: <line_waiting>" in said(proposal)
    assert proposal.follows_up and not proposal.holds
    assert codes(price(where, story=Story(was_told=True)).holds) == ["asked_before"]
    assert "<status_cancelled>" in said(price(where, bought=order(cancelled=True)))


def test_a_refund_is_called_paid_only_as_far_as_it_is():
    past = history(ours=3000, settled=1000)
    told = said(price(Ask(kind="where_refund", order="1042"), past=past, story=story_of(entry("awaited"))))
    assert all(words in told for words in ("<status_refunded> 10.00", "<status_refunding> 20.00", "<status_return>"))


def test_equal_refunds_are_added_up():
    paid = story_of(*(entry("settled", case=name, in_the_ledger=True) for name in "ab"))
    told = said(price(Ask(kind="where_refund", order="1042"), past=history(ours=2000, settled=2000), story=paid))
    assert "<status_refunded> 20.00" in told


def test_a_quote_is_sent_to_the_sender_and_nothing_else_is_done():
    proposal = price(Ask(kind="question", quotes=("It is safe.",)))
    assert "  It is safe." in said(proposal) and not deeds(proposal)


def test_money_dates_and_the_clause_are_written_for_the_customer():
    german = Letters({**TEMPLATES, "de.letter": "$body", "de.rest": "$a, $b"}, "Shop", letters().requests, "de")
    assert german.fill("rest", a=usd(123450), b=date(2026, 3, 2)) == "1.234,50\xa0US$, 2. März 2026"
    clause = Clause(text="For the judge.", customer_text={"en": "Sorry.", "de": "Leider."})
    assert [in_language(clause.customer_text, language) for language in ("de", "fr")] == ["Leider.", "Sorry."]
    assert "<rejected>" in said(reject(letters(), by="ann", reason="", reply=None))


WHERE, MOVED = Ask(kind="where_order", order="1042"), Ask(kind="address", order="1042", address=ELM)
STOPPED = wants(MUG).model_copy(update={"kind": "cancel"})


@pytest.mark.parametrize(
    ("asks", "changes", "edit"),
    [
        ([WHERE, wants(MUG)], {"amount": "5"}, ([0, 1], {1: {"amount": "5"}}, None)),
        ([WHERE, wants(MUG)], {"1.clause": "misuse", "keep": "1"}, ([0], {0: {"clause": "misuse"}}, None)),
        ([WHERE, wants(MUG)], {"keep": {"1": "0", "2": "1"}}, ([1], {}, None)),
        ([WHERE], {"clause": "misuse"}, ([0], {0: {"clause": "misuse"}}, None)),
        ([MOVED], {"clause": "misuse"}, ([0], {}, {"add": "refund", "clause": "misuse"})),
        ([wants(MUG)], {"add": "cancel_order", "order": "7"}, ([0], {}, {"add": "cancel_order", "order": "7"})),
        ([wants(MUG)], {"order": "7"}, ([0], {0: {"order": "7"}}, None)),
        ([STOPPED], {"order": "7", "clause": "misuse"}, ([0], {}, {"add": "refund", "order": "7", "clause": "misuse"})),
    ],
)
def test_a_term_goes_to_the_ask_of_its_number_or_the_only_one_that_takes_it_or_a_new_one(asks, changes, edit):
    assert terms.of_a_list(asks, changes) == edit


def test_a_term_for_no_ask_is_refused():
    assert "or adds one" in terms.of_a_list([WHERE, wants(MUG)], {"order": "7"}).text
    assert terms.of_a_list([WHERE], {"3.amount": "5"}).code == terms.typed({"asks": "[1]"}).code == "bad_terms"


def test_one_case_writes_to_one_address():
    anothers = order(email="eve@example.com")
    assert codes(price(Ask(kind="close_account"), wants(MUG), bought=anothers).holds) == ["two_addresses"]


def test_items_and_amounts_are_read_as_people_type_them():
    typed = terms.Terms(order="1", clause="c", items="MUG=2", amount="99,90")
    assert (typed.items[0].quantity, str(typed.amount)) == (2, "99.90")


def test_a_replacement_to_a_new_address_names_it_and_needs_a_person():
    moved, world = Ask(kind="address", order="1042", address=ELM), {"past": history(payer="shopify")}
    proposal = price(moved, wants(MUG, wishes=["replacement"]), bought=order(address="1 Old Road"), **world)
    assert (deeds(proposal), codes(proposal.holds)) == ([("replacement", 1000)], ["other_address"])
    assert proposal.actions[0].text.endswith("Send it to 12 Elm St, Columbus, 43004")


def test_a_person_can_refund_the_part_of_an_order_that_they_have_cancelled():
    assert deeds(price(wants(MUG, clause="cancellation", source="person"), bought=UNSHIPPED)) == [("stripe", 1000)]


def test_a_mail_that_answers_only_some_asks_says_that_another_follows():
    questions = [Ask(kind="question", quotes=(quote,)) for quote in ("It is safe.", "It is blue.")]
    first = price(*questions, wants(MUG)).actions[0].args["body"]
    assert first.count("<quote>") == 1 and "It is safe.\n  It is blue." in first and "<separately>" in first


@pytest.mark.parametrize(
    ("text", "flags"),
    [
        ("It sparked and BURNED MY hand.", ("safety",)),
        ("Ich habe mich verletzt, mein Anwalt meldet sich.", ("safety", "legal")),
        ("The bulb burned out, and Sue cut the box open.", ()),
    ],
)
def test_with_no_model_plain_words_raise_a_flag(text, flags):
    assert alarms.flags_in([request(text)]) == flags


def test_a_clause_that_asks_for_a_photo_holds_a_request_without_one(monkeypatch):
    clause = CLAUSES["damaged_in_transit"].model_copy(update={"needs_photo": True})
    monkeypatch.setitem(CLAUSES, "damaged_in_transit", clause)
    assert codes(price(wants(("MUG", 1))).holds) == ["no_photo"]


def test_a_cancellation_reserves_one_customers_order_however_its_number_is_spelt():
    ours = cancellation_of("#1001", "ada@example.com")
    assert (ours.limit, ours.resource) == (1, cancellation_of("1001", "ada@example.com").resource)
    assert ours.resource != cancellation_of("#1001", "bob@example.com").resource
