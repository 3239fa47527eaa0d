"""What a graph's own step works with."""

import asyncio
from functools import cached_property
from typing import Any, Generic, cast

from pydantic import BaseModel
from pydantic_core import to_jsonable_python
from typing_extensions import TypeVar

from membrane.checkpoints.arrivals import hand_over
from membrane.checkpoints.database import Transaction
from membrane.errors import InputError
from membrane.nodes.case_file import CaseFile
from membrane.nodes.step_context import StepContext
from membrane.policy import fields, labels, letters, outcomes
from membrane.policy.outgoing import OutgoingFilter
from membrane.policy.overrides import OVERRIDES, overridden
from membrane.policy.progress import questions_asked
from membrane.settings import Settings
from membrane.state.base import Json, Reason, storable
from membrane.state.case import CaseRow, Status
from membrane.state.graph import CaseState, State, Update
from membrane.state.loop import LoopResult
from membrane.state.proposal import Action, Change, Fact, Proposal
from membrane.state.request import Request
from membrane.tools.mail import SEND_REPLY
from membrane.tools.tiers import EffectTool, OutOfScope, checked

S = TypeVar("S", bound=State | CaseState, default=CaseState, covariant=True)
M = TypeVar("M", bound=BaseModel)

ANSWERED = Reason(code="answered_by_person", text="A person set the terms.")


