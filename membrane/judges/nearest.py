"""The few examples that a chat model is shown."""

from collections.abc import Sequence
from functools import lru_cache

from membrane.judges.embedded.minilm import Embed, MiniLM, ModelUnavailable
from membrane.state.memory import Example

SHOWN = 3


class Nearest:
    def __init__(self, embed: Embed | None = None) -> None:
        self._embed = embed or MiniLM()
        self._vectors = lru_cache(maxsize=4)(self._embed)

    def __call__(self, examples: Sequence[Example], words: str) -> list[Example]:
        """Without the embedded model, the newest."""
        if len(examples) <= SHOWN:
            return list(examples)
        try:
            likeness = self._vectors(tuple(example.text for example in examples)) @ self._embed([words])[0]
        except ModelUnavailable:
            return list(examples[-SHOWN:])
        return [examples[int(i)] for i in (-likeness).argsort(kind="stable")[:SHOWN]]
