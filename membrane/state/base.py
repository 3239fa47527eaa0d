"""What all of Membrane's data has in common: it is frozen, strict about its fields, and plain JSON at rest."""

import hashlib
import json
import re
from collections.abc import Iterator, Sequence
from difflib import get_close_matches
from typing import Annotated, Any, get_args, get_origin

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

Json = dict[str, Any]

# Postgres stores neither a NUL nor half a surrogate pair.
_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")
_MOST_PROBLEMS = 5


def storable(value: Any) -> Any:
    """`value`, with U+FFFD for each character that a database would refuse, at any depth."""
    if isinstance(value, str):
        return _UNSTORABLE.sub("\ufffd", value)
    if isinstance(value, dict):
        return {storable(key): storable(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [storable(item) for item in value]
    return value


def values_in(value: Any) -> Iterator[str]:
    """Its text and numbers at any depth, without the keys."""
    if isinstance(value, dict | list | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            yield from values_in(item)
    elif not (value is None or isinstance(value, bool)):
        yield str(value)


Text = Annotated[str, BeforeValidator(storable)]


def omitted_if_default(default: Any) -> Any:
    """A field that is newer than some stored data. While it has its default it is left out, so no digest changes."""
    return Field(default=default, exclude_if=lambda value: value == default)


class Frozen(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    def plain(self) -> Json:
        return self.model_dump(mode="json")


class Reason(Frozen):
    """Why: a stable code for programs, and a sentence for people."""

    code: str
    text: Text
    others: tuple[str, ...] = omitted_if_default(())  # If the text joins several reasons: the codes of the rest.


def explain(error: ValidationError, model: type[BaseModel]) -> str:
    """What is wrong with data meant for `model`, in a user's words. An unknown key gets the nearest known one."""
    problems = []
    for problem in error.errors()[:_MOST_PROBLEMS]:
        path = [str(part)[:80] for part in problem["loc"] if part != "[key]"]
        where = ".".join(path)
        if problem["type"] == "extra_forbidden":
            (nearest,) = get_close_matches(path[-1].lower(), _keys(model, problem["loc"][:-1]), n=1, cutoff=0)
            problems.append(f"Unknown key {where}. Did you mean {'.'.join([*path[:-1], nearest])}?")
        elif problem["type"] == "decimal_parsing":
            problems.append(f"{where}: Write a number, such as 12.50.")
        elif problem["type"] == "missing":
            problems.append(f"{where} is missing.")
        else:
            problems.append(f"{where}: {problem['msg'].removeprefix('Value error, ')}.".removeprefix(": "))
    return " ".join(problems)


def _keys(annotation: Any, path: Sequence[int | str]) -> list[str]:
    """The keys of the model that `path` leads to, through optionals, tuples and dicts."""
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        fields = annotation.model_fields
        return _keys(fields[str(path[0])].annotation, path[1:]) if path else list(fields)
    rest = path[1:] if get_origin(annotation) in (dict, tuple, list) else path
    return [key for inner in get_args(annotation) for key in _keys(inner, rest)]


def canonical(value: object) -> bytes:
    return json.dumps(value, sort_keys=True, separators=(",", ":")).encode()


def digest(value: object) -> str:
    return hashlib.sha256(canonical(value)).hexdigest()[:32]
