"""What a person may set on a case. Code makes the next proposal from it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

from membrane.errors import DecisionError
from membrane.nodes.run import Run
from membrane.state.base import Json, Reason
from membrane.state.case import CaseRow, Status
from membrane.state.editing import Control
from membrane.state.proposal import Change, Proposal


class Editor(Protocol):
    def offered(self, case: CaseRow) -> list[Control]: ...

    def amend(self, case: CaseRow, changes: Json) -> Json:
        """All the terms, once `changes` are made. Raises `DecisionError` if they can't be."""

    def of_what_if(self, state: Json) -> Json:
        """The changes that would make a what-if real."""

    def context(self, case: CaseRow) -> list[Change]:
        """What is known of a case that has no proposal."""

    def unattended(self) -> Sequence[str]:
        """The labels that the graph's own rules let run alone."""


@dataclass(frozen=True)
class LabelEditor:
    """A person may answer the judge's question in its place."""

    labels: Mapping[str, str]

    def offered(self, case: CaseRow) -> list[Control]:
        options = {label: f"{label}: {text}" for label, text in self.labels.items()}
        value = case.about.get("clause") or ""
        return (
            [Control(name="clause", label="It asks for", kind="choice", value=value, options=options)]
            if options
            else []
        )

    def amend(self, case: CaseRow, changes: Json) -> Json:
        if changes.keys() != {"clause"} or str(changes["clause"]) not in self.labels:
            raise DecisionError(
                f"On this graph only the clause can be set, to one of: {', '.join(self.labels) or 'none'}."
            )
        return changes

    def of_what_if(self, state: Json) -> Json:
        return {"clause": (state.get("proposal") or {}).get("label")}

    def context(self, case: CaseRow) -> list[Change]:
        return []

    def unattended(self) -> Sequence[str]:
        return list(self.labels)


def decline_in_silence(run: Run) -> Json:
    answer = run.state["answer"]
    reason = Reason(code="rejected", text=f"Rejected by {answer['by']}. {answer['fields']['reason']}".strip())
    return {"proposal": Proposal(outcome=Status.DENIED, reason=reason, actions=()).plain()}
