"""Asking a model. A case pays for each question once, however often it is run."""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from langchain_core.runnables.config import ContextThreadPoolExecutor
from pydantic import BaseModel

from membrane.checkpoints.database import Transaction
from membrane.errors import Outage
from membrane.nodes.meter import Meter
from membrane.nodes.run import Run, given_by_people, step_of
from membrane.nodes.step_context import StepContext
from membrane.policy import fields, labels
from membrane.policy.budget import exhausted
from membrane.policy.labels import unfit
from membrane.policy.sentences import words_of
from membrane.state.base import Json, Reason, digest
from membrane.state.case import CaseRow
from membrane.state.graph import State, Update
from membrane.state.settings import Budget
from membrane.state.verdict import Question, Verdict, json_schema

QuestionMaker = Callable[[StepContext], Question | None]

_TOLD = 1000  # Characters of an answer, in its event's text. The event's data has it all.


def for_label(choices: Mapping[str, str], step: StepContext) -> Question | None:
    return None if step.answer else labels.question(step.requests, choices)


def for_fields(model: type[BaseModel], step: StepContext) -> Question | None:
    is_known = model.model_fields.keys() <= given_by_people(step).keys()
    return None if is_known or not words_of(step.requests) else fields.question(step.requests, model)


def for_own_question(question: Callable[[Run[State]], Question], step: StepContext) -> Question | None:
    return None if step.answer else question(Run(step))


def judge(question_of: QuestionMaker, step: StepContext) -> Update:
    """Leaves the judge's raw word in `verdict`. The next step must check it. With no question, nobody is asked."""
    if (asked := question_of(step)) is None:
        return {}
    question = _taught(step, asked)
    if too_long := unfit(question.sentences):
        return {"verdict": Verdict(judge="chat", fingerprint="", failure=too_long)}
    if not (question.labels or step.judge(question.role).chats):  # There is nothing to suggest.
        return {"verdict": Verdict(judge="embedded", fingerprint="")}
    if (verdict := _known(step, question)) is None:
        try:
            verdict = _ask(step, question)
        except Outage as error:
            if not question.optional:
                raise
            return {"verdict": Verdict(judge="chat", fingerprint="", failure=Reason(code="outage", text=str(error)))}
        _keep(step, question, verdict)
    suggestions = [s.label for s in verdict.suggestions]
    same = suggestions == step.about.get("suggestions", [])
    return {"verdict": verdict, "about": step.about if same else step.about | {"suggestions": suggestions}}


def taught(run: Run[State], question: Question) -> Question:
    return _taught(step_of(run), question)


def teach(run: Run[State], examples: Mapping[str, tuple[str, str]], *, by: str) -> None:
    """Stores a label and a text for each part of the case that a reviewer has judged, with the case's public fields."""
    step = step_of(run)

    def store(tx: Transaction, case: CaseRow) -> None:
        tx.cases.change(case, about=step.about)
        for part, (label, text) in examples.items():
            tx.examples.add(case, label, by=by, text=text, part=part)

    step.store(store)


def _taught(step: StepContext, question: Question) -> Question:
    """With the examples that this graph's reviewers have given."""
    version, examples = step.definition.examples()
    return replace(question, examples=examples, examples_version=version)


def ask_within(run: Run[State], budget: Budget, questions: Sequence[Question]) -> list[Verdict | Reason]:
    """Asks them all at once. For each, its verdict or else the budget that has run out.

    What was answered before is free, so a case that is run again gets at least as far as it had come.
    """
    step = step_of(run)
    meter = Meter(step, budget)
    answers = [_known(step, question) or exhausted(meter.spent, budget) or meter.begin() for question in questions]
    paid = {at: number for at, number in enumerate(answers) if isinstance(number, int)}
    started = time.monotonic()
    with ContextThreadPoolExecutor(len(paid) or 1) as threads:
        calls = {at: threads.submit(_ask, step, questions[at]) for at in paid}
    for at, call in calls.items():
        verdict = None if isinstance(call.exception(), Outage) else call.result()
        if verdict:
            _keep(step, questions[at], verdict)
        meter.finish(paid[at], verdict, seconds=(time.monotonic() - started) / len(paid))
    return [calls[at].result() if isinstance(answer, int) else answer for at, answer in enumerate(answers)]


def _key(step: StepContext, question: Question) -> str:
    return digest([step.judge(question.role).fingerprint(question), question.context, question.sentences])


def _known(step: StepContext, question: Question) -> Verdict | None:
    with step.definition.db.read() as tx:
        return tx.cases.verdict(step.case.id, _key(step, question))


def _ask(step: StepContext, question: Question) -> Verdict:
    return step.ask(question.role, lambda judge: judge.ask(question))


def _keep(step: StepContext, question: Question, said: Verdict) -> None:
    key = _key(step, question)

    def keep(tx: Transaction, case: CaseRow) -> None:
        if tx.cases.verdict(case.id, key) is None:
            tx.cases.add_verdict(case.id, key, said)
            saw: Json = {"context": question.context, "sentences": question.sentences}
            saw |= {"instructions": question.instructions, "schema": _fields(question)}
            tx.cases.note(case.id, "verdict", _story(said, question)[:_TOLD], **saw, **said.plain())

    step.store(keep)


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
