from collections.abc import Collection
from typing import get_args

from membrane.home import REPLIES, STARTER, read_toml
from membrane.policy.refund.letters import PLACEHOLDERS
from membrane.state.refund.settings import Language


def shipped_replies() -> dict[str, tuple[str, Collection[str]]]:
    """Each template's wording, with the placeholders that a home's own wording may use."""
    files = {f"{code}.": STARTER / "translations" / f"{code}.toml" for code in get_args(Language) if code != "en"}
    wordings = {prefix: read_toml(path) for prefix, path in {"": STARTER / REPLIES, **files}.items()}
    return {
        f"{prefix}{name}": (texts[name], placeholders)
        for prefix, texts in wordings.items()
        for name, placeholders in PLACEHOLDERS.items()
    }
