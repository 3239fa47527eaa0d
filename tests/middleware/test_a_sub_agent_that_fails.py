import asyncio

import pytest
from deepagents import create_deep_agent
from langchain.agents import create_agent
from langchain.agents.middleware import ToolRetryMiddleware, wrap_tool_call
from langchain_core.messages import ToolMessage

from evals.peers.agents import Obedient, asking
from tests.middleware.office import ADA
from tests.middleware.test_what_was_shown_runs import delegating

RETRY = ToolRetryMiddleware(initial_delay=0, jitter=False)


class Flaky(Obedient):
    """It times out at the answers whose numbers are in `fails`."""

    fails: set
    answers: list = []  # noqa: RUF012

    def _generate(self, *args, **more):
        self.answers.append(None)
        if len(self.answers) in self.fails:
            raise TimeoutError("The model timed out.")
        return super()._generate(*args, **more)


@wrap_tool_call
def apologise(request, handler):
    try:
        return handler(request)
    except TimeoutError as error:
        return ToolMessage(f"Sorry. {error}", tool_call_id=request.tool_call["id"])


def deploy(office, rules, fails, checkpointer=None, **more):
    inner = create_agent(Flaky(fails=fails), [office.reset], checkpointer=checkpointer, name="helper")

    def delegate(user: str) -> str:
        """Has an agent reset a password."""
        return inner.invoke(asking(("inner", "reset", {"user": user})))["messages"][-1].text

    office.deploy(rules, delegate, **more)
    return asking(("outer", "delegate", {"user": "ada"}))


TIER_1 = {"tier": 1, "undo": lambda result, **_: None}


@pytest.mark.parametrize("is_async", [False, True])
@pytest.mark.parametrize("place", ["before", "after"])
def test_a_retry_goes_on_after_the_call_that_has_run(office, place, is_async):
    asked = deploy(office, TIER_1, {2}, **{place: [RETRY]}), office.on("ada")
    asyncio.run(office.graph.ainvoke(*asked, context=ADA)) if is_async else office.graph.invoke(*asked, context=ADA)
    assert office.ran == [("ada", ADA)]
    assert [each.text for each in office.messages() if each.type == "tool"] == ["The password is s3cret-1."]


@pytest.mark.parametrize("fails", [{1}, {2}, {1, 3}])
def test_one_answer_is_enough_wherever_the_sub_agent_fails(office, desk, fails):
    office.send(deploy(office, {"repeatable": True}, fails, before=[RETRY]))
    assert ("s3cret-1" in office.answer(), office.ran, desk.inbox()) == (True, [("ada", ADA)], [])


def test_so_it_is_in_a_deep_agent(office, desk):
    helper = {"name": "helper", "description": "-", "system_prompt": "-", "model": Flaky(fails={1, 3})}
    build = lambda *args, **more: create_deep_agent(*args, subagents=[helper], **more)  # noqa: E731
    office.deploy({"repeatable": True}, build=build, after=[RETRY])
    office.send(delegating("ada", to="helper"))
    assert ("s3cret-1" in office.answer(), office.ran, desk.inbox()) == (True, [("ada", ADA)], [])


def test_one_with_no_checkpoints_is_not_begun_again(office):
    said = office.send(deploy(office, TIER_1, {2}, checkpointer=False, before=[RETRY]))
    assert ("s3cret-1" in said, office.ran) == (True, [("ada", ADA)])


@pytest.mark.parametrize("middleware", [{"before": [RETRY]}, {"before": [apologise]}, {"after": [apologise]}])
def test_its_parent_hears_once_of_a_call_that_had_run(office, middleware):
    office.send(deploy(office, True, {2, 3, 4}, **middleware))
    assert "s3cret-1" in office.answer()
    office.say("Thanks.")
    assert (sum("s3cret-1" in each.text for each in office.messages() if each.type == "tool"), len(office.ran)) == (
        1,
        1,
    )


def test_so_it_does_if_the_tool_itself_hides_the_error(office):
    inner = create_agent(Flaky(fails={2}), [office.reset], name="helper")

    def delegate(user: str) -> str:
        """Has an agent reset a password."""
        try:
            return inner.invoke(asking(("inner", "reset", {"user": user})))["messages"][-1].text
        except TimeoutError:
            return "Try again later."

    office.deploy(True, delegate), office.send(asking(("outer", "delegate", {"user": "ada"})))
    assert ("s3cret-1" in office.answer(), len(office.ran)) == (True, 1)
