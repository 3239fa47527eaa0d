"""What a person may set on a shop's case, in the refund graph and the support graph alike.

A case with one claim has plain terms, such as `amount`. With several asks, each term has its ask's number: `2.amount`.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import TypeVar

from pydantic import ValidationError

from membrane.errors import ConfigError, DecisionError, Outage
from membrane.nodes.case_file import CaseFile
from membrane.nodes.editing import Editor
from membrane.nodes.refund import controls
from membrane.nodes.refund.lanes import (
    Templates,
    ask_of_terms,
    asks_of_terms,
    lanes_for,
    last_read,
    only_order,
    orders_read,
    terms_of_ask,
)
from membrane.policy.letters import is_letter
from membrane.policy.refund import prose, terms, wishes
from membrane.policy.refund.actions import READ_ORDER
from membrane.policy.refund.history import describe
from membrane.policy.refund.lanes import Lanes
from membrane.policy.refund.leftovers import job_for
from membrane.policy.refund.plain_words import effects_of, tests_of
from membrane.policy.refund.terms import Terms
from membrane.state.base import Json, Reason, explain
from membrane.state.editing import Control
from membrane.state.proposal import Action, Change, Proposal
from membrane.state.refund.asks import Ask, Wish
from membrane.state.refund.claims import History
from membrane.state.refund.order import Order
from membrane.state.refund.settings import RefundPolicy
from membrane.tools.tiers import OutOfScope

T = TypeVar("T")


@dataclass(frozen=True)
class ShopEditor(Editor):
    policy: RefundPolicy
    templates: Templates

    def offered(self, case: CaseFile) -> list[Control]:
        current = self._current(case)
        reply = Control(name="reply", label="Your own words to the customer", kind="text", value=current.reply or "")
        if current.asks:
            return [*controls.of_a_list(case, current.asks), *controls.to_add(case, current, has_a_claims=False), reply]
        if current.asks is None and _is_priced(case):
            return [*controls.of_a_claim(case, current), reply]
        shown = current if current.asks is None else Terms(clause=controls.NO_CLAIM)
        claim = [] if case.draft.get("add") else controls.of_a_claim(case, shown)
        return [*claim, *controls.to_add(case, shown, has_a_claims=True), reply]

    def amend(self, case: CaseFile, changes: Json) -> Json:
        """The new terms are priced first, so that terms which lead to no proposal are never stored."""
        current = self._current(case)
        try:
            new = self._changed(case, current, changes).model_copy(update={"seen": len(case.requests)})
            proposal = self._priced(case, new)
            if new.reply and new.reply == current.reply and _has_another_reader(case, proposal):
                new = new.model_copy(update={"reply": None})  # It was written for the sender.
                proposal = self._priced(case, new)
        except OutOfScope:
            number = next((value for name, value in changes.items() if name.endswith("order")), current.order)
            raise DecisionError(f"This case's order source has no order {number!r} that it may use.") from None
        except ValueError as error:
            raise DecisionError(f"{str(error).rstrip('.')}.") from None
        _checked(terms.other_currency(changes, proposal))
        if case.proposal and new.reply and new.reply.split() == (current.reply or "").split():
            _checked(prose.why_outdated(new.reply, was=case.proposal.actions, now=proposal.actions))
        return new.plain()

    def of_what_if(self, proposal: Proposal) -> Json:
        if not proposal.basis:
            raise DecisionError("That run came to no claim, so there is nothing to adopt.")
        return proposal.basis

    def context(self, case: CaseFile) -> list[Change]:
        return [row for found in orders_read(case).values() for row in describe(found.order, found.history)]

    def context_now(self, case: CaseFile) -> list[Change]:
        with suppress(OutOfScope, Outage, ConfigError):
            read = [case.observe(READ_ORDER, number=key).value for key in orders_read(case)]
            return [
                row
                for each in read
                if "order" in each
                for row in describe(Order(**each["order"]), History(**each["history"]))
            ]
        return []

    def unattended(self) -> list[str]:
        """A rule is listed with its words, so that any change to one counts as growth."""
        clauses = [name for name, each in self.policy.clauses.items() if each.refundable and not each.needs_approval]
        loosening = [rule for rule in self.policy.rules if not (rule.needs_approval or rule.refundable is False)]
        return [*clauses, *(f"the rule {r.name} ({tests_of(r.when)} {effects_of(r)})" for r in loosening)]

    def _current(self, case: CaseFile) -> Terms:
        """The terms as they stand. Where nothing has been priced, they are what is known of the request."""
        answered = case.answer.fields if case.answer and not case.answer.rejects else None
        if stored := (case.proposal and case.proposal.basis) or answered:
            found = Terms.model_validate(stored)
            if not found.wishes:
                return found
            return Terms(asks=asks_of_terms(found, self._lanes(case), case).asks, reply=found.reply)
        asks = read.asks if (read := last_read(case)) else ()
        if len(asks) > 1:
            return Terms(asks=asks)
        if asks and asks[0].claim:
            return terms_of_ask(asks[0], case)
        form, clause = case.requests[0].fields, case.about.get("clause")
        known = {
            "order": case.about.get("order") or (asks and asks[0].order) or form.get("order") or only_order(case),
            "clause": clause if clause in self.policy.clauses else form.get("reason"),
            "remedy": terms.choice_of(form.get("remedy") or "", part=bool(form.get("keep"))),
            "wanted": form.get("wanted"),
            "items": form.get("items"),
        }
        return Terms.model_validate({name: value for name, value in known.items() if value})

    def _changed(self, case: CaseFile, current: Terms, changes: Json) -> Terms:
        if self._is_only_a_reply(current, changes):
            return self._list(case, Terms(asks=()), {"reply": changes.get("reply", current.reply)})
        if current.asks or changes.keys() & {"asks", "keep"} or changes.get("add"):
            return self._list(case, current, changes)
        return self._claim(case, current, {name: value for name, value in changes.items() if name != "add"})

    def _is_only_a_reply(self, current: Terms, changes: Json) -> bool:
        if changes.get("add"):
            return False
        if "asks" in changes or current.asks:
            return changes.get("clause") == controls.NO_CLAIM
        clause = changes.get("clause", current.clause)
        if clause == controls.NO_CLAIM:
            return clause not in self.policy.clauses
        return not clause and "reply" in changes and changes.keys() <= {"reply", "order"}

    def _claim(self, case: CaseFile, current: Terms, changes: Json) -> Terms:
        if changes.get("amount") and not (case.proposal and case.proposal.money):
            current = current.model_copy(update={"reply": None})  # Words for a denial don't fit a refund.
        return _checked(terms.merged(current, changes, self.policy))

    def _list(self, case: CaseFile, current: Terms, changes: Json) -> Terms:
        asks = [*(current.asks or ())]
        if current.asks is None and _is_priced(case):
            asks = [self._ask(case, current.model_copy(update={"reply": None}))]
        given = _checked(terms.typed({"asks": changes.get("asks", asks), "reply": changes.get("reply", current.reply)}))
        asks = [*(given.asks or ())]
        if given.reply and given.reply != current.reply:
            asks = [ask.model_copy(update={"answered": _was_left(case, at, ask)}) for at, ask in enumerate(asks)]
        edit = _checked(terms.of_a_list(asks, changes))
        for at, own in edit.changes.items():
            if asks[at].address and own.keys() == {"address"}:
                new = self._added(case, {"add": "change_address", "order": asks[at].order, **own})
            else:
                new = self._ask(case, self._claim(case, terms_of_ask(asks[at], case), own))
            asks[at] = new.model_copy(
                update={"evidence": asks[at].evidence, "of": asks[at].of if asks[at].claim else ""}
            )
        kept = [asks[at] for at in edit.kept] + ([self._added(case, edit.add)] if edit.add else [])
        if not (kept or given.reply):
            raise DecisionError("With no ask left, write a reply.")
        return _checked(terms.typed({"asks": kept, "reply": given.reply or None}))

    def _added(self, case: CaseFile, given: Json) -> Ask:
        details = {name: value for name, value in given.items() if name != "add"}
        if given["add"] not in controls.ADDED:
            raise DecisionError(f"add must be one of: {', '.join(controls.ADDED)}.")
        if given["add"] == "refund":
            return self._ask(case, self._claim(case, Terms(), details))
        if unknown := details.keys() - {"order", "address"}:
            raise DecisionError(f"With add={given['add']}, {min(unknown)[:60]} can't be set.")
        try:
            wish = Wish(type=given["add"], **details)
        except ValidationError as error:
            raise DecisionError(explain(error, Wish)) from None
        (ask,) = wishes.asks_of([wish], self._lanes(case), "person")
        # It is tried alone, since a reply beside it would otherwise pass for the answer to it.
        self._priced(case, Terms(asks=(ask,)))
        return ask

    def _ask(self, case: CaseFile, claim: Terms) -> Ask:
        return ask_of_terms(claim, self._lanes(case.answered(claim.plain())), case)

    def _priced(self, case: CaseFile, new: Terms) -> Proposal:
        lanes = self._lanes(case.answered(new.plain()))
        result, left, _ = lanes.price(asks_of_terms(new, lanes, case), by_person=True, reply=new.reply_of_its_own)
        for ask, why in left:
            if (ask.claim and ask.claim.source == "person") or why.code in ("two_addresses", "two_changes"):
                raise DecisionError(why.text)
        return _checked(result)

    def _lanes(self, case: CaseFile) -> Lanes:
        return lanes_for(case, case.observe, case.requests, self.templates)


def _is_priced(case: CaseFile) -> bool:
    return bool(case.proposal and case.proposal.basis)


def _was_left(case: CaseFile, at: int, ask: Ask) -> bool:
    """Whether the card shows that ask as one that no lane takes."""
    return (
        ask.answered
        or not (case.proposal and _is_priced(case))
        or any(action.name == job_for(at) for action in case.proposal.actions)
    )


def _has_another_reader(case: CaseFile, proposal: Proposal) -> bool:
    """Whether the mails of `proposal` go to another address than those of the case's present one."""

    def readers(actions: Sequence[Action]) -> set[str]:
        return {action.args["to"] for action in actions if is_letter(action)}

    return case.proposal is not None and readers(case.proposal.actions) != readers(proposal.actions)


def _checked(result: T | Reason) -> T:
    if isinstance(result, Reason):
        raise DecisionError(result.text)
    return result
