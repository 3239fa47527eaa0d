"""Cutting a text into passages, and finding the sentences of one that hold a quote."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from itertools import accumulate

from membrane.policy.quotes import locate
from membrane.policy.sentences import sentences
from membrane.state.passage import Passage

PASSAGE = 700  # Characters.
MOST_PASSAGES = 6  # For one task.

_SHORTEST_QUOTE = 8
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
