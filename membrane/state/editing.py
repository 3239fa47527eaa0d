from typing import Literal

from pydantic import Field

from membrane.state.base import Frozen, Text


class Control(Frozen):
    """One thing that a person may set on a case, so that a page can offer it for any graph.

    An `item` is one of a list of things to judge. Its choice "edit" opens its `edits`.
    """

    name: str
    label: str
    kind: Literal["line", "text", "choice", "counts", "ticks", "item"] = "line"
    value: Text = ""
    optional: bool = False  # For a choice.
    required: bool = False  # For counts that begin at nothing.
    hint: Text = ""
    # The choices, or the things to count or tick, with their labels.
    options: dict[str, Text] = Field(default_factory=dict)
    counts: dict[str, int] = Field(default_factory=dict)  # For a tick, 1 or 0.
    most: dict[str, int] = Field(default_factory=dict)
    group: Text = ""  # The heading under which it stands, such as the action that it is about.
    tags: tuple[Text, ...] = ()  # The first is shown as a badge.
    places: tuple[tuple[int, int], ...] = ()  # The passages of the first request that it is about.
    edits: tuple["Control", ...] = ()


def tidy(text: str) -> str:
    """As a browser gives it back."""
    return text.replace("\r\n", "\n").strip()
