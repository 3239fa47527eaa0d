"""Editing an action's arguments, in a user's graph or a guarded agent. Its JSON schema says what each may be."""

import json
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from membrane.errors import DecisionError
from membrane.policy.tool_calls import shown, visible
from membrane.state.base import Json, storable
from membrane.state.editing import Control
from membrane.tools.json_schemas import alternatives, misfit, validator_of

_TYPES = {bool: "boolean", int: "number", float: "number", str: "string", list: "array", dict: "object"}
_WANTED = {"integer": "a whole number", "number": "a number", "array": "a JSON list", "object": "a JSON object"}
_YES_OR_NO = {"yes": "true", "no": "false"}


def completed(schema: Json, arguments: Json) -> Json:
    """The schema, in which an argument that it gives no type keeps the type that it has."""
    properties = {name: {"type": _TYPES[type(v)]} if type(v) in _TYPES else {} for name, v in arguments.items()}
    for name, shape in schema.get("properties", {}).items():
        says_nothing = isinstance(shape, dict) and shape.keys() <= {"title", "default"}
        properties[name] = properties.get(name, shape) if says_nothing else shape
    return schema | {"properties": properties}


def as_text(value: object) -> str:
    return "" if value is None else visible(value)


def control_for(name: str, value: object, schema: Json) -> Control:
    """The field in which a reviewer edits that argument. It is a choice if the schema allows only a few values."""
    shape = schema["properties"][name]
    hint = str(shape.get("description", "")) if isinstance(shape, dict) else ""
    control = Control(name=name, label=name.replace("_", " ").capitalize(), value=as_text(value), hint=hint[:300])
    if options := _choices(alternatives(shape, schema)):
        return control.model_copy(update={"kind": "choice", "options": options})
    is_long = "\n" in control.value or len(control.value) > 40
    return control.model_copy(update={"kind": "text"}) if is_long else control


def _choices(shapes: Sequence[Json]) -> dict[str, str]:
    """Every value that it can take, with its label. None if they can't be listed."""
    options: dict[str, str] = {}
    for shape in shapes:
        if values := shape.get("enum") or ([shape["const"]] if "const" in shape else []):
            options |= {as_text(value): shown(value) for value in values}
        elif few := {"boolean": {"true": "Yes", "false": "No"}, "null": {"": "None"}}.get(str(shape.get("type"))):
            options |= few
        else:
            return {}
    return options


def typed(name: str, given: object, was: object, schema: Json) -> object:
    """The argument's new value. A form or a command line gives only text, which is read in the first way that fits."""
    text = shown(given) if isinstance(given, bool | list | dict) else str(given)
    readings: list[Any] = [None] if text == "" else []
    with suppress(ValueError, RecursionError):
        readings.append(storable(json.loads(_YES_OR_NO.get(text, text), parse_constant=int)))
    is_as_shown = isinstance(was, str) and visible(was) == was  # Otherwise it was shown as JSON.
    readings.insert(0 if is_as_shown and text else len(readings), text)
    shape = schema["properties"][name]
    validator = validator_of(schema).evolve(schema=shape)
    for reading in readings:
        if validator.is_valid(reading):
            return reading
    kinds = {each.get("type") for each in alternatives(shape, schema)} - {"null"}
    if readings == [text] and len(kinds) == 1 and (wanted := _WANTED.get(str(kinds.pop()))):
        raise DecisionError(f"{name} must be {wanted}.")
    raise DecisionError(f"{name} can't be that: {misfit(validator, readings[0])}.")
