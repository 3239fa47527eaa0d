from collections.abc import Collection

from membrane.home import REPLIES, STARTER, read_toml
from membrane.policy.refund.letters import PLACEHOLDERS


def shipped_replies() -> dict[str, tuple[str, Collection[str]]]:
    """Each template's wording, with the placeholders that a home's own wording may use."""
    wordings = read_toml(STARTER / REPLIES)
    return {name: (wordings[name], placeholders) for name, placeholders in PLACEHOLDERS.items()}
