"""A bounded loop's data: what it may spend, and each turn that it has taken."""

from dataclasses import dataclass
from decimal import Decimal
from typing import Any, Literal

from pydantic import Field

from membrane.state.base import Frozen, Json, Reason, Text
from membrane.state.proposal import Action


@dataclass(frozen=True, kw_only=True)
class Menu:
    """What a model is given to choose its next move from."""

    instructions: str
    context: str
    tools: list[Json]  # As function schemas.


class Call(Frozen):
    tool: Text
    args: Json


class Move(Frozen):
    """A model's raw choice."""

    model: str = ""
    calls: tuple[Call, ...] = ()
    failure: Reason | None = None
    input_tokens: int = 0
    output_tokens: int = 0


class Result(Call):
    ref: str  # Such as "r3". A later step cites or recalls it by this.
    value: Any = None
    error: Text | None = None
    draft: Action | None = None  # What the call would do, if it is granted.


class Ending(Frozen):
    kind: Literal["done", "ask_requester", "ask_person"]
    text: Text  # A summary, a topic to ask about, or why a person is needed. The model wrote it.


class Turn(Frozen):
    """One step. With no results and no ending, it was lost in a crash, and still counts."""

    grant: int  # Which of the case's budgets it was spent from.
    about: str  # A digest of the requests at the time. Its results and ending hold only for those.
    results: tuple[Result, ...] = ()
    ending: Ending | None = None
    reached: bool = True  # If the model was down, only the time counts.
    tokens: int = 0
    cost: Decimal = Decimal(0)
    seconds: float = 0


class LoopResult(Frozen):
    """What a loop leaves for the next step."""

    ending: Ending
    results: tuple[Result, ...] = Field(default=())

    @property
    def drafts(self) -> list[Action]:
        return [result.draft for result in self.results if result.draft]
