"""Which clause holds for an order, and what it allows."""

import re
from collections.abc import Collection, Mapping
from datetime import UTC, datetime
from fnmatch import fnmatchcase
from zoneinfo import ZoneInfo

from membrane.state.base import Reason
from membrane.state.refund.claims import Claim
from membrane.state.refund.order import Order
from membrane.state.refund.remedies import IN_MONEY, REMEDIES, SWAPS, Remedy
from membrane.state.refund.settings import Clause, Language, RefundPolicy

EARLIEST = datetime(2000, 1, 1, tzinfo=UTC)  # An empty date often comes out as 1900 or 1970.
NO_CANCELLING = Reason(code="no_cancellation", text="The policy has no clause with before_shipping = true.")
_EU = set(re.findall(r"\w+", "AT BE BG CY CZ DE DK EE ES FI FR GR HR HU IE IT LT LU LV MT NL PL PT RO SE SI SK"))


def clause_id(typed: str, policy: RefundPolicy) -> str | Reason:
    clause = re.sub(r"[\s-]+", "_", typed.strip().lower())
    if clause in policy.clauses:
        return clause
    known = ", ".join(policy.clauses) or "none"
    return Reason(code="unknown_clause", text=f"The policy has no clause {typed!r}. It has: {known}.")


def cancelling(policy: RefundPolicy) -> list[str]:
    return [name for name, clause in policy.clauses.items() if clause.before_shipping]


def cancelling_clause(policy: RefundPolicy) -> str | Reason:
    """The one under which an order is cancelled if nobody names another."""
    return next(iter(cancelling(policy)), NO_CANCELLING)


def is_in(country: str, countries: Collection[str]) -> bool:
    return country in countries or (country in _EU and "EU" in countries)


def return_address(order: Order, policy: RefundPolicy) -> str | None:
    addresses = policy.return_addresses
    return addresses.get(order.country) or (order.country in _EU and addresses.get("EU")) or policy.return_address


def days_late(order: Order, clause: Clause, policy: RefundPolicy, arrived: datetime, zone: ZoneInfo) -> int:
    """How many days after the clause's window the request came."""
    if clause.window_days is None or not order.has_shipped:
        return 0
    # With no day of shipping, what is in time from the day of the order is in time for certain.
    start = order.delivered_at or order.fulfilled_at or order.placed_at or EARLIEST
    days = (arrived.astimezone(zone).date() - start.astimezone(zone).date()).days
    return max(days - clause.window_days - (0 if order.delivered_at else policy.transit_days), 0)


def for_the_country(name: str, order: Order, policy: RefundPolicy, arrived: datetime, zone: ZoneInfo) -> str:
    """The clause that stands in for `name` where the order went, while its window lasts. Otherwise the general one."""
    general = (name in policy.clauses and policy.clauses[name].instead_of) or name
    local = (
        other
        for other, clause in policy.clauses.items()
        if clause.instead_of == general
        and is_in(order.country, clause.countries)
        and not days_late(order, clause, policy, arrived, zone)
    )
    return next(local, general)


def is_final_sale(sku: str, order: Order, name: str, policy: RefundPolicy) -> bool:
    sale = policy.final_sale
    if not (sale and name in sale.clauses):
        return False
    tagged = {tag.casefold() for tag in order.tags.get(sku, ())} & {tag.casefold() for tag in sale.tags}
    return bool(tagged) or any(fnmatchcase(sku.casefold(), pattern.casefold()) for pattern in sale.skus)


def remedy_for(claim: Claim, clause: Clause) -> Remedy | Reason:
    """The first that the customer accepts and the clause allows. Nobody gets credit or an exchange unasked."""
    allowed = tuple(REMEDIES) if claim.source == "person" or not clause.remedies else clause.remedies
    if claim.part or clause.price_difference:
        allowed = tuple(remedy for remedy in allowed if remedy in IN_MONEY)
    allowed = tuple(remedy for remedy in allowed if remedy not in SWAPS or claim.wanted or claim.source == "form")
    accepted: Collection[Remedy] = claim.wishes or [r for r in allowed[:1] if REMEDIES[r].may_be_unasked]
    if remedy := next((wish for wish in accepted if wish in allowed), None):
        return remedy
    if claim.wishes and claim.wishes[0] in SWAPS and claim.source == "person" and not claim.wanted:
        return Reason(code="bad_terms", text="Say what it is exchanged for, as in wanted=large.")
    wish = " or ".join(claim.wishes) or "a refund"
    text = f"The customer wants {wish}, and here {claim.clause} allows {' or '.join(allowed) or 'nothing'}."
    return Reason(code="remedy_not_allowed", text=text)


def for_the_customer(clause: Clause, language: str) -> str:
    return in_language(clause.customer_text, language) or clause.text


def in_language(words: str | Mapping[Language, str], language: str) -> str:
    if isinstance(words, str):
        return words
    return next((text for wanted in (language, "en") for code, text in words.items() if code == wanted), "")
