from decimal import Decimal
from enum import Enum
from typing import Annotated, Literal

import pytest
from pydantic import BaseModel, Field, TypeAdapter, ValidationError, create_model

from membrane.policy import fields
from membrane.policy.outgoing import Recipient
from membrane.state.base import Reason
from membrane.state.request import Request
from membrane.state.verdict import Verdict, json_schema
from tests.policy.samples import NOW


class Speed(Enum):
    SLOW = "slow"
    FAST = "fast"


class Booking(BaseModel):
    name: str = Field(description="Who travels")
    seats: Annotated[int, Field(gt=0)] | None = None
    price: Decimal
    cabin: Literal[1, 2] = 2
    speed: Speed = Speed.SLOW
    insured: bool = False


ASKED = [Request(id="1", sender="", channel="form", verified=True, received_at=NOW, text="Ada, 3 seats for 1,500.")]


def verdict(**output):
    return Verdict(
        judge="chat", fingerprint="", output={"name": "Ada", "price": "1,500", "missing_fields": []} | output
    )


def test_the_question_names_each_field_and_allows_only_its_choices():
    question = fields.question(ASKED, Booking)
    schema = json_schema(question.schema)["properties"]
    assert "name: Who travels\nseats: seats" in question.context
    assert [schema[name]["anyOf"][0]["enum"] for name in ("cabin", "speed", "insured")] == [
        ["1", "2"],
        ["slow", "fast"],
        ["yes", "no"],
    ]
    assert schema["missing_fields"]["items"]["enum"] == list(Booking.model_fields)


def test_checked_words_become_typed_values():
    said = fields.check(verdict(seats="3", cabin="1", speed="fast", insured="yes"), ASKED, Booking)
    booking = Booking(name="Ada", seats=3, price=1500, cabin=1, speed=Speed.FAST, insured=True)
    assert fields.typed(Booking, said) == fields.Fields(value=booking)


@pytest.mark.parametrize("output", [{"name": "Bob"}, {"price": "500"}, {"speed": "warp"}])
def test_a_value_that_is_neither_in_the_request_nor_a_choice_is_refused(output):
    assert fields.check(verdict(**output), ASKED, Booking).code == "bad_evidence"


def test_a_verdict_that_failed_gives_no_field():
    failed = Verdict(judge="chat", fingerprint="", failure=Reason(code="cut_off", text="It was cut off."))
    assert fields.check(failed, ASKED, Booking) == failed.failure


def test_a_field_that_is_both_given_and_called_missing_is_missing():
    said = fields.check(verdict(missing_fields=["price", "seats"]), ASKED, Booking)
    assert fields.typed(Booking, said) == fields.Fields(missing_fields=("price",))


def test_a_value_that_breaks_the_models_own_rule_is_a_problem():
    assert "seats" in fields.typed(Booking, {"name": "Ada", "seats": "0"}).problem.text


@pytest.mark.parametrize("declared", [{"missing_fields": (str, ...)}, {"tags": (list[str], ...)}])
def test_a_field_that_cannot_be_asked_for_is_refused(declared):
    with pytest.raises(ValueError, match=next(iter(declared))):
        fields.kinds(create_model("Odd", **declared))


@pytest.mark.parametrize("address", ["ada@localhost", "ada@example.com,bob@example.com"])
def test_a_recipient_is_one_address_that_mail_can_reach(address):
    assert TypeAdapter(Recipient).validate_python("ada@example.com") == "ada@example.com"
    with pytest.raises(ValidationError):
        TypeAdapter(Recipient).validate_python(address)
