"""Each provider's real client, against a strict stand-in for its server."""

import json
import re
import tomllib
from contextlib import ExitStack
from types import SimpleNamespace

import pytest
from langchain.chat_models.base import _BUILTIN_PROVIDERS

from evals.peers.models import an_ask, reading
from evals.peers.vendors import KEY, VENDORS, Anthropic, DeepSeek, Gemini, Ollama, OpenAI, Wait, require
from membrane import ConfigError
from membrane.home import Home
from membrane.judges.chat import ChatJudge
from membrane.judges.providers import PROVIDERS, host_of
from membrane.operations.doctor import examine
from membrane.state.loop import Menu
from membrane.state.settings import Models

each_vendor = pytest.mark.parametrize("vendor", VENDORS)
A_CALL = ("read_order", {"number": "1001"})


@pytest.fixture
def use(small_shop):
    with ExitStack() as running:

        def use(vendor, *replies, **models):
            server = running.enter_context(vendor(*replies))
            small_shop.environ |= server.environ
            small_shop.configure(models={"small": vendor.name, "retries": 0} | models)
            return server

        yield use


def a_mail(shop, text="A mug broke."):
    return shop.mail(shop.sell().email, text)


def verdicts(desk, case):
    return [event.data for event in desk.events(case.id) if event.kind == "verdict"]


def doctor(shop):
    return [(r.state, r.text) for r in examine(Home.open(shop.folder, {}), shop.environ, None) if r.part == "model"]


@each_vendor
def test_a_mail_becomes_a_refund_and_a_ticket_goes_through_the_loop(small_shop, stripe, use, vendor):
    small_shop.use_stripe(stripe)
    broken, twice = small_shop.sell(), small_shop.sell(**{"Fulfilled at": ""})
    wish = {"type": "cancel_order", "order": "#1002", "clause": "", "items": [], "address": None, "evidence": ["r1"]}
    loop = [("get_order", {"order": "#1002"}), ("finish", {"summary": "It is a duplicate."})]
    draft = {"instead": "none", "actions": [wish], "reply": "We are sorry about order 1002."}
    server = use(vendor, reading(), reading(an_ask("other")), *loop, draft, {"objections": []})
    server.reasoning = 6000
    with small_shop.open() as desk:
        refund = desk.submit("refund", small_shop.mail(broken.email, "A mug broke."))
        ticket = desk.submit("support", small_shop.mail(twice.email, "I was charged twice."))
        assert (refund.status, stripe.refunded(broken.payment)) == ("refunded", [1000])
        assert (ticket.status, list(server.replies)) == ("needs_approval", [])
        assert verdicts(desk, refund)[0]["output_tokens"] > 6000


@pytest.mark.parametrize("method", ["json_schema", "function_calling", "json_mode"])
@pytest.mark.parametrize("vendor", [OpenAI, Gemini, Ollama])
def test_an_answer_is_checked_the_same_way_however_it_was_asked_for(small_shop, use, vendor, method):
    whole, number = json.dumps(reading()), reading()
    number["asks"][0]["items"][0]["quantity"] = "1"
    answers = [reading(), whole, reading(amount=900), number, whole[:-1], "Sure!"]
    use(vendor, *answers, structured_output=method)
    mails = [a_mail(small_shop) for _ in answers]
    with small_shop.open() as desk:
        reasons = [desk.submit("refund", mail).reason == "malformed_output" for mail in mails]
    assert reasons == [False, False, True, True, True, True]


@pytest.mark.parametrize("options", [{}, {"use_responses_api": True}])
@each_vendor
def test_a_cut_off_answer_is_paid_for_and_asked_for_again_on_retry(small_shop, use, vendor, options):
    server = use(vendor, reading(), max_tokens=4000, options=options if vendor is OpenAI else {})
    server.reasoning, mail = 5000, a_mail(small_shop)
    with small_shop.open() as desk:
        case = desk.submit("refund", mail)
        assert (case.status, case.reason) == ("needs_review", "cut_off")
        assert [said["output_tokens"] for said in verdicts(desk, case)] == [4000]
        small_shop.configure(models={"max_tokens": 9000})
        assert desk.retry(case.id).status == "refund_pending"


