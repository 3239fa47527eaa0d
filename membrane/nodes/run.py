"""What a step works with."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from langgraph.config import get_config

from membrane.checkpoints.arrivals import hand_over
from membrane.checkpoints.database import Transaction
from membrane.errors import DatabaseError
from membrane.judges.base import Judge
from membrane.policy import labels, outcomes
from membrane.state.base import Json, Reason
from membrane.state.case import AT_THE_GATE, CaseRow, Status
from membrane.state.graph import Stage
from membrane.state.loop import LoopResult
from membrane.state.proposal import Action, Change, Fact, Proposal
from membrane.state.request import Request
from membrane.state.ruling import Outcome
from membrane.state.surface import Powers
from membrane.state.verdict import Size, Verdict
from membrane.tools.authority import in_shadow
from membrane.tools.tiers import EffectTool, OutOfScope, checked

if TYPE_CHECKING:
    from membrane.nodes.harness import Shell

ANSWERED = Reason(code="answered_by_person", text="A person said what it asks for.")


def step_number() -> int:
    """LangGraph's, which counts along a thread."""
    return int(get_config()["metadata"]["langgraph_step"])


def step_name() -> str:
    return str(get_config()["metadata"]["langgraph_node"])


def view(tx: Transaction, case: CaseRow, revision: int) -> Json:
    """Where the rows say that the case stands, for a run that has worked from `revision`."""
    stage: Stage
    if case.revision != revision:
        stage = "decide"
    elif case.status is Status.RUNNING:
        stage = "act" if tx.proposals.granted(case) else "decide"
    else:
        stage = "wait" if case.status in AT_THE_GATE else "rest"
    return {"stage": stage, "status": case.status.value, "summary": case.public().line()}


