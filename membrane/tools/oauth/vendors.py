"""Each vendor's side: asking for consent, and renewing a token. What they keep between calls is one piece of JSON."""

import json
import warnings
from collections.abc import Callable
from datetime import datetime
from functools import partial
from typing import Any, NamedTuple, Protocol
from urllib.parse import parse_qsl, urlsplit

from membrane.errors import Outage
from membrane.state.base import Json
from membrane.state.settings import OAuth

Visit = Callable[[str], str]  # Has a person open an address, and gives the one that their browser came back to.

_TIMEOUT = 20


class Withdrawn(Exception):
    """Only signing in again will help."""


class Vendor(Protocol):
    def sign_in(self, user: str, back_to: str, visit: Visit) -> Json: ...

    def token(self, kept: Json, *, renew: bool) -> tuple[str, Json]:
        """An access token that is good for some minutes more, and what to keep from now on."""

    def account(self, kept: Json) -> str | None:
        """Who signed in, if the vendor lets one user sign in for another's mailbox."""


class Cloud(NamedTuple):
    """One of Microsoft's clouds. Each knows only its own permissions, which are named after its Exchange."""

    sign_in: str
    exchange: str


_CLOUDS = {
    "global": Cloud("https://login.microsoftonline.com", "https://outlook.office.com"),
    "us": Cloud("https://login.microsoftonline.us", "https://outlook.office365.us"),
    "china": Cloud("https://login.chinacloudapi.cn", "https://partner.outlook.cn"),
}


def cloud_of(settings: OAuth) -> Cloud:
    ending = (urlsplit(settings.server or "").hostname or "").rpartition(".")[2]
    cloud = _CLOUDS[settings.cloud or {"us": "us", "cn": "china"}.get(ending, "global")]
    return Cloud((settings.server or cloud.sign_in).rstrip("/"), cloud.exchange)


class Microsoft:
    _NO_CONSENT = ("access_denied", "consent_required")
    _ASK_AN_ADMIN = (
        'If it asked for approval, an admin must press "Grant admin consent" under the app\'s API permissions.'
    )

    def __init__(self, settings: OAuth, secret: str, verify: str | bool) -> None:
        import msal

        cloud = cloud_of(settings)
        self._scopes = [f"{cloud.exchange}/IMAP.AccessAsUser.All", f"{cloud.exchange}/SMTP.Send"]
        self._new_cache = msal.SerializableTokenCache
        self._app = partial(
            msal.ConfidentialClientApplication if secret else msal.PublicClientApplication,
            settings.client_id,
            client_credential=secret or None,
            authority=f"{cloud.sign_in}/{settings.tenant}",
            instance_discovery=False,
            http_client=_session(verify),
            http_cache={},
        )

    def sign_in(self, user: str, back_to: str, visit: Visit) -> Json:
        app = self._app(token_cache=(cache := self._new_cache()))
        # No hint of the user: a shared mailbox can't sign in, so one of its members does.
        # It warns of a code that comes back in an address. No other kind can be pasted, and PKCE guards it.
        with warnings.catch_warnings(action="ignore"):
            flow = app.initiate_auth_code_flow(self._scopes, redirect_uri=back_to, prompt="select_account")
        said = app.acquire_token_by_auth_code_flow(flow, _query(visit(flow["auth_uri"])))
        if said.get("error") in self._NO_CONSENT:
            raise Withdrawn(f"Microsoft says: {said['error']}. {self._ASK_AN_ADMIN}")
        self._granted(said)
        return dict(json.loads(cache.serialize()))

    def token(self, kept: Json, *, renew: bool) -> tuple[str, Json]:
        (cache := self._new_cache()).deserialize(json.dumps(kept))
        app = self._app(token_cache=cache)
        account = next(iter(app.get_accounts()), None)
        said = app.acquire_token_silent_with_error(self._scopes, account, force_refresh=renew)
        return self._granted(said), json.loads(cache.serialize())

    def account(self, kept: Json) -> str | None:
        (cache := self._new_cache()).deserialize(json.dumps(kept))
        return next((account.get("username") for account in cache.search(cache.CredentialType.ACCOUNT)), None)

    @staticmethod
    def _granted(said: Json | None) -> str:
        if said and "access_token" in said:
            return str(said["access_token"])
        why = str((said or {}).get("error_description") or (said or {}).get("error") or "No token is left.")
        is_final = not said or said.get("error") in ("invalid_grant", "interaction_required")
        raise (Withdrawn if is_final else Outage)(f"Microsoft says: {why.splitlines()[0]}")


class Google:
    _SCOPES = ("https://mail.google.com/",)

    def __init__(self, settings: OAuth, secret: str, verify: str | bool) -> None:
        server, self._verify = (settings.server or "").rstrip("/"), verify
        self._consent_at = f"{server or 'https://accounts.google.com'}/o/oauth2/auth"
        self._client = {"client_id": settings.client_id, "client_secret": secret}
        self._client["token_uri"] = f"{server or 'https://oauth2.googleapis.com'}/token"

    def sign_in(self, user: str, back_to: str, visit: Visit) -> Json:
        from google_auth_oauthlib.flow import Flow
        from oauthlib.oauth2 import OAuth2Error

        client = {"installed": self._client | {"auth_uri": self._consent_at}}
        flow = Flow.from_client_config(client, [*self._SCOPES], redirect_uri=back_to)
        # Google gives a lasting token only along with a consent, and asks for that again only if told to.
        query = urlsplit(visit(flow.authorization_url(prompt="consent", login_hint=user)[0])).query
        try:  # Its library takes only an https address, though it reads nothing but the query.
            flow.fetch_token(authorization_response=f"https://localhost?{query}", verify=self._verify, timeout=_TIMEOUT)
        except (OAuth2Error, Warning) as error:  # It raises the latter if a scope was left unticked.
            raise Outage(f"Google says: {error}") from None
        return self._kept(flow.credentials)

    def token(self, kept: Json, *, renew: bool) -> tuple[str, Json]:
        from google.auth.exceptions import GoogleAuthError
        from google.auth.transport.requests import Request
        from google.oauth2 import credentials

        build: Any = credentials.Credentials
        held = build(**kept | {"expiry": datetime.fromisoformat(kept["expiry"])}, **self._client)
        try:
            if renew or not held.valid:
                held.refresh(Request(_session(self._verify)))
        except GoogleAuthError as error:
            why = str(error.args[0])
            is_final = why.startswith(("invalid_grant", "Reauthentication"))
            raise (Withdrawn if is_final else Outage)(f"Google says: {why}") from None
        return held.token, self._kept(held)

    def account(self, kept: Json) -> None:
        """A mailbox at Google is opened only by its own user."""

    @staticmethod
    def _kept(held: Any) -> Json:
        return {"token": held.token, "refresh_token": held.refresh_token, "expiry": held.expiry.isoformat()}


def _session(verify: str | bool) -> Any:
    import requests

    class Session(requests.Session):
        def request(self, *args: Any, **options: Any) -> requests.Response:
            options.update(timeout=_TIMEOUT, verify=verify)
            return super().request(*args, **options)

    return Session()


def _query(url: str) -> dict[str, str]:
    return dict(parse_qsl(urlsplit(url).query))
