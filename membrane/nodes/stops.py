"""Three ways in which a thread stops short of the gate. Each way its case waits where a person can see it."""

import traceback
from collections.abc import Callable
from concurrent import futures
from pathlib import Path

from langgraph.config import get_config
from langgraph.errors import GraphBubbleUp, GraphInterrupt
from langgraph.types import interrupt

from membrane.errors import DatabaseError, Outage
from membrane.nodes.step_context import StepContext, step_name, step_number
from membrane.policy.budget import SURRENDER
from membrane.state.base import Reason
from membrane.state.case import Status
from membrane.state.graph import Update
from membrane.tools import awaiting

INTERRUPTED = "interrupted"

_OF_THE_SHELL = (Path(__file__).parent, Path(__file__).parents[1] / "runtime")
# An async step's error comes to us through these.
_PLUMBING = (Path(awaiting.__file__), Path(futures.__file__).parent)
_MOST_CALLS = 30


def with_stops_recorded(step: StepContext, work: Callable[[StepContext], Update]) -> Update:
    """A step's own `interrupt()` is a question that only whoever resumes the thread can answer."""
    if not step.what_if and step.case.reason.code == INTERRUPTED:
        _carry_on(step)
    try:
        return _bounded(step, work)
    except GraphInterrupt as pause:
        thread = get_config()["configurable"].get("thread_id")
        asked = "; ".join(str(question.value) for question in pause.args[0])[:500]
        text = f"The step {step_name()} called interrupt(), and waits for Command(resume=…) on the thread {thread}."
        text += f" It asks: {asked}"
        step.end(Status.NEEDS_REVIEW, Reason(code=INTERRUPTED, text=text))
        raise
    except (GraphBubbleUp, Outage, DatabaseError):
        raise
    except (Exception, SystemExit) as raised:
        # A script's `sys.exit()` would otherwise end every sweep at this case.
        error = raised if isinstance(raised, Exception) else RuntimeError(f"The step called exit({raised.code!r}).")
        place, calls = _where(raised)
        error.add_note(f"It was raised in the step {step_name()}, at {place}.")
        step.note("error", f"The step {step_name()} raised {type(raised).__name__} at {place}.", calls=calls)
        if error is raised:
            raise
        raise error from raised


def _where(error: BaseException) -> tuple[str, list[str]]:
    """Its last line in the step's own file, and every call that led to it. A file is named with its folder alone."""
    frames = traceback.extract_tb(error.__traceback__)
    own = [frame for frame in frames if not _is_ours(Path(frame.filename))] or frames[-1:]
    calls = [f"{'/'.join(Path(frame.filename).parts[-2:])}, line {frame.lineno}, in {frame.name}" for frame in own]
    last = max(at for at, frame in enumerate(own) if frame.filename == own[0].filename)
    return calls[last], calls[-_MOST_CALLS:]


def _is_ours(file: Path) -> bool:
    return file.parent in _OF_THE_SHELL or any(map(file.is_relative_to, _PLUMBING))


def _carry_on(step: StepContext) -> None:
    with step.definition.db.write() as tx:
        case = tx.cases.get(step.case.id, lock=True)
        if (case.reason.code, case.revision) == (INTERRUPTED, step.case.revision):
            tx.cases.note(case.id, "decision", f"{step.caller or 'Somebody'} resumed the thread.", by=step.caller)
            step.case = tx.cases.wake(case)


def _bounded(step: StepContext, work: Callable[[StepContext], Update]) -> Update:
    """The last step that is allowed surrenders the case. A router may still lead on, so the next halts the thread."""
    most = step.definition.most_steps * step.case.budgets
    over = step_number() - step.state.get("taken_at", step_number()) - most
    if over < 0 or not step.powers.decides:
        return work(step)
    text = f"The graph took {most} steps and came to no proposal. It had reached {step_name()}."
    why = Reason(code=f"{SURRENDER}graph_steps", text=f"{text} Mend its cycle, or raise graph_steps under [budget].")
    update = work(step) if over == 0 else None
    if update and (update.get("proposal") or update.get("referral")):
        return update
    ended = step.end(Status.SURRENDERED, why)
    while update is None:
        interrupt({"description": why.text})
    return update | ended
