"""A case's `result`, for people: a table if it has `rows`, its `text` if it has one, and otherwise JSON."""

import json
from typing import Any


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
