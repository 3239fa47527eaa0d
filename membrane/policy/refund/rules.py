"""Works out a clause's terms for each line of an order, once the shop's rules have had their say.

The rules apply in their order, and a later one overrides an earlier one's key. `final_sale` is two rules that come
before the shop's own.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from fractions import Fraction
from functools import cached_property
from zoneinfo import ZoneInfo

from membrane.policy.refund.clauses import EARLIEST, awaits_return, is_in, is_like, remedy_for
from membrane.policy.refund.pricing import discrepancy, paid_for_lines
from membrane.state.base import Reason
from membrane.state.money import Money
from membrane.state.refund.claims import Claim
from membrane.state.refund.order import Order
from membrane.state.refund.remedies import Remedy
from membrane.state.refund.rules import Rule, When
from membrane.state.refund.settings import Clause, RefundPolicy
from membrane.state.settings import Amounts

NOT_REFUNDABLE, OUTSIDE_WINDOW, FINAL_SALE = "not_refundable", "outside_window", "final_sale"
_FINAL_SALE = "Final sale"
_NO_GIFT_RULE = Reason(code="gift_not_covered", text="No rule lets a gift's recipient make this claim.")


@dataclass(frozen=True, kw_only=True)
class LineTerms:
    """How the policy stands for one line, under one claim."""

    clause: Clause  # With what the rules have set.
    rules: Sequence[Rule]  # Those that match, in their order.
    remedy: Remedy | Reason
    last_day: date | None
    refusal: Reason | None

    def rule_for(self, key: str) -> Rule | None:
        """The one whose word on that key counts."""
        return next((rule for rule in reversed(self.rules) if key in rule.sets), None)

    def gist(self, claim: Claim) -> object:
        """Lines that agree in this can share one remedy, or one denial."""
        if self.refusal:
            words = self.clause.customer_text
            return self.refusal.code, self.last_day if self.refusal.code == OUTSIDE_WINDOW else str(words)
        if isinstance(self.remedy, Reason):
            return self.remedy.text
        share = claim.part and self.clause.keep_percent
        return self.remedy, awaits_return(claim, self.clause, self.remedy), share, self.clause.price_difference


@dataclass(frozen=True, kw_only=True)
class Rulebook:
    """The policy, for one order on one day."""

    policy: RefundPolicy
    order: Order
    arrived: datetime
    zone: ZoneInfo
    earlier: Sequence[tuple[str, str]] = ()  # See `History.earlier`.

    def clause_for(self, name: str) -> str:
        """The clause that stands in for `name` where the order went, while it is in time. Otherwise the general one."""
        clauses = self.policy.clauses
        general = (name in clauses and clauses[name].instead_of) or name
        for other, clause in clauses.items():
            if clause.instead_of == general and is_in(self.order.country, clause.countries):
                terms = self.terms(Claim(source="form", clause=other), clause, range(len(self.order.lines)))
                if not all(self._is_past(each.last_day) for each in terms.values()):
                    return other
        return general

    def terms(self, claim: Claim, clause: Clause, lines: Iterable[int]) -> dict[int, LineTerms]:
        """For each of those lines, by its place. Of several wishes, the first that the policy grants is taken."""
        alone = [claim.model_copy(update={"wishes": (wish,)}) for wish in claim.wishes[1:]]
        found = {}
        for at in lines:
            options = [self._for_line(each, clause, at) for each in (claim, *alone)]
            granted = (each for each in options if not (each.refusal or isinstance(each.remedy, Reason)))
            found[at] = next(granted, options[0])
        return found

    def _for_line(self, claim: Claim, clause: Clause, at: int) -> LineTerms:
        """A rule may test the remedy, and a rule may say which there are. So those that test it come second."""
        remedy = remedy_for(claim, _under(clause, self._matching(claim, clause, at, None)))
        rules = self._matching(claim, clause, at, None if isinstance(remedy, Reason) else remedy)
        ruled = _under(clause, rules)
        if isinstance(remedy, str):
            remedy = remedy_for(claim.model_copy(update={"wishes": (remedy,)}), ruled)
        if claim.gift and claim.source != "person" and not any(rule.when.gift for rule in rules):
            remedy = _NO_GIFT_RULE
        deadlines = [rule for rule in rules if rule.until or rule.window_days is not None]
        ends = [rule.until for rule in deadlines[-1:] if rule.until]  # A later rule's window ends an extension.
        if ruled.window_days is not None:
            ends.append(self._start + timedelta(days=ruled.window_days + self._transit))
        last_day = max(ends) if ends and self.order.has_shipped else None
        refusal = self._refusal(claim.clause, ruled, rules, last_day, self.order.lines[at].sku)
        return LineTerms(clause=ruled, rules=rules, remedy=remedy, last_day=last_day, refusal=refusal)

    def _refusal(
        self, name: str, clause: Clause, rules: Sequence[Rule], last_day: date | None, sku: str
    ) -> Reason | None:
        by = next((rule for rule in reversed(rules) if rule.refundable is not None), None)
        is_final_sale = any(by is each for each in self._final_sale)
        if not (clause.refundable or is_final_sale):
            text = f"The rule “{by.name}” refuses {sku}." if by else f"The clause {name} is not refundable."
            return Reason(code=NOT_REFUNDABLE, text=text)
        if self._is_past(last_day):
            setters = [rule.name for rule in rules if rule.until or rule.window_days is not None]
            transit = f", and {self._transit} for transit" if self._transit else ""
            allows = f"{name} allows {clause.window_days} days{transit}"
            allows = f"by the rule “{setters[-1]}”, the last day was {last_day}" if setters else allows
            return Reason(code=OUTSIDE_WINDOW, text=f"Asked on day {(self._today - self._start).days}; {allows}.")
        if is_final_sale:
            return Reason(code=FINAL_SALE, text=f"{name} doesn't cover {sku}, which is final sale.")
        return None

    def _matching(self, claim: Claim, clause: Clause, at: int, remedy: Remedy | None) -> list[Rule]:
        """A cancellation or a late delivery is no return, so only a rule that names its clause bears on it."""
        must_be_named = clause.before_shipping or clause.shipping_only
        return [
            rule
            for rule in (*self._final_sale, *self.policy.rules)
            if (claim.clause in rule.when.clause or not (rule.when.clause or must_be_named))
            and (not rule.when.remedy or remedy in rule.when.remedy)
            and rule.when.gift in (None, claim.gift)
            and self._fits_the_order(rule.when)
            and self._fits_the_line(rule.when, at)
        ]

    def _fits_the_order(self, when: When) -> bool:
        """A test of something that the order doesn't say fails."""
        order = self.order
        placed = order.placed_at.astimezone(self.zone).date() if order.placed_at else None
        days = (self._today - self._start).days - self._transit
        alike = [
            clause
            for clause, remedy in self.earlier
            if clause in (when.clause or [clause]) and remedy in (when.remedy or [remedy])
        ]
        return all(
            [
                not when.country or is_in(order.country, when.country),
                not when.outside or (order.country and not is_in(order.country, when.outside)),
                not when.method or is_like(order.shipping_method, when.method),
                not when.placed_from or (placed and placed >= when.placed_from),
                not when.placed_until or (placed and placed <= when.placed_until),
                when.after_days is None or (order.has_shipped and days > when.after_days),
                self._is_between(Fraction(order.subtotal), when.order_from, when.order_under),
                len(alike) >= (when.earlier_claims or 0),
            ]
        )

    def _fits_the_line(self, when: When, at: int) -> bool:
        line = self.order.lines[at]
        return all(
            [
                not when.sku or is_like(line.sku, when.sku),
                not when.tag or any(is_like(tag, when.tag) for tag in self.order.tags.get(line.sku, ())),
                self._is_between(Fraction(self._paid[at], line.quantity or 1), when.value_from, when.value_under),
            ]
        )

    def _is_between(self, minor: Fraction, least: Amounts, under: Amounts) -> bool:
        currency = self.order.currency
        if any(limits and currency not in limits for limits in (least, under)):
            return False
        is_enough = not least or minor >= Money.of(least[currency], currency).minor
        return is_enough and (not under or minor < Money.of(under[currency], currency).minor)

    def _is_past(self, last_day: date | None) -> bool:
        return last_day is not None and self._today > last_day

    @cached_property
    def _final_sale(self) -> list[Rule]:
        if not ((sale := self.policy.final_sale) and sale.clauses):
            return []
        tests: Mapping[str, tuple[str, ...]] = {"sku": sale.skus, "tag": sale.tags}
        whens = [When.model_validate({"clause": sale.clauses, key: found}) for key, found in tests.items() if found]
        return [Rule(name=_FINAL_SALE, when=when, refundable=False) for when in whens]

    @cached_property
    def _paid(self) -> list[int]:
        return [line.full_price for line in self.order.lines] if discrepancy(self.order) else paid_for_lines(self.order)

    @property
    def _today(self) -> date:
        return self.arrived.astimezone(self.zone).date()

    @property
    def _start(self) -> date:
        """Of a window. With no day of shipping, what is in time from the day of the order is in time for certain."""
        order = self.order
        return (order.delivered_at or order.fulfilled_at or order.placed_at or EARLIEST).astimezone(self.zone).date()

    @property
    def _transit(self) -> int:
        return 0 if self.order.delivered_at else self.policy.transit_days


def as_one(terms: Iterable[LineTerms]) -> Clause:
    """The terms of a claim on several lines. Where they differ, the more careful one holds."""
    first, *others = clauses = [each.clause for each in terms]
    if not others:
        return first
    needs = {key: any(getattr(c, key) for c in clauses) for key in ("needs_approval", "needs_return", "needs_photo")}
    return first.model_copy(update=needs | {"refund_shipping": all(clause.refund_shipping for clause in clauses)})


def _under(clause: Clause, rules: Sequence[Rule]) -> Clause:
    changes = {key: value for rule in rules for key, value in rule.sets.items() if key in Clause.model_fields}
    return clause.model_copy(update=changes) if changes else clause
