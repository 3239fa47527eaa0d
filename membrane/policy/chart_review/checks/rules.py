"""Stage 2: every rule, run over a structured record."""

from collections import Counter
from collections.abc import Sequence
from string import Template

from membrane.policy.chart_review.checks import (
    allergies,
    completeness,
    copying,
    deadlines,
    laterality,
    patient,
    timeline,
    vitals,
)
from membrane.policy.chart_review.checks.packs import combine
from membrane.policy.chart_review.checks.record import Record
from membrane.state.chart_review.chart import Chart, Finding, Known, RulePack

# Every other rule is a deadline, which a pack defines.
BUILT_IN = (
    *("missing_section", "missing_field", "missing_signature", "missing_document"),
    *("invalid_date", "imprecise_time", "date_conflict", "timeline_order", "note_order"),
    *("impossible_vital", "impossible_value", "age_mismatch", "sex_conflict", "laterality"),
    *("allergy_conflict", "allergy_cross_reaction", "allergy_denied", "copied_forward"),
)
MOST_PER_RULE = 100

_CHECKS = (
    allergies.faults,
    laterality.faults,
    patient.sex_faults,
    patient.age_faults,
    vitals.faults,
    timeline.faults,
    deadlines.faults,
    completeness.faults,
    copying.faults,
)
_GRAVEST_FIRST = ("high", "medium", "low")


def check(text: str, chart: Chart, known: Known, packs: Sequence[RulePack]) -> list[Finding]:
    """The gravest first, then in the order of the text. A rule runs only if a pack that applies names it."""
    record = Record(text, chart, known, combine(packs, chart.language))
    findings: dict[Finding, None] = {}
    counts: Counter[str] = Counter()
    for fault in (fault for faults in _CHECKS for fault in faults(record)):
        rule = record.pack.rules.get(fault.rule)
        if not rule or not rule.enabled or counts[fault.rule] == MOST_PER_RULE:
            continue
        finding = Finding(
            rule=fault.rule,
            severity=rule.severity,
            message=Template(rule.message).safe_substitute(fault.words),
            suggestion=Template(rule.suggestion).safe_substitute(fault.words),
            quotes=tuple(dict.fromkeys(map(record.quote, fault.places))),
            looked_in=fault.looked_in,
        )
        counts[fault.rule] += finding not in findings
        findings[finding] = None
    return sorted(findings, key=lambda f: (_GRAVEST_FIRST.index(f.severity), f.quotes[0].start))
