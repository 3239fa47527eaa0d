"""Takes an agent's call through the same permit, executor and ledger as any case. The agent's is the only graph run.

Only the agent's process has the tool. Any other one, such as the inbox, goes as far as it can without, and then leaves
the case waiting for its agent.
"""

from collections.abc import Callable
from datetime import timedelta
from functools import partial

from membrane.checkpoints.database import Transaction
from membrane.checkpoints.tool_calls import has_yet_to_run
from membrane.errors import Outage
from membrane.nodes.act import conclude
from membrane.nodes.definition import Definition
from membrane.nodes.permit import put_forward, with_class
from membrane.nodes.tool_calls import drafted, others_using
from membrane.policy.calls import last_word, to_undo
from membrane.policy.progress import is_due
from membrane.policy.tool_calls import CALL, Ending, loosely, terms_in
from membrane.state.base import Json, Reason
from membrane.state.case import CaseRow, Status
from membrane.state.proposal import Action, Effect, EffectState, Proposal, Receipt
from membrane.state.request import Request
from membrane.state.tool_calls import ASKED, FOR_AGENT, GUARD, RESPOND, TOOL_CALLS, CallRow, CallTerms
from membrane.tools.executor import Executor
from membrane.tools.once import run_once, take_back
from membrane.tools.tiers import ANY, EffectTool, Tool

TO_UNDO = Reason(code="to_undo", text="It is undone at its agent's next turn, or at the next guard.sweep().")
DONE_ALREADY = "done_already"  # The reason of a case that stands for an earlier one, to which it is linked.

_REFUSED = Reason(code="precondition", text="The tool's precondition does not hold.")
_TRIES = 3  # A grant that has gone stale is proposed anew.


class _Elsewhere:
    timeout = timedelta(minutes=10)  # Then a call that has given no answer goes to a person.
    key_lifetime = timedelta(0)
    polled = False

    def send(self, effect: Effect) -> Receipt:
        raise Outage(FOR_AGENT.text)

    def find(self, effect: Effect) -> None:
        return None


ELSEWHERE = EffectTool(name=ANY, tier=3, provider=_Elsewhere(), precondition=lambda *_: True)


