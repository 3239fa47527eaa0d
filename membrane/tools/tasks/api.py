"""`call_api`: one skill for each configured endpoint. A value can fill a URL's path or query, and never its host."""

import json
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Any
from urllib.parse import quote

import httpx
from pydantic_core import to_jsonable_python

from membrane.deadline import TimeUp, within
from membrane.errors import ConfigError, Outage
from membrane.policy.outgoing import OutgoingFilter
from membrane.policy.tasks.skills import CALL_API, slots_of
from membrane.state.base import Json, storable
from membrane.state.case import CaseRow
from membrane.state.proposal import Effect, EffectState, Receipt
from membrane.state.tasks.skills import PLACEHOLDER, Endpoint
from membrane.tools.breaker import Breaker
from membrane.tools.tiers import MOST_KEPT, Declined, EffectTool, Tool, Uncertain


def api_tool(name: str, endpoint: Endpoint, token: Callable[[], str], outgoing: OutgoingFilter) -> Tool | EffectTool:
    api = _Api(name, endpoint, token, outgoing, Breaker(f"The endpoint {name}"))
    described: Any = {
        "name": f"{CALL_API}:{name}",
        "description": endpoint.description or f"Call the API's {name.replace('_', ' ')}.",
        "parameters": slots_of(endpoint.params),
    }
    if endpoint.method == "get":
        return Tool(**described, tier=0, run=api.look_up, scope=lambda case, /, **args: True)
    return EffectTool(**described, precondition=lambda *_: True, tier=endpoint.tier, provider=api, changes_facts=True)


@dataclass
class _Api:
    name: str
    endpoint: Endpoint
    token: Callable[[], str]
    outgoing: OutgoingFilter
    breaker: Breaker
    polled: bool = False
    timeout: timedelta = field(init=False)
    key_lifetime: timedelta = field(init=False)

    def __post_init__(self) -> None:
        self.timeout = timedelta(seconds=4 * self.endpoint.timeout)  # To connect, to write, to wait and to read.
        self.key_lifetime = timedelta(days=self.endpoint.idempotent)

    def look_up(self, case: CaseRow, /, **args: object) -> Json:
        try:
            return self.breaker.call(lambda: self._call(args, {}), tries=2)
        except Uncertain as error:  # It changes nothing, so it may be asked again.
            raise Outage(str(error)) from None

    def send(self, effect: Effect) -> Receipt:
        result = self.breaker.call(lambda: self._call(effect.action.args, {"Idempotency-Key": effect.id}))
        return Receipt(state=EffectState.SUCCEEDED, detail=f"It answered {result['status']}.", result=result)

    def find(self, effect: Effect) -> None:
        """Nothing says how this API can be asked."""

    def _call(self, args: Json, headers: dict[str, str]) -> Json:
        endpoint, who = self.endpoint, f"The endpoint {self.name}"
        unreachable = f"{who} can't be reached. Check its url and its token."
        in_url = {name: _as_text(args[name]) for name in PLACEHOLDER.findall(endpoint.url)}
        if {"", ".", ".."} & set(in_url.values()):
            raise Declined("A part of a URL can't be empty, or only dots.")
        try:
            url = httpx.URL(PLACEHOLDER.sub(lambda match: quote(in_url[match[1]], safe=""), endpoint.url))
            sent = httpx.Headers(headers | ({"Authorization": f"Bearer {self.token()}"} if endpoint.token_env else {}))
        except ConfigError as error:  # Nothing has been sent, which only an `Outage` says.
            raise Outage(str(error)) from None
        except (httpx.InvalidURL, UnicodeError):
            raise Outage(unreachable) from None
        rest = {name: value for name, value in args.items() if name not in in_url}
        in_query = endpoint.method in ("get", "delete")

        def exchange() -> tuple[int, object]:
            with httpx.stream(
                endpoint.method.upper(),
                url.copy_merge_params(rest) if in_query and rest else url,
                json=None if in_query else rest,
                headers={**sent, "Accept-Encoding": "identity"},
                timeout=endpoint.timeout,
                follow_redirects=False,
            ) as response:
                return response.status_code, self._body(response)

        try:
            status, body = within(self.timeout.total_seconds(), exchange)
        except (httpx.ConnectError, httpx.ConnectTimeout, httpx.LocalProtocolError):
            raise Outage(unreachable) from None
        except (httpx.HTTPError, TimeUp):
            raise Uncertain(f"{who} gave no whole answer.") from None
        if status < 300:
            return {"status": status, "body": body}
        said = f"{who} answered {status}. {_as_text(body or '')[:200]}".strip()
        if status < 400:  # After a POST, a redirect may well mean that it was done.
            raise (Declined if endpoint.method == "get" else Uncertain)(f"{who} answered with a redirect ({status}).")
        raise (Outage if status == 429 else Uncertain if status >= 500 or status in (408, 409) else Declined)(said)

    def _body(self, response: httpx.Response) -> object:
        """One that is too long is left out."""
        data, deadline = b"", time.monotonic() + self.endpoint.timeout
        for chunk in response.iter_bytes():
            data += chunk
            if len(data) > MOST_KEPT or time.monotonic() > deadline:
                return None
        text = self.outgoing.masked(data.decode(response.encoding or "utf-8", "replace"))
        try:
            return to_jsonable_python(storable(json.loads(text)), inf_nan_mode="null")
        except (ValueError, RecursionError):
            return storable(text)


def _as_text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
