"""Telling a heading, a field's label or a document's title from the same words in a sentence."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise

from membrane.policy.chart_review.checks.times import Stamp
from membrane.policy.chart_review.checks.words import HAN, Term, has_content, weight
from membrane.state.chart_review.chart import Section

_MARKS = r"[ #>_=|•·■●◆\[【-]*"
_NUMBER = r"(?:\(?(?:[0-9]{1,2}|[ivx]{1,4}|[一二三四五六七八九十]{1,2})[.、)] ?)?"
_QUALIFIER = (
    r"(?:(?:brief|pertinent|relevant|significant|focused|initial|key|known|other|summary of|clinical|admission|general"
    r"|current|new|patient|icu|ed|hospital|(?:physician|doctor|author|surgeon|provider)'?s?) "
    r"|主要|简要|病历|本次|入院)?"
)
_LEAD = re.compile(f"{_MARKS}{_NUMBER}[ _\\[【]*{_QUALIFIER}")
_ASIDE = r"(?: (?:findings|details|list|summary|alert))?(?: ?\([^()\n]{0,60}\))?"
_MORE = r"(?:(?: ?[/&,及与和、]| (?:and|on|at|upon|prior to|for|of) )[^:.,;。\n0-9]{1,30})?"
_CLOSE = re.compile(rf"{_ASIDE}[ _]{{0,8}}(?:[】\]] ?:?|:|\.{{3,}}|>>|=>)")
_CLOSE_LINE = re.compile(rf"{_MORE}{_ASIDE}[ _]{{0,8}}[】\]:]|{_ASIDE}(?:[ _#=-]*$| {{1,3}}[-=] )", re.M)
_CELL = re.compile(r" *\|")
_VALUE = re.compile(r" {0,3}(?:on )?(?:[0-9男女]|(?:fe)?male\b|[a-z]{3,9}\.? [0-9]{1,2}\b)")
_AND = re.compile(r" ?(?:[/&,及与和、]|and) ?")
_BY_ANOTHER = re.compile(r"[ :]*(?:by )?(?:the |his |her )?(?:patient|pt|family|parent|guardian|consent|out|off)\b")
_PLAIN_FIELDS = ("born", "age", "sex", "admitted", "discharged", "seen", "operated", "died", "written")
_BREAK = re.compile(r"(?:[.,;|。、(\[【·•/)0-9-] ?|  )$")
_READING = re.compile(r" ?: ?[0-9]{2}")
_STRONG = re.compile(r" {0,8}(?:#{1,6} |【[^】\n]{1,30}】)")
_PLAIN = re.compile(rf" {{0,8}}(?!left|right|[左右])[a-z{HAN}][a-z{HAN} /&'-]{{1,40}}:")

_BARE = re.compile(rf" *(?:[a-z]+(?: [a-z]+)?|[{HAN}]{{2,4}}) *")

_NO_TITLE = re.compile(
    r"[。;,]|\b(?:see|per|refer|in|the|to|from|as|was|is|no|a|will|review\w*|copy|complete\w*|pending)\b"
    r"|[见按据在已未待的请]|完善|完成|书写"
)
_TITLE_END = re.compile(r" *(?:$|[-:,/|(\[#】\]_=·0-9]|(?:day|pod|hd|by|for|dated|note)\b|第|记录)")
_TYPED = re.compile(r"(?:(?:note|document|record|report) (?:type|title)|文书类型|记录类型) ?:")
_DAY = re.compile(rf"{_MARKS}(?:(?:hospital |post-?op(?:erative)? )?day|hd|pod) ?#?[0-9]{{1,3}}(?= *[-:(,]| *$)", re.M)
_LONGEST_PREFIX = 60


@dataclass(frozen=True)
class Label:
    name: str
    start: int
    body: int


@dataclass
class Line:
    start: int
    end: int
    terms: list[Term] = field(default_factory=list)
    titles: list[Term] = field(default_factory=list)
    stamps: list[Stamp] = field(default_factory=list)
    cells: list[Section] | None = None  # In a table whose first row names fields, the values on this row.


def labels(text: str, folded: str, line: Line, fields: Sequence[str]) -> Iterator[Label]:
    """A heading such as "Diagnosis and plan" is each of its names. The first comes last, and has the text."""
    among_fields, taken = False, line.start
    for index, (start, end, keys) in enumerate(line.terms):
        if start < taken:
            continue
        name, more = keys[-1], list(_more_names(folded, line.terms[index : index + 5], fields))
        end = more[-1].end if more else end
        first = start - line.start < 80 and bool(_LEAD.fullmatch(folded, line.start, start))
        before = folded[max(line.start, start - 3) : start]
        apart = first or bool(_BREAK.search(before)) or (name in fields and before.rstrip().endswith(":"))
        close = _CLOSE.match(folded, end) or (_CLOSE_LINE.match(folded, end) if first else None)
        if end - start == 1:  # The S, O, A and P of a note, but not the P of a pulse.
            close = close if first and not _READING.match(folded, end) else None
        elif not close and "|" in before:
            close = _CELL.match(folded, end)
        if close and (apart or among_fields or (before.endswith(" ") and _stands_out(text, start, end))):
            body = close.end()
        elif (name in fields and _needs_no_colon(folded, name, start, end, apart or among_fields)) or (
            first and end - start > 1 and _runs_on(text, folded, start, end)
        ):
            body = end
        else:
            continue
        if name == "signature" and _BY_ANOTHER.match(folded, body):
            continue
        among_fields, taken = name in fields, body
        at = line.start if first else start - before.endswith(("【", "["))
        yield from (Label(each, at, body) for each in (*(term.keys[-1] for term in more), name))


def _more_names(folded: str, terms: list[Term], fields: Sequence[str]) -> Iterator[Term]:
    for one, other in pairwise(terms):
        if one.keys[-1] in fields or other.keys[-1] in fields or not _AND.fullmatch(folded, one.end, other.start):
            return
        yield other


def _needs_no_colon(folded: str, name: str, start: int, end: int, apart: bool) -> bool:
    if name == "signature":
        apart = apart and not folded.endswith("(", 0, start)  # The name stands before "(signed 1 May)".
        return (apart or folded.startswith("electronically", start)) and (
            folded.endswith((" by", "/s/", "signed"), 0, end) or folded.startswith((" dr", ","), end)
        )
    is_a_notice = folded.endswith("(", 0, start) and name not in ("born", "age")  # "A recent stay (discharged 1 May)".
    return apart and not is_a_notice and name in _PLAIN_FIELDS and bool(_VALUE.match(folded, end))


def _runs_on(text: str, folded: str, start: int, end: int) -> bool:
    """Whether a line that begins with these words has them as its heading, though no colon follows."""
    spaced = folded[end] in " ," and (_stands_out(text, start, end) or folded.startswith("on ", start))
    return spaced or (folded[end - 1] == "史" and end - start > 2)


def _stands_out(text: str, start: int, end: int) -> bool:
    word = text[start:end]
    return (word.isupper() and len(word) > 2) or not word.isascii() or text.startswith("**", end)


def other_heading(folded: str, line: Line, *, after_gap: bool) -> bool:
    """A heading that no pack knows. "Lungs: clear" is one only after an empty line."""
    return bool(_STRONG.match(folded, line.start) or (after_gap and _PLAIN.match(folded, line.start)))


def bare_heading(folded: str, line: Line) -> bool:
    """A word or two on a line of their own."""
    return bool(_BARE.fullmatch(folded, line.start, line.end))


def depth(folded: str, start: int) -> int:
    head = folded[start : start + 6]
    return len(head) - len(head.lstrip("#"))


def title(folded: str, line: Line) -> tuple[str | None, int] | None:
    """If the line opens a document: its kind where a pack knows it, and the end of the title."""
    if _TYPED.match(folded, line.start):
        return (line.titles[0].keys[-1] if line.titles else None), line.end
    for start, end, keys in reversed(line.titles[:2]):
        if start - line.start > 200:
            continue
        before, after = without_stamps(folded, line, line.start, start), without_stamps(folded, line, end, line.end)
        prefix = before.strip(" #>_=|[【-:")
        labelled = any(term.end <= start and _CLOSE.match(folded, term.end) for term in line.terms[:8])
        listed = re.match(r" *(?:- |[0-9]{1,2}[.、)])", before) and (prefix or folded.startswith(" (", end))
        if weight(prefix) > _LONGEST_PREFIX or _NO_TITLE.search(prefix) or labelled or listed:
            continue
        dated = bool(line.stamps) and line.stamps[0].start < end + 4
        short = weight(after.strip()) <= _LONGEST_PREFIX and not after.rstrip().endswith((".", "。"))
        if (_TITLE_END.match(after) and (short or dated or not prefix)) or (dated and after.startswith(" ")):
            return keys[-1], line.end if short else max(end, line.stamps[0].end if dated else end)
    return None


def counted_day(folded: str, line: Line) -> int | None:
    """Where "Hospital day 2" ends, if the line begins so."""
    return match.end() if (match := _DAY.match(folded, line.start)) else None


def without_stamps(folded: str, line: Line, start: int, end: int) -> str:
    parts = []
    for stamp in line.stamps:
        if start <= stamp.start and stamp.end <= end:
            parts.append(folded[start : stamp.start])
            start = stamp.end
    return "".join([*parts, folded[start:end]])


def leading_stamp(folded: str, line: Line) -> Stamp | None:
    return next((stamp for stamp in line.stamps[:1] if not has_content(folded, line.start, stamp.start)), None)
