"""Worked examples: what the policy gives for an order, in a line."""

from collections.abc import Iterator
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from zoneinfo import ZoneInfo

from membrane.policy.refund.clauses import awaits_return, is_in
from membrane.policy.refund.decide import decide, terms_of_claim
from membrane.policy.refund.rules import Rulebook, as_one
from membrane.policy.refund.telling import signed
from membrane.state.base import Reason
from membrane.state.money import Money
from membrane.state.refund.claims import Claim, Denial, History
from membrane.state.refund.order import Line, Order
from membrane.state.refund.remedies import IN_GOODS, REMEDIES
from membrane.state.refund.rules import Rule
from membrane.state.refund.settings import RefundPolicy

_ELSEWHERE = ("US", "DE", "GB", "JP")


def outcome_of(claim: Claim, book: Rulebook) -> str:
    """As if nothing had been claimed on the order before."""
    order, claim = book.order, claim.model_copy(update={"clause": book.clause_for(claim.clause)})
    clause = book.policy.clauses[claim.clause]
    history = History(payer="", units=(0,) * len(order.lines), outside=order.refunded, earlier=tuple(book.earlier))
    result = decide(claim, order, history, clause, arrived=book.arrived, zone=book.zone, policy=book.policy)
    if isinstance(result, Reason):
        return f"A person decides. {result.text}"
    _, terms = terms_of_claim(claim, clause, book, history)
    if isinstance(result, Denial):
        said = [f"Refused. {result.reason.text}"]
    else:
        what, is_money = REMEDIES[result.remedy].label, result.remedy not in IN_GOODS
        fees = ", ".join(f"{each.named()} {signed(order.money(each.amount))}" for each in result.adjustments)
        back = ", once the goods are back" if awaits_return(claim, as_one(terms), result.remedy) else ""
        said = [f"{what}{f' of {order.money(result.amount)}' if is_money else ''}{f' ({fees})' if fees else ''}{back}."]
        days = sorted(each.last_day for each in terms if each.last_day)
        said += [f"The last day to ask is {day}." for day in days[:1]]
    if names := dict.fromkeys(rule.name for each in terms for rule in each.rules):
        said.append(f"Rules: {', '.join(names)}.")
    return " ".join([*said, *(f"A person approves it: {hold.text}" for hold in result.holds[:1])])


def for_each_rule(policy: RefundPolicy, today: date, zone: ZoneInfo) -> Iterator[tuple[str, str]]:
    """A made-up claim that passes its tests, and what all the rules together make of that."""
    usual = next(
        (name for name, clause in policy.clauses.items() if clause.needs_return), next(iter(policy.clauses), "")
    )
    for rule in policy.rules if usual else ():
        when, clause = rule.when, next(iter(rule.when.clause), usual)
        order = _order_for(rule, policy, clause, today)
        assert order.placed_at
        days, wish = 5 + (when.after_days or 0), next(iter(when.remedy or rule.remedies or ()), None)
        wish = wish or ("store_credit" if rule.bonus_percent or when.gift else None)
        claim = Claim(source="form", clause=clause, wishes=[wish] if wish else [], gift=bool(when.gift))
        earlier = [(clause, wish or "refund")] * (when.earlier_claims or 0)
        arrived = order.placed_at + timedelta(days=days)
        book = Rulebook(policy=policy, order=order, arrived=arrived, zone=zone, earlier=earlier)
        about = [f"{order.lines[0].sku} at {order.money(order.subtotal)}", *order.tags[order.lines[0].sku]]
        about += [f"ordered on {order.placed_at.date()}", order.country and f"to {order.country}"]
        about += [f"{clause} on {arrived.date()}", "by a gift's recipient" if when.gift else ""]
        yield ", ".join(filter(None, about)), outcome_of(claim, book)


def _order_for(rule: Rule, policy: RefundPolicy, clause: str, today: date) -> Order:
    when = rule.when
    limits = [when.value_from, when.order_from, when.value_under, when.order_under, rule.fee or {}, policy.auto_limit]
    currency = next((name for each in limits for name in each), "USD")
    least = max(each.get(currency, Decimal(0)) for each in limits[:2])
    price = min([max(least, Decimal(50)), *((each[currency] + least) // 2 for each in limits[2:4] if currency in each)])
    countries = [*when.country, *policy.clauses[clause].countries]
    countries += [each for each in _ELSEWHERE if when.outside and not is_in(each, when.outside)]
    sku, minor = next(iter(when.sku), "ITEM").replace("*", "1"), Money.of(price, currency).minor
    placed = datetime.combine(when.placed_from or when.placed_until or today, time(12), UTC)
    return Order(
        number="#1",
        email="",
        currency=currency,
        lines=(Line(sku=sku, name=sku, quantity=1, price=minor),),
        subtotal=minor,
        total=minor,
        placed_at=placed,
        delivered_at=None if policy.clauses[clause].before_shipping else placed + timedelta(days=3),
        country=next(iter(countries), "").replace("EU", "DE"),
        tags={sku: tuple(tag.replace("*", "") for tag in when.tag[:1])},
    )
