"""An agent's call as its card has it: the draft, and what a reviewer may change."""

import json
from contextlib import suppress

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
from membrane.state.proposal import UNDONE, Proposal
from membrane.state.request import Request
from membrane.state.tool_calls import GUARD, RESPOND, Guarded


def drafted(tx: Transaction, case: CaseRow, request: Request, guarded: Guarded) -> Proposal | rules.Ending:
    tool, asked = request.fields["tool"], request.fields["arguments"]
    same = rules.sameness(tool, case.sender, rules.arguments_now(asked, case.answer))
    before = [e for e in ([] if guarded.repeatable else tx.ledger.using(same)) if e.state not in UNDONE]
    others = sorted((effect for effect in before if effect.case != case.id), key=lambda effect: effect.created_at)
    return rules.drafted(tool, asked, guarded, requester=case.sender, answer=case.answer, before=others)


def draft(run: Run) -> Update:
    """For the card's preview."""
    visit = visit_of(run)
    with visit.harness.db.read() as tx:
        found = drafted(tx, visit.case, run.requests[0], guard_of(run.file))
    return {"proposal": found} if isinstance(found, Proposal) else run.end(*found)


def guard_of(case: CaseFile) -> Guarded:
    if not (noted := case.notes(GUARD)):
        raise DecisionError(f"Case {case.id} has been erased.")
    return Guarded(**noted[0])


class CallEditor(Editor):
    """Each argument is a term, and keeps its type."""

    def offered(self, case: CaseFile) -> list[Control]:
        allowed = _allowed(case) if case.notes(GUARD) else ()
        controls = [_control(name, value) for name, value in _arguments(case).items()] if "edit" in allowed else []
        answer = Control(name=RESPOND, label="Or answer in its place", kind="text", hint="Then it does not run.")
        return controls + [answer] * (RESPOND in allowed)

    def amend(self, case: CaseFile, changes: Json) -> Json:
        allowed, arguments, changes = _allowed(case), _arguments(case), storable(changes)
        if RESPOND in allowed and changes.get(RESPOND):
            return {RESPOND: str(changes[RESPOND])}
        names = [*arguments] * ("edit" in allowed)
        if unknown := changes.keys() - names:
            there_is = ", ".join([*names, *[RESPOND] * (RESPOND in allowed)]) or "nothing"
            raise DecisionError(f"{min(unknown)[:60]} can't be set on this call. There is: {there_is}.")
        # A browser gives back even an untouched text with its ends trimmed.
        edited = {name: given for name, given in changes.items() if given != _trimmed(arguments[name])}
        arguments |= {name: _typed(name, given, arguments[name]) for name, given in edited.items()}
        if isinstance(problem := rules.money_of(guard_of(case), arguments), Reason):
            raise DecisionError(problem.text)
        return {"arguments": arguments}


def _trimmed(value: object) -> object:
    return tidy(value) if isinstance(value, str) else value


def _allowed(case: CaseFile) -> tuple[str, ...]:
    return () if (guarded := guard_of(case)).tier == 1 else guarded.allowed_decisions


def _arguments(case: CaseFile) -> Json:
    return rules.arguments_now(case.requests[0].fields["arguments"], case.answer)


def _control(name: str, value: object) -> Control:
    control = Control(name=name, label=name.replace("_", " ").capitalize(), value=rules.shown(value))
    if isinstance(value, bool):
        return control.model_copy(update={"kind": "choice", "options": {"true": "Yes", "false": "No"}})
    is_long = "\n" in control.value or len(control.value) > 40
    return control.model_copy(update={"kind": "text"}) if is_long else control


def _typed(name: str, given: object, was: object) -> object:
    text = rules.shown(given) if isinstance(given, bool | list | dict) else str(given)
    if isinstance(was, str):
        return text
    kinds = {bool: "true or false", int: "a number", float: "a number", list: "a JSON list", dict: "a JSON object"}
    with suppress(ValueError, RecursionError):
        value = json.loads(text, parse_constant=int)
        if was is None or kinds.get(type(value)) == kinds[type(was)]:
            return storable(value)
    if was is None:
        return text
    raise DecisionError(f"{name} must be {kinds[type(was)]}.")
