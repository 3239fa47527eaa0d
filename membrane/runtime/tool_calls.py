"""Takes an agent's call through the same permit, executor and ledger as any case. The agent's is the only graph run.

Only the agent's process has the tool. Any other one, such as the inbox, goes as far as it can without, and then leaves
the case waiting for its agent.
"""

from collections.abc import Callable
from datetime import timedelta
from functools import partial

from membrane.checkpoints.database import Transaction
from membrane.errors import Outage, UnknownCase
from membrane.nodes.act import conclude
from membrane.nodes.case_file import CaseFile
from membrane.nodes.harness import Harness
from membrane.nodes.permit import done_already, put_forward, with_track
from membrane.nodes.tool_calls import drafted, guard_of
from membrane.policy.calls import last_word, to_undo
from membrane.policy.progress import is_due
from membrane.policy.tool_calls import Ending
from membrane.state.base import Json, Reason
from membrane.state.case import CaseRow, Status
from membrane.state.proposal import Effect, Proposal, Receipt
from membrane.state.request import Request
from membrane.state.tool_calls import ASKED, FOR_AGENT, GUARD, RESPOND, TOOL_CALLS, Guarded
from membrane.tools.executor import Executor
from membrane.tools.once import run_once, take_back
from membrane.tools.tiers import ANY, EffectTool, Tool

TO_UNDO = Reason(code="to_undo", text="It is undone at its agent's next guarded call.")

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


class Call:
    """One call's case, in a process that has its `tool`. `fingerprint` covers the tool's rules and the model."""

    def __init__(self, harness: Harness, guarded: Guarded, tool: Tool | EffectTool, fingerprint: str = "") -> None:
        authority = harness.executor.authority
        self._harness, self._db, self._guarded, self._tool = harness, harness.db, guarded, tool
        self._fingerprint = fingerprint
        self._executor = Executor(harness.db, harness.settings, authority.dial, authority.rules)
        self._executor.register(tool)

    def open(self, name: str, request: Request) -> CaseRow:
        with self._db.working_on(name), self._db.write() as tx:
            tx.lock(f"call:{name}")
            try:
                return tx.cases.get(name)
            except UnknownCase:
                level = self._executor.authority.dial.read(tx)
            case = tx.cases.add(name, TOOL_CALLS, request, autonomy=level, source=None, holds=())
            tx.requests.add(name, TOOL_CALLS, request.model_copy(update={"id": name}))  # A call's id may come again.
            tx.cases.note(name, GUARD, f"{self._tool.name} is of tier {self._guarded.tier}.", **self._guarded.plain())
            if self._guarded.tier > 1:
                self._decide(tx, case, request)
            return tx.cases.get(name)

    def decide(self, name: str) -> CaseRow:
        """Makes the next proposal, if the case needs one."""
        with self._db.read() as tx:
            case = tx.cases.get(name)
        if case.status is not Status.RUNNING or case.proposal:
            return case
        with self._db.write() as tx:
            if (case := tx.cases.get(name, lock=True)).status is Status.RUNNING and not case.proposal:
                self._decide(tx, case, tx.requests.of(name)[0])
            return tx.cases.get(name)

    def drive(self, case: CaseRow) -> None:
        """As a graph's run would, while no other process has the case."""
        if case.status is Status.WAITING:
            self._change(case, Status.WAITING, lambda tx, case: tx.cases.wake(case))
        if isinstance(self._tool, Tool):
            self._run_or_undo(self._tool, case)
        elif case.status is Status.NEEDS_REVIEW:  # Only this process can read back what a sweep has left in doubt.
            with self._db.read() as tx:
                doubts = [effect for effect in tx.ledger.of(case.id) if effect.check_at]
            for effect in doubts:
                self._executor.settle(effect)
        for _ in range(_TRIES):
            if (case := self.decide(case.id)).status is not Status.RUNNING:
                return
            self._executor.act(case.id, tier=3 if self._guarded.tier == 3 else 2)
            if self._change(case, Status.RUNNING, conclude):
                return

    def drive_without_the_tool(self, case: CaseRow, resume: Callable[[Json], None]) -> None:
        """`resume` gets the agent going again, from where it last paused for this call."""
        with self._db.read() as tx:
            events, granted, effects = tx.cases.events(case.id), tx.proposals.granted(case), tx.ledger.latest(case.id)
        is_to_run = granted and any(is_due(action, effects, ()) for action in granted.proposal.actions)
        is_answered = case.answer and (case.answer.rejects or RESPOND in case.answer.fields)
        is_decided = case.status is Status.IGNORED or (case.status is Status.RUNNING and (is_to_run or is_answered))
        if is_decided and (pauses := [event.data for event in events if event.kind == ASKED]):
            resume(pauses[-1])  # First, so that a sweep tries again if this fails. Its run waits for ours to end.
        if case.status is not Status.RUNNING:
            return
        fields = CaseFile(self._harness, case).requests[0].fields
        has_yet_to_run = self._guarded.tier == 1 and "value" not in last_word(events, fields["tool"], _args(fields))
        why = (
            (TO_UNDO if to_undo(events) else None)
            if is_answered
            else FOR_AGENT
            if is_to_run or has_yet_to_run
            else None
        )
        if why:
            self._change(case, Status.RUNNING, lambda tx, case: tx.cases.set_status(case, Status.WAITING, why))
        else:
            self._change(self.decide(case.id), Status.RUNNING, conclude)

    def _run_or_undo(self, tool: Tool, case: CaseRow) -> None:
        """Tier 1 runs before its card is made."""
        with self._db.read() as tx:
            case = tx.cases.get(case.id)
        case = take_back(self._db, case, self._executor.tools)
        if case.status is not Status.RUNNING or case.answer or case.proposal or case.autonomy == "shadow":
            return
        with self._db.read() as tx:
            self._executor.authority.level_to_act_at(tx, case)
            args = _args(tx.requests.of(case.id)[0].fields)
        if tool.scope(case, **args):
            run_once(self._db, case, tool, args, live=True)
        else:
            self._change(case, Status.RUNNING, lambda tx, case: tx.cases.set_status(case, Status.DENIED, _REFUSED))

    def _decide(self, tx: Transaction, case: CaseRow, request: Request) -> None:
        authority, found = self._executor.authority, drafted(tx, case, request, self._guarded)
        if isinstance(found, Proposal) and (done := done_already(tx, authority, case, found)):
            why = Reason(code=done[0].code, text=f"It has the key of case {done[1]}, whose outcome the model is given.")
            tx.cases.set_status(case, Status.IGNORED, why, linked_to=done[1])
        elif isinstance(found := self._checked(case, found), Proposal):
            proposal = with_track(self._harness, case, found, self._fingerprint)
            put_forward(tx, authority, case, proposal, partial(self._harness.basis, tx, judged=False))
        else:
            result = {"result": case.answer.fields[RESPOND]} if case.answer and RESPOND in case.answer.fields else {}
            tx.cases.set_status(case, *found, about=case.about | result)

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


def drive_without_the_tool(harness: Harness, resume: Callable[[Json], None], case: CaseRow) -> None:
    Call(harness, guard_of(CaseFile(harness, case)), ELSEWHERE).drive_without_the_tool(case, resume)


def _args(fields: Json) -> Json:
    return {"arguments": fields["arguments"]}
