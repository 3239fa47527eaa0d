"""Measurements that no living patient has."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from membrane.policy.chart_review.checks.cues import cue
from membrane.policy.chart_review.checks.record import Fault, Record
from membrane.policy.chart_review.checks.tables import tables
from membrane.policy.chart_review.checks.words import Term, fold, lexicon
from membrane.state.chart_review.chart import Span, Vital

_VALUE = re.compile(
    r"(?: ?\((?P<aside>[^()\n]{1,30})\))?[ :=|]{0,8}(?:- |(?<! )-)?"
    r"(?:(?:of|was|is|at|to|recorded as|measured|today|now|on (?:arrival|admission)|最高|每分钟"
    r"|[降升]?至|[为达约])[ :]{0,2}){0,3}"
    r"(?P<value>(?:(?<=[ 至为])-)?[0-9]{1,4}(?:\.[0-9]{1,2})?)(?: ?/ ?(?P<second>[0-9]{1,4}))?(?![0-9]) ?"
)
_OTHER_MEASURE = re.compile(
    r"\+|(?:mm(?! ?hg)|cm|ms|msec|mg|mmol|ml|l|kpa|g|hours?|hrs?|h|days?|weeks?|times|x|[nd]m?[0-9]?)(?![a-z])"
    r"|[:/-][0-9]{1,2}[-/: ]|:[0-9]|[天日年月周时点型]|小时|分钟|(?<![0-9]{3})次(?!/[分m])|(?<=[ :]1)[.、)] ?\w"
)
_ARREST = cue(r"arrest\w*|asystole|cpr|died|death|pulseless|apn(?:o?eic|o?ea)", "死亡|抢救|骤停|复苏|停止")
_NOT_THE_PATIENT = re.compile(r"(?:room|ambient|water|iron|transferrin|venous|birth) $")
_NEAR = 24  # Characters between two readings of one set.


class _Reading(NamedTuple):
    start: int
    end: int
    sure: bool  # "T 12" may be a vertebra, and "P 2" a parity.
    possible: bool


def faults(record: Record) -> Iterator[Fault]:
    vitals, arrest = record.pack.vitals, bool(_ARREST.search(record.folded))
    terms = lexicon({name: vital.labels for name, vital in vitals.items()}).find(record.folded)
    below = {column[0].start: column[1:] for columns in tables(record.folded) for column in columns}
    readings: list[_Reading] = []
    for term in terms:
        # A label that has no value beside it may head a column of them.
        beside = _VALUE.match(record.folded, term.end)
        cells = (_VALUE.match(record.folded, cell.start, cell.end) for cell in below.get(term.start, ()))
        for match in filter(None, [beside] if beside else cells):
            readings += filter(None, [_read(record.folded, term, match, vitals[term.keys[-1]], arrest)])
    for index, reading in enumerate(readings):
        in_a_set = any(
            other.possible and max(other.start - reading.end, reading.start - other.end) < _NEAR
            for other in readings[max(0, index - 1) : index + 2]
        )
        if not reading.possible and (reading.sure or in_a_set):
            place = Span(start=reading.start, end=reading.end)
            yield Fault("impossible_vital", (place,), {"value": record.said(place)})


def _read(folded: str, term: Term, match: re.Match[str], vital: Vital, arrest: bool) -> _Reading | None:
    before, rest = folded[max(0, term.start - 14) : term.start], folded[match.end() : match.end() + 24]
    value, second = float(match["value"]), float(match["second"] or 0)
    # A score may be given out of its highest, as in GCS 14/15. "Pulses 2/4" is another scale.
    shaped = bool(match["second"]) if vital.paired else second in (0, *(scale.high for scale in vital.scales))
    if not shaped or _NOT_THE_PATIENT.search(before):
        return None
    units = [
        (len(unit) * (place is rest), scale)
        for place in (rest, match["aside"] or "")
        for scale in vital.scales
        for unit in map(fold, scale.units)
        if re.match(rf"{re.escape(unit)}(?![a-z])", place)
    ]
    label = folded[term.start : term.end]
    # "HR 0.8" is a hazard ratio, but nothing else is written "HR: 450".
    short = label.isascii() and len(label) <= 3 and not vital.paired and (len(label) == 1 or value < 100)
    glued = len(label) == 1 and match.start("value") == term.end and value <= 12  # T12, G3 P2.
    if not (units or second) and (vital.needs_unit or glued):
        return None
    scales = [scale for _, scale in units] or [scale for scale in vital.scales if not scale.units] or vital.scales
    # Disc height.
    of_a_part = vital.needs_unit and value < scales[0].low and re.search(r"[a-z]{4} $|[胎瘤]", before[-5:])
    if of_a_part or (not units and _OTHER_MEASURE.match(folded, match.end())):
        return None
    possible = any(scale.low <= value <= scale.high for scale in scales) and (not vital.paired or second < value)
    start = term.start if match.start() == term.end else match.start()
    end = match.end() + max((length for length, _ in units), default=0)
    return _Reading(start, end, bool(units) or not short, possible or (arrest and value == second == 0))
