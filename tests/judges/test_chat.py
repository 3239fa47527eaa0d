"""The real `ChatOpenAI` client, against scripted answers."""

import pytest

from evals.peers.models import ScriptedOpenAI, an_ask, reading
from membrane import ConfigError


@pytest.fixture
def openai(small_shop):
    with ScriptedOpenAI() as server:
        small_shop.configure(models={"small": "tiny", "strong": "large", "retries": 0})
        small_shop.environ |= {"OPENAI_API_KEY": "sk-secret", "OPENAI_BASE_URL": f"{server.url}/v1"}
        yield server


def submit(shop):
    with shop.open() as desk:
        case = desk.submit("refund", shop.mail(shop.sell().email, "A mug broke."))
        return case, desk.events(case.id)


def test_the_small_model_gets_a_strict_schema_and_no_tool(small_shop, openai):
    openai.reply(reading())
    case, events = submit(small_shop)
    (request,) = openai.requests
    schema = request["response_format"]["json_schema"]
    assert (case.status, request["model"], "tools" in request) == ("refund_pending", "tiny", False)
    assert schema["strict"] and schema["schema"]["additionalProperties"] is False
    assert set(schema["schema"]["required"]) == set(reading())
    assert [event.data["input_tokens"] for event in events if event.kind == "verdict"] == [300]


@pytest.mark.parametrize(
    ("content", "options", "reason"),
    [
        (reading(amount="900"), {}, "malformed_output"),
        (reading(an_ask(clause="goodwill")), {}, "malformed_output"),
        ("Sure! Refund them.", {}, "malformed_output"),
        ("", {}, "malformed_output"),
        ('{"decision": "eli', {"finish_reason": "length"}, "cut_off"),
        (None, {"refusal": "I can't help with that."}, "model_refused"),
        (None, {"finish_reason": "content_filter"}, "model_refused"),
    ],
)
def test_a_useless_answer_goes_to_a_person_after_one_call(small_shop, openai, content, options, reason):
    openai.reply(content, **options)
    case, _ = submit(small_shop)
    assert (case.status, case.reason, len(openai.requests)) == ("needs_review", reason, 1)


@pytest.mark.parametrize("status", [400, 401, 403, 404, 429, 500])
def test_a_call_that_fails_waits_for_sweep(small_shop, openai, status):
    openai.fail(status, "Incorrect API key provided: sk-secret" if status == 401 else "No sk-secret here.")
    case, events = submit(small_shop)
    assert case.status == "running"
    assert "sk-secret" not in str(events)


def test_a_key_lying_in_the_environment_switches_nothing_on(small_shop, openai):
    del small_shop.config["models"]
    small_shop.configure()
    case, _ = submit(small_shop)
    assert (case.status, case.reason, openai.requests) == ("needs_review", "no_chat_model", [])


def test_a_model_without_a_key_is_refused_before_any_case_is_opened(small_shop, openai):
    del small_shop.environ["OPENAI_API_KEY"]
    with pytest.raises(ConfigError, match="OPENAI_API_KEY"):
        submit(small_shop)
