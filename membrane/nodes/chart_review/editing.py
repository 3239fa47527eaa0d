"""What a person may set on a review: for each finding, whether it is confirmed, edited or dismissed."""

from membrane.errors import DecisionError
from membrane.nodes.case_file import CaseFile
from membrane.nodes.editing import Editor
from membrane.policy.chart_review.review import judging
from membrane.state.base import Json, Reason, storable
from membrane.state.chart_review.review import SEVERITIES, Bound
from membrane.state.editing import Control
from membrane.state.proposal import Proposal

_CHOICES = {verb: verb.capitalize() for verb in judging.VERBS}
_START = Control(
    name="review", label="This record has not been reviewed", kind="choice", options={"now": "Review it now"}
)


class FindingEditor(Editor):
    def offered(self, case: CaseFile) -> list[Control]:
        if "result" not in case.about:
            return [_START]
        return [_term(finding) for finding in _findings(case)]

    def amend(self, case: CaseFile, changes: Json) -> Json:
        if changes == {"review": "now"} and not any(finding.decision for finding in _findings(case)):
            return changes
        if "result" not in case.about:
            raise DecisionError("This record has not been reviewed. To have that done, set review to now.")
        decisions = judging.read_changes(_findings(case), storable(changes))
        if isinstance(decisions, Reason):
            raise DecisionError(decisions.text)
        return {"decisions": decisions}

    def of_what_if(self, proposal: Proposal) -> Json:
        return {}


def _findings(case: CaseFile) -> list[Bound]:
    return [Bound(**found) for found in case.about.get("findings", ())]


def _term(finding: Bound) -> Control:
    name, severities = str(finding.id), {severity: severity for severity in SEVERITIES}
    message, suggestion = " ".join(finding.message.split()), " ".join(finding.suggestion.split())
    return Control(
        name=name,
        label=message,
        kind="item",
        value=next((verb for verb, done in judging.VERBS.items() if done == finding.decision), ""),
        options=_CHOICES,
        hint=f"{suggestion}\nLooked for in: {finding.looked_in}" if finding.looked_in else suggestion,
        tags=tuple(
            filter(
                None,
                [
                    finding.severity,
                    finding.rule.replace("_", " "),
                    finding.decision and f"{finding.decision} by {finding.by}",
                ],
            )
        ),
        places=finding.offsets,
        edits=(
            Control(
                name=f"{name}.severity", label="Severity", kind="choice", value=finding.severity, options=severities
            ),
            Control(name=f"{name}.message", label="What is wrong", kind="text", value=message),
            Control(name=f"{name}.suggestion", label="Suggestion", kind="text", value=suggestion),
        ),
    )
