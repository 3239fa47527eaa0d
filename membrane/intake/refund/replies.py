from collections.abc import Collection
from functools import cache
from string import Template
from typing import get_args

from membrane.home import REPLIES, STARTER, read_toml
from membrane.policy.refund.letters import PLACEHOLDERS, RETIRED
from membrane.state.refund.rules import Language


@cache
def shipped_replies() -> dict[str, tuple[str, Collection[str]]]:
    """The wording of each mail and of the returns page, with the placeholders that a home's own wording may use."""
    pages = {code: read_toml(STARTER / "page" / f"{code}.toml") for code in get_args(Language)}
    allowed = PLACEHOLDERS | {name: {"shop", *Template(text).get_identifiers()} for name, text in pages["en"].items()}
    found: dict[str, tuple[str, Collection[str]]] = {}
    for code, page in pages.items():
        prefix, path = ("", REPLIES) if code == "en" else (f"{code}.", f"translations/{code}.toml")
        texts = read_toml(STARTER / path) | page
        found |= {f"{prefix}{name}": (texts[name], placeholders) for name, placeholders in allowed.items()}
        found |= {f"{prefix}{name}": ("", {"shop", "order", "amount", "action"}) for name in RETIRED}
    return found
