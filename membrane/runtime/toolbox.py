"""The part of the kit with which a graph declares its tools."""

from collections.abc import Callable, Mapping
from datetime import timedelta
from typing import Literal, TypeVar

from membrane.nodes.services import GraphServices
from membrane.state.settings import Limits
from membrane.tools.connectors import Connectors
from membrane.tools.declared import ActionSpec, Check, Function, declared_action, declared_tool
from membrane.tools.mcp import mcp_tools
from membrane.tools.memory import REMEMBER, SEARCH_MEMORY, memory_tools
from membrane.tools.tiers import EffectTool, Tool

F = TypeVar("F", bound=Function)


class Toolbox:
    def __init__(self, services: GraphServices, connectors: Connectors) -> None:
        self.connectors = connectors
        self.settings = services.settings
        self.tools = services.executor.tools  # By name.
        self._services = services

    def tool(
        self, *, scope: Check, tier: Literal[0, 1] = 0, undo: Callable[..., object] | None = None
    ) -> Callable[[F], F]:
        """Declares a function or LangChain tool that only observes (0) or can be undone (1), and returns JSON.

        `scope(requester, **arguments)` says whether the requester may touch what the arguments name.
        `undo(result, **arguments)` runs once if a person rejects or dismisses the case.
        """

        def declare(function: F) -> F:
            self.register(declared_tool(function, tier=tier, scope=scope, undo=undo))
            return function

        return declare

    def action(
        self,
        *,
        tier: Literal[2, 3],
        precondition: Check,
        read_back: Callable[..., object] | None = None,
        timeout: float | timedelta = 60,
        key_lifetime: float | timedelta = 0,
        unique: Callable[..., object] | None = None,
        credential: Callable[..., object] | None = None,
        auto_limit: Mapping[str, str] | None = None,
        daily_limit: Mapping[str, str] | None = None,
        customer_limit: Mapping[str, str] | None = None,
        customer_limit_days: int = 30,
    ) -> Callable[[F], F]:
        """Declares a function or LangChain tool that is consequential (2) or irreversible (3). It happens at most once.

        `precondition(requester, **arguments)` is checked just before; with an `earlier` parameter, it also gets the
        actions ahead of it in the proposal. After a crash, `read_back(key, **arguments)` says whether it happened. If
        it says no for `timeout` seconds, or isn't given, a person is asked, unless the provider honours keys for
        `key_lifetime` seconds: then the function is called again. With a `key` parameter, it gets that same key.

        No two cases do it for the same `unique(**arguments)`. Tier 3, and any action with money, needs a person unless
        that money is within `auto_limit` and the caps. `credential(key, **arguments)` makes a secret for this one call.
        """
        caps = {"daily_limit": daily_limit or {}, "customer_limit": customer_limit or {}}
        limits = {"auto_limit": auto_limit, **caps, "customer_limit_days": customer_limit_days}
        spec = ActionSpec(
            tier=tier,
            precondition=precondition,
            read_back=read_back,
            limits=None if auto_limit is None else Limits.model_validate(limits),
            timeout=_span(timeout),
            key_lifetime=_span(key_lifetime),
            unique=unique,
            credential=credential,
        )

        def declare(function: F) -> F:
            self.register(declared_action(function, spec, graph=self._services.graph, zone=self.settings.shop.timezone))
            return function

        return declare

    def memory(self) -> tuple[str, str]:
        """Declares a tool that searches what this graph remembers for the requester, and an action that adds to it."""
        self.register(*memory_tools(self.connectors.store(), self._services.graph, self._services.outgoing))
        return SEARCH_MEMORY, REMEMBER

    def mcp(self) -> tuple[list[str], list[str]]:
        """Declares what the home's MCP servers give this graph. Returns the names of the tools, and of the actions."""
        self.register(*(found := list(mcp_tools(self.connectors, self._services.graph))))
        return [tool.name for tool in found if not tool.tier], [tool.name for tool in found if tool.tier]

    def register(self, *tools: Tool | EffectTool) -> None:
        """Declares the tools of one of Membrane's own connectors, such as those that read and refund orders."""
        self._services.executor.register(*tools)


def _span(seconds: float | timedelta) -> timedelta:
    return seconds if isinstance(seconds, timedelta) else timedelta(seconds=seconds)
