"""The mailbox owner's consent. Its tokens stay in one file of the home, which only the home's owner can read."""

import json
import os
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from filelock import FileLock

from membrane import extras
from membrane.deadline import within
from membrane.errors import ConfigError, MembraneError, Outage, SignedOut
from membrane.state.base import Json
from membrane.state.settings import OAuth
from membrane.tools.oauth.vendors import Google, Microsoft, Vendor, Visit, Withdrawn

T = TypeVar("T")

_REMEDY = "No mail is read or sent until somebody runs `membrane sign-in`."
_DEADLINE = 60


class Consent:
    def __init__(self, settings: OAuth, secret: str, folder: Path, storage: Path) -> None:
        verify = str(folder / settings.ca_file) if settings.ca_file else True
        extras.require("oauth", "[oauth]")
        self._vendor: Vendor = (Microsoft if settings.provider == "microsoft" else Google)(settings, secret, verify)
        self._name = settings.provider.title()
        self._app = [settings.provider, settings.client_id]
        self._file = storage / "oauth.json"
        self._lock = FileLock(storage / "locks" / "oauth")  # A renewal may replace the lasting token.

    def sign_in(self, user: str, back_to: str, visit: Visit) -> None:
        try:
            kept = self._reaching(lambda: self._vendor.sign_in(user, back_to, visit))
        except (Outage, Withdrawn) as error:
            raise ConfigError(f"Nobody was signed in. {error}") from None
        with self._lock:
            self._store({"kept": kept})

    def token(self, *, renew: bool = False) -> str:
        """`renew` is for a token that a server has refused. It shows whether the consent has been withdrawn."""
        if not self._file.exists():
            raise SignedOut(f"Nobody has signed in to the mailbox at {self._name}. {_REMEDY}")
        with self._lock:
            stored = self._stored()
            if "kept" in stored:
                try:
                    ask = lambda: self._vendor.token(stored["kept"], renew=renew)  # noqa: E731
                    token, kept = self._reaching(lambda: within(_DEADLINE, ask))
                except Withdrawn as error:
                    self._store(stored := {"lapsed": str(error)})
                else:
                    if kept != stored["kept"]:
                        self._store({"kept": kept})
                    return token
        raise SignedOut(f"The mailbox's sign-in has lapsed. {stored['lapsed'].rstrip('.')}. {_REMEDY}")

    def account(self) -> str | None:
        """Who has signed in, where that need not be the mailbox's own user."""
        kept = self._stored().get("kept")
        return self._vendor.account(kept) if kept else None

    def _reaching(self, call: Callable[[], T]) -> T:
        try:
            return call()
        except MembraneError:
            raise
        except (OSError, ValueError, RuntimeError) as error:
            raise Outage(f"The sign-in at {self._name} failed: {error}. Check [oauth]."[:500]) from None

    def _stored(self) -> Json:
        try:
            stored: Json = json.loads(self._file.read_bytes())
        except (OSError, ValueError):
            return {"lapsed": f"{self._file.name} can't be read"}
        return stored if stored.get("app") == self._app else {"lapsed": "It was for another provider or client_id"}

    def _store(self, what: Json) -> None:
        draft = self._file.with_suffix(".new")
        with open(draft, "w", opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
            json.dump(what | {"app": self._app}, file)
        draft.replace(self._file)
