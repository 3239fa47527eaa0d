"""A call that a user's own agent wants to make, as any process knows it."""

from typing import Literal

from membrane.state.base import Frozen, Reason

TOOL_CALLS = "tool_calls"  # Their graph's name.
GUARD, ASKED = "guard", "asked"  # Kinds of event: the tool's rules, and each time that the agent paused for the call.
RESPOND = "respond"  # The term with which a person answers in the tool's place.
FOR_AGENT = Reason(
    code="for_agent",
    text="It runs when its agent is resumed. If that conversation has moved on, close this case and have it ask again.",
)

Decision = Literal["approve", "edit", "reject", "respond"]


class Guarded(Frozen):
    """The part of a tool's rules that is no code."""

    tier: Literal[1, 2, 3] = 3
    allowed_decisions: tuple[Decision, ...] = ("approve", "edit", "reject", "respond")
    amount: str | None = None  # The argument that has it.
    currency: str | None = None  # A code, or the argument that has it.
    minor_units: bool = False
    repeatable: bool = False  # The same call again is no cause for a warning.
