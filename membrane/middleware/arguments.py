"""A call's arguments as its tool will get them: checked, converted, and with every default."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from decimal import Decimal
from typing import Any, get_args

from langchain_core.tools import BaseTool, Tool
from pydantic import BaseModel, ValidationError
from pydantic_core import to_jsonable_python

from membrane.errors import InputError, MembraneError
from membrane.state.base import Json, canonical, storable
from membrane.tools.json_schemas import misfit, validator_of
from membrane.tools.tiers import MOST_KEPT


class Misfit(MembraneError):
    """The tool would refuse these arguments, or drop some of them."""


class Signature:
    def __init__(self, tool: BaseTool) -> None:
        self.schema: Any = {} if isinstance(tool, Tool) and not tool.args_schema else tool.tool_call_schema
        self.parameters: Json = {}  # Its JSON schema. Some types have none.
        with suppress(Exception):
            self.parameters = plain(self.schema if isinstance(self.schema, dict) else _json_schema(self.schema))

    def read(self, tool: BaseTool, given: Json, injected: Json, *, pinned: Json | None = None) -> Json:
        """Raises `Misfit`. A default that is made anew each time, such as today's date, is taken from `pinned`."""
        if len(canonical(plain(given))) > MOST_KEPT:
            raise Misfit(f"Its arguments are over {MOST_KEPT:,} bytes.")
        given = completed(tool, given, pinned or {})
        if not isinstance(tool.args_schema, type):
            return self._by_schema(plain(given))
        whole = given | injected
        try:
            parsed: Any = tool._parse_input(dict(whole), "a call")
        except ValueError as error:
            raise Misfit(_explained(error)) from None
        # A sum stays a number, for the user's own checks.
        sums = {
            name: given[name] for name in given if isinstance(parsed.get(name), Decimal) and given[name] == parsed[name]
        }
        names = self.parameters.get("properties", ())
        arguments = plain({name: v for name, v in (parsed | sums).items() if name in given or name in names})
        arguments = dict(_with_sorted_sets(arguments, parsed))
        if dropped := [".".join(map(str, path)) for path in _unknown(tool, whole, given) if not _has(arguments, path)]:
            raise Misfit(self._takes_no(dropped[0]))
        return arguments

    def _by_schema(self, given: Json) -> Json:
        shapes = self.parameters.get("properties")
        is_open = (
            shapes is None or self.parameters.get("additionalProperties") or "patternProperties" in self.parameters
        )
        if not is_open and (unknown := given.keys() - (shapes or {}).keys()):
            raise Misfit(self._takes_no(min(unknown)))
        if problem := misfit(validator_of(self.parameters), given):
            raise Misfit(f"{problem}.")
        defaults = {name: s["default"] for name, s in (shapes or {}).items() if isinstance(s, dict) and "default" in s}
        return defaults | given

    def _takes_no(self, name: str) -> str:
        return (
            f"It has no argument {name[:80]!r}. It takes: {', '.join(self.parameters.get('properties', ())) or 'none'}."
        )


def completed(tool: BaseTool, given: Json, shown: Json) -> Json:
    """What to give the tool, so that it makes no default of its own that may differ from the one that was `shown`."""
    return dict(_with_defaults(tool.args_schema, given, shown))


def _with_defaults(kind: Any, given: Any, shown: Any) -> Any:
    if isinstance(given, list) and isinstance(shown, list) and len(given) == len(shown):
        return [_with_defaults(kind, *pair) for pair in zip(given, shown, strict=True)]
    if not (isinstance(given, dict) and isinstance(shown, dict) and (fields := _fields_in(kind))):
        return given
    made = {name: shown[name] for name, field in fields.items() if field.default_factory and name in shown}
    kinds = {name: fields[name].annotation if name in fields else kind for name in given}
    return made | {name: _with_defaults(kinds[name], value, shown.get(name)) for name, value in given.items()}


def _fields_in(kind: Any) -> Json:
    """Those of a model, or of each model that a list, a mapping or a union may hold."""
    inner = {name: field for each in get_args(kind) for name, field in _fields_in(each).items()}
    return dict(getattr(kind, "model_fields", inner))


def _with_sorted_sets(shown: Any, parsed: Any) -> Any:
    """Each process has its own order for a set."""
    if isinstance(shown, list) and isinstance(parsed, set | frozenset):
        return sorted(shown, key=canonical)
    if isinstance(shown, list) and isinstance(parsed, list | tuple):
        return [*map(_with_sorted_sets, shown, parsed)]
    if isinstance(shown, dict) and isinstance(parsed, dict | BaseModel):
        return {name: _with_sorted_sets(value, dict(parsed).get(name)) for name, value in shown.items()}
    return shown


def plain(arguments: Json) -> Json:
    try:
        return dict(storable(to_jsonable_python(arguments, inf_nan_mode="strings", fallback=_fields_of)))
    except ValueError as error:
        raise InputError(f"A guarded tool's arguments must be data that a card can show. {error}") from None


def _fields_of(model: Any) -> Any:
    """For a model of Pydantic 1."""
    if not hasattr(model, "__fields__"):
        raise ValueError(f"A {type(model).__name__} is not.")
    return model.dict()


def _json_schema(model: Any) -> Json:
    return dict(model.model_json_schema() if issubclass(model, BaseModel) else model.schema())


def _explained(error: ValueError) -> str:
    problems = error.errors() if hasattr(error, "errors") else []
    return " ".join(f"{'.'.join(map(str, each['loc']))}: {each['msg']}." for each in problems) or str(error)


def _unknown(tool: BaseTool, whole: Json, given: Json) -> Iterator[Sequence[int | str]]:
    """The path of each argument, at any depth, for which the tool has no field."""
    model = tool.args_schema
    if not (isinstance(model, type) and issubclass(model, BaseModel)):
        yield from ([name] for name in given)
        return
    try:
        model.model_validate(whole, extra="forbid")
    except ValidationError as error:
        paths = (each["loc"] for each in error.errors() if each["type"] == "extra_forbidden")
        yield from (path for path in paths if _has(plain(given), path))


def _has(value: Any, path: Sequence[int | str]) -> bool:
    try:
        for step in path:
            value = value[step]
    except (LookupError, TypeError):
        return False
    return True
