"""Reading the parts of a FHIR resource."""

from typing import Any


def at(value: Any, *path: str | int) -> Any:
    """What is there, or None: an export may leave out any part, or give it another shape."""
    for step in path:
        try:
            value = None if isinstance(value, str) else value[step]
        except (LookupError, TypeError):
            return None
    return value


def text_at(value: object, *path: str | int) -> str:
    return found if isinstance(found := at(value, *path), str) else ""


def list_at(value: object, key: str) -> list[Any]:
    return found if isinstance(found := at(value, key), list) else []


def target(link: object) -> str:
    name = text_at(link, "reference").partition("/_history/")[0] or text_at(link, "identifier", "value")
    return name.replace("|", "/").replace(":", "/").replace("=", "/").rpartition("/")[2]


def concept(coded: object) -> str:
    return text_at(coded, "text") or text_at(coded, "coding", 0, "display")
