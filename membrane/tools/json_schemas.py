"""Checks a tool's arguments against its JSON schema, which any process can have without the tool."""

from datetime import datetime
from typing import Any

from jsonschema import Draft202012Validator, FormatChecker
from jsonschema.exceptions import best_match
from jsonschema.protocols import Validator
from jsonschema.validators import validator_for
from referencing import Registry

from membrane.state.base import Json

_FORMATS = FormatChecker(["date", "uuid", "ipv4", "ipv6", "email"])
_FORMATS.checks("date-time", ValueError)(lambda text: not isinstance(text, str) or bool(datetime.fromisoformat(text)))


def validator_of(schema: Json) -> Validator:
    """With an empty registry, it fetches no schema from elsewhere."""
    return validator_for(schema, Draft202012Validator)(schema, registry=Registry(), format_checker=_FORMATS)


def misfit(validator: Validator, value: Any) -> str | None:
    """Why the value doesn't fit."""
    if not (problem := best_match(validator.iter_errors(value))):
        return None
    where = ".".join(map(str, problem.absolute_path))
    return (f"{problem.message}, at {where}" if where else problem.message)[:300]


def alternatives(shape: Json | bool, schema: Json) -> list[Json]:
    """Each plain shape that one of the schema's properties may take."""
    if not isinstance(shape, dict):
        return [{}]
    if (ref := shape.get("$ref", "")).startswith("#/") and ref.count("/") == 2:
        _, table, name = ref.split("/")
        return [schema.get(table, {}).get(name, {})]
    if options := shape.get("anyOf") or shape.get("oneOf"):
        return [each for option in options for each in alternatives(option, schema)]
    kinds = shape.get("type")
    return [shape | {"type": kind} for kind in kinds] if isinstance(kinds, list) else [shape]


def without_prose(schema: object) -> object:
    """What it takes, whatever it is called and however that is described."""
    if isinstance(schema, list):
        return [without_prose(item) for item in schema]
    if not isinstance(schema, dict):
        return schema
    prose = [name for name in ("title", "description") if isinstance(schema.get(name), str)]
    return {
        name: item if name == "default" else without_prose(item) for name, item in schema.items() if name not in prose
    }
