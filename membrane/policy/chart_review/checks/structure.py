"""Stage 1: a record's documents, and their sections and fields, as offsets into the text."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise

from membrane.policy.chart_review.checks.labels import (
    Label,
    Line,
    bare_heading,
    counted_day,
    depth,
    labels,
    leading_stamp,
    other_heading,
    title,
)
from membrane.policy.chart_review.checks.packs import combine
from membrane.policy.chart_review.checks.tables import tables
from membrane.policy.chart_review.checks.times import Stamp, stamps
from membrane.policy.chart_review.checks.words import fold, has_content, language, lexicon
from membrane.state.chart_review.chart import UNKNOWN, Chart, Document, Known, RulePack, Section, Span

_OTHER = ""  # The name of a heading that no pack knows.


@dataclass
class _Draft:
    start: int
    kind: str = UNKNOWN
    title: Span | None = None
    stamp: Stamp | None = None
    closing: Stamp | None = None  # A time by itself under the signature.
    headings: list[Label] = field(default_factory=list)
    fields: list[Section] = field(default_factory=list)
    prose: list[Span] = field(default_factory=list)  # The lines before the first heading that are no fields.
    signed: bool = False

    @property
    def begun(self) -> bool:
        return bool(self.headings or self.prose or self.signed)


def structure(text: str, known: Known, packs: Sequence[RulePack]) -> Chart:
    """The documents cover the whole text, in order. `known` adds nothing to the structure, only to the rules."""
    tongue = language(text)
    pack, folded = combine(packs, tongue), fold(text) + "\n"
    found = stamps(folded)
    drafts = _drafts(text, folded, _lines(folded, pack, found), pack)
    documents, unrecognised = [], []
    for draft, end in zip(drafts, [*(draft.start for draft in drafts[1:]), len(text)], strict=True):
        ends = [*(heading.start for heading in draft.headings), end][1:]
        sections = [
            Section(name=heading.name, start=heading.start, body=min(heading.body, stop), end=stop)
            for heading, stop in zip(draft.headings, ends, strict=True)
        ]
        kind = draft.kind if draft.kind != UNKNOWN else _by_signs(draft, pack)
        stamp = _written(draft, found)
        # Running notes are prose by nature.
        loose = [] if _daily(kind, pack) else draft.prose
        unrecognised += [*loose, *(Span(start=s.start, end=s.end) for s in sections if s.name == _OTHER)]
        documents.append(
            Document(
                start=draft.start,
                end=end,
                kind=kind,
                title=draft.title,
                dated=Span(start=stamp.start, end=stamp.end) if stamp else None,
                time=stamp.iso if stamp else None,
                sections=tuple(section for section in sections if section.name != _OTHER),
                fields=tuple(draft.fields),
            )
        )
    return Chart(language=tongue, documents=tuple(documents), unrecognised=tuple(_joined(folded, unrecognised)))


def _lines(folded: str, pack: RulePack, found: list[Stamp]) -> list[Line]:
    lines = [Line(*match.span()) for match in re.finditer(r"[^\n]+", folded)]
    starts = [line.start for line in lines]
    for term in lexicon(pack.sections | pack.fields).find(folded):
        lines[bisect_right(starts, term.start) - 1].terms.append(term)
    for term in lexicon({name: kind.titles for name, kind in pack.kinds.items()}).find(folded):
        lines[bisect_right(starts, term.start) - 1].titles.append(term)
    for stamp in found:
        lines[bisect_right(starts, stamp.start) - 1].stamps.append(stamp)
    names = {(start, end): keys[-1] for line in lines for start, end, keys in line.terms if keys[-1] in pack.fields}
    for columns in tables(folded):
        heads = [names.get((column[0].start, column[0].end)) for column in columns]
        # Where labels and values take turns, no two labels are side by side.
        if any(one and other for one, other in pairwise(heads)):
            for row, cells in enumerate(zip(*columns, strict=True)):
                lines[bisect_right(starts, cells[0].start) - 1].cells = [
                    Section(name=name, start=cell.start, body=cell.start, end=cell.end)
                    for name, cell in zip(heads, cells, strict=True)
                    if name and row
                ]
    return [line for line in lines if has_content(folded, line.start, line.end)]


def _drafts(text: str, folded: str, lines: list[Line], pack: RulePack) -> list[_Draft]:
    drafts, previous, waiting = [_Draft(0)], 0, ""
    for line, following in zip(lines, [*lines, None][1:], strict=True):
        if line.cells is not None:
            drafts[-1].fields += line.cells
            waiting = ""
            continue
        draft, stamp, opening = drafts[-1], leading_stamp(folded, line), title(folded, line)
        found = list(labels(text, folded, line, list(pack.fields)))
        alone = stamp is not None and not has_content(folded, stamp.end, line.end)
        value = waiting and not (found or opening or (stamp and waiting in ("signature", "author")))
        if opening:
            # "History and physical" is no heading "History".
            found = [label for label in found if all(label.start >= term.end for term in line.titles[:1])]
            if draft.signed or (draft.begun and (draft.title or draft.headings)):
                drafts.append(draft := _Draft(line.start))
            draft.title = Span(start=line.start, end=opening[1])
            draft.kind = _by_author(opening[0] or UNKNOWN, folded[line.start : opening[1]], pack)
            heading = found[0].start if found else opening[1]
            draft.stamp = next((s for s in line.stamps if s.start < min(heading, opening[1])), draft.stamp)
            draft.prose += [Span(start=opening[1], end=line.end)] * (opening[1] < line.end and not found)
        elif value:
            draft.fields[-1] = draft.fields[-1].model_copy(update={"end": line.end})
        elif (day := counted_day(folded, line)) and _takes_notes(draft, pack):
            if draft.begun:
                drafts.append(draft := _Draft(line.start))
            draft.kind, draft.title = "entry", Span(start=line.start, end=day)
            draft.stamp = next(iter(line.stamps), draft.stamp)
            draft.prose.append(Span(start=day, end=line.end))
        elif stamp and not (draft.begun and draft.title) and not (draft.stamp or draft.headings):
            draft.stamp = stamp
            draft.prose += [Span(start=stamp.end, end=line.end)] * (not alone and not found)
        elif stamp and _opens_a_note(folded, line, following, draft, pack):
            drafts.append(draft := _Draft(line.start, "progress", Span(start=line.start, end=stamp.end), stamp))
            draft.prose += [Span(start=stamp.end, end=line.end)] * (not alone)
        elif alone and (draft.signed or _under_the_author(draft)):
            draft.closing = draft.closing or stamp
        elif not found or found[0].start > line.start:
            _other(folded, line, draft, pack, after_gap=folded.count("\n", previous, line.start) > 1)
        _place(folded, line, found, draft, pack)
        # "Signature:" may have its value on the next line.
        last = next((entry for entry in draft.fields[-1:] if found and entry.start == found[-1].start), None)
        waiting = last.name if last and not folded[last.body : line.end].strip() else ""
        previous = line.end
    return drafts


def _opens_a_note(folded: str, line: Line, following: Line | None, draft: _Draft, pack: RulePack) -> bool:
    """Running notes often have a time and no title. So do the steps of a rescue, and the date under a signature."""
    if not (following and draft.begun):
        return False
    alone = not has_content(folded, line.stamps[0].end, line.end)
    if alone and (title(folded, following) or leading_stamp(folded, following)):
        return not following.stamps and folded[max(0, line.start - 3) : line.start].count("\n") > 1
    return draft.signed or (_daily(draft.kind, pack) and (alone or not draft.headings))


def _under_the_author(draft: _Draft) -> bool:
    last = draft.fields[-1] if draft.fields and draft.headings else None
    return last is not None and last.name == "author" and last.start > draft.headings[-1].start


def _takes_notes(draft: _Draft, pack: RulePack) -> bool:
    """A summary's course may count the days too."""
    return draft.signed or _daily(draft.kind, pack) or not (draft.title or draft.headings)


