"""Finding cases by their words, through the database's own full-text index.

A case is indexed some time after it has changed, at the latest by the next search. So running one costs nothing more.
"""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from sqlalchemy import ColumnElement, Select, column, delete, func, insert, select, text, update

from membrane.checkpoints.cases import ALL
from membrane.checkpoints.session import Rows
from membrane.checkpoints.tables import cases, events, requests, search
from membrane.state.base import storable, values_in
from membrane.state.case import CaseRow

NOTE = "note"  # The kind of the event that holds a reviewer's.

_MOST_WORDS, _LONGEST_WORD, _MOST_ASKED = 5000, 40, 8
_LATEST = 1000  # Cases that are read in order first, since a common word would fetch most of the index.
_WORD = re.compile(r"[\u2e80-\ua4cf]|[^\W_\u2e80-\ua4cf]+")  # Chinese and Japanese have no spaces.
_FITTING = {
    "sqlite": "SELECT rowid AS seq FROM membrane_words WHERE membrane_words MATCH :words",
    # Through an array, or the planner expects many to fit, and walks all the cases in order.
    "postgresql": "SELECT unnest(ARRAY(SELECT seq FROM membrane_search "
    "WHERE array_to_tsvector(string_to_array(words, ' ')) @@ CAST(:words AS tsquery))) AS seq",
}


def words_of(texts: Iterable[str]) -> list[str]:
    """Without accents or letter case. An amount is one word, however it is written."""
    plain = "".join(
        c for c in unicodedata.normalize("NFKD", " ".join(texts).casefold()) if not unicodedata.combining(c)
    )
    plain = re.sub(r"(?<=\d)[.,](?=\d)", "d", re.sub(r"(?<=\d)[.,](?=\d{3}\b)", "", plain))
    return [*dict.fromkeys(word[:_LONGEST_WORD] for word in _WORD.findall(plain))]


class Search(Rows):
    def is_behind(self) -> bool:
        return self._sql.scalar(select(cases.c.seq).filter_by(indexed=False).limit(1)) is not None

    def catch_up(self, most: int) -> None:
        """The latest first. Their rows are locked, so that a change that comes meanwhile marks its case again."""
        behind = select(cases).filter_by(indexed=False).order_by(cases.c.seq.desc()).limit(most)
        rows = self._sql.execute(behind.with_for_update(key_share=True, skip_locked=True)).all()
        ids, seqs, said = [row.id for row in rows], [row.seq for row in rows], defaultdict[str, list[Any]](list)
        for case, body in self._sql.execute(select(requests.c.case, requests.c.body).where(requests.c.case.in_(ids))):
            said[case] += [body[name] for name in ("sender", "subject", "fields", "text")]
        notes = select(events.c.case, events.c.text).where(events.c.case.in_(ids), events.c.kind == NOTE)
        for case, note in self._sql.execute(notes):
            said[case].append(note)
        self._sql.execute(delete(search).where(search.c.seq.in_(seqs)))
        if rows:
            self._sql.execute(insert(search), [{"seq": row.seq, "words": _words(row, said[row.id])} for row in rows])
        self._sql.execute(update(cases).where(cases.c.seq.in_(seqs)).values(indexed=True))

    def erase(self, case: str) -> None:
        """SQLite keeps a deleted word until its index is merged."""
        self._sql.execute(delete(search).where(search.c.seq.in_(select(cases.c.seq).filter_by(id=case))))
        if self._sql.dialect.name == "sqlite":
            self._sql.execute(text("INSERT INTO membrane_words(membrane_words) VALUES ('optimize')"))

    def page(self, typed: str, *tests: ColumnElement[bool], after: str | None, size: int) -> list[CaseRow]:
        """Newest first. Each typed word must start one of the case's."""
        if not (words := words_of([storable(typed)])[:_MOST_ASKED]):
            return []
        start = self._sql.scalar(select(cases.c.seq).filter_by(id=storable(after))) if after else None
        start = start or (self._sql.scalar(select(func.max(cases.c.seq))) or 0) + 1
        newest = ALL.where(cases.c.seq < start, *tests).order_by(cases.c.seq.desc()).limit(size)
        near = (
            search.c.seq == cases.c.seq,
            search.c.seq.between(start - _LATEST, start),
            cases.c.seq >= start - _LATEST,
        )
        found = self._rows(newest.where(*near, *((" " + search.c.words).contains(f" {word}") for word in words)))
        if len(found) == size:
            return found
        dialect = self._sql.dialect.name
        asked = " ".join(f'"{w}"*' for w in words) if dialect == "sqlite" else " & ".join(f"'{w}':*" for w in words)
        fitting = text(_FITTING[dialect]).bindparams(words=asked).columns(column("seq"))
        return self._rows(newest.where(cases.c.seq.in_(fitting)))

    def _rows(self, query: Select[Any]) -> list[CaseRow]:
        return [CaseRow(**row) for row in self._sql.execute(query).mappings()]


def _words(row: Any, said: list[Any]) -> str:
    case = CaseRow(**{name: row._mapping[name] for name in CaseRow.model_fields})
    about = [value for name, value in case.about.items() if name not in ("result", "findings")]
    known = [case.id, case.request_id, case.sender, str(case.money or ""), about, case.words]
    return " ".join(words_of(values_in([known, said]))[:_MOST_WORDS])
