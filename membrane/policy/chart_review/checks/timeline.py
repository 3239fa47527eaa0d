"""Dates that can't be, and events out of order. A fault holds under every reading of its dates, or is none."""

import re
from collections.abc import Iterator
from itertools import pairwise

from membrane.policy.chart_review.checks.narrative import told
from membrane.policy.chart_review.checks.record import Fault, Record
from membrane.policy.chart_review.checks.times import Stamp, clocks, hours_between
from membrane.state.chart_review.chart import Document

Events = dict[str, Stamp]

_ORDER = (
    *(("born", later) for later in ("admitted", "seen")),
    *(("admitted", later) for later in ("operated", "discharged", "died")),
    *(("operated", later) for later in ("operation_ended", "discharged", "died")),
    ("rescued", "rescue_ended"),
    ("seen", "seen_until"),
)
_ENDS = {"operated": "operation_ended", "rescued": "rescue_ended"}
_SPANS = _ENDS | {"admitted": "discharged"}
_ONCE = ("born", "admitted", "discharged", "died")
_RANGE = re.compile(r" ?(?:-+|~|至|到|to|until) ?")


def events(record: Record, document: Document) -> Events:
    """The times that its fields give. "09:00-11:30" gives an end too, on the date that the document last named."""
    found: Events = {}
    day = None
    for entry in document.fields:
        full = record.stamps_in(entry.body, entry.end)
        day = full[0] if full else day
        timed = entry.name in (*_ENDS, *_ENDS.values())
        if not day or not (full or timed):
            continue
        rest = clocks(record.folded, day.end if full else entry.body, entry.end, day, onward=day.to_the_minute)
        times = full if full[1:] or not timed else [*full, *rest]
        times = times[1:] if timed and times[1:] and not times[0].to_the_minute and not full[1:] else times
        if times and not (entry.name in found and found[entry.name].to_the_minute):
            day = found[entry.name] = times[0]
        if entry.name in _SPANS and times[1:] and _RANGE.fullmatch(record.folded, times[0].end, times[1].start):
            found.setdefault(_SPANS[entry.name], times[1])
    return found


def shared(record: Record, own: list[Events]) -> Events:
    """What one document says of the stay holds for the others, unless the record has more than one stay."""
    kinds = [document.kind for document in record.documents]
    once = _ONCE if max(kinds.count("admission"), kinds.count("discharge")) <= 1 else ("born", "died")
    found: Events = {}
    for name, stamp in (item for times in own for item in times.items() if item[0] in once):
        first = found.setdefault(name, stamp)
        if stamp.to_the_minute and not first.to_the_minute and not _apart(first, stamp):
            found[name] = stamp
    return found


def faults(record: Record) -> Iterator[Fault]:
    for stamp in record.stamps:
        if not stamp.readings:
            yield Fault("invalid_date", (stamp,), {"value": record.said(stamp)})
    own = [events(record, document) for document in record.documents]
    stay = shared(record, own)
    for document, times in zip(record.documents, own, strict=True):
        for name, stamp in times.items():
            if name in stay and _apart(stay[name], stamp) and stay[name].earliest.date() != stamp.earliest.date():
                places = (record.labelled(stay[name]), record.labelled(stamp))
                yield Fault("date_conflict", places, {"what": record.label(name)})
            if name in record.roles.get("to_the_minute", ()) and not stamp.to_the_minute:
                yield Fault("imprecise_time", (record.labelled(stamp),), {"what": record.label(name)})
        yield from _order(record, document, _in_prose(record, document) | stay | times)
    yield from _running_notes(record)


def _in_prose(record: Record, document: Document) -> Events:
    """A sentence may tell of another stay, unless it is in this one's course or goes on from the admission."""
    found, ours = told(record, document), {}
    for name, stamp in found.items():
        section, admitted = record.section_at(stamp.start), found.get("admitted")
        onward = admitted and admitted.start <= stamp.start < record.sentence(admitted).end
        if (section and section.name == "course") or (onward and not (section and section.name == "present_illness")):
            ours[name] = stamp
    return ours


def _apart(one: Stamp, other: Stamp) -> bool:
    return hours_between(one, other) > 0 or hours_between(other, one) > 0


def _order(record: Record, document: Document, times: Events) -> Iterator[Fault]:
    kind, pairs = record.kind(document), list(_ORDER)
    if written := record.written(document):
        times = times | {"written": written}
        pairs += [("born", "written"), (kind.follows or "", "written")]
        pairs += [(kind.follows or "", "signature")] * (times.get("signature") != written)
        # The last note of a stay is often written some hours after its end.
        for end in ("discharged", "died"):
            if kind.daily and end in times and hours_between(times[end], written) > 24:
                yield _reversed(record, times, "written", end)
    for first, second in pairs:
        if first in times and second in times and hours_between(times[second], times[first]) > 0:
            yield _reversed(record, times, first, second)


def _reversed(record: Record, times: Events, first: str, second: str) -> Fault:
    places = (record.labelled(times[first]), record.labelled(times[second]))
    return Fault("timeline_order", places, {"first": record.label(first), "second": record.label(second)})


def _running_notes(record: Record) -> Iterator[Fault]:
    times = [stamp for d in record.documents if record.kind(d).daily and (stamp := record.written(d))]
    back = [(a, b) for a, b in pairwise(times) if hours_between(b, a) > 0]
    # Some systems print the newest note first.
    if any(hours_between(a, b) > 0 for a, b in pairwise(times)):
        yield from (Fault("note_order", (record.labelled(a), record.labelled(b))) for a, b in back)
