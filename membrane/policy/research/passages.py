"""From a text to passages, and from passages to notes. A note's quote only ever comes from a source."""

import json
import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from itertools import accumulate, chain, zip_longest
from typing import Any

from membrane.policy.quotes import locate
from membrane.policy.sentences import sentences
from membrane.state.base import Json
from membrane.state.research.notes import Note, Passage

PASSAGE = 700  # Characters.
MOST_PASSAGES = 6  # For one task.

_MOST_NOTES = 4
_SHORTEST_QUOTE = 8
_LONGEST = 600  # Characters of anything that a model wrote.

_HEADING = re.compile(r"^#{1,6} .*", re.MULTILINE)
_PARAGRAPH = re.compile(r"\n\s*\n|\n(?=[ \t]{0,8}(?:[-*+•] |#{1,6} |\||\d{1,3}[.)] ))")  # Or list item, or table row.
_PIECE = re.compile(rf"\S.{{0,{PASSAGE - 1}}}(?= |$)|\S{{{PASSAGE}}}")
_LAYOUT = re.compile(r"[\s*_`\xad]")


def cut(source: str, text: str) -> Iterator[Passage]:
    """Whole sentences where they fit, and otherwise whole words."""
    passage = ""
    for paragraph in _PARAGRAPH.split(_HEADING.sub("\\g<0>\n", text)):
        for at, piece in enumerate(piece for sentence in sentences(paragraph) for piece in _PIECE.findall(sentence)):
            longer = _joined([passage, piece]) if at else f"{passage}\n\n{piece}".lstrip()
            if len(longer) > PASSAGE:
                yield Passage(source=source, text=passage)
                longer = piece
            passage = longer
    if passage:
        yield Passage(source=source, text=passage)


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


def sentences_with(quote: str, text: str) -> str:
    """Whole and in the source's own letters, so that a quote keeps the "not" before it."""
    wanted, whole = _bare(quote).strip('"“”.…'), sentences(text)
    span = _SHORTEST_QUOTE <= len(wanted) <= PASSAGE and locate(wanted, "".join(map(_bare, whole)))
    if not span:
        return ""
    ends = list(accumulate(len(_bare(sentence)) for sentence in whole))
    return _joined(whole[bisect_right(ends, span[0]) : bisect_left(ends, span[1]) + 1])


def _bare(text: str) -> str:
    """Without what a model drops as it copies: line breaks, Markdown's emphasis, and letter case."""
    return _LAYOUT.sub("", text).casefold()


def _joined(parts: Sequence[str]) -> str:
    return "".join(part + " " * (part[-1] not in "。！？") for part in parts).rstrip()
