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

    def context_now(self, case: CaseFile) -> list[Change]:
        """What is known by now, of a granted case that still has work for staff. None leaves the proposal's."""
        return []

    def unattended(self) -> Sequence[str]:
        """The labels that the graph's own rules let run alone."""
        return []


@dataclass(frozen=True)
class PlainEditor(Editor):
    """A reviewer may pick one of the judge's `labels` in its place, and set the fields of `models`."""

    labels: Mapping[str, str]
    models: Sequence[type[BaseModel]]

    def __post_init__(self) -> None:
        if taken := self._kinds.keys() & {"case", "by", "digest", "self", *["clause"] * bool(self.labels)}:
            raise ConfigError(f"A field that a reviewer may set can't be called {min(taken)}.")

    def offered(self, case: CaseFile) -> list[Control]:
        current, controls = self._current(case), []
        if options := {label: f"{label.replace('_', ' ').capitalize()}: {text}" for label, text in self.labels.items()}:
            value = current.get("clause") or ""
            controls.append(Control(name="clause", label="It asks for", kind="choice", value=value, options=options))
        return controls + [self._control(name, current.get(name)) for name in self._kinds]

    def amend(self, case: CaseFile, changes: Json) -> Json:
        terms, names = self._current(case) | storable(changes), [*["clause"] * bool(self.labels), *self._kinds]
        if not self.models and (changes.keys() != {"clause"} or str(changes["clause"]) not in self.labels):
            labels = ", ".join(self.labels) or "none"
            raise DecisionError(f"On this graph only the clause can be set, to one of: {labels}.")
        if unknown := changes.keys() - names:
            raise DecisionError(f"{min(unknown)[:60]} can't be set on this graph. There is: {', '.join(names)}.")
        if self.labels and str(terms.get("clause")) not in self.labels:
            raise DecisionError(f"Set the clause to one of: {', '.join(self.labels)}.")
        known: Json = {"clause": terms["clause"]} if self.labels else {}
        for read in (fields.typed(model, terms) for model in self.models):
            if read.value is None:
                missing = f"Also set: {', '.join(read.missing_fields)}."
                raise DecisionError(read.problem.text if read.problem else missing)
            known |= read.value.model_dump(mode="json")
        return known

    def unattended(self) -> Sequence[str]:
        return list(self.labels) or [model.__name__ for model in self.models[:1]]

    @property
    def _kinds(self) -> dict[str, type | dict[str, object]]:
        return {name: kind for model in self.models for name, kind in fields.kinds(model).items()}

    def _control(self, name: str, value: object) -> Control:
        kind = self._kinds[name]
        field = next(model.model_fields[name] for model in reversed(self.models) if name in model.model_fields)
        control = Control(
            name=name, label=field.title or name.replace("_", " ").capitalize(), hint=field.description or ""
        )
        if not isinstance(kind, dict):
            return control.model_copy(update={"value": "" if value is None else str(value)})
        chosen = next((key for key, choice in kind.items() if value in (key, choice)), "")
        choice = {"kind": "choice", "options": {key: key for key in kind}, "optional": not field.is_required()}
        return control.model_copy(update={**choice, "value": chosen})

    def _current(self, case: CaseFile) -> Json:
        read = {name: value for note in case.notes("fields") for name, value in note["values"].items()}
        return {"clause": case.about.get("clause"), **{name: read.get(name) for name in self._kinds}}
