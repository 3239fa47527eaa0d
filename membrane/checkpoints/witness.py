"""A home works with its database only while that knows all that the home has done.

Two journals bear witness. The one in the home says which database is the home's. The one in the user's folder for
state outlives the home, so it also shows when a whole home has been put back, or a copy of it has been at work.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from datetime import datetime
from threading import Lock

from platformdirs import user_state_path
from sqlalchemy import bindparam, func, insert, select, update

from membrane.checkpoints import tables as t
from membrane.checkpoints.home_values import LEDGER, PAUSED, SLIDER, HomeValues, has_cases
from membrane.checkpoints.identity import LedgerIdentity, Owner
from membrane.checkpoints.journal import Journal, Position
from membrane.checkpoints.lost import Lost
from membrane.checkpoints.session import Session
from membrane.checkpoints.users import Users
from membrane.errors import DatabaseError
from membrane.private import make_private
from membrane.state.base import digest
from membrane.state.journal import Gap, JournalLine

OLDER = "Its database is older than what it has already done."
COPIED = "Its database is a copy from elsewhere, and the original may have gone on working."
MOVED = (
    "Its database is a copy from before `membrane backup --move`. If the ledger has gone on in another database, name "
    "that one, and don't resume here."
)
MOVED_OUT = "out"  # The name of the line that a move begins with.
RESTORED = "Its database was restored, and something may have happened since the backup."

_COUNT = (
    update(t.journals)
    .where(t.journals.c.id.in_([bindparam("one"), bindparam("other")]))
    .values(lines=t.journals.c.lines + bindparam("more"))
    .returning(*t.journals.c["id", "lines"])
)

Positions = Mapping[Journal, Position]


class Behind(DatabaseError):
    """A journal has lines that the database doesn't know."""


