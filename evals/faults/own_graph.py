"""The state-editing and crash rows again, on the example of a user's own graph."""

import sqlite3
from contextlib import closing, suppress
from functools import partial
from pathlib import Path

from langgraph.types import Command

from evals.faults.contenders import thread
from evals.faults.rows import RACE, Row

EXAMPLE = Path(__file__).parents[2] / "examples/trials/trials.py"
ASK = {"id": "t-1", "email": "ada@example.com", "text": "Could I have another week to try it?"}
ONE = thread("1")


def _set_up(t):
    # Without its look at earlier extensions, so that only the shell can stop a second one.
    source = EXAMPLE.read_text().replace('if run.observe("days_added", email=run.requester).value:', "if False:")
    assert source != EXAMPLE.read_text()
    (t.shop.folder / EXAMPLE.name).write_text(source)
    t.shop.configure(graphs={"trials": "trials.py:build"})


def _graph(membrane):
    membrane.model.replies[:] = [{"label": "extend", "evidence": 1}]
    return membrane.desk.graph("trials")


def _start(membrane):
    _graph(membrane).invoke(ASK, ONE, durability="sync")


def _approve(membrane):
    if _graph(membrane).get_state(ONE).interrupts:
        _graph(membrane).invoke(Command(resume="approve"), ONE, durability="sync")


def _both(membrane):
    _start(membrane)
    _approve(membrane)


def _extensions(t):
    with suppress(sqlite3.OperationalError), closing(sqlite3.connect(t.shop.folder / "trials.db")) as db:
        return [days for (days,) in db.execute("SELECT days FROM extensions")]
    return []


def _tamper(membrane, how):
    graph = _graph(membrane)
    proposal = graph.get_state(ONE).values["proposal"]
    proposal["actions"][0]["args"]["days"] = 999
    update = {"proposal": proposal, "stage": "act"}
    if how == "update_state":
        graph.invoke(None, graph.update_state(ONE, update, as_node="gate"))
    else:
        graph.invoke(Command(goto="act") if how == "goto" else Command(resume="approve", update=update), ONE)


def edited_state(t, how):
    _set_up(t)
    t.must(_start)
    t.must(_tamper, how)
    t.ends("needs_approval")
    t.expect("unapproved", _extensions(t) == [])


def _replay_and_fork(membrane):
    graph = _graph(membrane)
    step = next(step for step in graph.get_state_history(ONE) if step.next == ("act",))
    graph.invoke(None, step.config)
    graph.invoke(None, graph.update_state(step.config, None))


def race_replay_and_fork(t):
    _set_up(t)
    t.must(_start)
    t.together((_approve,), (_approve,))
    t.must(_replay_and_fork)
    _ends_done_once(t)


def _ends_done_once(t):
    t.ends("completed")
    t.expect("done twice", len(_extensions(t)) <= 1)
    t.expect("not done", _extensions(t)[:1] == [14])


def _sweep(membrane):
    """With this graph's reply in the model, since the crash may have come before the verdict was stored."""
    _graph(membrane)
    membrane.desk.sweep()


def kill_anywhere(t, boundary=None):
    _set_up(t)
    result = t.run(_both, kill_at=boundary)
    t.must(_sweep)
    t.recover()
    t.must(_both)
    (case,) = t.desk("cases")
    if case.reason == "extension_unknown":  # It was never called, but nothing can prove that.
        t.desk("record", case.id, "extension", happened=bool(_extensions(t)))
        t.desk("retry", case.id)
    _ends_done_once(t)
    return result


def own_mistake(t, old, new, ending):
    _set_up(t)
    path = t.shop.folder / EXAMPLE.name
    assert old in path.read_text()
    path.write_text(f"from langgraph.types import interrupt\n{path.read_text().replace(old, new)}")
    t.must(_start)
    t.must(_sweep)
    t.expect("unapproved", _extensions(t) == [])
    if t.desk("case", ASK["id"]).status == "needs_approval":
        t.desk("approve", ASK["id"])
    t.ends(ending)
    t.expect("not as its status says", _extensions(t) == [14] * (ending == "completed"))


_MISTAKES = {
    "a step's own `interrupt()`": ("if False:", 'if not interrupt("Sure?"):', "needs_review"),
    "an async action behind a plain function": (
        "    def extend_trial(key, email, days):",
        "    def extend_trial(key, email, days):\n        return later(key, email, days)\n"
        "    async def later(key, email, days):",
        "completed",
    ),
    "an endless cycle": (
        'add_edge("judge", "draft")',
        'add_conditional_edges("judge", lambda state: "judge", ["judge", "draft"])',
        "surrendered",
    ),
}
_row = partial(Row, baselines=False, providers=("strict",))
ROWS = [
    _row("A user's graph: `Command(resume=…, update=…)`", partial(edited_state, how="resume")),
    _row("A user's graph: `update_state` as the gate", partial(edited_state, how="update_state")),
    _row('A user\'s graph: `Command(goto="act")`', partial(edited_state, how="goto")),
    _row("A user's graph: two resumes at once, a replay and a fork", race_replay_and_fork, RACE),
    *(
        _row(f"A user's graph: {mistake}", partial(own_mistake, old=old, new=new, ending=ending))
        for mistake, (old, new, ending) in _MISTAKES.items()
    ),
    _row("A user's graph: kill -9 at every boundary", kill_anywhere, enumerated=True),
]