class Run(Generic[S]):
    """A step returns an update to the state, such as one from `propose`, `ask`, `refer`, `finish` or `hand_over`."""

    def __init__(self, step: StepContext) -> None:
        self._step = step
        self._basis: Json = {}  # The fields that this step has read, which a reviewer may edit.
        self._problem: Reason | None = None  # Why it could not read them.
        self._label_is_noted = False

    @cached_property
    def state(self) -> S:
        """In the type that was given to `kit.graph`."""
        stored, kind = self._step.state, self._step.definition.state_type
        cleared = stored.get("cleared") or ()
        return cast(S, kind(**{key: v for key, v in stored.items() if v is not None or key not in cleared}))

    @property
    def sent(self) -> Any:
        """What a router gave this step with `Send`, as JSON."""
        return self._step.sent

    @property
    def requester(self) -> str:
        return self._step.case.sender

    @property
    def requests(self) -> list[Request]:
        return self._step.requests

    @property
    def settings(self) -> Settings:
        return self._step.definition.settings

    @property
    def outgoing(self) -> OutgoingFilter:
        """For what a model has written."""
        return self._step.definition.outgoing

    @property
    def file(self) -> CaseFile:
        return CaseFile(self._step.definition, self._step.case)

    @property
    def is_live(self) -> bool:
        """False in a what-if, and in a replay of a case that is at rest."""
        return self._step.is_live

    @property
    def has_chat_model(self) -> bool:
        """Without one, a judge only suggests."""
        return self._step.definition.judge("strong").chats

    @property
    def findings(self) -> LoopResult:
        """What the loop before this step came to: its `ending`, its `results`, and the `drafts` among them."""
        return LoopResult.model_validate(self._step.state.get("findings"))

    # Finding out

    def observe(self, tool: str, /, **args: object) -> Fact:
        return self._step.observe(tool, args)

    async def aobserve(self, tool: str, /, **args: object) -> Fact:
        """The same, for an async step."""
        return await asyncio.to_thread(self._step.observe, tool, args)

    def label(self) -> str | None:
        """What the request asks for: a person's answer, or else a chat model's, if it passes the checks."""
        found = self._labelled()
        if not (self._step.answer or self._label_is_noted):
            self._note_check(found if isinstance(found, Reason) else None)
            self._label_is_noted = True
        return None if isinstance(found, Reason) else found[0]

    def fields(self, model: type[M], /, **defaults: object) -> fields.Fields[M]:
        """Each field from the first that gives it: a reviewer, the form, the checked verdict, `defaults`."""
        step = self._step
        said: Json | Reason = {}
        if step.verdict and self._was_asked_for_fields():
            said = fields.check(step.verdict, self.requests, model)
            self._note_check(said if isinstance(said, Reason) else None)
        values = to_jsonable_python(defaults) | ({} if isinstance(said, Reason) else said) | given_by_people(step)
        read = fields.typed(model, values)
        if isinstance(said, Reason) and not (step.answer and read.value):
            read = fields.Fields(problem=said)
        self._problem = read.problem
        known = read.value.model_dump(mode="json") if read.value else values
        self._basis |= {name: known.get(name) for name in model.model_fields}
        self.note("fields", f"Read the fields of {model.__name__}.", values=self._basis.copy())
        return read

    # For the record

    def note(self, kind: str, text: str, /, **data: object) -> None:
        """An event in the case's record."""
        self._step.note(kind, text, **to_jsonable_python(data))

    def about(self, **public: object) -> Json:
        """Adds to the case's public fields, and returns them all. Those that `Case` doesn't have go in its `extra`."""
        if "child" in public:
            raise InputError("Only run.hand_over gives a case its child.")
        about: Json = {**self._step.about, **storable(to_jsonable_python(public, inf_nan_mode="null"))}
        self._step.update["about"] = about
        return about

    # Ways to end the graph's own work

    def propose(self, *actions: Action, why: str = "", needs_approval: bool = False) -> Update:
        """Proposes `actions`, each to run once the one before it has succeeded.

        What this step observed is read again before the first runs.
        """
        actions = tuple(overridden(actions, self._step.answer.fields if self._step.answer else {}))
        befores = [None, *(action.name for action in actions)]
        actions = tuple(self._checked(action, after) for action, after in zip(actions, befores, strict=False))
        found, facts = self._labelled(), self._step.facts
        label, *evidence = ("",) if isinstance(found, Reason) else (found[0], *filter(None, found[1:]))
        holds = [Reason(code="needs_approval", text="Its graph asks for a person.")] * needs_approval
        why = "" if self._step.answer and self._step.answer.fields.get(OVERRIDES) else why
        said = why or f"{'; '.join(action.text for action in actions) or 'Nothing to do'}."
        shown = [(a.name, k, v) for a in actions if a.tool != SEND_REPLY for k, v in a.args.items() if v is not None]
        proposal = Proposal(
            outcome=Status.COMPLETED,
            reason=Reason(code="done", text=said),
            actions=actions,
            facts=tuple(facts),
            holds=(*holds, *[ANSWERED] * bool(self._step.answer)),
            label=label,
            evidence=tuple(evidence),
            context=tuple(Change(what=fact.tool, after=str(fact.value)[:500]) for fact in facts),
            changes=tuple(Change(what=f"{name}: {key}", after=str(value)[:500]) for name, key, value in shown),
            basis=self._basis | ({"clause": label} if label else {}),
        )
        return {"proposal": proposal.plain(), "about": self.about(clause=label or None)}

    def reply(self, text: str, *, name: str = "reply") -> Action:
        """An action for `propose`, which mails `text` to the requester."""
        if SEND_REPLY not in self._step.definition.executor.tools:
            raise InputError("To write to the requester, build the graph with kit.graph(replies=True).")
        return _mail(name, text, self.requests, self.settings)

    def ask(self, question: str) -> Update:
        """Proposes to mail the requester a question. Their answer by mail runs the graph again from its start."""
        asked = questions_asked(self.file.effects)
        if not (name := letters.next_question(asked)):
            return _referral(
                Reason(code="asked_enough", text=f"After {asked} questions we would still ask: {question}")
            )
        proposal = Proposal(
            outcome=Status.NEEDS_INFO,
            reason=Reason(code="asked", text=f"The requester is asked: {question}"),
            actions=(self.reply(question, name=name),),
            facts=tuple(self._step.facts),  # A question that may give one away needs a grant.
            basis=self._basis,
        )
        return {"proposal": proposal.plain()}

    def refer(self, why: str | Reason) -> Update:
        """Hands the case to a person. If the judge's answer could not be used, that is the reason that they see."""
        if isinstance(why, Reason):
            return _referral(why)
        found = self._labelled() if self._step.verdict and not self._was_asked_for_fields() else self._problem
        return _referral(found if isinstance(found, Reason) else Reason(code="referred", text=why))

    def finish(self, result: object, why: str = "Done. It needed no approval.") -> Update:
        """Completes the case with no action. `result` becomes its `result`."""
        return self.end(Status.COMPLETED, Reason(code="looked_up", text=why), result=result)

    def end(self, status: Status, why: str | Reason, **public: object) -> Update:
        """Brings the case to rest with no action, and so with no need of a grant."""
        self.about(**public)
        return self._step.end(Status(status), why if isinstance(why, Reason) else Reason(code=status, text=why))

    def hand_over(self, graph: str) -> Update:
        """Ends this case by opening a child case in another graph."""
        step = self._step

        def store(tx: Transaction, case: CaseRow) -> None:
            child = hand_over(tx, case, graph)
            why = Reason(code="handed_over", text=f"It goes on as case {child.id}, in the {graph} graph.")
            status = Status.SHADOW if case.autonomy == "shadow" else Status.COMPLETED
            step.rule(tx, case, outcomes.ended(Status.COMPLETED, why, {}))
            tx.cases.set_status(case, status, why, about={**case.about, "child": child.id})

        step.store(store)
        would = Reason(code="handed_over", text=f"It goes on as a new case, in the {graph} graph.")
        return {**(step.imagine(Status.COMPLETED, would) if step.what_if else step.view()), "stage": "rest"}

    def _checked(self, action: Action, after: str | None) -> Action:
        tool = self._step.definition.executor.tools.get(action.tool)
        if not isinstance(tool, EffectTool):
            raise OutOfScope(f"{action.tool!r} was not declared with kit.action.")
        return action.model_copy(update={"args": checked(tool, action.args), "after": after})

    def _labelled(self) -> tuple[str, str] | Reason:
        if answer := self._step.answer:
            return answer.fields.get("clause", ""), ""
        if not self._step.verdict:
            return Reason(code="no_verdict", text="No judge was asked.")
        return labels.check(self._step.verdict, self.requests)

    def _was_asked_for_fields(self) -> bool:
        verdict = self._step.verdict
        return bool(
            self._step.definition.fields and verdict and (not verdict.output or fields.MISSING in verdict.output)
        )

    def _note_check(self, failed: Reason | None) -> None:
        outcome = labels.lane(failed) if failed else "passed"
        self.note("check", failed.text if failed else "The verdict's evidence exists.", outcome=outcome)


