import re
from typing import Literal

import pytest

from membrane.policy.outgoing import OutgoingFilter, Prose, Recipient
from membrane.policy.tasks import validate as rules
from membrane.policy.tasks.skills import Catalogue, is_text, kind_of, question, slots_of
from membrane.state.tasks.skills import Variable
from tests.policy.samples import ADA, request
from tests.policy.tasks.samples import CATALOGUE, CREATE, MAIL, QUERY, skill

SCREEN = OutgoingFilter(blocked=[re.compile("lottery")])


def refused(why):
    return re.match(r"Refused by (.+?)\. ", why.text)[1], why.code


@pytest.mark.parametrize(
    ("annotation", "kind", "text"),
    [
        (str, "copied", True),
        (int, "copied", False),
        (str | None, "copied", True),
        (str | bool, "copied", False),
        (list[Prose], "copied", False),
        (Prose, "prose", True),
        (Prose | None, "prose", True),
        (Recipient | None, "address", True),
        (bool | None, "choice", False),
        (Literal["gold"], "choice", False),
    ],
)
def test_a_value_must_be_copied_unless_its_type_says_otherwise(annotation, kind, text):
    slot = skill("x", slot=annotation).slots.model_fields["slot"]
    assert (kind_of(slot), is_text(slot)) == (kind, text)


def test_the_model_is_shown_each_skill_and_can_only_name_one_and_fill_slots():
    plans = skill("plan", level=(Literal["gold", "free"] | None, None))
    asked = question([request("Mail Ada.")], Catalogue({"send_email": MAIL, "plan": plans, "ping": skill("ping")}))
    assert asked.context.splitlines()[1:] == [
        "send_email: Does send_email. Slots: to, body (text), urgent (true|false, optional)",
        "plan: Does plan. Slots: level (gold|free, optional)",
        "ping: Does ping. Slots: none",
    ]
    schema = asked.schema.model_json_schema()
    assert [*schema["properties"]] == ["skill", "slots"]
    assert schema["properties"]["skill"]["enum"] == ["send_email", "plan", "ping", "unknown"]
    assert schema["$defs"]["Slot"]["properties"]["name"]["enum"] == ["to", "body", "urgent", "level"]


def test_declared_variables_are_typed():
    slots = slots_of({"units": Variable(type="integer"), "rush": Variable(type="Boolean", default=False)})
    assert slots(units="40").model_dump() == {"units": 40, "rush": False}


def test_a_slot_that_a_model_fills_with_nothing_is_left_out():
    slots = [{"name": name, "value": value} for name, value in [(" to ", " a "), ("b", ""), ("c", "Unknown")]]
    assert rules.said({"skill": "x", "slots": slots}) == ("x", {"to": "a"}, None)


def test_a_slot_cannot_be_given_two_values():
    slots = [{"name": "to", "value": value} for value in "aab"]
    assert rules.said({"skill": "x", "slots": slots[:2]}) == ("x", {"to": "a"}, None)
    _, kept, why = rules.said({"skill": "x", "slots": slots})
    assert (kept, why.code) == ({"to": "a, b"}, "two_values")


def test_a_skill_is_found_in_any_case_and_an_endpoint_by_its_name():
    assert rules.named(" Send_Email", {"to": ADA}, CATALOGUE) == (MAIL, {"to": ADA})
    assert rules.named("call_api", {"endpoint": "create", "name": "A"}, CATALOGUE) == (CREATE, {"name": "A"})


@pytest.mark.parametrize(
    ("given", "meant"),
    [
        ({"to": f'"King, Ada" <{ADA}> ', "body": f"Ada <{ADA}>"}, {"to": ADA, "body": f"Ada <{ADA}>"}),
        ({"body": 5, "urgent": 1, "cc": 2}, {"body": "5", "urgent": 1, "cc": 2}),
        ({"to": f"eve@example.com, Ada <{ADA}>", "body": True}, None),
    ],
)
def test_a_value_is_read_as_it_was_meant_but_no_recipient_is_dropped(given, meant):
    assert rules.named("send_email", given, CATALOGUE) == (MAIL, meant or given)


