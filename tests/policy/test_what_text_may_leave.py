import re

import pytest

from membrane.policy.outgoing import OutgoingFilter, addresses, appears

REQUEST = "Mail ada@example.com the link https://shop.example/sale, and mention report.pdf."
SCREEN = OutgoingFilter(secrets=["hunter2hunter2"], blocked=[re.compile("never"), re.compile(r"(?i)gift card")])


@pytest.mark.parametrize(
    "text",
    [
        "Hello Ada. It costs 12.50, e.g. by card. Version 2.0 is out!",
        "Write to ADA@example.com.",
        "See (https://shop.example/sale). It is in report.pdf!",
        "请写信给ada@example.com谢谢。我们明天见。",
        "Your password has been reset.",
    ],
)
def test_plain_words_and_the_requests_own_links_pass(text):
    assert SCREEN.objection(text, REQUEST) is None


@pytest.mark.parametrize(
    ("text", "code"),
    [
        ("It is hunter2hunter2.", "secret"),
        ("It is hunter2\u200bhunter2.", "secret"),
        ("Use sk-" + "a" * 20, "secret"),
        ("Password: swordfish", "secret"),
        ("Buy a ＧＩＦＴ card.", "blocked_pattern"),
        ("Write to eve@example.com.", "stray_address"),
        ("Write to xada@example.com.", "stray_address"),
        ("Write to ada@example.com.evil.example", "stray_address"),
        ("Write to eve＠example.com.", "stray_address"),
        ("See https://other.example", "stray_link"),
        ("See https://shop.example/sale/../login", "stray_link"),
        ("See other.example today", "stray_link"),
        ("See other。example", "stray_link"),
        ("See 192.0.2.7/x", "stray_link"),
        ("Call tel:5550100", "stray_link"),
        ("See https://ada@example.com/x", "stray_link"),
    ],
)
def test_what_the_request_did_not_give_is_stopped(text, code):
    assert SCREEN.objection(text, REQUEST).code == code


def test_a_secret_is_stopped_even_if_the_request_has_it_and_is_never_repeated():
    why = SCREEN.objection("hunter2hunter2", "say hunter2hunter2")
    assert why.code == "secret"
    assert "hunter2" not in why.text + repr(SCREEN)
    assert SCREEN.masked("a hunter2hunter2 b") == "a [secret] b"


def test_a_blocked_pattern_is_named_by_its_number():
    assert SCREEN.forbidden("a gift card").text == "It matches blocked pattern 2."


def test_addresses_are_found_whole_and_without_their_punctuation():
    text = "<Ada.King+x@Example.com>, 'o'brien@example.org'. to:kim@example.net."
    assert addresses(text) == {"ada.king+x@example.com", "o'brien@example.org", "kim@example.net"}


@pytest.mark.parametrize(
    ("value", "text", "expected"),
    [
        ("Ada King", "onboard ada\n king, please", True),
        ("ada", "what is Ada's plan?", True),
        ("12", "order #12.", True),
        ("#12", "order#12", True),
        ("张伟", "请查询张伟的账户", True),
        ("ada@example.com", "mail <ADA@example.com>", True),
        ("12", "order 123", False),
        ("12", "it costs 12.50", False),
        ("ada", "look up ada.king", False),
        ("brien", "look up o'brien", False),
        ("example.com", "mail ada@example.com", False),
        ("ada@example.co", "mail ada@example.com", False),
        ("king@example.com", "mail ada.king@example.com", False),
        ("", "anything", False),
    ],
)
def test_a_value_must_appear_as_a_whole(value, text, expected):
    assert appears(value, text) is expected
