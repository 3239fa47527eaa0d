"""Which of a mailbox's mails are new. Taking one twice is harmless, since it is then the same case."""

from collections.abc import Callable
from itertools import islice
from typing import TYPE_CHECKING

from membrane.checkpoints.database import Database
from membrane.intake.mail import MAX_MAIL_BYTES
from membrane.state.base import Json, digest

if TYPE_CHECKING:
    from membrane.intake.imap import Folder, Mailbox

MOST_AT_ONCE = 500  # The rest wait for the next poll.


def poll(db: Database, mailbox: "Mailbox", take: Callable[[bytes], object]) -> None:
    """Our place moves past a mail only once `take` has stored it."""
    imap = mailbox.settings
    name = f"mailbox:{digest([imap.host, imap.username, imap.folder])}"
    with db.alone(name), mailbox.open() as folder:
        with db.read() as tx:
            place = tx.home_values.get(name)
        if place is None or (imap.since and place["since"] != str(imap.since)):
            place = _begin(db, name, mailbox, folder)
        # With a new UIDVALIDITY every UID is new, so all is looked at again.
        uids = folder.after(place["uid"] if place["validity"] == folder.validity else 0)
        if not uids:
            return
        with db.read() as tx:
            old = set(tx.home_values.get(f"{name}:old"))
        fresh = (uid for uid, fingerprint in folder.fingerprints(uids) if fingerprint not in old)
        batch = list(islice(fresh, MOST_AT_ONCE))

        def move_past(uid: int) -> None:
            with db.write() as tx:
                tx.home_values.set(name, place | {"validity": folder.validity, "uid": uid})

        for uid in batch:
            if (mail := folder.mail(uid, most=MAX_MAIL_BYTES + 1)) is not None:
                take(mail)
            move_past(uid)
        if not batch:
            move_past(uids[-1])


def _begin(db: Database, name: str, mailbox: "Mailbox", folder: "Folder") -> Json:
    """Notes the mail that was there before we were. No date can: a move to another server may reset them all."""
    since = mailbox.settings.since
    old = folder.before(since) if since else folder.after(0)
    fingerprints = [fingerprint for _, fingerprint in folder.fingerprints(old)]
    place = {"validity": folder.validity, "uid": 0 if since else max(old, default=0), "since": str(since)}
    with db.write() as tx:
        tx.home_values.set(name, place)
        tx.home_values.set(f"{name}:old", fingerprints)
    return place