def test_an_unknown_intent_and_an_unregistered_skill_are_different_refusals():
    assert refused(rules.named("unknown", {}, CATALOGUE)) == ("parse", "unknown_intent")
    assert refused(rules.named("delete_all", {}, CATALOGUE)) == ("validate", "unregistered_skill")
    assert rules.named("fax", {}, CATALOGUE).text.endswith("Buy a fax machine.")


@pytest.mark.parametrize(
    ("used", "values", "expected"),
    [
        (MAIL, {"to": ADA, "body": "Any words at all.", "urgent": "true"}, None),
        (MAIL, {"to": "Bob"}, None),
        (QUERY, {"sql": "SELECT users.name FROM users"}, None),
        (MAIL, {"to": "eve@example.com"}, ("validate", "not_in_request")),
        (MAIL, {"to": "kim@"}, ("validate", "bad_address")),
        (MAIL, {"body": "See https://other.example"}, ("the filter", "stray_link")),
        (CREATE, {"name": "Bob", "seats": "3"}, None),
        (CREATE, {"name": "Bob", "seats": "30"}, ("validate", "not_in_request")),
    ],
)
def test_a_models_values_come_from_the_request_or_pass_the_filter(used, values, expected):
    why = rules.not_the_requesters(used, values, f"Mail {ADA} and kim@ that Bob has 3 seats", SCREEN)
    assert (why and refused(why)) == expected


def test_values_get_their_types_and_defaults():
    assert rules.typed(CREATE, {"name": "Bob", "seats": "3"}, SCREEN) == ({"name": "Bob", "seats": 3}, [])


def test_missing_slots_are_listed_rather_than_refused():
    assert rules.typed(MAIL, {"urgent": "yes"}, SCREEN) == ({"urgent": "yes"}, ["to", "body"])


def test_a_value_that_is_known_only_later_is_not_yet_judged():
    assert rules.typed(MAIL, {"to": "‹a.b›", "body": "Hi"}, SCREEN, late=["to"])[1] == []


@pytest.mark.parametrize("to", ["ada", "ada@localhost", f"{ADA}, eve@example.com", f"{ADA}\nBcc: e@example.com", 7])
def test_a_recipient_is_one_whole_address(to):
    assert refused(rules.typed(MAIL, {"to": to}, SCREEN)) == ("validate", "bad_address")


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ({"cc": ADA}, ("validate", "unknown_slot")),
        ({"urgent": "perhaps"}, ("validate", "bad_value")),
        ({"body": "You won the lottery"}, ("the filter", "blocked_pattern")),
    ],
)
def test_whoever_gave_a_value_it_is_checked(values, expected):
    assert refused(rules.typed(MAIL, values, SCREEN)) == expected


def test_a_name_stands_for_an_address_only_if_one_user_has_it():
    assert rules.names_for_addresses(MAIL, {"to": "ada", "body": "Hi"}) == ["to"]
    assert rules.names_for_addresses(MAIL, {"to": ADA}) == rules.names_for_addresses(MAIL, {}) == []
    assert rules.address_in({"rows": [{"Email": ADA}]}) == ADA
    assert rules.address_in({"rows": [{"email": ADA}, {"email": "b@example.com"}]}) is None


@pytest.mark.parametrize(
    ("code", "text", "waits", "is_retried"),
    [
        ("two_values", "", True, False),
        ("refused_look_up", "There is no column emial.", True, True),
        ("refused_look_up", "The table staff is not allowed.", False, True),
        ("secret", "", False, False),
    ],
)
def test_a_slip_waits_for_a_person_and_what_is_forbidden_does_not(code, text, waits, is_retried):
    why = rules.refusal("validate", code, text)
    assert (rules.for_a_person(why), rules.worth_a_retry(why)) == (waits, is_retried)
