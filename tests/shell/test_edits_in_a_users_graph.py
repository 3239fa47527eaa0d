"""What a reviewer's edit may not do, in the guide's two examples."""

import pytest

from membrane import DecisionError
from membrane.inbox import terms
from tests.shell.test_kit_invoices import register, send

GRAPH = """
from membrane.kit import Action, State

class Counted(State):
    most: int | None = 5

def build(kit):
    @kit.action(tier=2, precondition=lambda requester, days: days <= 30)
    def extend(days: int):
        pass

    def draft(run):
        days = int(run.requests[0].text)
        name = "extend" if run.state.most is None else "a default"
        extension = Action(name=name, tool="extend", args={"days": days}, text="Extend it")
        return run.propose(extension, run.reply(f"You have {days} more days.", name="answer to the question"))

    graph = kit.graph(Counted, replies=True)
    graph.add_node("lift", kit.step(lambda run: {"most": None}))
    graph.add_node("draft", kit.step(draft))
    graph.add_edge("lift", "draft")
    return kit.add_gate_and_act(graph, start="lift", drafts=["draft"])
"""
REPLY = "answer to the question.body"


@pytest.fixture
def shop(small_shop):
    register(small_shop)
    (small_shop.folder / "days.py").write_text(GRAPH)
    small_shop.configure(autonomy="review", graphs={"days": "days.py:build"})
    return small_shop


def ask(desk, days):
    return desk.submit("days", {"email": "ada@example.com", "text": str(days)})


def test_a_letter_cannot_outlive_the_payment_that_it_tells_of(desk, model):
    case = send(desk, model)
    with pytest.raises(DecisionError, match="Change its words too"):
        desk.edit(case.id, **{".do": {"reply": 1}})
    desk.edit(case.id, **{".do": {"reply": 1}, "reply.body": "We won't pay this."})
    assert [action.args["body"] for action in desk.card(case.id).proposal.actions] == ["We won't pay this.\n"]


def test_an_untick_outlives_the_edit_of_a_field(desk, model):
    case, definition = send(desk, model), desk._services.definition("invoices")
    form = {"term-.do:payment": "0", "term-reply.body": "We won't pay this.", "term-number": "A-33"}
    with desk._services.db.read() as tx:
        row = tx.cases.get(case.id)
    assert terms.read(definition.editor, definition.file(row), form).changes[".do"] == {"reply": "1"}


def test_nor_the_argument_that_it_names(desk):
    case = ask(desk, 14)
    with pytest.raises(DecisionError, match="Change its words too"):
        desk.edit(case.id, **{"extend.days": "7"})
    assert desk.edit(case.id, **{"extend.days": "7", REPLY: "You have a week."}).status == "needs_approval"


def test_an_edit_that_breaks_a_precondition_is_refused_with_that_reason(desk):
    case = ask(desk, 14)
    with pytest.raises(DecisionError, match=r"The precondition of .* does not hold"):
        desk.edit(case.id, **{"extend.days": "90", REPLY: "Enjoy."})
    assert desk.case(case.id) == case


def test_an_approval_that_a_precondition_stops_is_not_asked_for_again(shop, desk):
    case = desk.approve(ask(desk, 90).id)
    assert (case.status, case.reason, shop.outbox()) == ("needs_review", "precondition", [])


def test_a_step_can_set_a_field_with_a_default_to_none(desk):
    assert desk.card(ask(desk, 14).id).proposal.actions[0].name == "extend"
