"""An MCP tool's JSON Schema as a Pydantic model. What its server would refuse is thus refused before any card."""

import json
from collections.abc import Collection
from contextlib import suppress
from typing import Annotated, Any, Literal

from jsonschema import SchemaError
from jsonschema.protocols import Validator
from langchain_core.utils.json_schema import dereference_refs
from pydantic import BaseModel, Field, ValidationInfo, ValidatorFunctionWrapHandler, create_model, field_validator

from membrane.errors import ConfigError
from membrane.policy.outgoing import WRITTEN, Prose
from membrane.state.base import Json
from membrane.tools.json_schemas import misfit, validator_of

_TYPES: dict[str, Any] = {"string": str, "integer": int, "number": float, "boolean": bool}


def arguments_of(tool: str, schema: Json, written: Collection[str]) -> type[BaseModel]:
    """`written` names the arguments that a model may write itself, rather than copy."""
    validator = validator_of(schema)
    try:
        validator.check_schema(schema)
        # Pydantic can't follow a reference of another's making, and some models' providers take none.
        shapes = dereference_refs(schema.get("properties", {}), full_schema=schema, skip_keys=())
    except (SchemaError, KeyError, ValueError) as error:
        why = str(error).partition("\n")[0]
        raise ConfigError(f"The MCP tool {tool} has a schema that can't be read: {why}") from None
    required = schema.get("required", ())
    fields: Json = {
        name: _field(shape if isinstance(shape, dict) else {}, is_required=name in required, is_written=name in written)
        for name, shape in shapes.items()
    }

    def check(value: object, as_its_type: ValidatorFunctionWrapHandler, info: ValidationInfo) -> object:
        if value is None and info.field_name not in required:  # It is left out of the call.
            return None
        return _checked(value, as_its_type, validator.evolve(schema=schema["properties"][info.field_name]))

    checks: Json = {"_check": field_validator("*", mode="wrap")(check)}
    return create_model("Arguments", __validators__=checks, **fields)


def _field(shape: Json, *, is_required: bool, is_written: bool) -> tuple[Any, Any]:
    options = shape.get("anyOf", [shape])
    not_null = [option for option in options if option != {"type": "null"}]
    kind = _plain_type(not_null[0]) if len(not_null) == 1 else None
    default, description = ... if is_required else None, shape.get("description")
    if kind is None and is_written:  # A task's model is shown only the description.
        return Annotated[Any, WRITTEN], Field(default, description=f"JSON that fits {json.dumps(shape)}")
    if kind is None:
        return Any, Field(default, description=description, json_schema_extra=shape)
    if is_written:
        kind = Prose if kind is str else Annotated[kind, WRITTEN]
    if not is_required or len(not_null) < len(options):
        kind = kind | None
    return kind, Field(default, description=description)


def _plain_type(shape: Json | bool) -> Any:
    """Text, a number, a bool or a choice among those. None for any other shape."""
    if not isinstance(shape, dict):
        return None
    if choices := shape.get("enum"):
        one_of: Any = Literal
        return one_of[tuple(choices)] if all(isinstance(choice, str | int) for choice in choices) else None
    return _TYPES.get(str(shape.get("type")))


def _checked(value: Any, as_its_type: ValidatorFunctionWrapHandler, validator: Validator) -> object:
    """A command line, a card and a task's model give only text. Where text doesn't fit, it is read as JSON."""
    if isinstance(value, str) and not validator.is_valid(value):
        with suppress(ValueError):
            value = json.loads(value)
    value = as_its_type(value)
    if problem := misfit(validator, value):
        raise ValueError(problem)
    return value