def decline_plainly(run: Run[S]) -> Update:
    """A denial. It is silent, unless the reviewer wrote a reply and the graph can send one."""
    answer = run._step.answer
    assert answer
    reason = Reason(code="rejected", text=f"Rejected by {answer.by}. {answer.fields['reason']}".strip())
    words = SEND_REPLY in run._step.definition.executor.tools and answer.fields.get("reply")
    actions = (run.reply(words, name="denial"),) if words else ()
    return {"proposal": Proposal(outcome=Status.DENIED, reason=reason, actions=actions)}


def write_plainly(case: CaseFile, name: str, words: str) -> Action:
    return _mail(name, words, case.requests, case.settings)


def acknowledge_plainly(case: CaseFile) -> list[Action]:
    waiting = "We have your request. A person is looking at it, and will write to you."
    return [write_plainly(case, letters.ACKNOWLEDGEMENT, waiting)] if case.settings.mail.acknowledge else []


def _mail(name: str, text: str, requests: list[Request], settings: Settings) -> Action:
    subject = f"Your request to {settings.shop.name}"
    return letters.mail(name, SEND_REPLY, requests, to=requests[0].sender, subject=subject, body=storable(text))


def given_by_people(step: StepContext) -> Json:
    """The form's fields, under what a reviewer has set."""
    return step.requests[0].fields | (step.answer.fields if step.answer else {})


def step_of(run: Run[State | CaseState]) -> StepContext:
    """For parts of the shell that a step calls with its run."""
    return run._step


def _referral(why: Reason) -> Update:
    return {"referral": why.plain()}