@pytest.mark.parametrize("vendor", [vendor for vendor in VENDORS if vendor is not Ollama])
@pytest.mark.parametrize("again", ["retry", "sweep"])
def test_an_expired_key_is_no_verdict(small_shop, use, vendor, again):
    server, mail = use(vendor, reading()), a_mail(small_shop)
    server.key = "another"
    with small_shop.open() as desk:
        case = desk.submit("refund", mail)
        assert (case.status, verdicts(desk, case)) == ("running", [])
        assert "API key" in str(desk.events(case.id)) and KEY not in str(desk.events(case.id))
        server.key = KEY
        assert (desk.retry(case.id) if again == "retry" else desk.sweep()[0]).status == "refund_pending"


def test_a_rejected_request_is_asked_again_once_its_setting_is_mended(small_shop, use):
    use(OpenAI, reading(), small="gpt-5.6-terra", structured_output="function_calling")
    small_shop.configure(sweep={"retries": 0})
    mail = a_mail(small_shop)
    with small_shop.open() as desk:
        case = desk.submit("refund", mail)
        assert (case.status, case.reason) == ("needs_review", "outage")
        small_shop.configure(models={"options": {"reasoning_effort": "none"}})
        assert desk.retry(case.id).status == "refund_pending"


@pytest.mark.parametrize("vendor", [OpenAI, Anthropic, Gemini])
def test_a_short_retry_after_is_waited_for_and_a_long_one_rests_the_model(small_shop, use, vendor, monkeypatch):
    monkeypatch.setattr("tenacity.nap.time", SimpleNamespace(sleep=(slept := []).append))
    server = use(vendor, Wait(7), reading(), Wait(900), retries=2)
    mails = [a_mail(small_shop) for _ in range(3)]
    with small_shop.open() as desk:
        statuses = [desk.submit("refund", mail).status for mail in mails]
    assert (statuses, len(server.requests), slept) == (["refund_pending", "running", "running"], 3, [7])


@pytest.mark.parametrize("keeps_half", [True, False])
def test_a_prompt_that_the_server_cut_is_never_taken_as_read(small_shop, use, keeps_half):
    server = use(Ollama, reading(), reading(), options={"num_ctx": 1000})
    server.keeps_half, mail = keeps_half, a_mail(small_shop, "A mug broke. " + "It was a present for my aunt. " * 90)
    with small_shop.open() as desk:
        case = desk.submit("refund", mail)
        assert (case.status, case.reason) == ("needs_review", "prompt_cut")
        small_shop.configure(models={"options": {}})
        assert desk.retry(case.id).reason != "prompt_cut"


def test_two_mails_share_the_instructions_and_the_policy_as_a_prefix(small_shop, use):
    server = use(OpenAI, reading(), reading())
    mails = [a_mail(small_shop, "A mug broke."), a_mail(small_shop, "One came in pieces.")]
    with small_shop.open() as desk:
        for mail in mails:
            desk.submit("refund", mail)
    first, second = (json.dumps(request["messages"]) for request in server.requests)
    shared = first[: next(at for at, char in enumerate(first) if char != second[at])]
    assert all(clause in shared for clause in small_shop.config["refund"]["clauses"])


def test_other_options_make_another_class_of_case_but_another_address_does_not(small_shop, use):
    small_shop.configure(autonomy="review")
    classes = []
    for options in ({}, {}, {"reasoning_effort": "low"}):
        use(OpenAI, reading(), options=options)
        mail = a_mail(small_shop)
        with small_shop.open() as desk:
            classes.append(desk.card(desk.submit("refund", mail).id).proposal.track)
    assert classes[0] == classes[1] != classes[2]


@pytest.mark.parametrize("name", ["claude-opus-5-5", "claude-fable-5-1", "claude-not-yet-known"])
@pytest.mark.parametrize("method", ["json_schema", "function_calling"])
def test_no_claude_model_is_forced_to_call_a_tool(small_shop, use, name, method):
    use(Anthropic, reading(), A_CALL, small=f"anthropic:{name}", structured_output=method)
    assert [text for state, text in doctor(small_shop) if state == "failed"] == []


def test_gemini_is_offered_a_tool_whose_schema_it_cannot_express(use):
    server = use(Gemini, A_CALL)
    shapes = {"zone": {"type": "integer", "enum": [1, 2]}, "note": {"type": ["string", "null"]}}
    shapes["rest"] = {"type": "array", "items": True}
    tool = {"name": "read_order", "description": "Reads.", "parameters": {"type": "object", "properties": shapes}}
    menu = Menu(instructions="Call it.", context="Now.", tools=[{"type": "function", "function": tool}])
    assert ChatJudge.named(Gemini.name, Models(), server.environ).choose(menu).calls
    assert "One of [1, 2]" in json.dumps(server.requests)