def _daily(kind: str, pack: RulePack) -> bool:
    return kind in pack.kinds and pack.kinds[kind].daily


def _by_author(kind: str, heading: str, pack: RulePack) -> str:
    """The doctor's name may stand in the middle of a title: 主治医师王某查房记录."""
    authors = lexicon({name: each.by for name, each in pack.kinds.items()})
    return next((term.keys[-1] for term in authors.find(heading) if kind == "progress"), kind)


def _other(folded: str, line: Line, draft: _Draft, pack: RulePack, *, after_gap: bool) -> None:
    if not draft.headings:
        draft.prose.append(Span(start=line.start, end=line.end))
        return
    last = draft.headings[-1]
    level = depth(folded, line.start)
    # Under a Markdown heading, only a heading as high as that one begins something else.
    inside = depth(folded, last.start) and not 0 < level <= depth(folded, last.start)
    # Under a plain heading, "# Pneumonia" is one problem of the plan.
    inside = inside or (level == 1 and not depth(folded, last.start) and last.name in pack.roles.get("orders", ()))
    filled = level or has_content(folded, last.body, line.start)
    # In a list of drugs or diagnoses, a word by itself is one more of them.
    bare = after_gap and last.name in pack.roles.get("comparing", ()) and bare_heading(folded, line)
    if not inside and filled and (bare or other_heading(folded, line, after_gap=after_gap)):
        draft.headings.append(Label(_OTHER, line.start, line.start))


def _place(folded: str, line: Line, found: list[Label], draft: _Draft, pack: RulePack) -> None:
    past = False  # A date or an age within the family's or the patient's history is not this stay's.
    for label, end in zip(found, [*(label.start for label in found), line.end][1:], strict=True):
        if label.name not in pack.fields:
            draft.headings.append(label)
            past = label.name in pack.roles.get("past", ())
        elif not past or label.name in ("signature", "author"):
            draft.fields.append(Section(name=label.name, start=label.start, body=min(label.body, end), end=end))
            draft.signed |= label.name == "signature"


def _by_signs(draft: _Draft, pack: RulePack) -> str:
    names = {heading.name for heading in draft.headings} | {entry.name for entry in draft.fields}
    for name, kind in pack.kinds.items():
        if kind.signs and all(names.intersection(sign.split("|")) for sign in kind.signs):
            return name
    return UNKNOWN


def _written(draft: _Draft, found: list[Stamp]) -> Stamp | None:
    def given(name: str) -> Iterator[Stamp]:
        for entry in draft.fields:
            first = bisect_left(found, entry.body, key=lambda stamp: stamp.start)
            yield from (stamp for stamp in found[first : first + 1] if entry.name == name and stamp.start < entry.end)

    choices = (*given("written"), draft.stamp, *given("date"), *given("signature"), draft.closing)
    return next(filter(None, choices), None)


def _joined(folded: str, spans: list[Span]) -> list[Span]:
    joined: list[Span] = []
    for span in spans:
        touches = joined and not has_content(folded, joined[-1].end, span.start)
        joined.append(Span(start=joined.pop().start if touches else span.start, end=span.end))
    return joined
