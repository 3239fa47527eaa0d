"""The terms of a user's graph: what its judge is asked for, and then the drafted actions themselves."""

from dataclasses import dataclass

from pydantic import ValidationError

from membrane.errors import DecisionError
from membrane.nodes import arguments
from membrane.nodes.case_file import CaseFile
from membrane.nodes.editing import PlainEditor
from membrane.policy.overrides import OVERRIDES, outdated_letter
from membrane.state.base import Json, storable
from membrane.state.editing import Control
from membrane.state.proposal import Action
from membrane.tools.mail import SEND_REPLY

_TICKS = ".do"  # With a full stop, it can't be a field's name.
_LONGEST = 10_000


@dataclass(frozen=True)
class ActionEditor(PlainEditor):
    """An argument is set as `ACTION.ARGUMENT`. It is checked against the tool's schema, and by its precondition."""

    def offered(self, case: CaseFile) -> list[Control]:
        actions, stored = _drafted(case), _stored(case)
        controls = [control for action in actions for control in _controls(case, action)]
        options = {action.name: action.text for action in actions}
        options |= {name: name.replace("_", " ").capitalize() for name, args in stored.items() if args is None}
        ticked = {name: int(stored.get(name, {}) is not None) for name in options}
        ticks = Control(name=_TICKS, label="What to do", kind="ticks", options=options, counts=ticked)
        controls = [*[ticks] * (len(options) > 1), *controls]
        if any("." not in name for name in case.draft):  # The graph will draft anew, and only what was set stays.
            was_set = {f"{name}.{arg}" for name, args in stored.items() for arg in args or ()}
            was_set |= {_TICKS for args in stored.values() if args is None}
            controls = [each for each in controls if each.name in {*case.draft, *was_set}]
        return [*super().offered(case), *controls]

    def amend(self, case: CaseFile, changes: Json) -> Json:
        own = {name: value for name, value in changes.items() if "." not in name}
        if own == changes and not _stored(case):
            return super().amend(case, changes)
        overrides, drafted = dict(_stored(case)), {action.name: action for action in _drafted(case)}
        if isinstance(ticked := changes.get(_TICKS), dict):
            overrides = {name: args or {} for name, args in overrides.items()}
            overrides |= {name: None for name in (*drafted, *overrides) if name not in ticked}
        for term in sorted(changes.keys() - own.keys() - {_TICKS}):
            name, _, argument = term.rpartition(".")
            if name not in drafted or term not in {control.name for control in _controls(case, drafted[name])}:
                raise DecisionError(f"{term[:60]} can't be set on this case.")
            if (args := overrides.get(name, {})) is not None:
                overrides[name] = args | _typed(case, drafted[name], argument, storable(str(changes[term])))
        known = super().amend(case, own or self._restated(case)) if self.labels or self.models or own else {}
        fields = [was for name, was in self._current(case).items() if name in own and known.get(name) != was]
        if reply := outdated_letter(list(drafted.values()), _stored(case), overrides, fields):
            raise DecisionError(f"The {reply} was written for what this changes. Change its words too, or untick it.")
        return known | {OVERRIDES: {name: args for name, args in overrides.items() if args != {}}}

    def _restated(self, case: CaseFile) -> Json:
        return {} if self.models else {"clause": case.about.get("clause")}


def _drafted(case: CaseFile) -> list[Action]:
    """Those that `run.propose` was given."""
    proposal = case.proposal
    return [*proposal.actions] if proposal and proposal.reason.code == "done" else []


def _stored(case: CaseFile) -> Json:
    return dict(case.answer.fields.get(OVERRIDES, {})) if case.answer else {}


def _controls(case: CaseFile, action: Action) -> list[Control]:
    if action.tool == SEND_REPLY:
        return [Control(name=f"{action.name}.body", label="Reply", kind="text", value=action.args["body"].strip())]
    schema = _schema(case, action)
    plain = {name: value for name, value in action.args.items() if isinstance(value, str | int | float)}
    return [
        arguments.control_for(name, value, schema).model_copy(
            update={"name": f"{action.name}.{name}", "group": action.text}
        )
        for name, value in plain.items()
        if schema and not action.money
    ]


def _schema(case: CaseFile, action: Action) -> Json:
    parameters = case.parameters(action)
    return arguments.completed(parameters.model_json_schema(), action.args) if parameters else {}


def _typed(case: CaseFile, action: Action, argument: str, text: str) -> Json:
    if not 0 < len(text.strip()) <= _LONGEST:
        raise DecisionError(f"The {argument} needs 1 to {_LONGEST:,} characters.")
    if not (parameters := case.parameters(action)):
        return {argument: f"{text.strip()}\n"}
    value = arguments.typed(argument, text, action.args[argument], _schema(case, action))
    try:  # A validator of the user's own is in no schema.
        return parameters.model_validate(action.args | {argument: value}).model_dump(mode="json", include={argument})
    except ValidationError as error:
        raise DecisionError(f"{argument}: {error.errors()[0]['msg']}.") from None
