"""Documents that were written late, or not at all."""

from collections.abc import Iterator

from membrane.policy.chart_review.checks.narrative import told
from membrane.policy.chart_review.checks.record import Fault, Record
from membrane.policy.chart_review.checks.timeline import Events, events, shared
from membrane.policy.chart_review.checks.times import Stamp, clocks, hours_between
from membrane.state.chart_review.chart import Deadline, Document


def faults(record: Record) -> Iterator[Fault]:
    own = [told(record, document) | events(record, document) for document in record.documents]
    stay = _told_once(record, own)
    dated = [
        (document, written, stay | times)
        for document, times in zip(record.documents, own, strict=True)
        if (written := record.written(document))
    ]
    for name, rule in record.pack.rules.items():
        if not (deadline := rule.deadline):
            continue
        words = {"kind": record.called(deadline.kind), "limit": f"{deadline.hours:g}"}
        due = sorted((item for item in dated if item[0].kind == deadline.kind), key=lambda item: item[1].earliest)
        for document, written, times in due[: 1 if deadline.first_only else None]:
            start = _start(record, document, written, deadline, times)
            if start and (hours := hours_between(start, written)) > deadline.hours:
                places = (record.labelled(start), record.labelled(written))
                yield Fault(name, places, words | {"hours": f"{round(hours, 2):g}"})
        kinds = {document.kind for document in record.documents}
        if rule.enabled and deadline.expected and "admission" in kinds and deadline.kind not in kinds:
            start = stay.get(deadline.after[0])
            notes = (written for document, written, _ in dated if record.kind(document).daily)
            if start and (later := next((s for s in notes if hours_between(start, s) > deadline.hours), None)):
                places = (record.labelled(start), record.labelled(later))
                yield Fault("missing_document", places, words, looked_in=f"0–{len(record.text)}")


def _told_once(record: Record, own: list[Events]) -> Events:
    """A field outranks a sentence, in whichever document it stands."""
    return shared(record, own) | shared(record, [events(record, document) for document in record.documents])


def _start(record: Record, document: Document, written: Stamp, deadline: Deadline, times: Events) -> Stamp | None:
    given = next((times[name] for name in deadline.after if name in times), None)
    if given or "rescue_ended" not in deadline.after:
        return given
    # A rescue is mostly told minute by minute, and ends at the last time that is told.
    steps = [stamp for stamp in record.stamps_in(document.start, document.end) if _in_the_story(record, stamp, written)]
    edges = [document.start, *(stamp.end for stamp in steps)], [*(stamp.start for stamp in steps), document.end]
    for day, start, end in zip([written, *steps], *edges, strict=True):
        bare = clocks(record.folded, start, end, day, onward=day != written)
        steps += [stamp for stamp in bare if _in_the_story(record, stamp, written)]
    return max((s for s in steps if hours_between(written, s) <= 0), key=lambda stamp: stamp.earliest, default=None)


def _in_the_story(record: Record, stamp: Stamp, written: Stamp) -> bool:
    entry = record.field_at(stamp.start)
    elsewhere = entry and entry.name in ("written", "date", "signature", "author", "admitted", "born")
    return not (elsewhere or written.start <= stamp.start < written.end)
