"""Each way that a refund case can end, written out as a proposal."""

from collections.abc import Sequence
from dataclasses import dataclass

from membrane.policy.letters import next_question
from membrane.policy.refund.history import PAYOUT_LIST, describe, left_of
from membrane.policy.refund.letters import Letters
from membrane.state.base import Json, Reason
from membrane.state.case import Status
from membrane.state.proposal import Action, Change, Confirmation, EffectState, Fact, Proposal, Report, Use
from membrane.state.refund.claims import Claim, Denial, History, Missing, Refund
from membrane.state.refund.order import Order, serial
from membrane.state.refund.settings import Clause

READ_ORDER = "read_order"

RETURN = Confirmation(
    name="return",
    status=Status.AWAITING_RETURN,
    reason=Reason(code="awaiting_return", text="Approved. It is paid once staff confirm that the goods are back."),
)
_WANTED = {"order": "order number", "reason": "reason", "items": "items", "address": "address", "details": "details"}


def money_resource(number: str) -> str:
    return f"order:{serial(number)}:money"


def ask(missing: Missing, letters: Letters, *, asked: int) -> Proposal | Reason:
    wanted = " and ".join(_WANTED[field] for field in missing.fields)
    if not (name := next_question(asked)):
        return Reason(code="asked_enough", text=f"After {asked} questions we still lack the {wanted}.")
    questions = [letters.fill(f"ask_{field}") for field in missing.fields]
    return Proposal(
        outcome=Status.NEEDS_INFO,
        reason=Reason(code=f"missing_{missing.fields[0]}", text=f"The customer is asked for the {wanted}."),
        actions=(letters.mail(name, *questions, to=letters.requests[0].sender),),
    )


def reject(letters: Letters, *, by: str, reason: str, reply: str | None, template: str = "rejected") -> Proposal:
    """The reason is for the record. The customer gets `reply`, or a template that names no order."""
    return Proposal(
        outcome=Status.DENIED,
        reason=Reason(code="rejected", text=f"Rejected by {by}: {reason}" if reason else f"Rejected by {by}."),
        actions=(letters.mail("denial", reply or letters.fill(template), to=letters.requests[0].sender),),
    )


