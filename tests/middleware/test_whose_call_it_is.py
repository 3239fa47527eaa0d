"""A call belongs to one user of one agent."""

import asyncio
import json
from dataclasses import dataclass
from threading import Lock

import pytest
from langchain.agents.middleware import (
    AgentMiddleware,
    PIIMiddleware,
    SummarizationMiddleware,
    before_model,
    wrap_model_call,
)
from langchain_core.messages import AIMessage
from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.prebuilt import ToolRuntime
from langgraph.runtime import get_runtime
from langgraph.types import Command
from pydantic import BaseModel, SecretStr

from evals.peers.agents import Obedient, asking
from membrane import DecisionError
from membrane.inbox.app import create_app
from membrane.middleware import Outage
from tests.inbox.conftest import Visitor
from tests.middleware.office import ADA, BOB, BOSS, Office, Who

sqlite_only = pytest.mark.parametrize("shop", ["sqlite"], indirect=True)


def test_the_precondition_comes_before_a_stored_result(office):
    office.deploy({"key": "user", "precondition": lambda requester, user: requester == user})
    office.ask(), office.answer()
    assert "precondition" in office.ask(BOB) and "s3cret-1" in office.ask(thread="another")
    assert len(office.ran) == 1


@pytest.mark.parametrize("other", [BOB, Who("ada", "globex")])
def test_anybody_elses_call_with_the_key_gets_a_card_and_never_runs_alone(shop, office, other):
    shop.configure(autonomy="auto")
    office.deploy({"key": "user", "tier": 2})
    assert "s3cret-1" in office.ask()
    (pause,) = office.ask(other, "2")
    assert "already done" in pause.value["description"] and "s3cret" not in str(pause)
    assert ("s3cret-2" in office.answer(thread="2"), office.ran[1]) == (True, ("ada", other))


@sqlite_only
def test_with_no_requester_named_the_context_tells_users_apart(office):
    office.deploy({"key": "user"}, requester=None)
    office.ask(), office.answer()
    assert not isinstance(office.ask(BOB), str) and "s3cret-1" in office.ask(thread="2")


def test_two_clerks_whose_cards_are_both_approved_pay_once(office):
    office.deploy({"key": "user"})
    office.ask(), office.ask(BOB), office.answer()
    (pause,) = office.answer(thread="bob")
    assert ("already done" in pause.value["description"], len(office.ran)) == (True, 1)


@sqlite_only
def test_a_call_id_that_comes_again_after_a_summary_is_a_new_call(shop, office):
    shop.configure(autonomy="auto")
    summary = SummarizationMiddleware(Obedient(), trigger=("messages", 3), keep=("messages", 1))
    office.deploy({"tier": 2, "repeatable": True}, before=[summary])
    assert [office.ask()[-2] for _ in range(3)] == ["1", "2", "3"]


@sqlite_only
def test_two_agents_may_share_a_home_and_a_thread_id(shop, office, desk):
    other = Office(shop, saver=InMemorySaver(), guards=office.guards)
    mine, theirs = office.deploy(), other.deploy()
    office.ask(), office.say("Any news?")
    desk.approve(desk.inbox()[0].id)
    assert (theirs.sweep(other.graph), other.say("Hello"), other.ran) == ([], "Hi.", [])
    assert not isinstance(other.ask(), str)
    assert (len(mine.sweep()), len(office.ran), other.ran) == (1, 1, [])


@pytest.mark.parametrize("resumer", [BOSS, None])
def test_the_tool_runs_as_its_requester_and_the_approver_is_named(office, desk, resumer):
    seen = []

    def reset(user: str, runtime: ToolRuntime, config: RunnableConfig) -> str:
        """Resets a password."""
        seen.extend([runtime.context, get_runtime().context, config["configurable"].get("region")])
        return "Done."

    rules = {"precondition": lambda *_, **__: get_runtime().context == ADA}
    office.deploy(rules, reset)
    asked = {"configurable": {"thread_id": "ada", "region": "eu"}}
    office.graph.invoke(asking(("1", "reset", {"user": "ada"})), asked, context=ADA)
    office.deploy(rules, reset)
    assert (office.answer(who=resumer, **({} if resumer else {"by": "boss"})), seen) == ("Done.", [ADA, ADA, "eu"])
    assert desk.card("1").grant.by == "boss"


@sqlite_only
def test_the_rest_of_a_resumed_turn_is_still_its_requesters(office, desk):
    @wrap_model_call
    def once_more(request, handler):
        if len(request.messages) == 3:
            return AIMessage("", tool_calls=[{"id": "next", "name": "reset", "args": {"user": "bob"}}])
        return handler(request)

    office.deploy(after=[once_more])
    office.ask(), office.answer(), office.answer()
    assert (office.ran, desk.card("next").requests[0].sender) == ([("ada", ADA), ("bob", ADA)], "ada")
    office.ask(BOB, "ada"), office.answer()
    assert office.ran[-1] == ("ada", BOB)


