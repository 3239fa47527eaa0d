"""A case's `result`, for people: a table if it has `rows`, its `text` if it has one, and otherwise JSON.

A page shows an outline in place of the text, if the result has `claims` or `passages`.
"""

import json
from typing import Any

from pydantic import ValidationError

from membrane.state.research.notes import Outline


def outline_of(result: Any) -> Outline | None:
    if not (isinstance(result, dict) and result.keys() & {"claims", "passages"}):
        return None
    try:
        return Outline.model_validate(result)
    except ValidationError:  # Some tool's own result has such a key.
        return None


def rows_of(result: Any) -> list[list[str]]:
    """With the headings first. None at all if it is no table."""
    rows = result.get("rows") if isinstance(result, dict) and result.keys() == {"rows", "more"} else None
    if not (rows and isinstance(rows, list) and all(isinstance(row, dict) for row in rows)):
        return []
    return [list(rows[0]), *([_as_text(row.get(name)) for name in rows[0]] for row in rows)]


def text_of(result: Any) -> str:
    """What is to be said after the table."""
    if rows_of(result):
        return "There are more rows than the limit." if result["more"] else ""
    if result in ({"rows": [], "more": False}, []):
        return "Nothing was found."
    text = result.get("text") if isinstance(result, dict) else result
    return text if isinstance(text, str) else json.dumps(result, ensure_ascii=False, indent=2)


def _as_text(value: object) -> str:
    return value if isinstance(value, str) else "" if value is None else json.dumps(value, ensure_ascii=False)
