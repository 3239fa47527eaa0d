"""The carrier's label that staff have attached to a return. A case has one at most."""

from typing import NamedTuple

from sqlalchemy import delete, insert, select

from membrane.checkpoints.session import Rows
from membrane.checkpoints.tables import labels


class Label(NamedTuple):
    content_type: str
    content: bytes

    @property
    def file_name(self) -> str:
        return f"return-label.{self.content_type.partition('/')[2]}"


class Labels(Rows):
    def of(self, case: str) -> Label | None:
        found = self._sql.execute(select(*labels.c["content_type", "content"]).where(labels.c.case == case)).first()
        return Label(found.content_type, bytes(found.content)) if found else None

    def put(self, case: str, label: Label) -> None:
        self._sql.execute(delete(labels).where(labels.c.case == case))
        self._sql.execute(insert(labels), {"case": case, **label._asdict()})
