"""A priced claim, written out: what is done, what it reserves, and what the customer is told at each stage."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from membrane.policy.refund.actions import CANCEL, RECORD, REFUSAL, RETURN, money_resource, store_tool, tool_for
from membrane.policy.refund.clauses import awaits_return, in_language
from membrane.policy.refund.denials import refusal_worded
from membrane.policy.refund.gifts import UNPROVED, is_proved
from membrane.policy.refund.history import PAYOUT_LIST, describe
from membrane.policy.refund.in_store import no_credit, restocks, returns_of
from membrane.policy.refund.intangibles import names_a_gift_card
from membrane.policy.refund.invitations import day_placeholder, placeholder
from membrane.policy.refund.letters import Letters
from membrane.policy.refund.numbers import OTHER_CUSTOMER
from membrane.policy.refund.parts import Part, news
from membrane.policy.refund.plain_words import effects_of
from membrane.policy.refund.rules import LineTerms
from membrane.policy.refund.story import RETURN_DAYS, RETURNED
from membrane.policy.refund.telling import amount_explained, goods_named, label_offered, news_of, placeholders, signed
from membrane.state.base import Json, Reason
from membrane.state.case import Status
from membrane.state.money import Money
from membrane.state.proposal import Action, Change, EffectState, Fact, Use
from membrane.state.refund.arguments import ChangeArgs, RemedyArgs, Whence
from membrane.state.refund.asks import NewAddress
from membrane.state.refund.claims import Claim, Denial, History, Refund
from membrane.state.refund.order import Order
from membrane.state.refund.remedies import IN_GOODS, IN_MONEY, REMEDIES, SWAPS, Remedy
from membrane.state.refund.rules import Adjustment, bonus_in
from membrane.state.refund.settings import Clause
from membrane.state.refund.story import DAMAGED

_ELSEWHERE = Reason(code="other_address", text="The goods are to go to another address than the order did.")


class Returning(NamedTuple):
    """What a return's instructions say beside its goods and its address."""

    code: str = ""
    days: int = 0  # In which to send it. With none, it has no last day.
    has_a_page: bool = False  # The returns page has its slip.


