"""How a person takes a support case over: their own reply, and actions to add or drop."""

from dataclasses import dataclass
from typing import get_args

from pydantic import ValidationError

from membrane.errors import DecisionError
from membrane.nodes.case_file import CaseFile
from membrane.nodes.editing import Editor
from membrane.nodes.refund.editing import RefundEditor
from membrane.nodes.refund.lanes import last_read, was_reopened
from membrane.nodes.support.steps import account
from membrane.policy.refund.terms import kept_of
from membrane.policy.support.prose import needs_a_reader
from membrane.state.base import Json, explain
from membrane.state.editing import Control
from membrane.state.proposal import Change, Proposal
from membrane.state.support.draft import Deed, Draft
from membrane.tools.support.tools import EARLIER_CASES, GET_ORDER

_HAND_OVER = "refund_desk"
_OF_THE_LANES = {"asks", "amount", "remedy", "wanted"}
_OF_AN_ACTION = ("order", "clause", "items", "address")


@dataclass(frozen=True)
class SupportEditor(Editor):
    lanes: RefundEditor

    def offered(self, case: CaseFile) -> list[Control]:
        if _by_lanes(case):
            return self.lanes.offered(case)
        draft = self._current(case)
        kept = {str(n): f"{wish.type} {wish.order}".replace("_", " ") for n, wish in enumerate(draft.wishes, 1)}
        deeds = {deed: deed.replace("_", " ") for deed in get_args(Deed)} | {_HAND_OVER: "hand it to the refund desk"}
        clauses = {name: name for name in case.settings.refund.clauses}
        keep = Control(
            name="keep",
            label="Actions",
            hint="0 drops one.",
            kind="counts",
            options=kept,
            counts=dict.fromkeys(kept, 1),
        )
        return [
            Control(
                name="reply", label="Reply", kind="text", value=draft.reply, hint="What became of each action is added."
            ),
            *[keep] * bool(kept),
            Control(name="add", label="Add an action", kind="choice", options=deeds, optional=True),
            Control(name="order", label="Its order"),
            Control(name="clause", label="Its clause, for a refund", kind="choice", options=clauses, optional=True),
            Control(name="address", label="Its address, for a change"),
        ]

    def amend(self, case: CaseFile, changes: Json) -> Json:
        if changes.get("add") == _HAND_OVER:
            return {"hand_over": True}
        if changes.keys() & _OF_THE_LANES or (_by_lanes(case) and not changes.keys() & {"add", "wishes"}):
            return self.lanes.amend(case, changes)
        draft = self._changed(self._current(case), changes)
        result = account(case.observe, case, self.lanes.templates, case.requests, draft).propose(draft, None)
        if isinstance(result, list):
            raise DecisionError(" ".join(result))
        return draft.plain()

    def of_what_if(self, proposal: Proposal) -> Json:
        if not proposal.basis:
            raise DecisionError("That run came to no draft, so there is nothing to adopt.")
        return proposal.basis

    def context(self, case: CaseFile) -> list[Change]:
        """The dossier: the last look at each order, and at the earlier cases."""
        if _by_lanes(case):
            return self.lanes.context(case)
        rows = {}
        for fact in case.notes("fact"):
            if fact["tool"] == GET_ORDER:
                rows[f"Order {fact['value']['order']}"] = _order(fact["value"])
            elif fact["tool"] == EARLIER_CASES:
                cases = [" ".join(filter(None, earlier.values())) for earlier in fact["value"]]
                rows["Earlier cases"] = "; ".join(cases) or "None"
        return [Change(what=what, after=text) for what, text in rows.items()]

    def unattended(self) -> list[str]:
        return ["reply", "change_address", *self.lanes.unattended()]

    def _current(self, case: CaseFile) -> Draft:
        return Draft(**proposal.basis) if (proposal := case.proposal) and "wishes" in proposal.basis else Draft()

    def _changed(self, draft: Draft, changes: Json) -> Draft:
        if unknown := changes.keys() - {"reply", "wishes", "keep", "add", *_OF_AN_ACTION}:
            raise DecisionError(
                f"On a support case {unknown.pop()} can't be set. Set reply, keep, add or their details."
            )
        kept = kept_of(changes["keep"]) if "keep" in changes else None
        wishes: list[object] = [w.plain() for n, w in enumerate(draft.wishes, 1) if kept is None or str(n) in kept]
        if len(wishes) < len(draft.wishes) and needs_a_reader(draft.reply):  # It may promise what was dropped.
            draft = draft.model_copy(update={"reply": ""})
        details = {name: changes[name] for name in _OF_AN_ACTION if changes.get(name)}
        if isinstance(details.get("items"), dict):
            details["items"] = [{"sku": sku, "quantity": count} for sku, count in details["items"].items()]
        if deed := changes.get("add") or ("refund" if "clause" in details else None):
            wishes.append({"type": deed, **details})
        elif details:
            raise DecisionError(f"Say which action to add, as add: {', '.join(get_args(Deed))}.")
        try:
            return Draft.model_validate(
                {"wishes": changes.get("wishes", wishes), "reply": changes.get("reply", draft.reply)}
            )
        except ValidationError as error:
            raise DecisionError(explain(error, Draft)) from None


def _by_lanes(case: CaseFile) -> bool:
    """Whether its terms are the refund desk's, and not a draft."""
    if (proposal := case.proposal) and proposal.basis:
        return "wishes" not in proposal.basis
    return was_reopened(case) or bool(case.requests[0].supersedes) or (bool(last_read(case)) and not case.notes("move"))


def _order(read: Json) -> str:
    if read.get("unreadable"):
        return "It can't be read."
    parts = [
        f"{read['total']}, {'paid' if read['paid'] else 'not paid'}",
        ", ".join(f"{item['quantity']} × {item['name']}" for item in read["items"]),
        f"shipped {read['shipped']}" if read["shipped"] else "not shipped",
        *(f"{amount} refunded ({state})" for state, amount in read["refunds"].items()),
        *(flag for flag in ("cancelled", "disputed") if read[flag]),
    ]
    return "; ".join(parts)
