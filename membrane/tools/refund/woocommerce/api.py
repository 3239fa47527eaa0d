"""The connection: signing in, paging, and what each failure says about whether anything was done."""

import math
import time
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from typing import Any

import httpx
from oauthlib import oauth1

from membrane.deadline import TimeUp, within
from membrane.errors import Outage
from membrane.state.base import Json
from membrane.state.refund.settings import WooCommerce
from membrane.tools.breaker import Breaker
from membrane.tools.tiers import Declined, Uncertain

KEY, SECRET = "WOOCOMMERCE_CONSUMER_KEY", "WOOCOMMERCE_CONSUMER_SECRET"

PER_PAGE = 100  # The most that it gives.
_KEPT_FOR = 60  # Seconds, for what seldom changes.
_MOST_KEPT = 1000
_BLOCKED = (
    "Something other than WooCommerce answers at {url}/wp-json/ ({status}). Choose any permalinks but Plain in "
    "WordPress's settings, and let that route pass any security plugin, firewall or password."
)
_CAUSES = {
    "rest_no_route": "WordPress answers, but has no WooCommerce API. Activate the plugin, or unblock its routes.",
    "woocommerce_rest_authentication_error": f"Check {KEY} and {SECRET}. The key needs the permission Read/Write.",
    "woocommerce_rest_cannot": (
        "The key's user must be a shop manager or an administrator. If it is, the web server may be dropping the "
        "Authorization header, or WordPress may not know that it is behind HTTPS."
    ),
    **dict.fromkeys(("invalid_username", "incorrect_password"), f"Check {KEY} and {SECRET}."),
}


class TooMany(ValueError):
    """A list has more pages than are worth reading."""


class Api:
    def __init__(self, settings: WooCommerce, key: str, secret: str) -> None:
        self.timeout, self.url = settings.timeout, settings.url.rstrip("/")
        self._key, self._secret = key, secret
        self._kept: dict[str, tuple[float, Any]] = {}
        self._breaker = Breaker("WooCommerce")
        self._http = httpx.Client(timeout=settings.timeout)

    def close(self) -> None:
        self._http.close()

    def read(self, path: str, **query: object) -> Any:
        """None if there is no such thing. Any other failure is an `Outage`, which shows nothing."""

        def read() -> Any:
            try:
                return self._call("GET", path, query, None, math.inf)
            except (Declined, Uncertain) as error:
                raise Outage(str(error)) from None

        return self._breaker.call(read, tries=3)

    def read_lately(self, path: str, **query: object) -> Any:
        """The same, but perhaps as it was a minute ago."""
        name = f"{path} {query}"
        until, found = self._kept.get(name, (-math.inf, None))
        if time.monotonic() > until:
            found = self.read(path, **query)
            if len(self._kept) >= _MOST_KEPT:
                self._kept.clear()
            self._kept[name] = time.monotonic() + _KEPT_FOR, found
        return found

    def forget_what_was_read(self) -> None:
        self._kept.clear()

    def pages(self, path: str, *, most: int = 10, **query: object) -> Iterator[Json]:
        """All of a list. It ignores a filter that it doesn't know, so check what comes. Raises `TooMany`."""
        for page in range(1, most + 1):
            found = self.read(path, per_page=PER_PAGE, page=page, **query) or []
            yield from found
            if len(found) < PER_PAGE:
                return
        raise TooMany(f"WooCommerce lists more than {most * PER_PAGE:,} of them")

    def setting(self, name: str) -> str:
        """Such as "general/woocommerce_calc_taxes". Empty if this version has none of that name."""
        return str((self.read_lately(f"settings/{name}") or {}).get("value", ""))

    def write(self, method: str, path: str, body: Json, *, start_by: float = math.inf) -> Any:
        """One try, since nothing there is idempotent. It isn't begun after `start_by` (`time.monotonic`)."""
        return self._breaker.call(lambda: self._call(method, path, {}, body, start_by))

    def _call(self, method: str, path: str, query: Json, body: Json | None, start_by: float) -> Any:
        if time.monotonic() > start_by:
            raise Outage("WooCommerce was too slow, so nothing was sent.")
        response = self._send(method, httpx.URL(f"{self.url}/wp-json/wc/v3/{path}", params=query), body)
        status, answer = response.status_code, _json_of(response)
        code = str(answer.get("code", "")) if isinstance(answer, dict) and status >= 400 else ""
        if response.is_success and isinstance(answer, dict | list):
            return answer
        if response.is_redirect:
            there = response.next_request.url.copy_with(query=None) if response.next_request else "another address"
            raise Outage(f"The shop sends its API's calls on to {there}. Check url under [woocommerce].")
        if not code:
            if status < 400 and method != "GET":
                raise Uncertain(f"WooCommerce answered {status}, with nothing that can be read.")
            if status < 500 and status not in (408, 429):
                raise Outage(_BLOCKED.format(url=self.url, status=status))
            raise (
                Outage("The shop is throttling its API.")
                if status == 429
                else Uncertain(f"The shop answered {status}.")
            )
        said = f"WooCommerce answered {status}: {answer.get('message')}".replace(self._secret, "…")[:300]
        cause = next((cause for start, cause in _CAUSES.items() if code.startswith(start)), None)
        if cause and status in (401, 403, 404):
            raise Outage(f"{said} {cause}")
        if status in (401, 403, 429):
            raise Outage(f"{said} A security plugin or a firewall may be blocking the API.")
        if method == "GET" and (status == 404 or code.endswith("invalid_id")):
            return None
        raise Declined(said) if status < 500 else Uncertain(said)

    def _send(self, method: str, url: httpx.URL, body: Json | None) -> httpx.Response:
        """No message of httpx's is passed on, since one can quote the key."""
        signed_in: Json = {"auth": (self._key, self._secret)}
        if url.scheme == "http" and self._key.startswith("ck_"):  # There it takes its own keys only as a signature.
            signer = oauth1.Client(self._key, self._secret, signature_method="HMAC-SHA256", signature_type="QUERY")
            url, signed_in = httpx.URL(signer.sign(str(url), method)[0]), {}
        try:
            return within(2 * self.timeout, lambda: self._http.request(method, url, json=body, **signed_in))
        except (httpx.ConnectError, httpx.ConnectTimeout, httpx.PoolTimeout) as error:
            advice = "Its certificate isn't trusted" if "CERTIFICATE" in str(error) else "Check url and the network"
            raise Outage(f"{url.host} can't be reached. {advice}.") from None
        except (httpx.HTTPError, TimeUp):
            raise Uncertain("WooCommerce did not answer.") from None


def _json_of(response: httpx.Response) -> Any:
    try:
        return response.json()
    except ValueError:
        return None


def meta_of(shown: Json, key: str) -> str:
    return next((str(each["value"]) for each in shown.get("meta_data") or () if each["key"] == key), "")


def dated(*, after: datetime, before: datetime | None = None) -> Json:
    """The query for a list from that second on."""
    bounds = {"after": after - timedelta(seconds=1), "before": before}
    return {name: f"{at.astimezone(UTC):%Y-%m-%dT%H:%M:%S}" for name, at in bounds.items() if at} | {
        "dates_are_gmt": "true"
    }
