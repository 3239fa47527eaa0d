import pytest

from membrane.policy.support import questions
from membrane.state.loop import Ending, LoopResult, Result
from membrane.state.refund.asks import Wish
from membrane.state.support.draft import Draft
from membrane.state.verdict import Verdict
from tests.policy.samples import action, proposal, reason, request

ASKED = [request("I was charged twice.")]
FOUND = LoopResult(
    ending=Ending(kind="done", text="Pay it all."), results=[Result(ref="r1", tool="look", args={}, value=7)]
)
CANCEL = {"type": "cancel_order", "order": "1042", "clause": "", "items": [], "address": None, "evidence": ["r1"]}


def verdict(output=None, **fields):
    return Verdict(judge="chat", fingerprint="f", output=output, **fields)


def read(**fields):
    return questions.read_draft(verdict({"instead": "none", "actions": [CANCEL], "reply": "Sorry."} | fields))


def test_the_strong_model_drafts_from_the_results_and_not_from_its_own_summary():
    asked = questions.to_propose(ASKED, FOUND, "")
    assert (asked.role, asked.sentences) == ("strong", ("I was charged twice.",))
    assert asked.context == "Results\nr1 look({}): 7"


def test_a_revision_gets_the_objections_however_long_the_first_draft_was():
    context = questions.to_propose(ASKED, FOUND, questions.revision_note("x" * 50_000, ["Wrong order."])).context
    assert context.endswith("\nWrong order.") and len(context) < 7000


def test_the_critic_sees_the_account_and_the_draft_and_can_only_object():
    asked = questions.to_critique(ASKED, FOUND, proposal(action()), "Sorry.\nTruly.")
    assert asked.context == "Account\nr1 look({}): 7\n\nDraft\nDo the refund\nReply: Sorry. Truly."
    assert list(asked.schema.model_fields) == ["objections"]


def test_the_critic_is_told_when_code_denies_what_was_drafted():
    assert (
        "Code's ruling: Because of eligible."
        in questions.to_critique(ASKED, FOUND, proposal(outcome="denied"), "").context
    )


def test_a_model_may_draft_or_ask():
    assert read() == Draft(wishes=[Wish(**CANCEL | {"address": ""})], reply="Sorry.")
    assert [read(instead=topic) for topic in questions.TOPICS] == list(questions.TOPICS)
    assert read(instead="ask_person").code == "model_asked"


@pytest.mark.parametrize(
    "fields",
    [
        {"actions": [CANCEL | {"amount": 900}]},
        {"actions": [CANCEL | {"type": "erase"}]},
        {"actions": [CANCEL | {"items": [{"sku": "MUG", "quantity": -1}]}]},
        {"actions": [CANCEL] * 9},
        {"reply": "x" * 4001},
        {"instead": "password"},
    ],
)
def test_a_draft_outside_the_schema_goes_to_a_person(fields):
    assert read(**fields).code == "malformed_output"


def test_a_models_failure_is_the_reason():
    assert questions.read_draft(verdict(failure=reason("refused"))) == reason("refused")


@pytest.mark.parametrize(
    ("said", "kept"), [([], []), (["", "Wrong\norder."], ["Wrong order."]), (["x" * 999] * 9, ["x" * 300] * 5)]
)
def test_objections_are_kept_few_and_short(said, kept):
    assert questions.read_critique(verdict({"objections": said})) == kept


@pytest.mark.parametrize("output", [None, {"objections": "none"}, {"objections": [], "approved": True}])
def test_a_critic_that_cannot_be_understood_has_objected(output):
    assert questions.read_critique(verdict(output))
