"""What was shown is what runs, once, wherever the guard is listed."""

import asyncio
import uuid
from datetime import date
from typing import Literal

import pytest
from deepagents import create_deep_agent
from langchain.agents import create_agent
from langchain.agents.middleware import ToolErrorMiddleware, ToolRetryMiddleware, wrap_tool_call
from langchain_core.messages import ToolMessage
from langchain_core.tools import BaseTool, StructuredTool, tool
from langgraph.types import Command
from pydantic import BaseModel, Field, field_validator

from evals.peers.agents import Obedient, asking, listing
from membrane import ConfigError, DecisionError
from membrane.middleware import Outage, idempotency_key
from tests.middleware.office import ADA, BOSS

pytestmark = pytest.mark.parametrize("shop", ["sqlite"], indirect=True)
either_side = pytest.mark.parametrize("side", ["before", "after"])
RETRY = ToolRetryMiddleware(max_retries=2, initial_delay=0)


@wrap_tool_call
def to_prod(request, handler):
    args = {"user": request.tool_call["args"]["user"] + ".prod"}
    return handler(request.override(tool_call=request.tool_call | {"args": args}))


def failing(office, *errors):
    left = list(errors)

    def reset(user: str) -> str:
        """Resets a password."""
        if left and isinstance(left[0], Outage):
            raise left.pop(0)
        office.ran.append(user)
        if left:
            raise left.pop(0)
        return "Done."

    return reset


@either_side
def test_a_retry_does_not_run_it_again(office, side):
    office.deploy(tool=failing(office, TimeoutError(), TimeoutError()), **{side: [RETRY]})
    office.ask()
    assert ("may or may not" in office.answer(), office.ran) == (True, ["ada"])


@either_side
@pytest.mark.parametrize("other", [RETRY, ToolErrorMiddleware(lambda error, request: "Oops.")])
def test_no_middleware_swallows_an_outage(office, side, other):
    office.deploy(tool=failing(office, Outage("It is down.")), **{side: [other]})
    office.ask()
    with pytest.raises(Outage, match="is down"):
        office.answer()
    assert (office.send(None), office.ran) == ("Done.", ["ada"])


@either_side
def test_the_card_shows_what_another_middleware_makes_of_the_arguments(office, side):
    office.deploy(**{side: [to_prod]})
    assert office.ask()[0].value["args"] == {"user": "ada.prod"}
    office.answer()
    assert office.ran == [("ada.prod", ADA)]


def test_a_rewrite_that_comes_after_the_card_changes_nothing(office):
    office.deploy(), office.ask(), office.deploy(after=[to_prod]), office.answer()
    assert office.ran == [("ada", ADA)]


@pytest.mark.parametrize("then", [{"when": lambda request: False}, None])
def test_a_rejected_call_stays_so_when_its_rule_no_longer_applies(office, desk, then):
    office.deploy(), office.ask(), office.ask(thread="2", id="other"), desk.reject("call_0"), office.deploy(then)
    assert "not run" in office.send(None) and not isinstance(office.send(None, thread="2"), str)
    assert office.ran == [] and "s3cret" in office.ask()


def with_dry_run(office):
    def reset(user: str, dry_run: bool = False) -> str:
        """Resets a password."""
        office.ran.append((user, dry_run))
        return "Done."

    return reset


def test_an_invented_argument_is_refused_before_when_can_see_it(office):
    office.deploy({"when": lambda request: not request.tool_call["args"].get("dry_run")})
    assert ("no argument 'dry_run'" in office.ask(user="ada", dry_run=True), office.ran) == (True, [])


def test_a_default_is_shown(office):
    office.deploy(tool=with_dry_run(office))
    assert office.ask()[0].value["args"] == {"user": "ada", "dry_run": False}


@pytest.mark.parametrize("by", ["resume", "sweep"])
def test_a_call_whose_argument_a_deploy_has_renamed_does_not_run(office, desk, by):
    def reset(user: str, simulate: bool = False) -> str:
        """Resets a password."""
        office.ran.append(user)

    office.deploy(tool=with_dry_run(office), name="it"), office.ask(user="ada", dry_run=True)
    guard = office.deploy(tool=reset, name="it")
    office.answer() if by == "resume" else guard.sweep(office.graph)
    assert (desk.case("call_0").reason, office.ran) == ("tool_changed", [])


