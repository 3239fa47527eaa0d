"""Changes a configuration in place, so that its comments stay."""

from typing import Any

from membrane.state.base import Json


def put_into(table: Any, changes: Json) -> None:
    """A table is changed key by key, and anything else is replaced. None takes a key out."""
    for name, value in changes.items():
        if type(value) is dict and isinstance(table.get(name), dict):
            put_into(table[name], value)
        elif value is None:
            table.pop(name, None)
        elif type(value) is dict:
            table[name] = {key: each for key, each in value.items() if each is not None}
        else:
            if isinstance(value, list):  # It may have been written in another style.
                table.pop(name, None)
            table[name] = value
