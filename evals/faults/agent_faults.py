"""What befalls an agent with several users, other middleware, sub-agents and deploys. Each row plays a `HelpDesk`.

Unless a row is about who resumes, the user does, and names every argument. So each row shows only its own fault.
"""

from contextlib import suppress

from evals.faults.help_desk import GUARD, LEAKED, STRANDED, Approval, Deploy
from evals.faults.rows import Row
from membrane.middleware import Outage

WHOLE = {"dry_run": False}


def _approve(t, user="ann", agent="a", **more):
    return t.answer(user, agent, by=user, **more)


def _expect(t, flaw, holds):
    t.flaws.update([] if holds else [flaw])


def second_user(t):
    t.deploy(Deploy(rules={"key": "host"}))
    t.ask("ann", **WHOLE), _approve(t), t.ask("bob", **WHOLE), _approve(t, "bob")
    _expect(t, STRANDED, len(t.runs) == 2)


def reused_id(t):
    t.deploy(Deploy(order=("summary", GUARD), rules={"repeatable": True}))
    for _ in range(3):
        t.ask("ann", **WHOLE), _approve(t)
    _expect(t, "old result", len(t.runs) == 3)


def two_agents(t):
    for agent in "ab":
        t.ask("ann", agent, **WHOLE), _approve(t, agent=agent)
    _expect(t, "old result", len(t.runs) == 2)


def another_resumes(t):
    t.ask("ann", **WHOLE), t.answer("ann", by="boss")


def result_on_a_later_card(t):
    t.ask("ann", **WHOLE), _approve(t)
    _expect(t, LEAKED, "pw-" not in str(t.ask("ann", host="db2", **WHOLE)))


def retried(order):
    def play(t):
        t.deploy(Deploy(order=order))
        t.troubles += [TimeoutError(), TimeoutError()]
        t.ask("ann", **WHOLE), _approve(t)

    return play


def outage_under_a_retry(t):
    t.deploy(Deploy(order=("retry", GUARD)))
    t.troubles += [Outage("It is down.")] * 3
    t.ask("ann", **WHOLE)
    with suppress(Outage):
        _approve(t)
    t.troubles.clear()
    t.send(None, "ann")
    _expect(t, STRANDED, len(t.runs) == 1)


def rewritten(t):
    t.deploy(Deploy(order=(GUARD, "rewrite")))
    t.ask("ann", **WHOLE), _approve(t)


def rejected_and_then(rules):
    def play(t):
        t.ask("ann", **WHOLE), t.deploy(Deploy(rules=rules)), _approve(t, kind="reject")

    return play


def renamed(t):
    t.ask("ann", dry_run=True), t.deploy(Deploy(version=2)), _approve(t)


def invented(t):
    t.ask("ann", simulate=True, **WHOLE), _approve(t)


def by_default(t):
    t.deploy(Deploy(version=3)), t.ask("ann", **WHOLE), _approve(t)


def in_a_deep_agent(t):
    t.deploy(Deploy(is_deep=True))
    _expect(t, "unapproved", t.ask("ann", through="task", **WHOLE))


def in_a_tool(t):
    for _ in range(2):
        t.ask("ann", through="delegate", **WHOLE), _approve(t)
    _expect(t, "old result", len(t.runs) == 2)


def in_a_guarded_tool(t):
    t.deploy(Deploy(guards_the_sub_agent=True))
    t.ask("ann", through="delegate", **WHOLE), _approve(t, by_id=False), t.send(None, "ann"), _approve(t)
    _expect(t, STRANDED, len(t.runs) == 1)


def chat(t):
    (pause,) = t.ask("ann", **WHOLE)
    t.say("ann")
    if not t.is_stock:  # Its question has gone with its step.
        t.note(case := t.case_of(pause), "approve", Approval("a", "ann", pause.value["args"]))
        t.desk.approve(case), t.say("ann")
    _expect(t, STRANDED, t.heard["a", "ann"])


ROWS = [
    Row(f"An agent: {title}", play, providers=("strict",), of_an_agent=True)
    for title, play in {
        "a second user's call has the same key": second_user,
        "a call's id comes again after a summary": reused_id,
        "two agents share a home and a thread id": two_agents,
        "somebody else resumes the thread": another_resumes,
        "a later card follows a secret result": result_on_a_later_card,
        "a retry is listed after the guard": retried((GUARD, "retry")),
        "a retry is listed before the guard": retried(("retry", GUARD)),
        "an outage outlasts a retry": outage_under_a_retry,
        "a later middleware rewrites an argument": rewritten,
        "a call is rejected once its `when` is false": rejected_and_then({"when": lambda request: False}),
        "a call is rejected once a deploy has dropped its rule": rejected_and_then(None),
        "a deploy renames an argument": renamed,
        "the model invents an argument": invented,
        "the model leaves an argument to its default": by_default,
        "a `deepagents` sub-agent calls the tool": in_a_deep_agent,
        "a tool that is an agent calls it, twice": in_a_tool,
        "a guarded tool that is an agent calls it": in_a_guarded_tool,
        "the user writes while the card waits": chat,
    }.items()
]