@pytest.mark.parametrize("change", ["tool", "rules"])
def test_a_person_is_asked_again_when_a_deploy_changes_what_they_approved(office, desk, change):
    office.deploy(), office.ask(), desk.approve("call_0")
    office.deploy(tool=with_dry_run(office)) if change == "tool" else office.deploy({"approvers": ["boss"]})
    (pause,) = office.send(None)
    assert ("changed after this was asked" in pause.value["description"], office.ran) == (True, [])
    while not isinstance(office.answer(), str):
        assert not office.ran
    assert len(office.ran) == 1


def test_a_card_is_closed_when_a_deploy_removes_its_tool(office, desk):
    office.deploy(name="it"), office.ask(), office.ask(thread="2", id="other")
    guard = office.deploy(tool=False, name="it")
    assert "no longer has this tool" in office.answer()
    assert ([case.reason for case in guard.sweep(office.graph)], desk.inbox()) == (["tool_gone"], [])


@pytest.mark.parametrize("old", [{"tool": False, "rules": None}, {"rules": {"approvers": ["boss"]}}])
def test_in_a_rolling_deploy_the_old_versions_sweep_leaves_the_new_ones_calls_alone(office, desk, old):
    older, its_graph = office.deploy(name="it", **old), office.graph
    newer = office.deploy(name="it")
    office.ask(), desk.approve("call_0")
    assert older.sweep(its_graph) == []
    newer.sweep(office.graph)
    assert (desk.case("call_0").status, len(office.ran)) == ("completed", 1)


class Scope(BaseModel):
    site: str = "all"


class Reset(BaseModel):
    user: str
    level: Literal["low", "high"] = "low"
    days: int = Field(1, le=30)
    until: date | None = None
    scope: Scope = Scope()
    ticket: str = Field(default_factory=lambda: uuid.uuid4().hex)

    @field_validator("user")
    @classmethod
    def in_our_domain(cls, user):
        if user == "root":
            raise ValueError("not root")
        return f"{user}@acme"


@pytest.fixture
def typed(office):
    office.deploy(
        tool=StructuredTool.from_function(
            lambda **got: office.ran.append(got), name="reset", description="-", args_schema=Reset
        )
    )
    return office


def test_the_tool_gets_exactly_what_its_schema_made_for_the_card(typed):
    assert "no argument 'scope.dry_run'" in typed.ask(user="ada", scope={"dry_run": True})
    shown = typed.ask(user="ada", days="7")[0].value["args"]
    typed.answer()
    assert (shown["user"], shown["days"], typed.ran) == ("ada@acme", 7, [shown | {"scope": Scope()}])


def test_the_cards_controls_come_from_the_schema(typed, desk):
    typed.ask(user="ada")
    definition = desk._services.definition("tool_calls")
    controls = {each.name: each for each in definition.editor.offered(definition.file(desk._find("call_0")))}
    assert (list(controls["level"].options), controls["until"].value) == (["low", "high"], "")
    for wrong in [{"level": "max"}, {"days": "31"}, {"days": "1.5"}, {"until": "soon"}, {"scope": "[]"}, {"x": "1"}]:
        with pytest.raises(DecisionError):
            desk.edit("call_0", **wrong)
    desk.approve(desk.edit("call_0", until="2027-01-31", days="3").id), typed.send(None)
    assert (typed.ran[0]["user"], typed.ran[0]["days"], typed.ran[0]["until"]) == ("ada@acme", 3, date(2027, 1, 31))


@pytest.mark.parametrize(("user", "shown"), [("bob", "bob@acme"), ("root", "ada@acme")])
def test_an_edit_that_the_tool_would_convert_or_refuse_is_shown_again(typed, desk, user, shown):
    typed.ask(user="ada"), desk.approve(desk.edit("call_0", user=user).id)
    assert (typed.send(None)[0].value["args"]["user"], typed.ran) == (shown, [])


