"""What belongs to the home and to no case."""

from typing import Any

from sqlalchemy import bindparam, delete, insert, select

from membrane.checkpoints.session import Rows
from membrane.checkpoints.tables import marks

PAUSED = "paused"
TRACES = "traces:"  # Before the name of a LangSmith project, whose address is the value.

_GET = select(marks.c.value).where(marks.c.name == bindparam("name"))


class Marks(Rows):
    def get(self, name: str) -> Any:
        return self._sql.scalar(_GET, {"name": name})

    def set(self, name: str, value: object) -> None:
        self._lock(f"mark:{name}")
        self._sql.execute(delete(marks).where(marks.c.name == name))
        if value is not None:
            self._sql.execute(insert(marks), {"name": name, "value": value})

    def replace(self, name: str, seen: object, value: object) -> None:
        """Unless somebody has set it since it was `seen`."""
        self._lock(f"mark:{name}")
        if self.get(name) == seen:
            self.set(name, value)