@dataclass(frozen=True, kw_only=True)
class Offer:
    """What a denial or a refund is written from."""

    claim: Claim
    clause: Clause
    order: Order
    history: History
    facts: Sequence[Fact]
    letters: Letters
    return_address: str | None
    returned: bool

    def deny(self, denial: Denial) -> Proposal:
        facts = {"order": self.order.number, "clause": self.clause.text, "days": self.clause.window_days}
        why = self.letters.fill(denial.reason.code, **facts)
        words = self.claim.reply or self.letters.fill("sorry", **facts)
        return self._proposal(Status.DENIED, denial.reason, denial.holds, self._mail("denial", why, words))

    def refund(self, refund: Refund) -> Proposal:
        order = self.order
        money = order.money(refund.amount)
        bought = [(line, n) for line, n in zip(order.lines, refund.units, strict=True) if n]
        facts = {
            "order": order.number,
            "amount": money,
            "items": "\n".join(f"  {n} × {line.name}" for line, n in bought) or f"  {self.letters.fill('no_items')}",
            "return_address": self.return_address,
        }
        awaits_return = self.clause.needs_return and not self.returned
        payment = Action(
            name="refund",
            tool=self.history.payer,
            args={
                "order": order.number,
                "customer": order.email,
                "payment": order.payment_reference,
                "units": list(refund.units),
                "lines": {key: n for key, n in zip(order.line_keys, refund.units, strict=True) if n},
                "shipping": refund.shipping > 0,
                "outside": self.history.outside,
                "priced": self.claim.amount is None,
                **({"tenders": order.tenders} if len(order.tenders) > 1 else {}),
            },
            text=f"Refund {money} of order {order.number} to its original payment",
            money=money,
            uses=self._uses(refund),
            awaits=RETURN if awaits_return else None,
        )
        # A reviewer's words go in the first mail that is sure to be sent. What it says of the money is
        # always the template's, since only the ledger knows when that is true.
        first = "instructions" if awaits_return else "notice" if payment.tool == PAYOUT_LIST else "reply"

        def mail(name: str, template: str, when: EffectState | None = None) -> list[Action]:
            words = self.claim.reply if name == first else None
            report = Report(action=payment.name, state=when) if when else None
            return self._mail(name, words, self.letters.fill(template, **facts), reports=report)

        actions = [
            *(mail("instructions", "return_to" if self.return_address else "return") if awaits_return else ()),
            payment,
            *mail("notice", "pending", EffectState.PENDING),
            *mail("reply", "refunded", EffectState.SUCCEEDED),
        ]
        reason = Reason(code="eligible", text=f"{money} under {self.claim.clause}.")
        changes = [*self._changes(refund), *refund.readings]
        return self._proposal(Status.REFUNDED, reason, refund.holds, actions, changes)

    def _mail(self, name: str, *paragraphs: str | None, reports: Report | None = None) -> list[Action]:
        """An order's details go to the order's own address, or nowhere."""
        to = self.order.email
        return [self.letters.mail(name, *paragraphs, to=to, reports=reports)] if to else []

    def _uses(self, refund: Refund) -> tuple[Use, ...]:
        """The limit is what this proposal saw plus what it takes. So any other refund under the order's number since
        then stops it, and that keeps its units and shipping from being taken twice too.
        """
        limit = self.history.ours + self.history.namesakes + refund.amount
        excess = Reason(code="order_taken", text="Another case has just refunded this order.")
        return (Use(resource=money_resource(self.order.number), quantity=refund.amount, limit=limit, excess=excess),)

    def _changes(self, refund: Refund) -> list[Change]:
        order, money = self.order, self.order.money
        rows = [
            Change(what=f"{n} of {line.quantity} × {line.name} ({line.sku})", after=str(money(price)))
            for line, n, price in zip(order.lines, refund.units, refund.prices, strict=True)
            if n
        ]
        if refund.shipping:
            rows.append(Change(what="Shipping", after=str(money(refund.shipping))))
        if difference := refund.amount - sum(refund.prices) - refund.shipping:
            what = "Limited to what is left" if self.claim.amount is None else "Changed by a person"
            rows.append(Change(what=what, after=str(money(difference))))
        before = self.history.outside + self.history.ours
        what = f"Refunded of the {money(order.total)} paid"
        return [*rows, Change(what=what, before=str(money(before)), after=str(money(before + refund.amount)))]

    def _clause(self) -> Change:
        days = self.clause.window_days
        within = "" if days is None else f" Within {days} days."
        return Change(what=f"Clause {self.claim.clause}", after=f"{self.clause.text}{within}")

    def _proposal(
        self,
        outcome: Status,
        reason: Reason,
        holds: Sequence[Reason],
        actions: Sequence[Action],
        changes: Sequence[Change] = (),
    ) -> Proposal:
        if self.order.email != self.letters.requests[0].sender:
            holds = [*holds, Reason(code="other_customer", text="The sender is not the order's customer.")]
        basis: Json = self.claim.model_dump(mode="json", include={"clause", "items", "reply"})
        basis["amount"] = self.claim.amount and str(self.order.money(self.claim.amount).amount)
        return Proposal(
            outcome=outcome,
            pending=Status.REFUND_PENDING,
            reason=reason,
            actions=tuple(actions),
            facts=tuple(self.facts),
            holds=tuple(holds),
            label=self.claim.clause,
            context=(self._clause(), *describe(self.order, self.history)),
            changes=tuple(changes),
            evidence=self.claim.evidence,
            basis={"order": self.order.number, **basis},
        )


def may_pay(proposal: Proposal, action: Action, sender: str) -> bool:
    """A refund's precondition: to the payment of the order that was read, and no more than is left of it."""
    read = order_behind(proposal, action)
    if read is None or action.money is None:
        return False
    order, history = read
    return (
        (action.tool, action.args["order"], action.args["payment"], action.money.currency)
        == (history.payer, order.number, order.payment_reference, order.currency)
    ) and 0 < action.money.minor <= left_of(order, history)


def may_write(proposal: Proposal, action: Action, sender: str) -> bool:
    """A mail's precondition: to the order's address if the proposal read an order, else to the sender."""
    addresses = {read["order"]["email"] for read in _orders_read(proposal)} or {sender}
    return addresses == {action.args["to"]}


def order_behind(proposal: Proposal, refund: Action) -> tuple[Order, History] | None:
    read = next((r for r in _orders_read(proposal) if r["order"]["number"] == refund.args["order"]), None)
    return (Order(**read["order"]), History(**read["history"])) if read else None


def same_reading(then: Json, now: Json) -> bool:
    """Whether an order reads as it did. A field that an earlier release didn't read is no change."""
    if "order" not in then or "order" not in now:
        return then == now
    return all(then[part].items() <= now[part].items() for part in ("order", "history"))


def _orders_read(proposal: Proposal) -> list[Json]:
    return [fact.value for fact in proposal.facts if fact.tool == READ_ORDER and "order" in fact.value]