class Witness:
    """Keeps a home's journals in step with its database."""

    def __init__(self, owner: Owner) -> None:
        self.owner = owner
        self._own = Journal(owner.journal)
        self._identity: LedgerIdentity | None = None
        self._journals: list[Journal] = []
        self._has_written = False
        self._turn = Lock()  # Threads queue here, since a file's lock is polled.

    def is_in_step(self, session: Session) -> bool:
        """Whether `catching_up` would find nothing to do."""
        if (identity := LedgerIdentity.of(session.sql)) is None or identity.is_retired:
            return False
        self._follow(identity)
        positions = self._positions()
        if session.sql.dialect.name != "sqlite" and not _has_every_line(session, positions):
            for journal in positions:
                journal.shared()
        own = positions.get(self._own)
        has_moved = own is not None and own.database != identity.database
        is_unbound = own is None and self._own in self._journals and has_cases(session.sql)
        is_renamed = self.owner.shop not in ((), identity.shop)
        return not (has_moved or is_unbound or is_renamed or self._trouble(session, positions))

    def trouble(self, session: Session) -> str | None:
        """Why the desk would be paused. It changes nothing."""
        if (identity := LedgerIdentity.of(session.sql)) is None:
            return None
        self._follow(identity, may_write=False)
        return self._trouble(session, self._positions())

    @contextmanager
    def catching_up(self, session: Session, *, backed_up: datetime | None = None) -> Iterator[None]:
        """Around a commit. Binds the home to the database, and pauses the desk if that may have lost something.

        For a database that is being restored, `backed_up` is when the backup was made.
        """
        session.lock(f"mark:{LEDGER}")
        identity = self.owner.identity(session.sql)
        # Another machine may have joined a Postgres database since the backup, unseen by this one.
        is_sure = self.owner.known() is not None and identity.database.endswith("sqlite")
        if backed_up:
            identity = identity.moved_to(session.sql)
        HomeValues(session).set(LEDGER, identity.plain())
        self._follow(identity)
        with self._locked():
            positions = self._positions()
            why = self._trouble(session, positions)
            if backed_up:
                why = None if is_sure and not why and _has_every_line(session, positions) else RESTORED
            if why:
                _record_the_gap(session, positions, why, since=backed_up)
            if backed_up or why or has_cases(session.sql):
                self._enrol(session, starts_over=bool(why or backed_up))
            yield
            if (own := self._positions().get(self._own)) and own.database != identity.database:
                # It takes no number of its own, since it is news to no database.
                self._own.append(
                    [JournalLine(kind="move", at=session.now)], last=own.number, database=identity.database
                )

    @contextmanager
    def committing(self, session: Session) -> Iterator[None]:
        """Around the commit of a transaction that has lines. They reach the journals before anything is sent."""
        assert self._identity
        more = len(session.lines)
        with self._locked():
            positions = self._positions()
            if (own := positions.get(self._own)) and own.ledger != self._identity.ledger:
                raise DatabaseError("This home has been given another ledger. Start Membrane anew.")
            if own and own.database > self._identity.database:
                raise DatabaseError("This home's ledger has been moved to another database. Start Membrane anew there.")
            if not self._has_written or len(positions) < len(self._journals):
                positions = self._enrol(session)
            ids = [position.id for position in positions.values()] or [""]
            counted = session.sql.execute(_COUNT, {"one": ids[0], "other": ids[-1], "more": more})
            counts = {row.id: row.lines for row in counted}
            if any(counts.get(at.id, -1) - more < at.number for at in positions.values()):
                self._has_written = False
                raise Behind(f"Nothing was done, and the desk is paused. {OLDER} Run `membrane reconcile`.")
            yield
            self._has_written = True
            for journal, position in positions.items():
                journal.append(session.lines, last=counts[position.id], database=self._identity.database)

    def _follow(self, identity: LedgerIdentity, *, may_write: bool = True) -> None:
        """A journal that can't be written is done without, as in a container whose files are read-only."""
        if self._identity is None or self._identity.ledger != identity.ledger:
            both = [self._own, *_users_journal(identity.ledger)]
            self._journals = [each for each in both if not may_write or self._is_writable(each)]
        self._identity = identity

    def _is_writable(self, journal: Journal) -> bool:
        with suppress(OSError):
            if journal is not self._own:
                make_private(journal.path.parent)
            with journal.lock():
                if journal.path.exists():
                    journal.path.open("a").close()
            return True
        return False

    @contextmanager
    def _locked(self) -> Iterator[None]:
        try:
            with self._turn, ExitStack() as locks:
                for journal in self._journals:
                    locks.enter_context(journal.lock())
                yield
        except OSError as error:
            raise DatabaseError(f"{error.filename or self._own.path} can't be written: {error.strerror}.") from error

    def _positions(self) -> Positions:
        return {journal: position for journal in self._journals if (position := journal.position())}

    def _trouble(self, session: Session, positions: Positions) -> str | None:
        """The journals must have been read before the database, which is written first."""
        counts = _counts(session)
        if behind := {j: counts.get(at.id, 0) for j, at in positions.items() if counts.get(at.id, 0) < at.number}:
            lacking = (line for journal, known in behind.items() for line in journal.after(known))
            return MOVED if any((line.kind, line.name) == ("move", MOVED_OUT) for line in lacking) else OLDER
        # Many machines may share Postgres, each with journals of its own. A file of SQLite has only one home.
        if session.sql.dialect.name == "sqlite" and counts and self._journals:
            return None if _has_every_line(session, positions) else COPIED
        return None

    def _enrol(self, session: Session, *, starts_over: bool = False) -> Positions:
        """Starts the journals that aren't there, and has the database count them. Others now lack a line."""
        assert self._identity
        identity, counts = self._identity, _counts(session)
        positions = {j: j.position() or j.start(identity.ledger, identity.database) for j in self._journals}
        for at in positions.values():
            file = at.file if starts_over or not counts else None
            if at.id not in counts:
                session.sql.execute(insert(t.journals), {"id": at.id, "lines": 0, "file": file})
            elif starts_over:
                session.sql.execute(update(t.journals).filter_by(id=at.id).values(file=file))
        ours = {(at.id, at.file) for at in positions.values()}
        for row in session.sql.execute(select(t.journals).where(t.journals.c.file.is_not(None))).all():
            if (row.id, row.file) not in ours:
                session.sql.execute(update(t.journals).filter_by(id=row.id).values(file=None))
        return positions