class CallCase:
    """One call's case, in a process that has its `tool`. `fingerprint` covers the tool's rules and the model."""

    def __init__(
        self, definition: Definition, row: CallRow, terms: CallTerms, tool: Tool | EffectTool, fingerprint: str = ""
    ) -> None:
        authority = definition.executor.authority
        self._definition, self._db, self._row, self._tool = definition, definition.db, row, tool
        self._terms, self._fingerprint = terms, fingerprint
        self._executor = Executor(
            self._db, definition.settings, authority.level_setting, authority.rules, conclude=conclude
        )
        self._executor.register(tool)

    def open(self, tx: Transaction, request: Request) -> CaseRow:
        name, level = self._row.case, self._executor.authority.level_setting.read(tx)
        case = tx.cases.add(name, TOOL_CALLS, request, autonomy=level, source=None, holds=())
        tx.requests.add(name, TOOL_CALLS, request.model_copy(update={"id": name}))  # A call's id may come again.
        tx.tool_calls.add(self._row)
        tx.cases.note(name, GUARD, f"{self._tool.name} is of tier {self._terms.tier}.", **self._terms.plain())
        if self._terms.tier > 1:
            self._decide(tx, case)
        return tx.cases.get(name)

    def ask_again(self, seen: CaseRow, **of_its_row: object) -> None:
        """Under this call's terms, which are new. Any approval and any edit were of the old ones."""
        with self._db.write() as tx:
            case = tx.cases.get(seen.id, lock=True)
            if case.revision == seen.revision and has_yet_to_run(tx, case):
                tx.cases.note(case.id, GUARD, self._terms.changed, **self._terms.plain())
                tx.tool_calls.change(self._row, **of_its_row)
                tx.cases.decide_anew(case, answer=None)

    def decide(self) -> CaseRow:
        """Makes the next proposal, if the case needs one."""
        if (case := self._now()).status is not Status.RUNNING or case.proposal:
            return case
        with self._db.write() as tx:
            if (case := tx.cases.get(case.id, lock=True)).status is Status.RUNNING and not case.proposal:
                self._terms = terms_in(tx.cases.events(case.id)) or self._terms
                self._decide(tx, case)
            return tx.cases.get(case.id)

    def drive(self, case: CaseRow, *, place: str | None = None) -> None:
        """As a graph's run would, while no other process has the case. A tool that paused at `place` goes on."""
        if case.status is Status.WAITING:
            self._change(case, Status.WAITING, lambda tx, case: tx.cases.wake(case))
        if isinstance(self._tool, Tool):
            self._run_or_undo(self._tool)
        elif case.status is Status.NEEDS_REVIEW or case.reason.code == "pending":
            with self._db.read() as tx:
                effects = tx.ledger.of(case.id)
            for effect in effects:
                if effect.state is EffectState.PENDING and effect.reference == place:
                    self._executor.carry_on(effect)
                elif effect.check_at:  # Only this process can read back what a sweep has left in doubt.
                    self._executor.settle(effect)
        for _ in range(_TRIES):
            if (case := self.decide()).status is not Status.RUNNING:
                return
            self._executor.act(case.id, tier=3 if self._terms.tier == 3 else 2)
            if self._now().status is not Status.RUNNING or self._change(case, Status.RUNNING, conclude):
                return

    def give_up_midway(self) -> None:
        """A tool that has paused can go on only from that place in its conversation, which has now been left."""
        detail = "It began, paused for a call of its own, and could not go on, since its conversation had moved on."
        with self._db.write() as tx:
            case = tx.cases.get(self._row.case, lock=True)
            if (effect := tx.ledger.latest(case.id).get(CALL)) and effect.state is EffectState.PENDING:
                tx.ledger.record(effect, Receipt(state=EffectState.UNKNOWN, detail=detail), check_at=None)
                conclude(tx, case)

    def drive_without_the_tool(self, case: CaseRow, resume: Callable[[Json], None]) -> None:
        """`resume` gets the agent going again, from where it last paused for this call."""
        with self._db.read() as tx:
            events, granted, effects = tx.cases.events(case.id), tx.proposals.granted(case), tx.ledger.latest(case.id)
        is_to_run = granted and any(is_due(action, effects, ()) for action in granted.proposal.actions)
        is_answered = case.answer and (case.answer.rejects or RESPOND in case.answer.fields)
        is_decided = case.status is Status.IGNORED or (case.status is Status.RUNNING and (is_to_run or is_answered))
        if is_decided and self._row.is_open and (pauses := [event.data for event in events if event.kind == ASKED]):
            # First, so that a sweep tries again if this fails. Its run waits for ours to end.
            resume(pauses[-1] | {"case": case.id, "is_a_chat": bool(self._row.origin.conversation)})
        if case.status is not Status.RUNNING:
            return
        if is_answered:
            why = TO_UNDO if to_undo(events) else None
        else:
            has_run = "value" in last_word(events, case.about["clause"], self._args)
            why = FOR_AGENT if is_to_run or (self._terms.tier == 1 and not has_run) else None
        if why:
            self._change(case, Status.RUNNING, lambda tx, case: tx.cases.set_status(case, Status.WAITING, why))
        else:
            self._change(self.decide(), Status.RUNNING, conclude)

    @property
    def _args(self) -> Json:
        return {"arguments": self._terms.arguments}

    def _now(self) -> CaseRow:
        with self._db.read() as tx:
            return tx.cases.get(self._row.case)

    def _run_or_undo(self, tool: Tool) -> None:
        """Tier 1 runs before its card is made."""
        case = take_back(self._db, self._now(), self._executor.tools)
        if case.status is not Status.RUNNING or case.answer or case.proposal or case.autonomy == "shadow":
            return
        with self._db.read() as tx:
            self._executor.authority.level_to_act_at(tx, case)
        if tool.scope(case, **self._args):
            run_once(self._db, case, tool, self._args, live=True)
        else:
            self._change(case, Status.RUNNING, lambda tx, case: tx.cases.set_status(case, Status.DENIED, _REFUSED))

    def _decide(self, tx: Transaction, case: CaseRow) -> None:
        """The precondition comes first, so that whoever it refuses learns nothing of an earlier call."""
        found = self._checked(case, drafted(tx, case, self._row, self._terms))
        if isinstance(found, Proposal) and found.actions and (namesakes := self._namesakes(tx, case, found.actions[0])):
            if own := next((e for e in namesakes if self._is_the_same_request(tx, e, found.actions[0])), None):
                why = Reason(code=DONE_ALREADY, text=f"It repeats case {own.case}, whose outcome the model is given.")
                tx.cases.set_status(case, Status.IGNORED, why, linked_to=own.case)
                return
            found = drafted(tx, case, self._row, self._terms, namesakes)
        if isinstance(found, Proposal):
            proposal = with_class(self._definition, case, found, self._fingerprint)
            put_forward(tx, self._executor.authority, case, proposal, partial(self._definition.basis, tx, judged=False))
        else:
            result = {"result": case.answer.fields[RESPOND]} if case.answer and RESPOND in case.answer.fields else {}
            tx.cases.set_status(case, *found, about=case.about | result)

    def _namesakes(self, tx: Transaction, case: CaseRow, action: Action) -> list[Effect]:
        """The calls that have had its key."""
        claims = self._executor.authority.tool(action).reserves(action)
        return [effect for claim in claims for effect in others_using(tx, case, claim.resource)]

    def _is_the_same_request(self, tx: Transaction, earlier: Effect, action: Action) -> bool:
        row, own = tx.tool_calls.get(earlier.case), self._row
        if row is None or row.whose != own.whose or not own.whose:
            return False
        is_another_agents = row.thread == own.thread and row.origin.conversation != own.origin.conversation
        return not is_another_agents and loosely(earlier.action.args.get("arguments")) == loosely(
            action.args["arguments"]
        )

    def _checked(self, case: CaseRow, found: Proposal | Ending) -> Proposal | Ending:
        """The executor asks again at the last moment. This spares a reviewer the card."""
        if not (isinstance(found, Proposal) and found.actions and isinstance(self._tool, EffectTool)):
            return found
        return found if self._tool.precondition(found, found.actions[0], case.sender) else (Status.DENIED, _REFUSED)

    def _change(self, seen: CaseRow, status: Status, write: Callable[[Transaction, CaseRow], object]) -> bool:
        """Unless the case has moved on."""
        with self._db.write() as tx:
            case = tx.cases.get(seen.id, lock=True)
            if holds := (case.status, case.revision) == (status, seen.revision):
                write(tx, case)
        return holds


def drive_without_the_tool(definition: Definition, resume: Callable[[Json], None], case: CaseRow) -> None:
    with definition.db.read() as tx:
        row, terms = tx.tool_calls.get(case.id), terms_in(tx.cases.events(case.id))
    if row and terms:  # Otherwise it has been erased.
        CallCase(definition, row, terms, ELSEWHERE).drive_without_the_tool(case, resume)
