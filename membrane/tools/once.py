"""A tier 1 tool changes something, so a case makes each call once, and undoes it once. Its events say which."""

from collections.abc import Mapping

from membrane.checkpoints.database import Database
from membrane.errors import Outage
from membrane.policy.calls import CALL, UNDO, UNDOABLE, last_word, named, to_undo
from membrane.state.base import Json, Reason, storable
from membrane.state.case import CaseRow, Status
from membrane.tools.tiers import Declined, EffectTool, Tool


def run_once(db: Database, case: CaseRow, tool: Tool, args: Json, *, live: bool) -> object:
    """The call's result, whenever it was made. A run that isn't `live` makes no call, and so may get None."""
    if tool.rewrites:
        return tool.run(case, **args) if live else None

    def note(text: str, **data: object) -> None:
        with db.write() as tx:
            tx.cases.note(case.id, CALL, text, tool=tool.name, args=args, **data)

    with db.write() if live else db.read() as tx:
        if live:
            tx.cases.get(case.id, lock=True)
        last = last_word(tx.cases.events(case.id), tool.name, storable(args))
        if "value" in last or not live:
            return last.get("value")
        if last.get("begun"):
            raise Outage(f"A call of {tool.name} began and gave no result, so it may have run. Check, and then retry.")
        tx.cases.note(case.id, CALL, f"Calling {tool.name}.", tool=tool.name, args=args, begun=True)
    try:
        value = tool.run(case, **args)
    except (Outage, Declined):
        note(f"{tool.name} did nothing.")
        raise
    note(f"{tool.name} has run.", value=value, **({UNDOABLE: True} if tool.undo else {}))
    return value


def take_back(db: Database, case: CaseRow, tools: Mapping[str, Tool | EffectTool]) -> CaseRow:
    """Undoes the calls of a case that a person has rejected or dismissed, the last one first.

    One that can't be undone doesn't stop the others. A person is told of it afterwards.
    """
    if not (case.status is Status.RUNNING and case.answer and case.answer.rejects):
        return case
    left: dict[str, str] = {}  # Why, by the call.
    while True:
        with db.write() as tx:
            now = tx.cases.get(case.id, lock=True)
            if (now.status, now.revision) != (case.status, case.revision):
                return now
            calls = [call for call in to_undo(tx.cases.events(case.id)) if named(call) not in left]
            if not calls and left:
                text = " ".join(f"{call} is not undone: {why}." for call, why in left.items())
                text += " Try again once that is mended, or dismiss the case and see to it yourself."
                return tx.cases.set_status(now, Status.NEEDS_REVIEW, Reason(code="not_undone", text=text))
            if not calls:
                why = Reason(code="dismissed", text=case.answer.fields.get("dismissed", ""))
                return tx.cases.set_status(now, Status.IGNORED, why, answer=None) if why.text else now
            call, tool = calls[-1], tools.get(calls[-1]["tool"])
            name, which = named(call), {"tool": call["tool"], "args": call["args"]}
            if not (isinstance(tool, Tool) and tool.undo):
                raise Outage(f"This case needs the undo of {call['tool']}, which is not configured.")
            if call.get("begun"):
                left[name] = "its undo began and did not end, so check whether it ran"
                continue
            tx.cases.note(case.id, UNDO, f"Undoing {name}.", **which, begun=True)
        try:
            tool.undo(call["value"], **call["args"])
        except Exception as error:
            if isinstance(error, Outage | Declined):
                with db.write() as tx:
                    tx.cases.note(case.id, UNDO, f"The undo of {name} did nothing.", **which)
            if isinstance(error, Outage):
                raise
            left[name] = f"its undo raised {error!r}"[:300]
        else:
            with db.write() as tx:
                tx.cases.note(case.id, UNDO, f"{name} has been undone.", **which, done=True)
