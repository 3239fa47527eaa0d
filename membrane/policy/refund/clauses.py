"""Which clause holds for an order, and what it allows."""

import re
from collections.abc import Collection, Mapping
from datetime import UTC, datetime
from fnmatch import fnmatchcase

from membrane.state.base import Reason
from membrane.state.refund.claims import Claim
from membrane.state.refund.order import Order
from membrane.state.refund.remedies import IN_MONEY, REMEDIES, SWAPS, Remedy
from membrane.state.refund.rules import Language
from membrane.state.refund.settings import Clause, RefundPolicy

EARLIEST = datetime(2000, 1, 1, tzinfo=UTC)  # An empty date often comes out as 1900 or 1970.
NOT_THAT_REMEDY = "remedy_not_allowed"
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


def is_like(text: str, patterns: Collection[str]) -> bool:
    """In any letter case, and with `*` for anything."""
    return any(fnmatchcase(text.casefold(), pattern.casefold().replace("[", "[[]")) for pattern in patterns)


def remedy_for(claim: Claim, clause: Clause) -> Remedy | Reason:
    """The first that the customer accepts and the clause allows. Nobody gets credit or an exchange unasked."""
    allowed = tuple(REMEDIES) if claim.source == "person" or not clause.remedies else clause.remedies
    if claim.gift:
        allowed = tuple(remedy for remedy in allowed if remedy != "refund")
    if claim.part or clause.price_difference or clause.shipping_only:
        allowed = tuple(remedy for remedy in allowed if remedy in IN_MONEY)
    allowed = tuple(remedy for remedy in allowed if remedy not in SWAPS or claim.wanted or claim.source == "form")
    accepted: Collection[Remedy] = claim.wishes or [r for r in allowed[:1] if REMEDIES[r].may_be_unasked]
    if claim.source == "person" and not claim.wishes and claim.gift:
        return Reason(code="bad_terms", text="Money never goes to a gift's recipient. Choose another remedy.")
    if remedy := next((wish for wish in accepted if wish in allowed), None):
        return remedy
    if claim.wishes and claim.wishes[0] in SWAPS and claim.source == "person" and not claim.wanted:
        return Reason(code="bad_terms", text="Say what it is exchanged for, as in wanted=large.")
    wish = " or ".join(claim.wishes) or "a refund"
    text = f"The customer wants {wish}, and here {claim.clause} allows {' or '.join(allowed) or 'nothing'}."
    return Reason(code=NOT_THAT_REMEDY, text=text)


def awaits_return(claim: Claim, clause: Clause, remedy: str) -> bool:
    if claim.goods:
        return claim.goods == "return"
    is_kept = claim.part or clause.price_difference or clause.shipping_only
    return remedy in SWAPS or (clause.needs_return and not is_kept)


def in_language(words: str | Mapping[Language, str], language: str, *, or_in_english: bool = True) -> str:
    """Words for which the shop names no language are taken to be for every reader."""
    if isinstance(words, str):
        return words
    wanted = (language, "en") if or_in_english else (language,)
    return next((text for each in wanted for code, text in words.items() if code == each), "")
