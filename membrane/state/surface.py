"""What a model's word can reach in a graph."""

from decimal import Decimal
from typing import Literal

from membrane.state.base import Frozen, omitted_if_default

Role = Literal["take", "code", "model", "permit", "refer", "gate", "act", "settle"]


class Powers(Frozen):
    """All that the shell lets one step do."""

    role: Role = "code"
    tools: tuple[str, ...] = ()  # Those of tier 0 and 1 that it may use.
    tier: int | None = None  # The tier whose granted actions it carries out.

    @property
    def decides(self) -> bool:
        """Whether it is one of a graph's own steps, on the way to a proposal."""
        return self.role in ("code", "model")


class Reach(Frozen):
    """How far one model node's output goes before a person sees it."""

    sways: tuple[str, ...]  # Edges, as "from -> to".
    tools: dict[str, int]  # Each with its tier.
    unknown_lane: bool  # Whether it can send a case to a person without proposing anything.
    skips_grant: tuple[str, ...]  # Acting nodes that it reaches without passing a permit or a gate.


class Exposure(Frozen):
    """What a customer who lies on the returns page can get with no person, in one currency."""

    at_once: Decimal
    in_a_period: Decimal | None  # None where nothing caps it.
    days: int
    all_in_a_day: Decimal | None  # All customers together.


class Surface(Frozen):
    graph: str
    chat_model: bool  # The embedded judge only suggests.
    models: dict[str, Reach]
    outside_shell: tuple[str, ...]  # Nodes that nothing confines, and so could act without the executor.
    most_money: dict[str, Decimal]  # What one wrong verdict can move with no person, in each currency.
    unattended: tuple[str, ...]  # The labels under which it can.
    lying_customer: dict[str, Exposure] = omitted_if_default({})
