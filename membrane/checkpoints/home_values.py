"""What belongs to the home and to no case."""

from functools import cached_property
from typing import Any

from sqlalchemy import Connection, bindparam, delete, insert, or_, select

from membrane.checkpoints.session import Rows
from membrane.checkpoints.tables import cases, marks
from membrane.state.base import Json

PAUSED, SLIDER = "paused", "autonomy"
LEDGER, GAP = "ledger", "gap"  # Whose this database is, and the latest time that it has lost.
SIGNED_OUT = "signed out"  # Why the mailbox's consent has lapsed, and whether staff have been told.
IMPORTING = "importing"  # The order source whose import has begun and not ended.
REFUSED = "refused export"  # Why the last one that was tried could not be read.
TRACES = "traces:"  # Before the name of a LangSmith project, whose address is the value.

_GET = select(marks.c.value).where(marks.c.name == bindparam("name"))
_SWITCHES = select(marks.c.name, marks.c.value).where(or_(*(marks.c.name == name for name in (PAUSED, SLIDER, GAP))))


class HomeValues(Rows):
    @cached_property
    def switches(self) -> Json:
        """The pause, the slider and the gap, read together and once, since every action asks for them all."""
        return {row.name: row.value for row in self._sql.execute(_SWITCHES)}

    def why_paused(self) -> str | None:
        if not (pause := self.switches.get(PAUSED)):
            return None
        said = [f"{pause['by']} paused the desk.", pause.get("why"), "`membrane resume` carries on."]
        return " ".join(filter(None, said))

    def get(self, name: str) -> Any:
        return self._sql.scalar(_GET, {"name": name})

    def set(self, name: str, value: object) -> None:
        self._lock(f"mark:{name}")
        vars(self).pop("switches", None)
        self._sql.execute(delete(marks).where(marks.c.name == name))
        if value is not None:
            self._sql.execute(insert(marks), {"name": name, "value": value})

    def switch(self, name: str, value: Json) -> None:
        """Sets the pause or the slider, so that a restore can't undo it unnoticed."""
        self.set(name, value)
        if has_cases(self._sql):  # Until then, a home has no journal.
            self._session.log(kind="switch", name=name, kept={**value, "by": "Membrane"})

    def replace(self, name: str, seen: object, value: object) -> None:
        """Unless somebody has set it since it was `seen`."""
        self._lock(f"mark:{name}")
        if self.get(name) == seen:
            self.set(name, value)


def has_cases(sql: Connection) -> bool:
    return sql.scalar(select(cases.c.seq).limit(1)) is not None