@dataclass
class Run:
    """Whatever a step would store or do goes through here, and a what-if stops here.

    A user's step has
    `state`, `requester`, `requests`, `label`, `findings`, `observe`, `propose` and `refer`.
    """

    shell: "Shell"
    state: Mapping[str, Any]
    case: CaseRow
    what_if: bool
    caller: str | None
    powers: Powers
    update: Json = field(default_factory=dict)  # What the shell adds to the step's own.
    _notes: list[tuple[str, str, Json]] = field(default_factory=list)
    _facts: list[Fact] = field(default_factory=list)

    @property
    def requester(self) -> str:
        return self.case.sender

    @property
    def requests(self) -> list[Request]:
        return [Request(**request) for request in self.state["requests"]]

    @property
    def is_live(self) -> bool:
        """False in a what-if, and in a replay of a case that is at rest."""
        return not self.what_if and self.case.status is Status.RUNNING

    def judge(self, size: Size) -> Judge:
        if self.powers.role != "model":
            raise OutOfScope("This step may not call a model.")
        return self.shell.judge(size)

    def act(self) -> None:
        if self.powers.tier is None:
            raise OutOfScope("This step may not act.")
        if self.is_live:
            self.shell.executor.act(self.case.id, tier=self.powers.tier)

    def about(self, **fields: object) -> Json:
        """The case's public fields, with these added."""
        return {**self.state["about"], **fields}

    def observe(self, tool: str, /, **args: object) -> Fact:
        try:
            fact = self.shell.executor.observe(self.case, tool, args, offered=self.powers.tools, live=self.is_live)
        except DatabaseError:
            raise
        except Exception as error:
            self.note_failure(error, str(error), tool=tool, args=args)
            self.flush()
            raise
        self.note("fact", f"Looked up {tool}.", **fact.plain())
        self._facts.append(fact)
        return fact

    def label(self) -> str | None:
        """What the request asks for: a person's answer, or else a chat model's, if it passes the checks."""
        found = self._labelled()
        if not self.state.get("answer") and not any(kind == "check" for kind, _, _ in self._notes):
            failed = isinstance(found, Reason) and found
            outcome = labels.lane(failed) if failed else "passed"
            self.note("check", failed.text if failed else "The verdict's evidence exists.", outcome=outcome)
        return None if isinstance(found, Reason) else found[0]

    def propose(self, *actions: Action, why: str = "", needs_approval: bool = False) -> Json:
        """The update that proposes `actions`, each to run once the one before it has succeeded.

        What this step observed is read again before the first runs.
        """
        befores = [None, *(action.name for action in actions)]
        actions = tuple(self._checked(action, after) for action, after in zip(actions, befores, strict=False))
        found = self._labelled()
        label, *evidence = ("",) if isinstance(found, Reason) else filter(None, found)
        holds = [Reason(code="needs_approval", text="Its graph asks for a person.")] * needs_approval
        proposal = Proposal(
            outcome=Status.COMPLETED,
            reason=Reason(
                code="done", text=why or f"{'; '.join(action.text for action in actions) or 'Nothing to do'}."
            ),
            actions=actions,
            facts=tuple(self._facts),
            holds=(*holds, *[ANSWERED] * bool(self.state.get("answer"))),
            label=label,
            evidence=tuple(evidence),
            context=tuple(Change(what=fact.tool, after=str(fact.value)[:500]) for fact in self._facts),
            changes=tuple(
                Change(what=f"{a.name}: {k}", after=str(v)[:500]) for a in actions for k, v in a.args.items()
            ),
            basis={"clause": label} if label else {},
        )
        return {"proposal": proposal.plain(), "about": self.about(clause=label or None)}

    def refer(self, why: str) -> Json:
        """The update that hands the case to a person."""
        found = self._labelled() if self.state.get("verdict") else None
        reason = found if isinstance(found, Reason) else Reason(code="referred", text=why)
        return {"referral": reason.plain()}

    @property
    def findings(self) -> LoopResult:
        """What the loop before this step came to: its `ending`, its `results`, and the `drafts` among them."""
        return LoopResult(**self.state["findings"])

    def hand_over(self, graph: str) -> Json:
        """The update that ends this case by opening a child case in another graph."""

        def store(tx: Transaction, case: CaseRow) -> None:
            child = hand_over(tx, case, graph)
            why = Reason(code="handed_over", text=f"It goes on as case {child.id}, in the {graph} graph.")
            status = Status.SHADOW if case.autonomy == "shadow" else Status.COMPLETED
            self.rule(tx, case, outcomes.ended(Status.COMPLETED, why, {}))
            tx.cases.set_status(case, status, why, about={**case.about, "child": child.id})

        self.store(store)
        return {"stage": "rest"} if self.what_if else {**self.view(), "stage": "rest"}

    def end(self, status: Status, why: Reason, **about: object) -> Json:
        """The update that brings the case to rest with no action, and so with no need of a grant."""
        fields = self.about(**about)

        def store(tx: Transaction, case: CaseRow) -> None:
            self.rule(tx, case, outcomes.ended(status, why, fields))
            # A case that waits for a person is not decided yet, so it waits in shadow mode too.
            if status not in AT_THE_GATE and case.autonomy == "shadow":
                tx.cases.set_status(case, Status.SHADOW, in_shadow(status, why), about=fields)
            else:
                tx.cases.set_status(case, status, why, about=fields)

        self.store(store)
        return {**(self.imagine(status, why, about=fields) if self.what_if else self.view()), "stage": "rest"}

    def rule(self, tx: Transaction, case: CaseRow, decision: Outcome) -> None:
        tx.cases.rule(case, decision, requests=len(self.state["requests"]))

    def imagine(self, status: Status, why: Reason, **fields: object) -> Json:
        """For a what-if: the view that the case would have."""
        imagined = {"status": status, "reason": why, "about": self.state["about"], "digest": None, "money": None}
        return {"status": status.value, "summary": self.case.model_copy(update=imagined | fields).public().line()}

    def _checked(self, action: Action, after: str | None) -> Action:
        tool = self.shell.executor.tools.get(action.tool)
        if not isinstance(tool, EffectTool):
            raise OutOfScope(f"{action.tool!r} was not declared with kit.action.")
        return action.model_copy(update={"args": checked(tool, action.args), "after": after})

    def _labelled(self) -> tuple[str, str] | Reason:
        if answer := self.state.get("answer"):
            return answer["fields"].get("clause", ""), ""
        if not self.state.get("verdict"):
            return Reason(code="no_verdict", text="No judge was asked.")
        return labels.check(Verdict(**self.state["verdict"]), self.requests)

    def note(self, kind: str, text: str, /, **data: object) -> None:
        """An event, written when the step next stores something or ends."""
        self._notes.append((kind, text, data))

    def note_failure(self, error: Exception, text: str, /, **call: object) -> None:
        self.note("refusal" if isinstance(error, OutOfScope) else "failure", text, error=type(error).__name__, **call)

    def store(self, write: Callable[[Transaction, CaseRow], object], *, about: Json | None = None) -> None:
        """Calls `write` with the locked row, unless the case has moved on since this run's state was made."""
        notes, self._notes = self._notes, []
        if not self.is_live:
            return
        with self.shell.db.write() as tx:
            case = tx.cases.get(self.case.id, lock=True)
            if (case.status, case.revision) == (Status.RUNNING, self.state["revision"]):
                for kind, text, data in notes:
                    tx.cases.note(case.id, kind, text, **data)
                # Once there is a proposal, the public fields are its own.
                public = case.about if about is None or case.proposal else about
                write(tx, tx.cases.change(case, about=public, steps=self.state["step_zero"] + step_number()))

    def flush(self, about: Json | None = None) -> None:
        if self._notes or about not in (None, self.case.about):
            self.store(lambda tx, case: None, about=about)

    def view(self) -> Json:
        with self.shell.db.read() as tx:
            return view(tx, tx.cases.get(self.case.id), self.state["revision"])
