"""The tools of the MCP servers that a home names, through LangChain's own adapter."""

import re
from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import dataclass
from datetime import timedelta
from functools import partial
from typing import Any, cast

from langchain_core._api import suppress_langchain_beta_warning
from langchain_core.messages import ToolMessage
from pydantic import BaseModel

from membrane import extras
from membrane.errors import ConfigError, Outage
from membrane.state.base import Json, storable
from membrane.state.case import CaseRow
from membrane.state.proposal import Effect, EffectState, Receipt
from membrane.state.settings import McpServer
from membrane.tools.awaiting import finished
from membrane.tools.breaker import Breaker
from membrane.tools.connectors import Connectors
from membrane.tools.declared import kept
from membrane.tools.tiers import Declined, EffectTool, Tool, Uncertain

_LONGEST = 50_000  # Characters of a result.


def mcp_tools(home: Connectors, graph: str) -> Iterator[Tool | EffectTool]:
    """Each is called SERVER_TOOL."""
    for name, settings in home.settings.mcp.items():
        if graph not in settings.graphs:
            continue
        server = home.once(f"mcp:{name}:{settings}", partial(_start, home, name, settings), lasting=True)
        for tool, tier in settings.tools.items():
            if tool not in server.tools:
                raise ConfigError(f"The MCP server {name} has no tool {tool!r}. It has: {', '.join(server.tools)}.")
            shared: Json = {
                "name": re.sub(r"\W", "_", f"{name}_{tool}"),
                "description": server.tools[tool].description[:1000],
                "parameters": server.parameters(tool, settings.writes),
            }
            if tier == 0:  # The web changes all the time, so what it showed is not held against a grant.
                yield Tool(**shared, tier=0, run=partial(server.observe, tool), scope=_any, same=_any)
            else:
                provider = _Action(server, tool, timedelta(seconds=settings.timeout))
                yield EffectTool(**shared, tier=tier, provider=provider, precondition=_any, changes_facts=True)


def _any(*_: object, **__: object) -> bool:
    return True


def _start(home: Connectors, name: str, settings: McpServer) -> "_Server":
    return home.keep_open(closing(_Server(home, name, settings)))


class _Server:
    def __init__(self, home: Connectors, name: str, settings: McpServer) -> None:
        extras.require("mcp", f"[mcp.{name}]")
        from fastmcp.client import Client
        from fastmcp.client.transports import StdioTransport

        with suppress_langchain_beta_warning():  # It is ours to heed, and not the operator's.
            from langchain.mcp import MCPAdapter
        self._name, self._breaker, self._mask = name, Breaker(f"The MCP server {name}"), home.outgoing().masked
        env = {variable: home.secret(variable, f"[mcp.{name}]") for variable in settings.env}
        log = home.home.storage / f"mcp-{name}.log"
        log.parent.mkdir(exist_ok=True)
        target: Any = settings.url or StdioTransport(
            settings.command[0], [*settings.command[1:]], env=env, cwd=str(home.folder), log_file=log
        )
        token = settings.token_env and home.secret(settings.token_env, f"[mcp.{name}]")
        limits: Json = {"timeout": settings.timeout, "init_timeout": settings.timeout}
        self._adapter = MCPAdapter(Client(target, auth=token, elicitation_handler=_nobody_to_ask, **limits))
        try:
            self.tools = {tool.name: tool for tool in finished(self._adapter.list_tools())}
        except Exception as error:
            with suppress(Exception):
                self.close()
            where = f" Its own words are in {log}." * bool(settings.command)
            raise ConfigError(self._mask(f"The MCP server {name} can't be used: {error}.{where}")) from None

    def close(self) -> None:
        client: Any = self._adapter.client
        finished(client.close())

    def parameters(self, tool: str, writes: tuple[str, ...]) -> type[BaseModel]:
        from membrane.tools.mcp_arguments import arguments_of  # Its libraries come with the [mcp] extra.

        written = [each.removeprefix(f"{tool}.") for each in writes if each.startswith(f"{tool}.")]
        return arguments_of(f"{self._name}_{tool}", self._schema(tool), written)

    def _schema(self, tool: str) -> Json:
        return cast(Json, self.tools[tool].args_schema)

    def observe(self, tool: str, case: CaseRow, /, **arguments: object) -> object:
        return self.call(tool, arguments, Declined)

    def call(self, tool: str, arguments: Json, failure: type[Exception]) -> object:
        """An error may come after some of the work, so only a server that was never reached has done nothing."""
        answer: ToolMessage = self._breaker.call(lambda: finished(self._call(tool, arguments)))
        text = self._mask(answer.text[:_LONGEST])
        if answer.status == "error":
            raise failure(text[:1000])
        data = (answer.artifact or {}).get("structured_content")
        data = data["result"] if isinstance(data, dict) and data.keys() == {"result"} else data
        is_plain = isinstance(data, dict | list) and self._mask(str(data)) == str(data)
        return (kept(data) if is_plain else None) or storable(text)

    async def _call(self, tool: str, arguments: Json) -> Any:
        try:
            await self._adapter.__aenter__()
        except Exception as error:
            raise Outage(self._mask(f"The MCP server {self._name} can't be reached: {error}")) from None
        try:
            given = dict.fromkeys(self._schema(tool).get("required", ()))  # One that may be null must still be sent.
            given |= {name: value for name, value in arguments.items() if value is not None}
            return await self.tools[tool].ainvoke({"type": "tool_call", "id": "1", "name": tool, "args": given})
        finally:
            await self._adapter.__aexit__(None, None, None)


@dataclass
class _Action:
    server: _Server
    tool: str
    timeout: timedelta
    key_lifetime: timedelta = timedelta(0)
    polled: bool = False

    def send(self, effect: Effect) -> Receipt:
        result = self.server.call(self.tool, effect.action.args, Uncertain)
        return Receipt(state=EffectState.SUCCEEDED, detail=str(result)[:300], result=result)

    def find(self, effect: Effect) -> None:
        return None


async def _nobody_to_ask(*_: object) -> Any:
    from fastmcp.client.elicitation import ElicitResult

    return ElicitResult(action="decline")
