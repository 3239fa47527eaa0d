"""An agent's call as its card has it: the draft, and what a reviewer may change."""

import json
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from membrane.checkpoints.database import Transaction
from membrane.errors import DecisionError
from membrane.nodes.case_file import CaseFile
from membrane.nodes.editing import Editor
from membrane.nodes.run import Run, visit_of
from membrane.policy import tool_calls as rules
from membrane.state.base import Json, Reason, storable
from membrane.state.case import CaseRow
from membrane.state.editing import Control, tidy
from membrane.state.graph import Update
from membrane.state.proposal import UNDONE, Effect, Proposal
from membrane.state.tool_calls import RESPOND, CallRow, Terms
from membrane.tools.json_schemas import alternatives, misfit, validator_of

_TYPES = {bool: "boolean", int: "number", float: "number", str: "string", list: "array", dict: "object"}
_WANTED = {"integer": "a whole number", "number": "a number", "array": "a JSON list", "object": "a JSON object"}


def drafted(
    tx: Transaction, case: CaseRow, row: CallRow | None, terms: Terms, namesakes: Sequence[Effect] = ()
) -> Proposal | rules.Ending:
    tool = case.about["clause"]
    same = rules.sameness(tool, case.sender, rules.arguments_now(terms, case.answer))
    return rules.drafted(
        tool,
        terms,
        requester=case.sender,
        answer=case.answer,
        expires_at=row.expires_at if row else None,
        twins=[] if terms.repeatable else others_using(tx, case, same),
        namesakes=namesakes,
    )


def others_using(tx: Transaction, case: CaseRow, resource: str) -> list[Effect]:
    """Other cases' calls that have, or may have, happened."""
    return [effect for effect in tx.ledger.using(resource) if effect.state not in UNDONE and effect.case != case.id]


def draft(run: Run) -> Update:
    """For the card's preview."""
    visit = visit_of(run)
    with visit.harness.db.read() as tx:
        found = drafted(tx, visit.case, tx.tool_calls.get(visit.case.id), _terms(run.file))
    return {"proposal": found} if isinstance(found, Proposal) else run.end(*found)


class CallEditor(Editor):
    """Each argument is a term. The tool's schema says what it may be."""

    def offered(self, case: CaseFile) -> list[Control]:
        if not (terms := rules.terms_in(case.events)) or terms.tier == 1:
            return []
        arguments, allowed = rules.arguments_now(terms, case.answer), terms.allowed_decisions
        schema = _schema(terms)
        controls = [_control(name, arguments.get(name), schema) for name in _editable(terms)]
        answer = Control(name=RESPOND, label="Or answer in its place", kind="text", hint="Then it does not run.")
        return controls + [answer] * (RESPOND in allowed)

    def amend(self, case: CaseFile, changes: Json) -> Json:
        terms, changes = _terms(case), storable(changes)
        may_respond = terms.tier > 1 and RESPOND in terms.allowed_decisions
        if may_respond and changes.get(RESPOND):
            return {RESPOND: str(changes[RESPOND])}
        names, arguments = _editable(terms), rules.arguments_now(terms, case.answer)
        if unknown := changes.keys() - names:
            there_is = ", ".join([*names, *[RESPOND] * may_respond]) or "nothing"
            raise DecisionError(f"{min(unknown)[:60]} can't be set on this call. There is: {there_is}.")
        for name, given in changes.items():
            # A browser gives back even an untouched text with its ends trimmed.
            if given != tidy(_as_text(arguments.get(name))):
                arguments[name] = _typed(name, given, arguments.get(name), _schema(terms))
        if isinstance(problem := rules.money_of(terms, arguments), Reason):
            raise DecisionError(problem.text)
        return {"arguments": arguments}


def _terms(case: CaseFile) -> Terms:
    if not (terms := rules.terms_in(case.events)):
        raise DecisionError(f"Case {case.id} has been erased.")
    return terms


def _schema(terms: Terms) -> Json:
    """Where the tool's says nothing of an argument, that keeps the type that it has."""
    schema = terms.parameters or {}
    plain = {name: {"type": _TYPES[type(v)]} if type(v) in _TYPES else {} for name, v in terms.arguments.items()}
    return schema | {"properties": plain | schema.get("properties", {})}


def _editable(terms: Terms) -> list[str]:
    return list(_schema(terms)["properties"]) if terms.tier > 1 and "edit" in terms.allowed_decisions else []


def _as_text(value: object) -> str:
    return "" if value is None else rules.shown(value)


def _control(name: str, value: object, schema: Json) -> Control:
    shape = schema["properties"][name]
    hint = str(shape.get("description", "")) if isinstance(shape, dict) else ""
    control = Control(name=name, label=name.replace("_", " ").capitalize(), value=_as_text(value), hint=hint[:300])
    if options := _choices(alternatives(shape, schema)):
        return control.model_copy(update={"kind": "choice", "options": options})
    is_long = "\n" in control.value or len(control.value) > 40
    return control.model_copy(update={"kind": "text"}) if is_long else control


def _choices(shapes: Sequence[Json]) -> dict[str, str]:
    """Every value that it can take, with its label. None if they can't be listed."""
    options: dict[str, str] = {}
    for shape in shapes:
        if values := shape.get("enum") or ([shape["const"]] if "const" in shape else []):
            options |= {_as_text(value): rules.shown(value) for value in values}
        elif few := {"boolean": {"true": "Yes", "false": "No"}, "null": {"": "None"}}.get(str(shape.get("type"))):
            options |= few
        else:
            return {}
    return options


def _typed(name: str, given: object, was: object, schema: Json) -> object:
    """A form and a command line give only text. It is read in the first way that the tool takes."""
    text = rules.shown(given) if isinstance(given, bool | list | dict) else str(given)
    readings: list[Any] = [None] if text == "" else []
    with suppress(ValueError, RecursionError):
        readings.append(storable(json.loads(text, parse_constant=int)))
    readings.insert(0 if isinstance(was, str) and text else len(readings), text)
    shape = schema["properties"][name]
    validator = validator_of(schema).evolve(schema=shape)
    for reading in readings:
        if validator.is_valid(reading):
            return reading
    kinds = {each.get("type") for each in alternatives(shape, schema)} - {"null"}
    if readings == [text] and len(kinds) == 1 and (wanted := _WANTED.get(str(kinds.pop()))):
        raise DecisionError(f"{name} must be {wanted}.")
    raise DecisionError(f"{name} can't be that: {misfit(validator, readings[0])}.")
