"""Asking a model. A case pays for each question once, however often it is run."""

import time
from collections.abc import Callable, Sequence
from dataclasses import replace

from langchain_core.runnables.config import ContextThreadPoolExecutor

from membrane.checkpoints.database import Transaction
from membrane.errors import Outage
from membrane.nodes.harness import Node, Shell
from membrane.nodes.meter import Meter
from membrane.nodes.run import Run
from membrane.policy.budget import exhausted
from membrane.policy.labels import unfit
from membrane.state.base import Json, Reason, digest
from membrane.state.case import CaseRow
from membrane.state.settings import Budget
from membrane.state.surface import Powers
from membrane.state.verdict import Question, Verdict, json_schema

_TOLD = 1000  # Characters of an answer, in its event's text. The event's data has it all.


def judge(shell: Shell, question_of: Callable[[Run], Question]) -> Node:
    """Leaves the judge's raw word in `verdict`. The next step must check it."""

    def work(run: Run) -> Json:
        if run.state.get("answer"):  # A person has answered in the judge's place.
            return {}
        question = taught(run, question_of(run))
        if too_long := unfit(question.sentences):
            return {"verdict": Verdict(judge="chat", fingerprint="", failure=too_long).plain()}
        if (verdict := _known(run, question)) is None:
            verdict = _ask(run, question)
            _keep(run, question, verdict)
        suggestions = [s.label for s in verdict.suggestions]
        same = suggestions == run.state["about"].get("suggestions", [])
        return {"verdict": verdict.plain(), "about": run.about() if same else run.about(suggestions=suggestions)}

    return shell.step(work, Powers(role="model"))


def taught(run: Run, question: Question) -> Question:
    """With the examples that this graph's reviewers have given."""
    version, examples = run.shell.examples()
    return replace(question, examples=examples, examples_version=version)


def ask_within(run: Run, budget: Budget, questions: Sequence[Question]) -> list[Verdict | Reason]:
    """Asks them all at once. For each, its verdict or else the budget that has run out.

    What was answered before is free, so a case that is run again gets at least as far as it had come.
    """
    meter = Meter(run, budget)
    answers = [_known(run, question) or exhausted(meter.spent, budget) or meter.begin() for question in questions]
    paid = {at: number for at, number in enumerate(answers) if isinstance(number, int)}
    started = time.monotonic()
    with ContextThreadPoolExecutor(len(paid) or 1) as threads:
        calls = {at: threads.submit(_ask, run, questions[at]) for at in paid}
    for at, call in calls.items():
        verdict = None if isinstance(call.exception(), Outage) else call.result()
        if verdict:
            _keep(run, questions[at], verdict)
        meter.finish(paid[at], verdict, seconds=(time.monotonic() - started) / len(paid))
    return [calls[at].result() if isinstance(answer, int) else answer for at, answer in enumerate(answers)]


def _key(run: Run, question: Question) -> str:
    return digest([run.judge(question.role).fingerprint(question), question.context, question.sentences])


def _known(run: Run, question: Question) -> Verdict | None:
    with run.shell.db.read() as tx:
        return tx.cases.verdict(run.case.id, _key(run, question))


def _ask(run: Run, question: Question) -> Verdict:
    return run.shell.breaker.call(lambda: run.judge(question.role).ask(question))


def _keep(run: Run, question: Question, said: Verdict) -> None:
    key = _key(run, question)

    def keep(tx: Transaction, case: CaseRow) -> None:
        if tx.cases.verdict(case.id, key) is None:
            tx.cases.add_verdict(case.id, key, said)
            saw: Json = {"context": question.context, "sentences": question.sentences}
            saw |= {"instructions": question.instructions, "schema": _fields(question)}
            tx.cases.note(case.id, "verdict", _story(said, question)[:_TOLD], **saw, **said.plain())

    run.store(keep)


def _story(verdict: Verdict, question: Question) -> str:
    if verdict.failure:
        return verdict.failure.text
    if verdict.output is not None:
        return "The model said: " + ", ".join(f"{name} {value}" for name, value in verdict.output.items())
    hints = [f'{s.label} ("{question.sentences[s.sentence - 1]}")' for s in verdict.suggestions]
    return f"The embedded judge suggests {' or '.join(hints) or 'nothing'}."


def _fields(question: Question) -> dict[str, list[str] | None]:
    """Each field of the answer, with its choices if it has any."""
    return {name: field.get("enum") for name, field in json_schema(question.schema)["properties"].items()}
