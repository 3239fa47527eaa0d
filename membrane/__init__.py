"""Membrane: a deterministic shell for language models. What is exported here is the public API."""

from importlib import import_module
from typing import TYPE_CHECKING

from membrane.errors import ConfigError, DatabaseError, DecisionError, InputError, MembraneError, UnknownCase

if TYPE_CHECKING:
    from membrane.desk import Desk
    from membrane.state.case import Case, Status

__all__ = [
    "Case",
    "ConfigError",
    "DatabaseError",
    "DecisionError",
    "Desk",
    "InputError",
    "MembraneError",
    "Status",
    "UnknownCase",
]

# Loaded on first use, so that `membrane --help` waits for no database library.
_LAZY = {"Desk": "membrane.desk", "Case": "membrane.state.case", "Status": "membrane.state.case"}


def __getattr__(name: str) -> object:
    if name not in _LAZY:
        raise AttributeError(f"module 'membrane' has no attribute {name!r}")
    return getattr(import_module(_LAZY[name]), name)


def __dir__() -> list[str]:
    return __all__