def test_each_model_gets_its_own_options(small_shop, use):
    strong = use(Anthropic, reading(), A_CALL)
    only = {Ollama.name: {"options": {"num_ctx": 9000}}, Anthropic.name: {"max_tokens": 7000}}
    small = use(Ollama, reading(), A_CALL, strong=Anthropic.name, only=only, options={"stop": ["END"]})
    assert [state for state, _ in doctor(small_shop)] == ["ok"] * 4
    assert small.requests[0]["options"] == {"num_ctx": 9000, "num_predict": 25_000, "stop": ["END"]}
    assert (strong.requests[0]["max_tokens"], strong.requests[0]["stop_sequences"]) == (7000, ["END"])


@pytest.mark.parametrize(
    ("vendor", "models", "cure"),
    [
        (OpenAI, {"small": "gpt-5.6-terra"}, "options.use_responses_api = true"),
        (Anthropic, {"tool_choice": "any"}, 'tool_choice = "auto"'),
        (DeepSeek, {"small": "deepseek-flash", "tool_choice": "auto"}, 'structured_output = "function_calling"'),
    ],
)
def test_doctor_names_a_setting_that_cures_a_refusal(small_shop, use, vendor, models, cure):
    server = use(vendor, reading(), A_CALL, reading(), A_CALL, **models)
    small_shop.environ = OpenAI.environ.fget(server) | small_shop.environ
    (failure,) = [text for state, text in doctor(small_shop) if state == "failed"]
    setting, table = re.search(r"It works with (.*) under (\[.*\])\.$", failure).groups()
    small_shop.configure(models=tomllib.loads(f"{table}\n{setting}")["models"])
    assert (setting, [state for state, _ in doctor(small_shop)]) == (cure, ["ok", "ok"])


@pytest.mark.parametrize(
    ("message", "status", "said"),
    [("Your credit balance is too low.", 400, "needs paying"), ("There is no such model.", 404, "the model's name")],
)
def test_doctor_says_once_what_no_setting_can_cure(small_shop, use, message, status, said):
    use(OpenAI).serve = lambda *_: require(False, message, status)
    ((state, text),) = doctor(small_shop)
    assert state == "failed" and said in text and message in text


def test_doctor_warns_of_settings_for_a_model_that_is_not_in_use(small_shop, use):
    use(Ollama, reading(), A_CALL, only={"qwen3:8b": {"max_tokens": 100}})
    assert [state for state, _ in doctor(small_shop)] == ["warning", "ok", "ok"]


@pytest.mark.parametrize(
    ("models", "message"),
    [
        ({"small": "google:gemini-3.8-flash"}, "Did you mean google_genai"),
        ({"small": "qwen3:8b"}, "ollama:qwen3:8b"),
        ({"small": "anthropic:claude-haiku-5-5"}, "ANTHROPIC_API_KEY"),
        ({"small": "groq:any"}, "langchain-groq"),
        ({"small": "ollama:any", "options": {"numctx": 1}}, "Did you mean num_ctx"),
        ({"small": "ollama:any", "options": {"num_ctx": "many"}}, "num_ctx: Input should be"),
        ({"small": "any", "options": {"api_key": "sk-1"}}, "doesn't belong"),
    ],
)
def test_a_mistake_in_the_settings_is_named(small_shop, models, message):
    small_shop.configure(models=models)
    mail = a_mail(small_shop)
    with pytest.raises(ConfigError, match=message), small_shop.open() as desk:
        desk.submit("refund", mail)


def test_only_a_model_that_runs_here_counts_as_local():
    local = {"OPENAI_BASE_URL": "http://127.0.0.1:1/v1"}
    names = ["m", "ollama:qwen3", "ollama:gpt-oss:120b-cloud", "anthropic:claude-haiku-5-5"]
    assert [host_of(name, Models(), local) for name in names] == ["127.0.0.1", "127.0.0.1", None, None]


def test_the_providers_are_those_of_langchain():
    assert PROVIDERS.keys() == _BUILTIN_PROVIDERS.keys()
