"""From a draft and the account's facts to one proposal, or to what is wrong with the draft."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from zoneinfo import ZoneInfo

from membrane.policy.briefing import text_of
from membrane.policy.progress import OUTCOMES, TOLD_AS
from membrane.policy.refund.asks import in_their_words
from membrane.policy.refund.clauses import clause_id
from membrane.policy.refund.decide import BY_PERSON, decide
from membrane.policy.refund.history import describe
from membrane.policy.refund.letters import Letters
from membrane.policy.refund.parts import Part, once_each
from membrane.policy.refund.proposals import CHANGE_ADDRESS
from membrane.policy.refund.remedies import Offer
from membrane.policy.sentences import words_of
from membrane.policy.support import prose
from membrane.state.base import Reason
from membrane.state.case import Status
from membrane.state.loop import Result
from membrane.state.money import Money
from membrane.state.proposal import Action, Change, Fact, Proposal
from membrane.state.refund.claims import Claim, Denial, History, Refund
from membrane.state.refund.order import Order, order_key
from membrane.state.refund.settings import RefundPolicy
from membrane.state.support.draft import Draft, Wish

_UNCHECKED = Reason(code="reply_unchecked", text="The model's reply says something that code can't check.")
_OUTDATED = Reason(code="reply_outdated", text="An action was dropped after the reply was written. Is it still true?")


class _Objection(Exception):
    pass


@dataclass(frozen=True, kw_only=True)
class Account:
    """`orders` has a fresh reading of each order that the draft names and the requester owns, by key."""

    orders: Mapping[str, Fact]
    clauses: Mapping[str, Fact]
    policy: RefundPolicy
    zone: ZoneInfo
    letters: Letters

    def propose(self, draft: Draft, results: Sequence[Result] | None) -> Proposal | list[str]:
        """With no `results`, a person wrote the draft: it needs no evidence, and its words are their own."""
        objections, parts = [], []
        for wish in sorted(draft.wishes, key=lambda wish: wish.type != "refund"):  # It is paid before anything changes.
            try:
                if results is not None:
                    self._check_evidence(wish, results)
                parts.append(self._part(wish))
            except _Objection as objection:
                objections.append(f"{wish.type}: {objection}")
        deeds = [part.deeds[0] for part in parts]
        if len({deed.name for deed in deeds}) < len(deeds):
            objections.append("One action is there twice.")
        if sum(wish.type == "refund" for wish in draft.wishes) > 1:
            objections.append("One card can refund only one order.")
        if not draft.wishes and not draft.reply.strip():
            objections.append("There is neither an action nor a reply.")
        if results is not None:
            objections += _prose(draft, deeds, results)
        if objections:
            return objections
        unchecked = results is not None and prose.needs_a_reader(draft.reply)
        for_a_person = [
            Reason(code="irreversible", text=f"Only a person may grant this: {deed.text}.")
            for deed in deeds
            if deed.tool != CHANGE_ADDRESS
        ]
        return Proposal(
            outcome=Status.COMPLETED,
            pending=Status.REFUND_PENDING,
            reason=Reason(code="done", text="; ".join(deed.text for deed in deeds) or "A reply, and no other action."),
            actions=(*deeds, self._reply(draft, parts)),
            facts=(*self.orders.values(), *self.clauses.values()),
            holds=(
                *(hold for part in parts for hold in part.holds),
                *[_UNCHECKED] * unchecked,
                *[_OUTDATED] * draft.outdated,
                *for_a_person,
            ),
            context=once_each(parts),
            changes=tuple(row for part in parts for row in part.changes),
            basis=draft.plain(),
        )

    def _check_evidence(self, wish: Wish, results: Sequence[Result]) -> None:
        cited = [result for result in results if result.ref in wish.evidence and not result.error]
        if not cited or len(cited) < len(set(wish.evidence)):
            raise _Objection("It must cite results, and only ones that exist.")
        if wish.order and not any(order_key(wish.order) in text_of(result).casefold() for result in cited):
            raise _Objection(f"The results that it cites don't show order {wish.order}.")
        if not in_their_words(wish.address, words_of(self.letters.requests)):
            raise _Objection("The address is not in the customer's words.")

    def _part(self, wish: Wish) -> Part:
        """One action, with its rows for the card."""
        if wish.type == "refund":
            return self._refund(wish)
        order = self._order(wish)[0] if wish.type == "cancel_order" or (wish.order and wish.address) else None
        if order and (order.cancelled or order.has_shipped):
            raise _Objection(f"Order {order.number} has been shipped or cancelled already.")
        address = " ".join(wish.address.split()) if wish.type == "change_address" else ""
        if wish.type == "change_address" and not address:
            raise _Objection("It needs the new address.")
        what = f"order {order.number}" if order else "the account"
        text, change = {
            "change_address": (
                f"Change the address of {what} to {address}",
                Change(what=f"Address of {what}", after=address),
            ),
            "cancel_order": (f"Cancel {what}", Change(what=what.capitalize(), before="open", after="cancelled")),
            "close_account": ("Close the account", Change(what="The account", before="open", after="closed")),
        }[wish.type]
        args = {"customer": self.letters.requests[0].sender, "order": order.number if order else "", "address": address}
        action = Action(name=_name(wish.type, order), tool=wish.type, args=args, text=text, by_staff=True)
        context = describe(*self._order(wish)) if order else []
        return Part(reason=_PART, label="", to="", deeds=[action], changes=[change], context=context)

    def _refund(self, wish: Wish) -> Part:
        """A person must grant it, so like a person it may refund what hasn't been shipped."""
        order, history = self._order(wish)
        name = clause_id(wish.clause, self.policy)
        if isinstance(name, Reason):
            raise _Objection(name.text)
        try:
            amount = wish.amount and Money.of(wish.amount, order.currency).minor
        except ValueError as error:
            raise _Objection(f"{error}.") from None
        claim, clause = Claim(source="person", clause=name, items=wish.items, amount=amount), self.policy.clauses[name]
        if clause.before_shipping:  # The draft has its own action for cancelling.
            clause = clause.model_copy(update={"before_shipping": False, "refund_shipping": True})
        arrived = self.letters.requests[0].received_at
        refund = decide(claim, order, history, clause, arrived=arrived, zone=self.zone, policy=self.policy)
        if not isinstance(refund, Refund):
            raise _Objection(refund.reason.text if isinstance(refund, Denial) else refund.text)
        if clause.needs_return and order.has_shipped:
            raise _Objection(f"Under {name} the goods must come back first, which only the refund desk can arrange.")
        terms = Offer(
            claim=claim,
            clause=clause,
            order=order,
            history=history,
            facts=(),
            letters=self.letters,
            return_address=None,
            returned=True,
        )
        whole = terms.remedy(refund)
        payment = whole.deeds[0].model_copy(update={"name": _name("refund", order)})
        return replace(whole, deeds=[payment], holds=[hold for hold in whole.holds if hold != BY_PERSON])

    def _order(self, wish: Wish) -> tuple[Order, History]:
        read = self.orders.get(order_key(wish.order))
        if read is None or "problem" in read.value:
            unknown = f"{wish.order!r} is not an order of this customer's that can be read."
            raise _Objection(unknown if wish.order else "Name the order.")
        return Order(**read.value["order"]), History(**read.value["history"])

    def _reply(self, draft: Draft, parts: Sequence[Part]) -> Action:
        """What it says of each action is chosen from the ledger when it is sent."""
        to, fill = self.letters.requests[0].sender, self.letters.fill
        tells = {}
        for deed in (part.deeds[0] for part in parts):
            kind = deed.tool if deed.by_staff else "refund"
            action = fill(
                f"action_{kind}" + "_of_order" * bool(deed.args.get("address") and deed.args["order"]), **_words(deed)
            )
            tells[deed.name] = {state: fill(f"outcome_{state}", action=action) for state in TOLD_AS.values()}
        mail = self.letters.mail("reply", draft.reply.replace(OUTCOMES, "").strip(), OUTCOMES * bool(tells), to=to)
        return mail.model_copy(update={"tells": tells, "sequel": fill("letter", body=OUTCOMES) + "\n" if tells else ""})


_PART = Reason(code="part", text="")


def _words(deed: Action) -> dict[str, object]:
    return {"order": deed.args["order"], "address": deed.args.get("address"), "amount": deed.money}


def _name(deed: str, order: Order | None) -> str:
    return f"{deed}_{order_key(order.number)}" if order else deed


def _prose(draft: Draft, deeds: Sequence[Action], results: Sequence[Result]) -> list[str]:
    seen = [result for result in results if not result.error]
    orders = [result.value for result in seen if isinstance(result.value, dict)]
    past = ["refund"] * any(order.get("refunds") for order in orders)
    past += ["cancel_order"] * any(order.get("cancelled") for order in orders)
    facts = [*map(text_of, seen), *(deed.text for deed in deeds)]
    refunds = [*(str(order.get("refunds")) for order in orders), *(str(deed.money) for deed in deeds)]
    return prose.objections(draft.reply, facts=facts, deeds=[w.type for w in draft.wishes], past=past, refunds=refunds)
