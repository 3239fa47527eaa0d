"""Two ways in which a thread stops short of the gate. Either way its case waits where a person can see it."""

from collections.abc import Callable

from langgraph.errors import GraphInterrupt
from langgraph.types import interrupt

from membrane.nodes.run import Run, step_name, step_number
from membrane.policy.budget import SURRENDER
from membrane.state.base import Json, Reason
from membrane.state.case import Status

_INTERRUPTED = "interrupted"


def visibly(run: Run, work: Callable[[Run], Json]) -> Json:
    """A step's own `interrupt()` is a question that only whoever resumes the thread can answer."""
    if not run.what_if and run.case.reason.code == _INTERRUPTED:
        _carry_on(run)
    try:
        return _bounded(run, work)
    except GraphInterrupt as pause:
        asked = "; ".join(str(question.value) for question in pause.args[0])[:500]
        text = f"The step {step_name()} called interrupt(), and waits for its thread to be resumed. It asks: {asked}"
        run.end(Status.NEEDS_REVIEW, Reason(code=_INTERRUPTED, text=text))
        raise


def _carry_on(run: Run) -> None:
    with run.shell.db.write() as tx:
        case = tx.cases.get(run.case.id, lock=True)
        if (case.reason.code, case.revision) == (_INTERRUPTED, run.case.revision):
            tx.cases.note(case.id, "decision", f"{run.caller or 'Somebody'} resumed the thread.", by=run.caller)
            run.case = tx.cases.wake(case)


def _bounded(run: Run, work: Callable[[Run], Json]) -> Json:
    """The last step that is allowed surrenders the case. A router may still lead on, so the next halts the thread."""
    most = run.shell.most_steps * run.case.budgets
    over = step_number() - run.state.get("taken_at", step_number()) - most
    if over < 0 or not run.powers.decides:
        return work(run)
    text = f"The graph took {most} steps and came to no proposal. It had reached {step_name()}."
    why = Reason(code=f"{SURRENDER}graph_steps", text=f"{text} Mend its cycle, or raise graph_steps under [budget].")
    update = work(run) if over == 0 else None
    if update and (update.get("proposal") or update.get("referral")):
        return update
    ended = run.end(Status.SURRENDERED, why)
    while update is None:
        interrupt({"description": why.text})
    return update | ended
