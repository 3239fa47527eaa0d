"""What a person says of findings, and what that makes of them."""

from collections.abc import Sequence

from membrane.policy.chart_review.review.questions import FALSE_ALARM, REAL
from membrane.state.base import Json, Reason
from membrane.state.chart_review.review import SEVERITIES, Bound, Judgement

ALL = "all"
EDITABLE = ("severity", "message", "suggestion")
VERBS: dict[str, Judgement] = {"confirm": "confirmed", "edit": "edited", "dismiss": "dismissed"}

_LONGEST_EDIT = 1000
_HOW = (
    "Set a finding's number, or all, to confirm or dismiss, as in --set 1=confirm. "
    "To edit one, set its severity, message or suggestion, as in --set 2.severity=low."
)


def read_changes(findings: Sequence[Bound], changes: Json) -> Json | Reason:
    """From terms such as `1=confirm` and `2.severity=low`, a decision and any edits for each finding's id.

    `all` stands for those that are neither decided nor named.
    """
    by_id = {str(finding.id): finding for finding in findings}
    verbs, edits = {}, {number: dict[str, str]() for number in by_id}
    for name, given in changes.items():
        number, _, field = name.lower().partition(".")
        value = " ".join(str(given).split())
        if number not in by_id and (number, field) != (ALL, ""):
            return _refused(f"There is no finding {number[:40]!r}. {_HOW}")
        if not field and value.lower() in VERBS:
            verbs[number] = VERBS[value.lower()]
        elif field not in EDITABLE:
            return _refused(_HOW)
        elif field == "severity" and value.lower() not in SEVERITIES:
            return _refused(f"A severity is one of: {', '.join(SEVERITIES)}.")
        elif (value := value.lower() if field == "severity" else value) != getattr(by_id[number], field):
            if not 0 < len(value) <= _LONGEST_EDIT:
                return _refused(f"A {field} must have from 1 to {_LONGEST_EDIT:,} characters.")
            edits[number][field] = value
    decisions: Json = {}
    for number, finding in by_id.items():
        verb = verbs.get(number) or (None if finding.decision or edits[number] else verbs.get(ALL))
        if verb == "edited" and not (edits[number] or finding.original):
            return _refused(f"To edit finding {number}, change its severity, message or suggestion.")
        if verb not in (None, "edited") and edits[number]:  # A card hides its fields, but still sends what was typed.
            return _refused(f"Finding {number} is both {verb} and changed. Choose edit, or undo the change.")
        if verb or edits[number]:
            decisions[number] = {"dismissed": verb == "dismissed", "edits": edits[number]}
    return decisions or _refused(f"That decides nothing. {_HOW}")


def decided(findings: Sequence[Bound], decisions: Json, by: str) -> list[Bound]:
    """To apply the same decisions again changes nothing."""
    return [_decided(f, decisions[str(f.id)], by) if str(f.id) in decisions else f for f in findings]


def dismissing(findings: Sequence[Bound]) -> Json:
    """The decisions that dismiss whatever is undecided."""
    return {str(finding.id): {"dismissed": True, "edits": {}} for finding in findings if not finding.decision}


def as_example(finding: Bound) -> tuple[str, str]:
    """Its label, and its words as the reviewer left them."""
    quotes = " / ".join(f'"{" ".join(quote.split())[:150]}"' for quote in finding.quotes)
    return FALSE_ALARM if finding.decision == "dismissed" else REAL, f"({finding.severity}) {finding.message} {quotes}"


def _decided(finding: Bound, decision: Json, by: str) -> Bound:
    original = {field: getattr(finding, field) for field in decision["edits"]} | (finding.original or {})
    judgement = "dismissed" if decision["dismissed"] else "edited" if original else "confirmed"
    if judgement == finding.decision and not decision["edits"]:  # It stays the decision of whoever made it.
        return finding
    changed = {"decision": judgement, "by": by, "original": original or None}
    return finding.model_copy(update=decision["edits"] | changed)


def _refused(text: str) -> Reason:
    return Reason(code="not_a_decision", text=text)
