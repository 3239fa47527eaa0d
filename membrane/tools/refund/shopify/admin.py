"""The connection: tokens, throttling, and what each failure says about whether anything was done."""

import math
import time
from collections.abc import Callable
from threading import Lock
from typing import Any

import httpx

from membrane.deadline import TimeUp, within
from membrane.errors import Outage, Withheld
from membrane.state.base import Json
from membrane.state.refund.settings import Shopify
from membrane.tools.breaker import Breaker
from membrane.tools.refund.shopify import queries
from membrane.tools.tiers import Declined, Uncertain

SIXTY_DAYS = "Without the scope read_all_orders, Shopify shows only the last 60 days of orders."
NO_EMAILS = (
    "Shopify withholds customers' email addresses from this app, so no order can be matched to its customer. "
    "Give the app access to them. On a plan that doesn't allow that, such as Basic, use an export under [orders]."
)

_TRIES = 4  # For one call that is throttled, or whose token has just been revoked.
_LONGEST_WAIT = 10  # Seconds. The smallest plan earns the dearest query's points in this time.
_REFUSALS = {
    402: "The store is frozen until its bill is paid.",
    403: "Give the app the scope write_orders, and access to customers' email addresses.",
    404: "Check store under [shopify].",
    423: "The store is locked. Ask Shopify's support.",
    429: "It is throttling this app.",
}


def scopes(data: Json) -> set[str]:
    """Whoever may write may also read."""
    granted = {scope["handle"] for scope in data["currentAppInstallation"]["accessScopes"]}
    return granted | {scope.replace("write_", "read_") for scope in granted}


class Admin:
    def __init__(self, settings: Shopify, secret: str, clock: Callable[[], float] = time.monotonic) -> None:
        self.timeout = settings.timeout
        self._client_id = settings.client_id
        self._secret = secret
        self._clock = clock
        self._token, self._renew_at = ("", -math.inf) if settings.client_id else (secret, math.inf)
        self._renewing = Lock()
        self._breaker = Breaker("Shopify")
        self._http = httpx.Client(base_url=settings.api_base or f"https://{settings.store}", timeout=settings.timeout)

    def close(self) -> None:
        self._http.close()

    def read(self, query: str, /, **variables: object) -> Json:
        """Every failure is an `Outage`: a refused read doesn't show that there is nothing to read."""

        def read() -> Json:
            try:
                return self._call(query, variables, math.inf)
            except (Declined, Uncertain) as error:
                raise Outage(str(error)) from None

        return self._breaker.call(read, tries=3)

    def write(self, mutation: str, *, start_by: float, **variables: object) -> Json:
        """Repeats only what Shopify turned away unread, and starts nothing after `start_by` (`time.monotonic`)."""
        return self._breaker.call(lambda: self._call(mutation, variables, start_by))

    def _call(self, query: str, variables: Json, start_by: float) -> Json:
        refused = None
        wait = 0.0
        for _ in range(_TRIES):
            time.sleep(wait)
            token = self._fresh_token(refused)
            if time.monotonic() > start_by:
                raise Outage("Shopify was too slow, so nothing was sent.")
            status, body = self._post(
                f"/admin/api/{queries.VERSION}/graphql.json",
                json={"query": query, "variables": variables},
                headers={"X-Shopify-Access-Token": token},
            )
            if status == 401 and self._client_id and not refused:
                refused = token
            elif status == 200 and _codes(body) == {"THROTTLED"} and not body.get("data"):
                wait = _time_to_refill(body)
            else:
                return self._data(status, body, token)
        raise Outage(f"Shopify did not take the call. {_REFUSALS[429]}")

    def _data(self, status: int, body: Json, token: str) -> Json:
        # Shopify grants postal addresses apart from the rest. An app without them still reads and refunds orders.
        fatal = [e for e in body.get("errors") or () if not (isinstance(e, dict) and _withholds(e, "shippingAddress"))]
        if status == 200 and body.get("data") and not fatal:
            return dict(body["data"])
        if status == 401:
            variable = "SHOPIFY_CLIENT_SECRET" if self._client_id else "SHOPIFY_ACCESS_TOKEN"
            raise Outage(f"Shopify does not accept the token. Check {variable}, and that the app is installed.")
        if status in _REFUSALS:
            raise Outage(f"Shopify answered {status}. {_REFUSALS[status]}")
        errors = body.get("errors") or "nothing that can be read"
        said = " ".join(str(error.get("message")) for error in _errors(body)) or str(errors)
        text = f"Shopify answered {status}: {said}".replace(token, "…").replace(self._secret, "…")[:300]
        if any(_withholds(error, "email") for error in _errors(body)):
            raise Withheld(NO_EMAILS)
        if _codes(body) == {"ACCESS_DENIED"} and not any((body.get("data") or {}).values()):
            raise Outage(f"{text} {_REFUSALS[403]}")
        raise Declined(text) if status in (400, 422) else Uncertain(text)

    def _fresh_token(self, refused: str | None) -> str:
        with self._renewing:
            if self._token == refused or self._clock() >= self._renew_at:
                form = {"grant_type": "client_credentials", "client_id": self._client_id, "client_secret": self._secret}
                try:
                    status, body = self._post("/admin/oauth/access_token", data=form)
                except Uncertain as error:
                    raise Outage(str(error)) from None
                if status != 200 or not body.get("access_token"):
                    remedy = "Check client_id and SHOPIFY_CLIENT_SECRET, and that the app is installed."
                    raise Outage(f"Shopify gave no token ({status}). {remedy if status < 429 else 'It may be down.'}")
                self._token = body["access_token"]
                self._renew_at = self._clock() + 0.9 * float(body.get("expires_in") or math.inf)
            return self._token

    def _post(self, path: str, **request: Any) -> tuple[int, Json]:
        """No message of httpx's is passed on, since one can quote a header."""
        try:
            response = within(2 * self.timeout, lambda: self._http.post(path, **request))
        except (httpx.ConnectError, httpx.ConnectTimeout, httpx.PoolTimeout):
            raise Outage(f"{self._http.base_url.host} can't be reached. Check [shopify] and the network.") from None
        except (httpx.LocalProtocolError, UnicodeEncodeError):
            raise Outage("The call to Shopify can't be written. Check the token for stray characters.") from None
        except (httpx.HTTPError, TimeUp):
            raise Uncertain("Shopify did not answer.") from None
        try:
            body = response.json()
        except ValueError:
            body = None
        return response.status_code, body if isinstance(body, dict) else {}


def _errors(body: Json) -> list[Json]:
    """Outside GraphQL proper, `errors` is a string or a mapping."""
    return [error for error in body.get("errors") or () if isinstance(error, dict)]


def _withholds(error: Json, field: str) -> bool:
    denied = (error.get("extensions") or {}).get("code") == "ACCESS_DENIED"
    return denied and field in (error.get("path") or ())


def _codes(body: Json) -> set[str | None]:
    return {(error.get("extensions") or {}).get("code") for error in _errors(body)}


def _time_to_refill(body: Json) -> float:
    try:
        cost = body["extensions"]["cost"]
        bucket = cost["throttleStatus"]
        wait = float(cost["requestedQueryCost"] - bucket["currentlyAvailable"]) / float(bucket["restoreRate"])
    except (KeyError, TypeError, ZeroDivisionError):
        return 1
    return min(max(wait, 0), _LONGEST_WAIT)