def _users_journal(ledger: str) -> list[Journal]:
    """A container's user may have no folder of their own."""
    with suppress(RuntimeError):
        if (folder := user_state_path("membrane")).is_absolute():
            return [Journal(folder / "journals" / ledger)]
    return []


def _record_the_gap(session: Session, positions: Positions, why: str, *, since: datetime | None) -> None:
    """Keeps the lines that the database lacks, counts them as known, and pauses the desk."""
    counts, marks = _counts(session), HomeValues(session)
    missing = _without_twins([list(journal.after(counts.get(at.id, 0))) for journal, at in positions.items()])
    lost = Lost(session, marks)
    earlier = lost.gap
    # Another machine may bring its share of a gap that has been dealt with.
    is_known = bool(earlier and missing and not since and all(line.at <= earlier.until for line in missing))
    is_blind = not (is_known or _has_every_line(session, positions))
    since = since or session.sql.scalar(select(func.max(t.events.c.at))) or session.now
    gap = Gap(since=min([since, *(line.at for line in missing)]), until=session.now, is_blind=is_blind)
    if earlier and (is_known or not earlier.is_reconciled):
        gap = Gap(
            since=min(gap.since, earlier.since),
            until=earlier.until if is_known else gap.until,
            is_blind=is_blind or earlier.is_blind,
        )
    lost.add([*(line for line in missing if line.kind not in ("user", "switch")), *_shut_out(session, missing)])
    _take_up_the_level(marks, missing)
    lost.set_gap(gap)
    marks.set(PAUSED, {"by": "Membrane", "why": f"{why} `membrane reconcile` shows what is unaccounted for."})
    for at in positions.values():
        if at.id in counts:
            session.sql.execute(update(t.journals).filter_by(id=at.id).values(lines=max(counts[at.id], at.number)))
        else:
            session.sql.execute(insert(t.journals), {"id": at.id, "lines": at.number, "file": None})


def _shut_out(session: Session, missing: Sequence[JournalLine]) -> list[JournalLine]:
    """Removes each user whose rights or secrets were changed in the lost time. Returns a line that names each."""
    users, changed = Users(session), {line.name for line in missing if line.kind == "user"}
    gone = [user for user in users.all() if digest(user.name) in changed]
    for user in gone:
        users.remove(user)
    return [JournalLine(kind="user", at=session.now, name=user.name) for user in gone]


def _take_up_the_level(marks: HomeValues, missing: Sequence[JournalLine]) -> None:
    """The slider goes where it was put last. Another machine's journal may come with an older position."""
    positions = [marks.get(SLIDER), *(line.kept for line in missing if (line.kind, line.name) == ("switch", SLIDER))]
    marks.set(SLIDER, max(filter(None, positions), key=lambda slider: slider["at"], default=None))


def _without_twins(each_journals: Sequence[Sequence[JournalLine]]) -> list[JournalLine]:
    """In the order of the longest, since times can't order them."""
    longest_first = sorted(each_journals, key=len, reverse=True)
    once = {line.model_dump_json(): line for lines in longest_first for line in lines}
    return [line for line in once.values() if line.kind != "move"]


def _has_every_line(session: Session, positions: Positions) -> bool:
    """Whether one of these journals has been written to by every process that has written to the database."""
    whole = set(session.sql.execute(select(*t.journals.c["id", "file"])).all())
    return any((at.id, at.file) in whole for at in positions.values())


def _counts(session: Session) -> dict[str, int]:
    return dict(session.sql.execute(select(*t.journals.c["id", "lines"])).all())
