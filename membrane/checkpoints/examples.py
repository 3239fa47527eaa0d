"""What reviewers' corrections have taught. A judge sees only the live set, whose number is in its fingerprint."""

from collections.abc import Collection

from sqlalchemy import ColumnElement, delete, insert, select, update

from membrane.checkpoints.home_values import HomeValues
from membrane.checkpoints.session import Rows, Session
from membrane.checkpoints.tables import memory
from membrane.state.base import storable
from membrane.state.case import CaseRow
from membrane.state.memory import REVIEWERS, Example

LONGEST = 600  # Characters. The embedded model reads no more, and a prompt pays for each.

WITHDRAWN = "(withdrawn)"  # The label of a change that only takes a live example out.
_SUCCESSOR = "~"  # Ends the id of a change to a live example.
_OURS = memory.c.owner == REVIEWERS


class Examples(Rows):
    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._home_values = HomeValues(session)

    def version(self, graph: str) -> int:
        return self._home_values.get(f"examples:{graph}") or 0

    def live(self, graph: str) -> list[Example]:
        return self._where(memory.c.graph == graph, memory.c.live_since.is_not(None))

    def all(self) -> list[Example]:
        return self._where()

    def add(self, case: CaseRow, label: str, *, by: str, text: str | None = None, part: str = "") -> None:
        """A case gives one example, its own words under its own id, or else one for each `part`.

        Only an admin changes the live set. So what would take a live example's place waits beside it.
        """
        example = f"{case.id}-{part}" if part else case.id
        self._lock("examples")
        names = (example, example + _SUCCESSOR)
        self._sql.execute(delete(memory).where(_OURS, memory.c.id.in_(names), memory.c.live_since.is_(None)))
        live = next(iter(self._where(memory.c.id == example)), None)
        if label == (live.label if live else WITHDRAWN):
            return
        row = {"graph": case.graph, "owner": REVIEWERS, "label": label, "case": case.id, "by": by}
        row |= {"id": names[bool(live)], "text": _shortened(text or case.words)}
        self._sql.execute(insert(memory), {**row, "created_at": self._now})
        what = "Its example is withdrawn" if label == WITHDRAWN else f"It is an example of {label}"
        self._note(case.id, "example", f"{what}, once a new set is published.", label=label)

    def withdraw(self, case: CaseRow, *, by: str) -> None:
        """For a case that has been decided otherwise than its example says, if it has one."""
        if self._where(memory.c.id == case.id):
            self.add(case, WITHDRAWN, by=by)

    def publish(self, seen: Collection[str] | None = None) -> int:
        """Makes a new set with the changes that wait, or those whose digest was `seen`. Returns how many it made."""
        self._lock("examples")
        waiting = [
            example for example in self._where(memory.c.live_since.is_(None)) if seen is None or example.digest in seen
        ]
        versions = {graph: self._next_version(graph) for graph in sorted({example.graph for example in waiting})}
        for example in waiting:
            name, own = example.id.removesuffix(_SUCCESSOR), memory.c.id == example.id
            if name != example.id:
                self._sql.execute(delete(memory).where(memory.c.id == name))
            if example.label == WITHDRAWN:
                self._sql.execute(delete(memory).where(own))
            else:
                self._sql.execute(update(memory).where(own).values(id=name, live_since=versions[example.graph]))
        return len(waiting)

    def remove(self, example: str) -> bool:
        """To take out a live one makes a new set at once."""
        self._lock("examples")
        found = self._where(memory.c.id == storable(example))
        for gone in found:
            self._sql.execute(delete(memory).where(memory.c.id == gone.id))
            if gone.live_since:
                self._next_version(gone.graph)
        return bool(found)

    def _next_version(self, graph: str) -> int:
        self._home_values.set(f"examples:{graph}", version := self.version(graph) + 1)
        return version

    def _where(self, *tests: ColumnElement[bool]) -> list[Example]:
        query = select(*(memory.c[name] for name in Example.model_fields)).where(_OURS, *tests)
        query = query.order_by(memory.c.created_at, memory.c.id)
        return [Example(**row) for row in self._sql.execute(query).mappings()]


def _shortened(text: str) -> str:
    """In the middle, since a later mail often says what the first left open."""
    half = LONGEST // 2 - 2
    return text if len(text) <= LONGEST else f"{text[:half]} … {text[-half:]}"
