"""An agent's call as its card has it: the draft, and what a reviewer may change."""

from collections.abc import Sequence

from membrane.checkpoints.database import Transaction
from membrane.errors import DecisionError
from membrane.nodes.arguments import as_text, completed, control_for, typed
from membrane.nodes.case_file import CaseFile
from membrane.nodes.editing import Editor
from membrane.nodes.run import Run, step_of
from membrane.policy import tool_calls as rules
from membrane.state.base import Json, Reason, storable
from membrane.state.case import CaseRow
from membrane.state.editing import Control, tidy
from membrane.state.graph import Update
from membrane.state.proposal import UNDONE, Effect, Proposal
from membrane.state.tool_calls import RESPOND, CallRow, CallTerms


def drafted(
    tx: Transaction, case: CaseRow, row: CallRow | None, terms: CallTerms, namesakes: Sequence[Effect] = ()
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
    step = step_of(run)
    with step.definition.db.read() as tx:
        found = drafted(tx, step.case, tx.tool_calls.get(step.case.id), _terms(run.file))
    return {"proposal": found} if isinstance(found, Proposal) else run.end(*found)


class CallEditor(Editor):
    """Each argument is a term. The tool's schema says what it may be."""

    def offered(self, case: CaseFile) -> list[Control]:
        if not (terms := rules.terms_in(case.events)) or terms.tier == 1:
            return []
        arguments, allowed = rules.arguments_now(terms, case.answer), terms.allowed_decisions
        schema = _schema(terms)
        controls = [control_for(name, arguments.get(name), schema) for name in _editable(terms)]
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
            if given != tidy(as_text(arguments.get(name))):
                arguments[name] = typed(name, given, arguments.get(name), _schema(terms))
        if isinstance(problem := rules.money_of(terms, arguments), Reason):
            raise DecisionError(problem.text)
        return {"arguments": arguments}


def _terms(case: CaseFile) -> CallTerms:
    if not (terms := rules.terms_in(case.events)):
        raise DecisionError(f"Case {case.id} has been erased.")
    return terms


def _schema(terms: CallTerms) -> Json:
    return completed(terms.parameters or {}, terms.arguments)


def _editable(terms: CallTerms) -> list[str]:
    return list(_schema(terms)["properties"]) if terms.tier > 1 and "edit" in terms.allowed_decisions else []
