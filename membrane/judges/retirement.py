"""Which models their vendors have withdrawn, by the vendors' own installed SDKs. No list is kept here to go stale."""

import inspect
import re
from contextlib import suppress
from datetime import date

from dateutil.parser import parse

from membrane.judges.providers import split

_SHUTDOWN = re.compile(r"Announced\s+shutdown\s+date:\s+(\d{4}-\d\d-\d\d)")


def shutdown_of(name: str) -> date | None:
    provider, model = split(name)
    with suppress(ImportError, OSError):
        if provider == "openai":  # Only a docstring has the dates.
            from openai.types.shared import chat_model

            entries = inspect.getsource(chat_model).partition("Deprecated values:")[2].split("\n- ")
            dates = [found for entry in entries if f'"{model}"' in entry for found in _SHUTDOWN.findall(entry)]
            return date.fromisoformat(dates[0]) if dates else None
        if provider == "anthropic":
            from anthropic._data import DEPRECATED_MODELS

            return parse(DEPRECATED_MODELS[model]).date() if model in DEPRECATED_MODELS else None
    return None
