"""What a judge is asked and what it says. Nothing here has been checked: `policy/` does that."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from membrane.state.base import Frozen, Json, Reason, Text
from membrane.state.memory import Example

Size = Literal["small", "strong"]


def _untitled(schema: Json) -> None:
    """Pydantic gives each field a title that repeats its name, and every call would pay for it."""
    for field in schema["properties"].values():
        field.pop("title", None)


class Reply(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, json_schema_extra=_untitled)


@lru_cache(16)
def json_schema(reply: type[BaseModel]) -> Json:
    """Shared, so don't change it."""
    return reply.model_json_schema()


@dataclass(frozen=True, kw_only=True)
class Question:
    """One narrow question about a person's words."""

    instructions: str
    context: str  # The facts that the answer depends on, already written out.
    sentences: tuple[str, ...]  # The person's words. They are cited by number, from 1.
    labels: dict[str, str]  # What the words may be about: an id and its description.
    schema: type[BaseModel]  # The only shape in which a chat model may answer.
    label_field: str  # The field of `schema` that holds the label.
    role: Size = "small"
    optional: bool = False  # If the model is down, the verdict says so, and the case doesn't wait for it.
    examples: tuple[Example, ...] = ()  # The live set of reviewers' corrections, which the shell adds.
    examples_version: int = 0


class Suggestion(Frozen):
    label: str
    sentence: int  # The number of the sentence behind it.
    score: float = Field(default=0, ge=0, le=1)  # How well it fits, which is no probability. 0 in older records.


class Verdict(Frozen):
    """A judge's raw word. A chat model gives `output`, the embedded judge `suggestions`; either may fail."""

    judge: Literal["chat", "embedded"]
    fingerprint: str
    model: str = ""
    label: Text | None = None  # Its first choice.
    output: Json | None = None
    examples: tuple[str, ...] = ()  # The ids of those that a chat model was shown.
    suggestions: tuple[Suggestion, ...] = ()  # Best first.
    failure: Reason | None = None
    raw: Text = ""  # What the model wrote, where that couldn't be parsed.
    input_tokens: int = 0
    output_tokens: int = 0
