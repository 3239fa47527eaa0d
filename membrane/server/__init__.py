"""What a LangGraph server loads, on the home in `MEMBRANE_HOME`."""

from functools import cache

from membrane.bootstrap import Services


@cache
def services() -> Services:
    return Services.open(None)
