"""The `StateGraph` that a kit hands out, and what it may hold."""

from collections.abc import Callable, Collection, Iterator, Mapping
from functools import wraps
from inspect import isroutine
from typing import Any, Self

from langgraph.channels import BinaryOperatorAggregate, LastValue
from langgraph.graph import StateGraph
from langgraph.pregel import Pregel
from langgraph.types import Send
from pydantic_core import to_jsonable_python

from membrane.checkpoints.arrivals import IMAGINED
from membrane.errors import InputError
from membrane.nodes import branches
from membrane.nodes.services import GraphServices, Node
from membrane.state.graph import BRANCHES
from membrane.state.surface import Powers
from membrane.tools.awaiting import finished

_ONE_JOIN = "Steps that run side by side must each have one plain edge, to the same step."


class KitGraph(StateGraph[Any, Any, Any, Any]):
    """What a router sends to a step is sealed, as state is."""

    services: GraphServices
    powers: Mapping[Node, Powers]

    def add_conditional_edges(self, source: str, path: Any, path_map: Any = None) -> Self:
        def routed(chosen: Any) -> Any:
            if isinstance(chosen, list | tuple) and len(chosen) == 1 and not isinstance(chosen[0], Send):
                return chosen
            return self._sealed(source, chosen) if isinstance(chosen, Send | list | tuple) else chosen

        return super().add_conditional_edges(source, _then(routed, path), path_map)

    def reducers(self) -> branches.Reducers:
        return {k: c for k, c in self.channels.items() if isinstance(c, BinaryOperatorAggregate) and k != BRANCHES}

    def after(self, name: str) -> set[str]:
        """Where its plain edges lead."""
        joins = {end for starts, end in self.waiting_edges if name in starts}
        return joins | {end for start, end in self.edges if start == name}

    def beside(self) -> set[str]:
        return {step for name in self.nodes if len(self.after(name)) > 1 for step in self.after(name)}

    def problems(self, needed: Collection[str]) -> Iterator[str]:
        """Each with its remedy."""
        yield from (f"it has no node {name}" for name in needed if name not in self.nodes)
        for key, channel in self.channels.items():
            if not isinstance(channel, LastValue | BinaryOperatorAggregate):
                yield f"{key} is a {type(channel).__name__}: make it a plain key, or one with a reducer"
            elif isinstance(branches.emptied(self.reducers(), key), set | frozenset | tuple):
                yield f"{key} is stored as JSON: make it a list"
        for name, node in self.nodes.items():
            powers, after = self.powers.get(getattr(node.runnable, "func", None)), self.after(name)  # type: ignore[arg-type]
            if isinstance(node.runnable, Pregel):
                yield f"{name} is a subgraph: invoke it in a kit.step, or make this graph a node of it"
            elif not powers:
                yield f"{name} was not made with kit.step or kit.judge"
            if (ways := bool(after) + len(self.branches.get(name, ()))) != 1:
                yield f"{name} needs one edge, one router, or a place in drafts, and has {ways}"
            if len(after) > 1 and not self._join(after):
                yield f"{name} leads to {' and '.join(sorted(after))}. {_ONE_JOIN}".rstrip(".")
            tiers = [
                getattr(self.services.executor.tools.get(tool), "tier", 0) for tool in (powers.tools if powers else ())
            ]
            if name in self.beside() and powers and (any(tiers) or not powers.decides):
                yield f"{name} runs beside other steps, so it must be a kit.step with only tier 0 tools"
        for starts, end in self.waiting_edges:
            if not any(self.after(name) == set(starts) for name in self.nodes):
                yield f"{end} waits for {' and '.join(starts)}, which one step must lead to with plain edges"

    def _join(self, steps: Collection[str]) -> str | None:
        ways = {tuple(self.after(step)) for step in steps}
        return next((after[0] for after in ways if len(ways) == len(after) == 1), None)

    def _sealed(self, source: str, chosen: Any) -> list[Send]:
        """With nothing to send, the graph goes straight to the step that would have followed."""
        (router,) = self.branches[source].values()
        ends, all_chosen = router.ends or {}, [chosen] if isinstance(chosen, Send) else chosen
        sends = [each if isinstance(each, Send) else Send(ends.get(each, each), None) for each in all_chosen]
        if not (join := self._join([send.node for send in sends] or ends.values())):
            raise InputError(
                f"The router after {source} chose {len(sends)} steps. {_ONE_JOIN} List them as its path_map."
            )
        state = branches.stored_state(["case", "seal"], with_own_writes=True)
        case = None if state["case"] == IMAGINED or not state.get("seal") else self.services.case(state["case"])

        def sealed(step: str, content: object) -> Send:
            unsealed = {"step": step, "content": content}
            return Send(
                step, {branches.SENT: branches.envelope(case, state["seal"], content, step=step) if case else unsealed}
            )

        return [sealed(send.node, {"sent": to_jsonable_python(send.arg)}) for send in sends] or [sealed(join, {})]


def _then(after: Callable[[Any], Any], router: Any) -> Any:
    """It keeps the router's name and annotations, which LangGraph reads."""
    if not isroutine(router):
        return router

    @wraps(router)
    def route(*args: Any, **kwargs: Any) -> Any:
        return after(finished(router(*args, **kwargs), "steps"))

    return route
