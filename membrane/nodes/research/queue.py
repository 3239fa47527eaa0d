"""The queue's three steps: do the first tasks, propose new ones, reorder."""

import json
from textwrap import indent

from membrane.errors import DatabaseError
from membrane.nodes.judge import ask_within
from membrane.nodes.run import Run
from membrane.policy import labels
from membrane.policy.research import questions, queue
from membrane.policy.research.passages import notes_in, passages_in
from membrane.policy.sentences import words_of
from membrane.state.base import Json, Reason, digest
from membrane.state.case import Status
from membrane.state.graph import Update
from membrane.state.passage import Passage
from membrane.state.research.graph import Listing, ResearchState
from membrane.state.research.notes import Done, Task
from membrane.state.verdict import Question, Verdict
from membrane.tools.research.tools import LIST_SOURCES, SEARCH_SOURCES, WRITE_NOTE

_ONLY_PASSAGES = "No chat model is set, so these are only the passages that match best. No draft was written."


def survey(run: Run[ResearchState]) -> Update:
    """The first task is the question itself."""
    if run.state.answer:
        return {}
    files = Listing(**run.observe(LIST_SOURCES).value)
    if not files.files:
        why = " ".join(["No document in the folder can be read.", *files.unread])
        return run.refer(Reason(code="no_sources", text=why))
    if too_long := labels.unfit(words_of(run.requests)):
        return run.refer(too_long)
    first = Task(tool=SEARCH_SOURCES, query=run.requests[0].text)
    return {"files": files, "queue": [first], "done": [], "remarks": files.unread, "chats": run.has_chat_model}


def passages(run: Run[ResearchState]) -> Update:
    found = run.observe(SEARCH_SOURCES, query=run.requests[0].text).value
    lines = [f"{number}. {p['source']}\n{indent(p['text'], '   ')}" for number, p in enumerate(found, 1)]
    remarks = ["No passage matches."] * (not found) + list(run.state.remarks)
    result = {"text": "\n\n".join([*lines, *remarks]), "passages": found, "remarks": remarks}
    why = Reason(code="passages_only", text=_ONLY_PASSAGES)
    return run.end(Status.COMPLETED, why, result=result)


def read(run: Run[ResearchState]) -> Update:
    """Tasks that the budget doesn't reach stay in the queue."""
    waiting, done = list(run.state.queue), list(run.state.done)
    found = {task: _search(run, task) for task in waiting[: run.settings.research.parallel]}
    readable = {task: some for task, some in found.items() if some and isinstance(some, list)}
    asked = [questions.to_read(words_of(run.requests), task, some) for task, some in readable.items()]
    answers = dict(zip(readable, _ask(run, *asked), strict=True))
    stopped = None
    for task, some in found.items():
        answer = answers.get(task)
        if isinstance(answer, Reason):
            stopped = answer
            continue
        waiting.remove(task)
        if answer and answer.output:
            done.append(_keep(run, len(done) + 1, task, readable[task], answer.output))
        else:
            why = answer.failure.text if answer and answer.failure else str(some or "Nothing was found.")
            done.append(Done(task=task, gist=why))
    return {"queue": waiting, "done": done, "stopped": stopped}


def plan(run: Run[ResearchState], searches: dict[str, str]) -> Update:
    waiting, done, files = list(run.state.queue), list(run.state.done), run.state.files
    listing = f"The folder has {files.files} documents, such as: {', '.join(files.read)[:1500]}"
    (answer,) = _ask(run, questions.to_plan(words_of(run.requests), searches, listing, waiting, done))
    if isinstance(answer, Reason):
        return {"stopped": answer}
    if answer.failure:
        return {"remarks": [*dict.fromkeys([*run.state.remarks, f"Planning failed. {answer.failure.text}"])]}
    proposed = (answer.output or {})["tasks"]
    longer = queue.extended(waiting, done, proposed, searches, run.requests[0].text, run.outgoing)
    run.note("queue", f"Of {len(proposed)} proposed tasks, {len(longer) - len(waiting)} joined the queue.")
    return {"queue": longer}


def reorder(run: Run[ResearchState]) -> Update:
    waiting = list(run.state.queue)
    if len(waiting) <= run.settings.research.parallel:  # All of them are next.
        return {}
    (answer,) = _ask(run, questions.to_reorder(words_of(run.requests), waiting))
    order = answer.output["order"] if isinstance(answer, Verdict) and answer.output else []
    return {"queue": queue.reordered(waiting, order)}


def _ask(run: Run[ResearchState], *asked: Question) -> list[Verdict | Reason]:
    return ask_within(run, queue.for_reading(run.settings.research.budget), asked)


def _search(run: Run[ResearchState], task: Task) -> list[Passage] | str:
    """Or why it failed. One tool's failure leaves the other tasks to be done."""
    try:
        return passages_in(run.observe(task.tool, query=task.query).value, task.tool)
    except DatabaseError:
        raise
    except Exception as error:
        return run.outgoing.masked(f"{task.tool} failed: {error}")[:200]


def _keep(run: Run[ResearchState], number: int, task: Task, found: list[Passage], output: Json) -> Done:
    notes, dropped = notes_in(output, found)
    nothing = "No quote that the reader gave is in the passages." if dropped else "Nothing in the passages helped."
    gist = notes[0].claim[:160] if notes else nothing
    entry = Done(task=task, gist=gist, found=len(notes), dropped=dropped)
    if not (run.is_live and notes):
        return entry.model_copy(update={"imagined": tuple(notes)})
    name, text = queue.file_name(number, task), json.dumps([n.plain() for n in notes], ensure_ascii=False, indent=1)
    run.observe(WRITE_NOTE, name=name, text=text)
    return entry.model_copy(update={"file": name, "digest": digest(text)})
