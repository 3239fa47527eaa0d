"""What a person may set on a task: which skill it is for, and the slots of that."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from membrane.errors import DecisionError
from membrane.nodes.case_file import CaseFile
from membrane.nodes.editing import Editor
from membrane.nodes.tasks.office import Office
from membrane.policy.references import joined
from membrane.policy.tasks import validate as rules
from membrane.policy.tasks.skills import QUERY_USER, choices_of, kind_of
from membrane.state.base import Json, Reason, storable
from membrane.state.editing import Control
from membrane.state.proposal import UNDONE, Change

_KINDS: dict[str, Literal["text", "choice"]] = {"prose": "text", "sql": "text", "choice": "choice"}


@dataclass(frozen=True)
class TaskEditor(Editor):
    office: Office

    def offered(self, case: CaseFile) -> list[Control]:
        skills = self.office.catalogue.skills
        name, values = self._current(case)
        options = {name: f"{name.replace('_', ' ').capitalize()}: {s.description}"[:120] for name, s in skills.items()}
        chosen = case.draft.get("skill", name)
        slots, values = skills[chosen].slots.model_fields if chosen in skills else {}, values if chosen == name else {}
        return [
            Control(name="skill", label="It is for", kind="choice", value=name, options=options),
            *(
                Control(
                    name=slot,
                    label=slot.replace("_", " ").capitalize(),
                    kind="line" if slot == "subject" else _KINDS.get(kind_of(field), "line"),
                    options=choices_of(field),
                    value=joined(["", "" if values.get(slot) is None else values[slot]]),
                    hint=field.description or "",
                )
                for slot, field in slots.items()
            ),
        ]

    def amend(self, case: CaseFile, changes: Json) -> Json:
        if any(effect.state not in UNDONE for effect in case.effects.values()):
            raise DecisionError("Part of this task has run, so it can't be changed. Try it again, or dismiss it.")
        was, values = self._current(case)
        changes = storable(changes)
        name = str(changes.pop("skill", None) or changes.pop("template", None) or changes.pop("clause", None) or was)
        if not name:
            raise DecisionError(f"Set skill to one of: {', '.join(self.office.catalogue.skills)}.")
        if isinstance(found := rules.named(name, changes, self.office.catalogue), Reason):
            raise DecisionError(found.text)
        skill, changes = found
        values = {k: v for k, v in ((values if skill.name == was else {}) | changes).items() if v not in ("", None)}
        typed = rules.typed(skill, values, self.office.outgoing, late=self._to_look_up(skill.name, values))
        if isinstance(typed, Reason):
            raise DecisionError(typed.text)
        return {"skill": skill.name, **values}

    def context(self, case: CaseFile) -> list[Change]:
        return [Change(what=name, after=str(value)) for name, value in self._current(case)[1].items()]

    def unattended(self) -> Sequence[str]:
        return list(self.office.catalogue.skills)

    def _to_look_up(self, skill: str, values: Json) -> list[str]:
        skills = self.office.catalogue.skills
        return rules.names_for_addresses(skills[skill], values) if QUERY_USER in skills else []

    def _current(self, case: CaseFile) -> tuple[str, Json]:
        """As `validate` last saw them."""
        passed = case.notes("task")
        return (passed[-1]["skill"], passed[-1]["values"]) if passed else ("", {})
