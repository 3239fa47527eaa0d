"""What anything that is measured on labelled rows must do."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol

from membrane.operations.evaluation.labelled import Row


class Guess(NamedTuple):
    label: str | None  # None if no label fits, or with a `failure`.
    score: float | None  # None from a chat model.
    failure: str | None = None  # The code of the reason why the answer was useless.
    input_tokens: int = 0
    output_tokens: int = 0


Guesser = Callable[[str], Guess]


class Learner(Protocol):
    name: str
    scores: bool

    def learn(self, rows: Sequence[Row], unknown: str | None) -> Guesser:
        """Rows with the label `unknown` show what is out of scope. It is never guessed."""
