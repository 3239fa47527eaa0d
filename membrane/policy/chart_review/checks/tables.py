"""Tables whose first row names the columns."""

import re
from collections.abc import Iterator

from membrane.policy.chart_review.checks.words import has_content
from membrane.state.chart_review.chart import Span

_TABLE = re.compile(r"(?:^[^\n|]*\|[^\n]*(?:\n|\Z)){2,}", re.M)
_ROW = re.compile(r"[^\n]+")
_CELL = re.compile(r"[^|]+")


def tables(folded: str) -> Iterator[list[list[Span]]]:
    """Each table as its columns, and each column from its head down."""
    for table in _TABLE.finditer(folded):
        lines = (row.span() for row in _ROW.finditer(folded, *table.span()) if has_content(folded, *row.span()))
        rows = [[_trimmed(cell) for cell in _CELL.finditer(folded, a, a + len(folded[a:b].rstrip()))] for a, b in lines]
        if rows[1:]:
            yield [list(column) for column in zip(*(row for row in rows if len(row) == len(rows[0])), strict=True)]


def _trimmed(cell: re.Match[str]) -> Span:
    start = cell.end() - len(cell[0].lstrip())
    return Span(start=start, end=start + len(cell[0].strip()))
