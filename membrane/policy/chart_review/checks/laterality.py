"""Left against right. The complaint, diagnosis or procedure sets the side, and the rest must agree with it."""

import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise

from membrane.policy.chart_review.checks.cues import cue
from membrane.policy.chart_review.checks.record import Fault, Place, Record
from membrane.policy.chart_review.checks.sides import SIDES, Mention, mentions
from membrane.policy.chart_review.checks.words import HAN
from membrane.state.chart_review.chart import Span

_PLANNED = cue(r"schedul\w+|plan\w*|will|proceed\w*|consent\w*|book\w+|listed", "拟|择期|急诊行")
_SIDE = re.compile(r"(?<![a-z])(?:left|right|[lr]t?|o[ds])(?![a-z/])|[左右]")
_ONLY_A_SIDE = re.compile(r"[ |\n]*(left|right|[左右])(?: side|侧)?(?= *(?:[.。|(,\n]|$))")
_PREPARED = re.compile(
    r"\b(left|right) (?:lower |upper )?(?:extremity|limb|leg|arm) was (?:then )?(?:prep|marked|exsang)"
    r"|消毒([左右])侧?[上下]肢|([左右])侧?[上下]肢(?:常规)?消毒"
)
_OPERATED_ON = ("diagnosis", "preoperative_diagnosis", "postoperative_diagnosis", "procedure")
_ANY_PART = re.compile(rf"(?P<side>\bleft |\bright |[左右]侧)(?P<stem>[a-z]{{4}}|[{HAN}]{{2}})[a-z]*")
# The heart's two sides are no pair, and these other words name no part.
_UNPAIRED = re.compile("hear|vent|atri|coro|bund|side|uppe|lowe|dist|prox|tota|ante|post|late|medi|心")


def faults(record: Record) -> Iterator[Fault]:
    parts: dict[str, list[Mention]] = defaultdict(list)
    for part, mention in mentions(record):
        parts[part].append(mention)
    named = {s.start: {SIDES[word] for word in _SIDE.findall(record.folded, s.body, s.end)} for s in record.sections}
    found = [fault for each in parts.values() for fault in _conflicts(record, each, named)]
    yield from found or [*_site(record, [mention for each in parts.values() for mention in each]), *_unlisted(record)]


def _conflicts(record: Record, mentions: list[Mention], named: dict[int, set[str]]) -> Iterator[Fault]:
    """`named` has the sides that each section names, of whatever part."""
    defining = [mention for mention in mentions if mention.defining and not mention.excused]
    told = (m for m in mentions if not m.excused and (not m.section or m.section.name == "present_illness"))
    anchors = defining or list(told)
    if not anchors or any(mention.side == "both" for mention in anchors):
        return
    anchor = anchors[0]
    agreeing = [mention for mention in mentions if mention.side == anchor.side]
    sentences = {record.sentence(mention).start for mention in agreeing}
    sections = {mention.section.start for mention in agreeing if mention.section}
    against = []
    for mention in mentions:
        if mention.side in (anchor.side, "both") or mention.excused:
            continue
        beside = mention.section is not None and mention.section.start in sections
        together = record.sentence(mention).start in sentences
        planned = _PLANNED.search(record.around(mention)[0])
        if (beside or together) and not planned and record.plays("listing", mention.start):
            return  # Each side has a diagnosis of its own.
        # With no diagnosis to go by, a story that tells of both sides may mean both.
        compared = record.plays("comparing", mention.start) or not (defining or planned)
        both = not mention.section or beside or (not mention.ill and anchor.side in named[mention.section.start])
        if not (together or (compared and both)):
            against.append(mention)
    yield from (_fault(record, anchor, mention) for mention in against[:1])


def _site(record: Record, mentions: list[Mention]) -> Iterator[Fault]:
    """The marked site and the limb that is prepared may not name the part, but must be on the operation's side."""
    anchors = [
        m for m in mentions if m.section and m.section.name in ("preoperative_diagnosis", "diagnosis", "procedure")
    ]
    if len({anchor.side for anchor in anchors}) != 1 or anchors[0].side == "both":
        return
    sites = (_ONLY_A_SIDE.match(record.folded, s.body, s.end) for s in record.sections if s.name == "site")
    stated = [(m, SIDES[m[m.lastindex or 0]]) for m in (*filter(None, sites), *_PREPARED.finditer(record.folded))]
    for match, side in stated[:2]:
        if side != anchors[0].side and not re.search("graft|harvest|取", record.folded[match.end() : match.end() + 80]):
            yield _fault(record, anchors[0], Span(start=match.end() - len(match[0].lstrip(" |\n")), end=match.end()))


def _unlisted(record: Record) -> Iterator[Fault]:
    """A part that no pack lists: each entry names one side, and the word after the side begins alike."""
    for document in record.documents:
        entries = (s for s in document.sections if s.name in _OPERATED_ON)
        named = (list(_ANY_PART.finditer(record.folded, s.body, min(s.end, s.body + 200))) for s in entries)
        single = [each[0] for each in named if len({match["side"] for match in each}) == 1]
        for one, other in pairwise(single):
            if one["side"] != other["side"] and one["stem"] == other["stem"] and not _UNPAIRED.match(one["stem"]):
                yield _fault(record, *(Span(start=match.start(), end=match.end()) for match in (one, other)))
                break


def _fault(record: Record, first: Place, second: Place) -> Fault:
    words = {"first": record.said(first), "second": record.said(second)}
    return Fault("laterality", (record.sentence(first), record.sentence(second)), words)
