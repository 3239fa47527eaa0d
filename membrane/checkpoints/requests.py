"""The requests that each case has received."""

from typing import Any

from sqlalchemy import Select, bindparam, func, insert, select

from membrane.checkpoints.session import Rows
from membrane.checkpoints.tables import photos, requests
from membrane.state.base import digest
from membrane.state.request import Request

_OF = select(*requests.c["body", "counts"]).where(requests.c.case == bindparam("case")).order_by(requests.c.seq)
_ADD = insert(requests).returning(requests.c.seq)
_WITH_KEY = select(*requests.c["content", "case"]).where(requests.c.key == bindparam("key")).order_by(requests.c.seq)


class Requests(Rows):
    def of(self, case: str) -> list[Request]:
        """Those that the case is decided on."""
        found = self.ever(case)
        return found[max((at for at, request in enumerate(found) if request.supersedes), default=0) :]

    def ever(self, case: str, *, thanks_too: bool = False) -> list[Request]:
        """With those that have been superseded."""
        return [Request(**row.body) for row in self._sql.execute(_OF, {"case": case}) if row.counts or thanks_too]

    def turn_of(self, case: str) -> int:
        """A number that is higher for a case that has heard from its sender more lately."""
        return self._sql.scalar(select(func.max(requests.c.seq)).where(requests.c.case == case, requests.c.counts)) or 0

    def cases_with(self, graph: str, sender: str, request_id: str) -> dict[str, str]:
        """For each content that this sender has sent under this id, its case. Oldest first."""
        rows = self._sql.execute(_WITH_KEY, {"key": digest([graph, sender, request_id])})
        return {row.content: row.case for row in rows}

    def sent_as(self, graph: str, sender: str, request_id: str) -> list[tuple[Request, str]]:
        """Each request that this sender has sent under this id, with its case."""
        query = select(*requests.c["body", "case"]).where(requests.c.key == digest([graph, sender, request_id]))
        return [(Request(**row.body), row.case) for row in self._sql.execute(query.order_by(requests.c.seq))]

    def add(self, case: str, graph: str, request: Request, *, counts: bool = True) -> None:
        key = digest([graph, request.sender, request.id])
        row = {
            "case": case,
            "key": key,
            "content": request.content,
            "counts": counts,
            "body": request.plain(),
        }
        seq = self._sql.scalar(_ADD, row)
        for position, attachment in enumerate(request.attachments):
            if attachment.content:
                photo = {"request": seq, "position": position, "content": attachment.content}
                self._sql.execute(insert(photos), photo)
        who = f"{request.sender or 'nobody'} ({'verified' if request.verified else 'not verified'})"
        self._note(case, "input", f"A {request.channel} from {who}.", request=request.id)

    def copy_photos(self, source: str, target: str) -> None:
        theirs, ours = requests.alias(), requests.alias()
        same = (theirs.c.case == source, ours.c.case == target, ours.c.content == theirs.c.content)
        rows = select(ours.c.seq, photos.c.position, photos.c.content).where(photos.c.request == theirs.c.seq, *same)
        self._sql.execute(insert(photos).from_select(["request", "position", "content"], rows.distinct()))

    def count_photos(self, case: str) -> int:
        return len(self._sql.execute(_photos(case)).all())

    def photo(self, case: str, number: int) -> tuple[str, bytes] | None:
        """Its type and its bytes. They count from 0."""
        query = _photos(case).add_columns(photos.c.content).offset(number).limit(1)
        row = self._sql.execute(query).first() if 0 <= number < 10**6 else None
        return (_type(row), row.content) if row else None


def _photos(case: str) -> Select[Any, Any]:
    query = select(requests.c.body, photos.c.position).join_from(requests, photos)
    return query.where(requests.c.case == case).order_by(requests.c.seq, photos.c.position)


def _type(row: Any) -> str:
    return str(row.body["attachments"][row.position]["content_type"])
