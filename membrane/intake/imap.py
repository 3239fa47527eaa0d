"""A live mailbox, over IMAP with TLS. It is opened read-only, so no mail is ever marked as read."""

import ssl
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import date
from functools import partial
from typing import Any

from imapclient import IMAPClient
from imapclient.exceptions import IMAPClientError, LoginError

from membrane.deadline import hang_up, within
from membrane.errors import Outage
from membrane.state.base import digest
from membrane.state.settings import Imap

_HEADERS = "HEADER.FIELDS (MESSAGE-ID FROM DATE SUBJECT)"
_AT_ONCE = 500


class Folder:
    def __init__(self, client: Any, name: str, seconds: float) -> None:
        self._client = client
        self._seconds = seconds
        # While this stays the same, a UID names one mail for ever, and newer mail has higher ones.
        self.validity = int(self._ask(client.select_folder, name, readonly=True)[b"UIDVALIDITY"])

    def after(self, uid: int) -> list[int]:
        """A range that ends in `*` always includes the last mail, even one below its start."""
        return sorted(found for found in self._ask(self._client.search, ["UID", f"{uid + 1}:*"]) if found > uid)

    def before(self, day: date) -> list[int]:
        return sorted(self._ask(self._client.search, ["BEFORE", day]))

    def fingerprints(self, uids: Sequence[int]) -> Iterator[tuple[int, str]]:
        """A name for each mail that outlives its UID."""
        for start in range(0, len(uids), _AT_ONCE):
            for uid, headers in self._fetch(uids[start : start + _AT_ONCE], f"[{_HEADERS}]"):
                yield uid, digest(sorted(headers.decode("latin-1").split()))[:16]

    def mail(self, uid: int, *, most: int) -> bytes | None:
        """Its first `most` bytes. None if it has just been deleted."""
        return dict(self._fetch([uid], f"[]<0.{most}>")).get(uid)

    def _fetch(self, uids: Sequence[int], section: str) -> list[tuple[int, bytes]]:
        answer = self._ask(self._client.fetch, uids, [f"BODY.PEEK{section}"])
        return sorted((uid, v or b"") for uid, parts in answer.items() for k, v in parts.items() if b"BODY[" in k)

    def _ask(self, command: Callable[..., Any], *args: object, **options: object) -> Any:
        return within(self._seconds, lambda: command(*args, **options))


class Mailbox:
    def __init__(self, settings: Imap, password: str, tls: ssl.SSLContext) -> None:
        self.settings = settings
        self._password = password
        self._tls = tls

    @contextmanager
    def open(self) -> Iterator[Folder]:
        imap = self.settings
        where = f"The mailbox at {imap.host}:{imap.port}"
        client = None
        try:
            connect = partial(IMAPClient, imap.host, imap.port, ssl_context=self._tls, timeout=imap.timeout)
            client = within(imap.timeout, connect)
            # LOGIN can carry only ASCII.
            login = client.login if self._password.isascii() else client.plain_login
            within(imap.timeout, lambda: login(imap.username, self._password))
            yield Folder(client, imap.folder, 4 * imap.timeout)  # One mail may be 35 MB.
        except LoginError:
            raise Outage(f"{where} does not accept {imap.username} with MEMBRANE_IMAP_PASSWORD.") from None
        except ssl.SSLCertVerificationError as error:
            raise Outage(f"{where} can't be trusted ({error.verify_message}). Check host, or set ca_file.") from None
        except (IMAPClientError, OSError, UnicodeError) as error:
            raise Outage(f"{where} can't be read: {error}. Check host, port and folder under [imap].") from None
        finally:
            if client:
                hang_up(client.socket())
                with suppress(OSError):
                    client.shutdown()
