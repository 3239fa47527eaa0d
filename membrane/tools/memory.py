"""A graph's way to long-term memory. Both tools take the owner from the case, never from an argument."""

from dataclasses import dataclass
from datetime import timedelta

from pydantic import Field

from membrane.checkpoints.database import Database
from membrane.checkpoints.store import MemoryStore, namespace
from membrane.policy.outgoing import OutgoingFilter, Prose
from membrane.state.base import Frozen, Json
from membrane.state.case import CaseRow
from membrane.state.memory import Memory
from membrane.state.proposal import Action, Effect, EffectState, Proposal, Receipt
from membrane.tools.tiers import EffectTool, Tool

SEARCH_MEMORY, REMEMBER = "search_memory", "remember"
LONGEST = 600  # Characters. The embedded model reads no more.

_FOUND = 5


class Search(Frozen):
    query: Prose = Field(min_length=1, max_length=LONGEST)


class Entry(Frozen):
    text: Prose = Field(min_length=1, max_length=LONGEST)


def memory_tools(store: MemoryStore, graph: str, outgoing: OutgoingFilter) -> tuple[Tool, EffectTool]:
    def search(case: CaseRow, query: str) -> list[Json]:
        found = store.search(namespace(graph, case.sender), query=query, limit=_FOUND)
        return [{"source": f"memory, from case {item.value['case']}", "text": item.value["text"]} for item in found]

    def may_keep(proposal: Proposal, action: Action, requester: str) -> bool:
        return not outgoing.forbidden(action.args["text"])

    return (
        Tool(
            name=SEARCH_MEMORY,
            tier=0,
            run=search,
            scope=lambda case, query: True,
            description="Search what was remembered for this requester.",
            parameters=Search,
        ),
        EffectTool(
            name=REMEMBER,
            tier=2,
            provider=_Writer(store.db),
            precondition=may_keep,
            caps=lambda *_: [],
            description="Keep one short fact for this requester's later requests.",
            parameters=Entry,
            changes_facts=True,
        ),
    )


@dataclass(frozen=True)
class _Writer:
    db: Database
    timeout = timedelta(0)
    key_lifetime = timedelta.max  # An entry's id is its effect's.
    polled = False

    def send(self, effect: Effect) -> Receipt:
        text = effect.action.args["text"]
        with self.db.write() as tx:
            case = tx.cases.get(effect.case, lock=True)
            scope = {"graph": case.graph, "owner": case.sender}
            if same := tx.memory.where(**scope, text=text):
                return Receipt(state=EffectState.SUCCEEDED, reference=same[0].id, detail="It is in memory.")
            grant = tx.proposals.of(case.id)[effect.proposal - 1].grant
            assert grant
            tx.memory.add(Memory(id=effect.id, **scope, text=text, case=case.id, by=grant.by, created_at=tx.now))
        return Receipt(state=EffectState.SUCCEEDED, reference=effect.id, detail="It is in memory.")

    def find(self, effect: Effect) -> Receipt | None:
        with self.db.read() as tx:
            kept = tx.memory.where(id=effect.id)
        return Receipt(state=EffectState.SUCCEEDED, reference=effect.id, detail="It is in memory.") if kept else None