@dataclass(frozen=True, kw_only=True)
class Offer:
    """What a denial or a remedy is written from."""

    claim: Claim
    clause: Clause  # With what the rules have set,
    terms: Sequence[LineTerms]  # for each of the claim's lines.
    order: Order
    history: History
    facts: Sequence[Fact]
    letters: Letters
    return_address: str | None
    returned: bool
    returning: Returning
    tools: Collection[str] = ()  # Those that the graph has, the stores' own among them.
    suffix: str = ""  # Tells its actions from those of the mail's other asks.
    variants: Mapping[str, str] = field(default_factory=dict)  # What the store is to send for each SKU, if it can.
    is_shelved: bool = False  # Its goods have come back for an earlier request.
    elsewhere: NewAddress | str | None = None  # Where the goods are to go, if not to the order's address.
    replacing: Action | None = None  # What takes back the earlier request that this is in place of.

    def deny(self, denial: Denial) -> Part:
        names = {line.sku: line.name for line in self.order.lines}
        why = refusal_worded(denial, self.claim, self.terms[0], self.order, self.letters)
        ending = "choose_another" if denial.offered else "sorry"
        says = [why, self.claim.reply or self.letters.fill(ending, order=self.order.number)]
        # The shop may have accepted, in Shopify, the very return that the policy refuses.
        holds = [*denial.holds, *returns_of(self.history, names)]
        return self._part(Status.DENIED, denial.reason, holds, says=says, letter="denial", letter_args={REFUSAL: why})

    def void(self, holds: Sequence[Reason]) -> Part:
        """A cancellation of an order whose payment was never taken. No money moves, so no letter speaks of any."""
        order, fill = self.order, self.letters.fill
        total = order.money(order.total)
        cancel = self._cancellation(total, voids=True)
        stopping = [fill("void_pending", order=order.number)]
        stopped = [self.claim.reply, fill("void_done", order=order.number)]
        return self._part(
            Status.COMPLETED,
            Reason(code="eligible", text=f"Cancelled under {self.claim.clause}. Nothing was captured."),
            holds,
            kind="void",
            deeds=[cancel],
            news=[
                self._news("cancellation notice", cancel, EffectState.PENDING, *stopping),
                self._news("cancellation reply", cancel, EffectState.SUCCEEDED, *stopped),
            ],
            changes=[
                Change(what=f"Order {order.number}", before="open", after="cancelled"),
                Change(what=f"Payment of {total}", before="authorised", after="voided"),
            ],
        )

    def remedy(self, refund: Refund) -> Part:
        remedy, order, letters = refund.remedy, self.order, self.letters
        have_left = order.has_shipped and any(
            n and line.shipped for line, n in zip(order.lines, refund.units, strict=True)
        )
        waits = have_left and awaits_return(self.claim, self.clause, remedy) and not (self.returned or self.is_shelved)
        after = self.replacing.name if self.replacing else None
        deed = self._deed(refund, waits=waits).model_copy(update={"after": after})
        deeds, told, opening = [deed], [], []
        facts = placeholders(deed, order, letters) | {"return_address": self.return_address}
        # A reviewer's words go in the first mail that is sure to be sent. What it says of the remedy is
        # always the template's, since only the ledger knows when that is true.
        first = [self.claim.reply or self._apology(), self._why_not_their_first_wish(remedy)]
        first.append(letters.fill("in_its_place") if self.replacing else None)
        says, first = ([*first, *self._instructions(deed, facts)], []) if waits else ([], first)
        if self.clause.before_shipping:
            cancel = self._cancellation(deed.money).model_copy(update={"after": after})
            # The order may have left since it was read, so the money follows only once it has been stopped.
            deeds = [cancel, deed.model_copy(update={"after": cancel.name})]
            words, first = (first, []) if cancel.by_staff else ([], first)
            stopping = letters.fill("cancel_pending", **facts)
            told = [self._news("cancellation notice", cancel, EffectState.PENDING, *words, stopping)]
            opening = [letters.fill("cancel_done", **facts)]
        is_waived = any(each.rule_for("needs_return") and not each.clause.needs_return for each in self.terms)
        is_kept = self.claim.goods == "keep" or (self.claim.part and not self.clause.price_difference)
        is_kept = is_kept or (is_waived and not awaits_return(self.claim, self.clause, remedy))
        closing = [letters.fill("keep")] if is_kept and have_left and self.claim.goods in ("", "keep") else []
        if self.claim.gift and remedy in IN_GOODS:
            (says if waits else first).append(letters.fill("gift_address"))
        is_a_ruling = not waits and (self.claim.amount is not None or bool(self._whence(remedy)))
        has_news = is_a_ruling or bool({*filter(None, first)} - {self._apology()})
        told += news_of(
            deed, order, letters, suffix=self.suffix, first=first, opening=opening, closing=closing, has_news=has_news
        )
        what = "" if remedy == "refund" else f"{REMEDIES[remedy].label} worth "
        return self._part(
            Status.REFUNDED if remedy == "refund" else Status.COMPLETED,
            Reason(code="eligible", text=f"{what}{deed.money} under {self.claim.clause}."),
            self._holds(refund),
            kind="part" if refund.share else remedy,
            says=says,
            letter="instructions",
            letter_args=self._filled_in() if waits else {},
            first=self.replacing,
            deeds=deeds,
            news=told,
            changes=[*self._changes(refund), *refund.readings],
        )

    def _news(self, name: str, deed: Action, state: EffectState, *paragraphs: str | None) -> Action:
        return news(f"{name}{self.suffix}", deed, state, self.letters, *paragraphs, to=self.order.email)

    def _whence(self, remedy: str) -> Whence:
        if self.returned and awaits_return(self.claim, self.clause, remedy):
            return "came"
        return "shelf" if self.is_shelved or self.claim.goods == "back" else ""

    def _holds(self, refund: Refund) -> list[Reason]:
        skus = [line.sku for line, n in zip(self.order.lines, refund.units, strict=True) if n]
        holds = [*refund.holds, *returns_of(self.history, skus)]
        if self.elsewhere:
            holds.append(_ELSEWHERE)
        if refund.remedy != "refund" and refund.remedy in IN_MONEY and (why := no_credit(self.history)):
            holds.append(why)
        return holds

    def _apology(self) -> str | None:
        """The shop's own for the clause, or else one that ships for a clause of that name."""
        shipped = f"apology_{self.claim.clause}"
        own = in_language(self.clause.apology, self.letters.language, or_in_english=False)
        return own or (self.letters.fill(shipped) if shipped in self.letters.templates else None)

    def _why_not_their_first_wish(self, remedy: Remedy) -> str | None:
        wish = next(iter(self.claim.wishes), remedy)
        return None if wish == remedy else self.letters.fill("not_that", wanted=self.letters.fill(f"offer_{wish}"))

    def _instructions(self, deed: Action, facts: Json) -> list[str | None]:
        fill, (code, days, has_a_page), remedy = self.letters.fill, self.returning, RemedyArgs.of(deed).remedy
        templates = ["return"] if remedy == "refund" else ["send_back", f"{remedy}_later"]
        templates[0] += "_to" * bool(self.return_address)
        said: list[str | None] = [fill("return_granted"), *(fill(template, **facts) for template in templates)]
        own = dict.fromkeys(self.letters.the_shops(each.clause.instructions) for each in self.terms)
        said += [
            amount_explained(deed, self.letters),
            *own,
            label_offered(deed, self.letters),
            fill("return_code", code=code),
        ]
        if days:
            said.append(fill("return_by", date=day_placeholder(days)))
        if has_a_page:
            said.append(f"{fill('return_slip')}\n{placeholder(self.order.number)}")
        return said

    def _filled_in(self) -> Json:
        links = {"links": [self.order.number]} if self.returning.has_a_page else {}
        return {"language": self.letters.language, RETURN_DAYS: self.returning.days, **links}

    def _cancellation(self, worth: Money | None, *, voids: bool = False) -> Action:
        order, tool = self.order, tool_for(CANCEL, self.history, self.tools)
        args = ChangeArgs(order=order.number, customer=order.email, payment=order.payment_reference, voids=voids)
        return Action(
            name=f"cancellation{self.suffix}",
            tool=tool,
            args=args.plain(),
            text=f"Cancel order {order.number}{', and void its uncaptured payment' if voids else ''}",
            worth=worth,
            by_staff=tool == CANCEL,
        )

    def _deed(self, refund: Refund, *, waits: bool) -> Action:
        order, remedy, money = self.order, refund.remedy, self.order.money(refund.amount)
        counts = [(line, n) for line, n in zip(order.lines, refund.units, strict=True) if n]
        text = REMEDIES[remedy].action.format(
            money=money,
            order=order.number,
            customer=order.email or "the customer",
            goods=goods_named(refund.units, order),
            wanted=self.claim.wanted or "what the form asks",
        )
        is_by_gift_card = self.history.payer == PAYOUT_LIST and names_a_gift_card(order.payment_method)
        args = RemedyArgs(
            order=order.number,
            customer=order.email,
            payment=order.payment_reference,
            remedy=remedy,
            units=refund.units,
            lines={key: n for key, n in zip(order.line_keys, refund.units, strict=True) if n},
            shipping=refund.shipping > 0,
            outside=self.history.outside,
            priced=self.claim.amount is None and not (refund.share or self.clause.before_shipping),
            tenders=order.tenders if len(order.tenders) > 1 or is_by_gift_card else (),
            variants=tuple((self.variants[line.sku], n) for line, n in counts if self.variants),
            clause=self.claim.clause if waits else "",
            goods=self._whence(remedy),
            wanted=self.claim.wanted if remedy in SWAPS else "",
            adjustments=tuple(self._labelled(each) for each in refund.adjustments),
            together=refund.together if waits else (),
            label_fee=self._labelled(refund.label_fee) if waits and refund.label_fee else None,
            gift=self.claim.gift,
            **(self._in_the_stores_books(waits=waits) if remedy == "refund" else {}),
        )
        tool = remedy if args.bonus or args.gift else self._giver_of(remedy)  # A store credits only what was paid.
        return Action(
            name=f"{remedy}{self.suffix}",
            tool=tool,
            args=args.plain(),
            text=f"{text}. Send it to {self.elsewhere}" if self.elsewhere else text,
            money=money,
            uses=self._uses(refund.amount - args.bonus),
            awaits=RETURN if waits else None,
            by_staff=tool == remedy,
        )

    def _in_the_stores_books(self, *, waits: bool) -> Json:
        """For the arguments of a refund."""
        store = self.history.in_store
        if not (store and store_tool(store.name, RECORD) in self.tools):
            return {}
        form = self.letters.requests[0].fields
        is_here_and_sound = bool(self.returned or form.get(RETURNED)) and not form.get(DAMAGED)
        return {
            "restock": (waits or is_here_and_sound) and restocks(self.claim.clause, self.clause),
            "recorded_in": store.name if self.history.payer == PAYOUT_LIST else "",
            "store_mails": store.mails_refunds,
        }

    def _labelled(self, adjustment: Adjustment) -> Adjustment:
        labels = (rule.label for each in self.terms for rule in each.rules if rule.name == adjustment.rule)
        return adjustment.model_copy(update={"label": in_language(next(labels, ""), self.letters.language)})

    def _giver_of(self, remedy: Remedy) -> str:
        """The tool that gives it. One with the remedy's own name is a job for staff."""
        if remedy == "refund":
            return self.history.payer
        is_possible = bool(self.variants) if remedy in IN_GOODS else not no_credit(self.history)
        return tool_for(remedy, self.history, self.tools) if is_possible else remedy

    def _uses(self, amount: int) -> tuple[Use, ...]:
        """The limit is what this proposal saw plus what it takes. So another case's remedy under the order's number
        since then stops it, and that keeps its units and shipping from being taken twice too.
        """
        limit = self.history.ours - self.history.planned + self.history.namesakes + amount
        excess = Reason(code="order_taken", text="Another case has just refunded this order.")
        resource = money_resource(self.order.number)
        return (Use(resource=resource, quantity=amount, limit=limit, excess=excess, others_only=True),)

    def _changes(self, refund: Refund) -> list[Change]:
        order, money = self.order, self.order.money
        rows = [
            Change(what=f"{n} of {line.quantity} × {line.name} ({line.sku})", after=str(money(price)))
            for line, n, price in zip(order.lines, refund.units, refund.prices, strict=True)
            if n
        ]
        if self.clause.before_shipping:
            rows.insert(0, Change(what=f"Order {order.number}", before="open", after="cancelled"))
        if refund.shipping:
            rows.append(Change(what="Shipping", after=str(money(refund.shipping))))
        rows += [Change(what=each.named(), after=signed(money(each.amount))) for each in refund.adjustments]
        bonus = bonus_in(refund.adjustments)
        unadjusted = refund.amount - sum(each.amount for each in refund.adjustments)
        if refund.share:
            rows.append(Change(what=refund.share, after=str(money(refund.amount))))
        elif difference := unadjusted - sum(refund.prices) - refund.shipping:
            what = "Limited to what is left" if self.claim.amount is None else "Changed by a person"
            what = "Shipping, fees or a person's change" if self.returned and self.claim.amount else what
            rows.append(Change(what=what, after=str(money(difference))))
        if refund.remedy != "refund":
            rows.append(Change(what="Remedy", after=refund.remedy.replace("_", " ")))
        if refund.remedy in IN_GOODS:
            return rows
        before = self.history.outside + self.history.ours
        what = f"{'Refunded' if refund.remedy == 'refund' else 'Given back'} of the {money(order.total)} paid"
        return [*rows, Change(what=what, before=str(money(before)), after=str(money(before + refund.amount - bonus)))]

    def _part(self, outcome: Status, why: Reason, holds: Sequence[Reason], kind: str = "refund", **rest: Any) -> Part:
        claim, days = self.claim, self.clause.window_days
        clause = Change(
            what=f"Clause {claim.clause}", after=self.clause.text + ("" if days is None else f" Within {days} days.")
        )
        rules = {rule.name: rule for each in self.terms for rule in each.rules}
        ruled = [Change(what=f"Rule {name}", after=effects_of(rule)) for name, rule in rules.items()]
        if claim.gift and claim.source != "person" and not is_proved(self.order, self.letters.requests):
            holds = [*holds, UNPROVED]
        unplanned = self.history.model_copy(update={"ours": self.history.ours - self.history.planned})
        return Part(
            outcome=outcome,
            reason=why,
            # Each remedy earns its autonomy apart. What a person sets is an example of the clause alone.
            label=claim.clause if kind == "refund" or claim.source == "person" else f"{claim.clause}/{kind}",
            to=self.order.email,
            facts=self.facts,
            holds=[*holds, *[OTHER_CUSTOMER] * (self.order.email != self.letters.requests[0].sender)],
            context=[clause, *ruled, *describe(self.order, unplanned)],
            **rest,
        )
