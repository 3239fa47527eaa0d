"""From what a tool gives to passages, and from passages to notes. A note's quote only ever comes from a source."""

import json
from collections.abc import Sequence
from itertools import chain, zip_longest
from typing import Any

from membrane.policy.passages import MOST_PASSAGES, PASSAGE, cut, sentences_with
from membrane.state.base import Json
from membrane.state.passage import Passage
from membrane.state.research.notes import Note

_MOST_NOTES = 4
_LONGEST = 600  # Characters of anything that a model wrote.


def passages_in(result: Any, tool: str) -> list[Passage]:
    """A tool gives text, or a list of objects with `source` and `text`. The start of each comes first."""
    by_item = []
    for item in (result if isinstance(result, list) else [result or ""])[:MOST_PASSAGES]:
        named = item if isinstance(item, dict) and "text" in item else {"text": item}
        text = named["text"] if isinstance(named["text"], str) else json.dumps(named["text"], ensure_ascii=False)
        by_item.append(cut(one_line(str(named.get("source") or tool)), text[: PASSAGE * MOST_PASSAGES]))
    return [passage for passage in chain(*zip_longest(*by_item)) if passage][:MOST_PASSAGES]


def notes_in(output: Json, passages: Sequence[Passage]) -> tuple[list[Note], int]:
    """Those whose quote is in a passage, and how many were not."""
    notes, said = [], output["notes"][:_MOST_NOTES]
    for raw in said:
        cited = [passage for number, passage in enumerate(passages, 1) if number == raw["passage"]]
        for passage in (*cited, *passages):
            if quote := sentences_with(raw["quote"], passage.text):
                notes.append(Note(source=passage.source, quote=quote, claim=one_line(raw["claim"])))
                break
    return notes, len(said) - len(notes)


def one_line(text: str) -> str:
    return " ".join(text[: 4 * _LONGEST].split())[:_LONGEST]
