"""The terms of a case: what a reviewer may set on it. Code makes the next proposal from them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from pydantic import BaseModel

from membrane.errors import ConfigError, DecisionError
from membrane.nodes.case_file import CaseFile
from membrane.policy import fields
from membrane.state.base import Json, storable
from membrane.state.editing import Control
from membrane.state.proposal import Change, Proposal


class Editor:
    """Offers a graph's terms to a reviewer, and checks what they set. Left as it is, it lets them set nothing."""

    def offered(self, case: CaseFile) -> list[Control]:
        return []

    def amend(self, case: CaseFile, changes: Json) -> Json:
        """All the terms, once `changes` are made. Raises `DecisionError` if they can't be."""
        raise DecisionError("Nothing can be set on this graph's cases.")

    def of_what_if(self, proposal: Proposal) -> Json:
        """The changes that would make a what-if's proposal real."""
        return proposal.basis

    def context(self, case: CaseFile) -> list[Change]:
        """What is known of a case that has no proposal."""
        return []

    def unattended(self) -> Sequence[str]:
        """The labels that the graph's own rules let run alone."""
        return []


@dataclass(frozen=True)
class PlainEditor(Editor):
    """A reviewer may pick one of the judge's `labels` in its place, and set the fields of `model`."""

    labels: Mapping[str, str]
    model: type[BaseModel] | None

    def __post_init__(self) -> None:
        if taken := self._kinds.keys() & {"case", "by", "digest", "self", *["clause"] * bool(self.labels)}:
            raise ConfigError(f"A field that a reviewer may set can't be called {min(taken)}.")

    def offered(self, case: CaseFile) -> list[Control]:
        current, controls = self._current(case), []
        if options := {label: f"{label}: {text}" for label, text in self.labels.items()}:
            value = current.get("clause") or ""
            controls.append(Control(name="clause", label="It asks for", kind="choice", value=value, options=options))
        return controls + [self._control(name, current.get(name)) for name in self._kinds]

    def amend(self, case: CaseFile, changes: Json) -> Json:
        terms, names = self._current(case) | storable(changes), [*["clause"] * bool(self.labels), *self._kinds]
        if not self.model and (changes.keys() != {"clause"} or str(changes["clause"]) not in self.labels):
            labels = ", ".join(self.labels) or "none"
            raise DecisionError(f"On this graph only the clause can be set, to one of: {labels}.")
        if unknown := changes.keys() - names:
            raise DecisionError(f"{min(unknown)[:60]} can't be set on this graph. There is: {', '.join(names)}.")
        if self.labels and str(terms.get("clause")) not in self.labels:
            raise DecisionError(f"Set the clause to one of: {', '.join(self.labels)}.")
        label = {"clause": terms["clause"]} if self.labels else {}
        if not self.model:
            return label
        read = fields.typed(self.model, terms)
        if read.value is None:
            raise DecisionError(read.problem.text if read.problem else f"Also set: {', '.join(read.missing_fields)}.")
        return label | read.value.model_dump(mode="json")

    def unattended(self) -> Sequence[str]:
        return list(self.labels) or ([self.model.__name__] if self.model else [])

    @property
    def _kinds(self) -> dict[str, type | dict[str, object]]:
        return fields.kinds(self.model) if self.model else {}

    def _control(self, name: str, value: object) -> Control:
        assert self.model
        kind, field = self._kinds[name], self.model.model_fields[name]
        control = Control(
            name=name, label=field.title or name.replace("_", " ").capitalize(), hint=field.description or ""
        )
        if not isinstance(kind, dict):
            return control.model_copy(update={"value": "" if value is None else str(value)})
        chosen = next((key for key, choice in kind.items() if value in (key, choice)), "")
        choice = {"kind": "choice", "options": {key: key for key in kind}, "optional": not field.is_required()}
        return control.model_copy(update={**choice, "value": chosen})

    def _current(self, case: CaseFile) -> Json:
        read = case.notes("fields") if self.model else []
        return {"clause": case.about.get("clause"), **(read[-1]["values"] if read else {})}
