"""Who may ask for what. Everything is denied unless a rule allows it."""

from collections.abc import Sequence

from membrane.policy.tasks.validate import refusal
from membrane.state.base import Reason
from membrane.state.tasks.skills import Allow
from membrane.state.user import OWNER, User


def objection(rules: Sequence[Allow], name: str, user: User | None, environment: str, skill: str) -> Reason | None:
    """`user` is the one who goes by `name` now, if any."""
    role = "owner" if name == OWNER else user and user.role
    if role in (None, "intake"):
        return refusal("authorise", "not_permitted", f"{name} is not one of this home's staff. See `membrane users`.")
    for rule in rules:
        covered = {"*", skill, skill.partition(":")[0]} & set(rule.skills)
        if (
            covered
            and (name in rule.users or role in rule.roles)
            and environment in (rule.environments or [environment])
        ):
            return None
    who = name if name == OWNER else f"{name} ({role})"
    return refusal("authorise", "not_permitted", f"No [[tasks.allow]] rule lets {who} use {skill} in {environment}.")
