from types import SimpleNamespace

import pytest

from membrane.policy.arrival import (
    OWN_MAIL,
    from_another_address,
    holds_of,
    meaning_of_reply,
    only_a_number,
    only_thanks,
    only_thanks_out_of_the_blue,
    reaches_nobody,
    was_set_aside,
)
from membrane.policy.remarks import HISTORY, where_it_says_more
from membrane.state.case import Status
from tests.policy.samples import action, codes, proposal, reason, request

UNDECIDED = {"running", "needs_info", "needs_approval", "needs_review", "surrendered"}
PHOTO = {"name": "mug.jpg", "content_type": "image/jpeg", "size": 1}


@pytest.mark.parametrize(
    "text",
    [
        *(
            "THANKS!",
            "Thank you so much.\n\nBest regards,\nAda Lovelace",
            "Vielen Dank",
            "Thanks for your help",
            "谢谢",
        ),
        *("Thanks, Ada", "Thanks! Ada Lovelace", "Got it,\nThanks", "Danke, viele Grüße", "Merci, cordialement"),
    ],
)
def test_thanks_alone_need_no_answer(text):
    assert meaning_of_reply(request(text), Status.REFUNDED, acted=True) == "thanks"


@pytest.mark.parametrize(
    "text",
    [
        "",
        "OK",
        "Thanks, but no",
        "Thanks?",
        "Thanks\nit never came",
        "Thanks, 1042",
        "Thanks\nStill Broken",
        "Thanks, help",
        "Thanks, Still Waiting",
        "Thanks 👎",
    ],
)
def test_one_word_more_is_not_only_thanks(text):
    assert not only_thanks(request(text))


@pytest.mark.parametrize(
    "fields", [{"attachments": [PHOTO]}, {"cut_short": True}, {"subject": "Refund 1043 too"}, {"text": "Thanks " * 50}]
)
def test_thanks_that_may_hide_more_are_read(fields):
    assert not only_thanks(request(**{"text": "Thanks"} | fields))


@pytest.mark.parametrize("status", Status)
def test_a_reply_continues_a_case_only_until_it_is_decided(status):
    reply = request("The lamp too.")
    assert meaning_of_reply(reply, status, acted=False) == ("continues" if status in UNDECIDED else "follow_up")
    assert meaning_of_reply(reply, status, acted=True) == "follow_up"


def test_an_unverified_or_partly_read_request_is_held():
    assert holds_of(request()) == ()
    assert codes(holds_of(request(verified=False))) == ["unverified_sender"]
    assert codes(holds_of(request(cut_short=True))) == ["cut_short"]
    assert codes(holds_of(request(automated="bulk mail", may_be_a_persons=True))) == ["seems_automated"]


@pytest.mark.parametrize("text", ["1042", "#EN1042", "Sorry, it is order 1042. Thanks, Ada", "My order number\n1042"])
def test_a_number_with_courtesies_is_only_a_number(text):
    assert only_a_number(request(text))


@pytest.mark.parametrize("text", ["1042, but only the lamp", "1042. I found it after all.", "1042\nPlease Cancel"])
def test_one_word_more_is_not_only_a_number(text):
    assert not only_a_number(request(text))


@pytest.mark.parametrize(
    ("sender", "also", "answer", "is_lost"),
    [
        ("no-reply@forms.example", [], None, True),
        ("wordpress@shop.example", [], None, True),
        ("ada@example.com", [], None, False),
        ("no-reply@forms.example", [action("refund")], None, False),
        ("no-reply@forms.example", [], "a reviewer's", False),
    ],
)
def test_a_mail_to_a_program_reaches_nobody(sender, also, answer, is_lost):
    case = SimpleNamespace(sender=sender, holds=holds_of(request(automated="a form")), answer=answer)
    assert bool(reaches_nobody(proposal(action("question", args={"to": sender}), *also), case)) is is_lost


@pytest.mark.parametrize(
    ("text", "rest", "where"),
    [
        ("Thanks", {"quoted": "We have approved\n1 × Mug: https://shop.example/a/b\n\nNo fee."}, None),
        ("Thanks", {"quoted": "Send it by January\n15, 2027.\n\nSend it by 15. Januar 2027."}, None),
        ("Blue", {"quoted": "We have approved 1 × Mug <-- wrong card"}, HISTORY),
        ("Thanks", {"quoted": "We have approved NO"}, HISTORY),
        ("Thanks", {"quoted": "We have approved 2 × Mug"}, HISTORY),
        ("Thanks", {"subject": "AW: Re: [EXT] Your order 4001 (#77)"}, None),
        ("Thanks", {"subject": "Re: Your order 4001 - DO NOT REFUND"}, "its subject"),
        ("Blue", {"subject": "Re: Your order 4001 - DO NOT REFUND"}, None),
        ("Thanks", {"signature": "Ada King\nHead of Sales, www.example.com"}, None),
        ("Thanks", {"signature": "Ada\nnew IBAN DE89 3704"}, "its signature"),
        ("Thanks\nAda King", {"name": "Ada Lovelace"}, None),
        ("Thanks\nCard Closed", {}, "its signature"),
        ("Danke\nReparatur", {"name": "Ada Lovelace"}, "its signature"),
        ("Thanks,\nJo", {}, None),
    ],
)
def test_what_is_passed_over_must_have_been_said_before(text, rest, where):
    earlier = ["Your order 4001", "We have approved 1 × Mug: [the link]", "No fee. Send it by [the date 2 days on]."]
    assert where_it_says_more(request(text, **rest), earlier) == where


@pytest.mark.parametrize(("subject", "is_all"), [("Re: Your order has shipped", True), ("Re: mug is broken", False)])
def test_thanks_that_answer_no_case_may_say_more_in_their_subject(subject, is_all):
    assert only_thanks_out_of_the_blue(request("Thanks", subject=subject)) is is_all


@pytest.mark.parametrize(
    ("why", "sender", "may"),
    [
        (reason("dismissed"), "ann", True),
        (reason("automated"), "ada@example.com", True),
        (reason("spam"), "ada@example.com", True),
        (reason("automated"), "", False),
        (OWN_MAIL, "shop@example.com", False),
        (reason("expired"), "ada@example.com", False),
    ],
)
def test_what_was_dismissed_or_filtered_can_be_brought_back(why, sender, may):
    assert was_set_aside(SimpleNamespace(status=Status.IGNORED, reason=why, sender=sender)) is may


def test_an_answer_from_another_address_names_the_case_that_goes_on():
    assert "case abc" in from_another_address("abc").text