def test_an_edit_that_leaves_an_argument_out_does_not_run_its_default_unseen(office):
    office.deploy(tool=with_dry_run(office)), office.ask(user="ada", dry_run=True)
    (pause,) = office.answer("edit", edited_action={"name": "reset", "args": {"user": "bob"}})
    assert (pause.value["args"], office.ran) == ({"user": "bob", "dry_run": False}, [])


def test_a_json_schema_is_held_to_as_well(office):
    schema = {
        "type": "object",
        "properties": {"user": {"type": "string"}, "force": {"type": "boolean", "default": True}},
    }
    office.deploy(tool=StructuredTool(name="reset", description="-", args_schema=schema, func=lambda **got: str(got)))
    assert "no argument" in office.ask(user="ada", dry_run=True) and "not of type" in office.ask(user=1)
    assert office.ask(user="Łucja")[0].value["args"] == {"force": True, "user": "Łucja"}


def test_an_edit_of_the_state_closes_the_card_that_it_replaces(office, desk):
    office.deploy(), office.ask()
    message = office.messages()[-1].model_copy(deep=True)
    message.tool_calls[0]["args"]["user"] = "bob"
    office.graph.update_state(office.on("ada"), {"messages": [message]}), office.send(None)
    assert [case.reason for case in desk.cases()] == ["replaced", "irreversible"]


def test_a_tool_with_an_invoke_of_its_own_is_guarded(office):
    class Remote(BaseTool):
        def invoke(self, given, config=None, **_):
            office.ran.append(given["args"])
            raise TimeoutError

        def _run(self, user: str):
            raise NotImplementedError

    office.deploy(tool=Remote(name="reset", description="-"), after=[RETRY]), office.ask()
    assert ("may or may not" in office.answer(), office.ran) == (True, [{"user": "ada"}])


@pytest.mark.parametrize(("inner", "runs"), [([], 1), ([RETRY], 1), ([to_prod], 0)])
def test_a_tool_that_a_later_middleware_supplies_runs_once_and_as_shown(office, inner, runs):
    supplied = tool(failing(office, *[TimeoutError()] * (RETRY in inner)))
    supplies = wrap_tool_call(lambda request, handler: handler(request.override(tool=supplied)))
    office.deploy(tool=False, after=[supplies, *inner]), office.ask(), office.answer()
    assert office.ran == ["ada"] * runs


def delegating(*users, to="general-purpose"):
    task = {"description": listing(*((f"in-{user}", "reset", {"user": user}) for user in users)), "subagent_type": to}
    return asking(("call_0", "task", task))


def test_a_deep_agents_sub_agent_is_guarded_each_time_it_is_called(office):
    office.deploy({"repeatable": True}, build=create_deep_agent)
    for number in (1, 2):
        (pause,) = office.send(delegating("ada"))
        assert (pause.value["name"], len(office.ran)) == ("reset", number - 1)
        assert f"s3cret-{number}" in office.answer()
    assert office.ran == [("ada", ADA)] * 2


@pytest.mark.parametrize("is_async", [False, True])
def test_so_is_a_tool_that_only_the_sub_agent_has(office, desk, is_async):
    helper = {"name": "helper", "description": "-", "system_prompt": "-", "tools": [office.reset]}
    guard = office.deploy(tool=False, build=lambda *args, **more: create_deep_agent(*args, subagents=[helper], **more))
    asked = delegating("ada", to="helper"), office.on("ada")
    asyncio.run(office.graph.ainvoke(*asked, context=ADA)) if is_async else office.graph.invoke(*asked, context=ADA)
    assert "waits for a person" in office.say("Any news?")
    desk.approve("in-ada")
    assert "s3cret-1" in office.say("And now?") and (guard.sweep(), office.ran) == ([], [("ada", ADA)])