@dataclass
class Connected:
    user: str
    connection: object


class WithASecret(BaseModel):
    user: str
    connection: SecretStr


@sqlite_only
@pytest.mark.parametrize(
    "kind", [lambda user: Connected(user, Lock()), lambda u: WithASecret(user=u, connection="t0k3n")]
)
def test_a_context_that_is_not_all_data_comes_only_from_its_requester(shop, office, kind):
    office.deploy()
    first = kind("ada")
    office.ask(first), office.ask(first, "2", user="bob")
    office.answer(who=kind("boss"), thread="2")
    assert office.ran == [("bob", first)]
    assert not any(b"t0k3n" in file.read_bytes() for file in (shop.folder / ".membrane").glob("*.db*"))
    office.deploy()
    with pytest.raises(Outage, match="only as its requester"):
        office.answer(who=kind("boss"))
    assert "s3cret-2" in office.send(None, kind("ada")) and office.ran[1][1].user == "ada"


@pytest.mark.parametrize("rules", [True, {"tier": 1, "undo": lambda result, **_: None}])
def test_no_page_or_command_shows_a_result(shop, office, desk, link, rules):
    office.deploy(rules)
    for user in ("ada", "bob"):
        said = office.ask(user=user)
        assert "s3cret" in (said if isinstance(said, str) else office.answer())
    viewer = Visitor(create_app(desk._services))
    viewer.get(link("vic", "viewer"))
    for case in desk.cases():
        pages = [viewer.get(f"/cases/{case.id}{tab}").text for tab in ("", "/history")]
        stored = json.dumps([desk.card(case.id).plain(), *(event.plain() for event in desk.events(case.id))])
        assert "User:" in pages[0] and "s3cret" not in "".join([*pages, stored])


@sqlite_only
def test_a_tool_may_show_its_result(office, desk):
    office.deploy({"shows_result": True})
    office.ask(), office.answer()
    assert "s3cret-1" in desk.card("call_0").effects[0].detail


@sqlite_only
@pytest.mark.parametrize("side", ["before", "after"])
def test_what_pii_middleware_hides_stays_hidden_when_it_comes_late(office, desk, side):
    hiding = PIIMiddleware("password", detector=r"s3cret-\d", apply_to_tool_results=True)
    guard = office.deploy(**{side: [hiding]})
    office.ask(), office.say("Any news?"), desk.approve("call_0"), guard.sweep()
    assert "REDACTED" in office.say("And now?") and "s3cret" not in str(office.messages())


@sqlite_only
@pytest.mark.parametrize("side", ["before", "after"])
def test_a_hook_sees_a_late_result_before_the_model_does(office, desk, side):
    @before_model
    def hiding(state, runtime):
        results = [each for each in state["messages"] if "s3cret" in each.text and each.type == "tool"]
        return {"messages": [each.model_copy(update={"content": "[hidden]"}) for each in results]}

    office.deploy(**{side: [hiding]})
    office.ask(), office.say("Any news?"), desk.approve("call_0")
    assert "[hidden]" in office.say("And now?") and "s3cret" not in str(office.messages())


def test_two_approvers_are_needed_and_neither_is_the_requester(office, desk):
    office.deploy({"approvals": 2})
    office.ask()
    assert "somebody else must" in office.answer(who=ADA)[0].value["description"]
    assert "must have a name" in office.answer(who=None)[0].value["description"]
    assert "needs 1 more" in office.answer()[0].value["description"]
    office.send(None, BOB)  # LangGraph hands this run the answers that came before.
    with pytest.raises(DecisionError, match="already"):
        desk.approve("call_0", by="BOSS")
    assert (office.ran, desk.approve("call_0", by="cy").reason) == ([], "for_agent")
    assert "s3cret" in office.send(None) and office.decisions[0].by == ("boss", "cy")


@sqlite_only
def test_an_edit_starts_the_count_anew_and_only_named_people_approve(shop, office, desk):
    shop.configure(autonomy="auto")
    office.deploy({"tier": 2, "approvals": 2, "approvers": ["Ann", "boss", "ada"]})
    office.ask(), desk.approve("call_0", by="ann")
    with pytest.raises(DecisionError, match="Only these"):
        desk.approve("call_0", by="bob")
    desk.edit("call_0", user="root")
    assert desk.approve("call_0", by="boss").status == "needs_approval"
    office.deploy({"approvers": ["bob"]})
    assert "can never be approved" in office.ask(BOB)


