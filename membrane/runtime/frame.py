"""The steps that every graph shares: it begins at `take`, and what it drafts goes through the gate to the executor."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Literal, get_args, get_type_hints

from langgraph.graph import END, START

from membrane.nodes.act import act, close, read_back
from membrane.nodes.definition import Builder
from membrane.nodes.gate import gate
from membrane.nodes.permit import permit, refer
from membrane.nodes.sealing import NodeMaker
from membrane.nodes.services import Node
from membrane.nodes.take import take
from membrane.state.graph import CaseState, Stage
from membrane.state.surface import Powers

NAMED = ("take", "decline", "refer", "permit", "gate", "read_back", "reply", "close")  # The shell knows these by name.

# A step's name, or a router whose return type is a `Literal` of the names that it can choose.
Start = str | Callable[[CaseState], str]


@dataclass(frozen=True, kw_only=True)
class Frame:
    """Those steps, and the routers that lead from one to the next."""

    take: Node  # Stores the request, and builds the state from the case's rows.
    decline: Node  # Drafts the denial that a person has asked for.
    refer: Node  # Leaves the case to a person.
    permit: Node  # Stores the proposal, and asks the standing rule for a grant.
    gate: Node  # Calls `interrupt()`, and so waits for a person.
    act: Node  # Does the granted actions, up to the last irreversible one.
    read_back: Node  # Asks the providers what became of them.
    reply: Node  # Does the rest.
    close: Node  # Gives the case the status that its ledger bears out.

    @classmethod
    def of(cls, nodes: NodeMaker, *, decline: Node) -> "Frame":
        return cls(
            take=nodes.unsealed(take, Powers(role="take")),
            decline=decline,
            refer=nodes.step(refer, Powers(role="refer")),
            permit=nodes.step(permit, Powers(role="permit")),
            gate=nodes.step(gate, Powers(role="gate")),
            act=nodes.step(act, Powers(role="act", tier=3)),
            read_back=nodes.step(read_back, Powers(role="settle")),
            reply=nodes.step(act, Powers(role="act", tier=2)),
            close=nodes.step(close, Powers(role="settle")),
        )

    def add_to(self, graph: Builder, *, start: Start, drafts: Sequence[str], act: str) -> None:
        """`graphs/refund.py` draws the same edges one by one."""
        for name in NAMED:
            graph.add_node(name, getattr(self, name))
        graph.add_node(act, self.act)

        onward: dict[Hashable, str] = {"wait": "gate", "act": act, "rest": "close"}
        graph.add_edge(START, "take")

        def after_take(state: CaseState) -> str:
            way = self.after_take(state)
            return start(state) if way == "decide" and callable(start) else way

        deciding: dict[Hashable, str]
        if isinstance(start, str):
            deciding = {"decide": start}
        else:
            deciding = {name: name for name in get_args(get_type_hints(start)["return"])}
        graph.add_conditional_edges("take", after_take, {**deciding, "decline": "decline", "refer": "refer", **onward})
        for draft in drafts:
            graph.add_conditional_edges(
                draft, self.once_drafted, {"proposal": "permit", "refer": "refer", "rest": "close"}
            )
        graph.add_edge("decline", "permit")
        graph.add_edge("refer", "gate")
        graph.add_conditional_edges("permit", self.by_stage, {"decide": "take", **onward})
        graph.add_conditional_edges("gate", self.by_stage, {"decide": "take", **onward})
        graph.add_conditional_edges(act, self.by_grant, {"stale": "take", "valid": "read_back"})
        graph.add_edge("read_back", "reply")
        graph.add_conditional_edges("reply", self.by_grant, {"stale": "take", "valid": "close"})
        graph.add_conditional_edges("close", self.after_close, {"trouble": "gate", "rest": END})

    @staticmethod
    def after_take(state: CaseState) -> Stage | Literal["decline", "refer"]:
        if state["stage"] != "decide":
            return state["stage"]
        if (state.get("answer") or {}).get("rejects"):
            return "decline"
        return "refer" if state.get("referral") else "decide"

    @staticmethod
    def once_drafted(state: CaseState) -> Literal["refer", "proposal", "rest"]:
        """A step that has ended its case leaves neither a referral nor a proposal."""
        return "refer" if state.get("referral") else "proposal" if state.get("proposal") else "rest"

    @staticmethod
    def by_stage(state: CaseState) -> Stage:
        """It is "decide" when the case must be decided anew: a person changed it, or its grant went stale."""
        return state["stage"]

    @staticmethod
    def by_grant(state: CaseState) -> Literal["stale", "valid"]:
        return "stale" if state["stage"] == "decide" and not state["what_if"] else "valid"

    @staticmethod
    def after_close(state: CaseState) -> Literal["trouble", "rest"]:
        return "trouble" if state["stage"] == "wait" else "rest"