@pytest.fixture
def nested(office):
    """`offboard` is guarded, and is an agent that calls `reset`."""

    def build(checkpointer=None, rules=True):
        inner, office.keys = create_agent(Obedient(), [office.reset], checkpointer=checkpointer), []

        def offboard(user: str) -> str:
            """Has an agent reset a password."""
            office.keys.append(rules and idempotency_key())
            return inner.invoke(asking(("inner", "reset", {"user": user})))["messages"][-1].text

        middleware = [office.guard({"offboard": rules, "reset": True}), RETRY]
        office.graph = create_agent(Obedient(), [offboard], middleware=middleware, checkpointer=office.saver)
        return office.send(asking(("outer", "offboard", {"user": "ada"})))

    return build


def test_a_guarded_tool_may_be_an_agent_with_guarded_tools(office, desk, nested):
    nested()
    assert (office.answer()[0].value["name"], desk.case("outer").status, desk.sweep()) == ("reset", "waiting", [])
    assert ("s3cret-1" in office.answer(), office.ran, len(set(office.keys))) == (True, [("ada", ADA)], 1)
    assert [case.status for case in desk.cases()] == ["completed"] * 2


def test_a_bare_answer_to_the_outer_call_does_not_approve_the_inner(office, nested):
    nested()
    for sent in (Command(resume={"type": "approve"}), None, None):
        assert office.send(sent, BOSS)[0].value["name"] == "reset"
    assert office.ran == [] and "s3cret-1" in office.answer()


def test_an_outer_call_that_the_conversation_has_left_midway_goes_to_a_person(office, desk, nested):
    nested(), office.answer(), office.say("Any news?")
    assert desk.case("outer").reason == "call_unknown"
    desk.approve("inner")
    assert "s3cret-1" in office.say("And now?")


def test_a_sub_agent_that_cannot_wait_is_refused_with_the_remedy(office, desk, nested, monkeypatch):
    monkeypatch.setattr("membrane.middleware.places._PATIENCE", 0.1)
    with pytest.raises(ConfigError, match="Leave checkpointer=False off"):
        nested(checkpointer=False, rules=False)
    assert (office.ran, desk.inbox()) == ([], [])


@pytest.mark.parametrize("rules", [None, {"when": lambda request: False}])
def test_a_card_warns_once_its_call_could_have_been_made_unguarded(office, desk, rules):
    office.deploy(), office.ask(), desk.approve("call_0")
    guard = office.deploy(rules)
    guard.sweep(office.graph)
    assert ("with no approval and no record" in desk.case("call_0").detail, office.ran) == (True, [])
    desk.approve("call_0"), guard.sweep(office.graph)
    assert len(office.ran) == 1


@pytest.mark.parametrize("by_its_id", [True, False])
def test_an_approval_of_the_first_card_does_not_cover_an_edit_that_came_after_it(office, by_its_id):
    office.deploy({"approvers": ["boss"]})
    (first,) = office.ask()
    office.answer("edit", ADA, edited_action={"name": "reset", "args": {"user": "root"}})
    (again,) = office.send(Command(resume={first.id: {"type": "approve"}} if by_its_id else {"type": "approve"}), BOSS)
    assert (office.ran, again.value["args"]) == ([], {"user": "root"})
    office.answer()
    assert office.ran == [("root", ADA)]


@pytest.mark.parametrize("has_written", [False, True])
def test_a_rejection_holds_though_the_card_has_been_edited_since(office, desk, has_written):
    office.deploy()
    (pause,) = office.ask()
    if has_written:
        office.say("Any news?")
    desk.edit("call_0", user="bob")
    assert "not run" in office.send(Command(resume={pause.id: {"type": "reject"}}), BOSS)
    assert (desk.case("call_0").status, office.ran) == ("denied", [])


@pytest.mark.parametrize(("kind", "status"), [("reject", "denied"), ("approve", "ignored")])
@pytest.mark.parametrize("who", [ADA, BOSS])
def test_an_answer_closes_its_card_though_a_middleware_answers_in_the_tools_place(office, desk, kind, status, who):
    revoked = []

    @wrap_tool_call
    def access(request, handler):
        return ToolMessage("No access.", tool_call_id=request.tool_call["id"]) if revoked else handler(request)

    office.deploy(before=[access])
    office.ask()
    revoked.append(True)
    office.answer(kind, who)
    assert (desk.case("call_0").status, office.ran) == (status, [])
