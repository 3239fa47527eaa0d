from datetime import timedelta
from types import SimpleNamespace

import pytest

from membrane.policy.arrival import FOLLOW_UP, REOPENED, arrival, case_of_reply, is_one_sending, is_reopening
from membrane.state.case import Status
from tests.policy.samples import NOW, reason, request


@pytest.mark.parametrize(("days", "counted"), [(-9, -9), (1, 1), (2, 0)])
def test_a_request_cannot_have_arrived_long_after_its_case_was_opened(days, counted):
    dated = request(received_at=NOW + timedelta(days))
    assert arrival(dated, SimpleNamespace(created_at=NOW)) == NOW + timedelta(counted)


@pytest.mark.parametrize(("id", "minutes", "same"), [("h", -59, True), ("h", 60, False), ("erased", 9999, True)])
def test_the_same_words_within_an_hour_are_one_sending(id, minutes, same):
    assert is_one_sending(request(id=id), request(received_at=NOW + timedelta(minutes=minutes))) == same


@pytest.mark.parametrize(
    ("subject", "statuses", "meant"),
    [
        ("AW: Re:  my MUG", ["refunded", "needs_info"], 1),
        ("", ["refunded", "needs_info"], 1),
        ("Re: My mug", ["refunded", "denied"], 0),
        ("", ["refunded"], None),
        ("Re: Your invoice", ["needs_info"], None),
        ("Re: My mug", ["needs_info", "needs_info"], None),
    ],
)
def test_a_reply_to_an_unknown_id_goes_by_its_subject_unless_that_is_ambiguous(subject, statuses, meant):
    asked = [(SimpleNamespace(id=at, status=Status(status)), "Re: My mug") for at, status in enumerate(statuses)]
    assert getattr(case_of_reply(request(subject=subject), asked), "id", None) == meant


def test_only_a_persons_reopening_counts_as_one():
    assert [is_reopening(why) for why in (reason(REOPENED), FOLLOW_UP, None)] == [True, False, False]