@sqlite_only
def test_the_card_takes_one_approval_from_each_reviewer(office, desk, link):
    office.deploy({"approvals": 2})
    office.ask()
    for name, may in [("ada", False), ("ann", True), ("ann", False), ("bea", True)]:
        reviewer = Visitor(create_app(desk._services), follow_redirects=False)
        reviewer.get(link(name, "reviewer"))
        assert (reviewer.decide(desk.case("call_0"), "approve").status_code == 303) is may
    assert "s3cret" in office.send(Command(resume={"type": "approve"}))


@sqlite_only
@pytest.mark.parametrize("side", ["before", "after"])
@pytest.mark.parametrize("by", ["resume", "async resume", "sweep"])
def test_other_middleware_sees_the_requester_too(office, desk, side, by):
    seen = []

    class Watching(AgentMiddleware):
        def wrap_tool_call(self, request, handler):
            seen.append(request.runtime.context)
            return handler(request)

        async def awrap_tool_call(self, request, handler):
            seen.append(request.runtime.context)
            return await handler(request)

        def before_model(self, state, runtime):
            seen.append(runtime.context)

    office.deploy(**{side: [Watching()]})
    (pause,) = office.ask()
    guard, approval = office.deploy(**{side: [Watching()]}), Command(resume={pause.id: {"type": "approve"}})
    seen.clear()
    if by == "sweep":
        desk.approve("call_0", by="boss"), guard.sweep(office.graph)
    elif by == "resume":
        office.send(approval, BOSS)
    else:
        asyncio.run(office.graph.ainvoke(approval, office.on("ada"), context=BOSS))
    assert (seen[0], seen[-1], office.ran, desk.card("call_0").grant.by) == (ADA, ADA, [("ada", ADA)], "boss")


@sqlite_only
@pytest.mark.parametrize("differs", ["configurable", "metadata", "a secret in the context", "a secret argument"])
def test_a_stored_result_is_not_given_where_the_calls_may_differ(office, differs):
    def reset(user: str, password: SecretStr | None = None) -> str:
        """Resets a password."""
        return "Done."

    office.deploy({"key": "user"}, reset)
    for n in "12":
        who = WithASecret(user="ada", connection=n) if "context" in differs else ADA
        config = {"configurable": {"thread_id": n, "tenant": n if differs == "configurable" else "acme"}}
        config["metadata"] = {"org": n if differs == "metadata" else "acme"}
        asked = asking(("1", "reset", {"user": "ada", "password": n if "argument" in differs else None}))
        assert "__interrupt__" in office.graph.invoke(asked, config, context=who)
        office.answer(thread=n)


@sqlite_only
@pytest.mark.parametrize("is_shown", [False, True])
def test_a_card_shows_no_unguarded_tools_result_either(office, desk, is_shown):
    office.deploy(None), office.ask()
    office.deploy({"shows_conversation": is_shown}), office.ask(id="second")
    assert ("s3cret" in desk.card("second").requests[0].text) is is_shown


@sqlite_only
def test_only_an_approver_may_answer_in_the_tools_place(office):
    office.deploy({"approvers": ["boss"]}), office.ask()
    assert "Only these" in office.answer("respond", BOB, message="Done.")[0].value["description"]
    assert office.answer("respond", message="Ring me.") == "Ring me."


@sqlite_only
@pytest.mark.parametrize("way", ["an answer", "a sweep", "a sweep after a restart"])
def test_a_call_runs_with_its_requesters_metadata(office, desk, way):
    seen = []

    def reset(user: str, config: RunnableConfig) -> str:
        """Resets a password."""
        seen.append({key: config["metadata"].get(key) for key in ("org", "desk", "request_id")})
        return "Done."

    office.deploy(True, reset)
    thread = {"configurable": {"thread_id": "t"}}
    asked = asking(("1", "reset", {"user": "ada"}))
    office.graph.invoke(asked, thread | {"metadata": {"org": "acme", "request_id": "first"}}, context=ADA)
    if way == "an answer":
        approvers = {"org": "hq", "desk": "7", "request_id": "second"}
        office.graph.invoke(Command(resume={"type": "approve"}), thread | {"metadata": approvers}, context=BOSS)
    else:
        desk.approve("1")
        if "restart" in way:
            office.deploy(True, reset)
        office.guards[-1].sweep(office.graph)
    assert seen == [{"org": "acme", "desk": None, "request_id": "second" if way == "an answer" else None}]


@sqlite_only
def test_the_question_after_an_edit_still_says_how_many_approvals_it_needs(office):
    office.deploy({"approvals": 2}), office.ask()
    again = office.answer("edit", edited_action={"name": "reset", "args": {"user": "cy"}})
    assert "needs 1 more" in again[0].value["description"]
