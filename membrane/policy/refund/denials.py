"""How a denial tells the customer why."""

from membrane.policy.refund.clauses import in_language
from membrane.policy.refund.letters import Letters
from membrane.policy.refund.rules import FINAL_SALE, NOT_REFUNDABLE, OUTSIDE_WINDOW, LineTerms
from membrane.state.refund.claims import Claim, Denial
from membrane.state.refund.order import Order


def refusal_worded(denial: Denial, claim: Claim, terms: LineTerms, order: Order, letters: Letters) -> str:
    """It lists the goods where the reason is theirs, and may not hold for the rest of the order."""
    code, fill = denial.reason.code, letters.fill
    names = {line.sku: line.name for line in order.lines} | order.goods_names
    goods = "\n".join(f"  {names[item.sku]}" for item in claim.items if item.sku in names)
    words = _policys_words(terms, letters) if code == NOT_REFUNDABLE else ""
    facts = {"order": order.number, "clause": words, "days": terms.clause.window_days, "date": denial.last_day}
    offered = "\n".join(f"  {fill(f'offer_{remedy}')}" for remedy in denial.offered)
    why = fill("not_covered" if code == NOT_REFUNDABLE and not words else code, **facts, items=offered)
    if code == OUTSIDE_WINDOW:
        is_extended = any(rule.until == denial.last_day for rule in terms.rules)
        why = fill("after_last_day", **facts) if is_extended else f"{why} {fill('last_day', **facts)}"
    is_for_some = code == FINAL_SALE or (bool(terms.rules) and not denial.offered)
    return f"{why}\n\n{goods}" if goods and is_for_some else why


def _policys_words(terms: LineTerms, letters: Letters) -> str:
    """Empty if the shop has none in the letter's language."""
    rule = terms.rule_for("refundable")
    if rule:
        own, fallback = rule.customer_text or rule.label, rule.name
    else:
        own, fallback = terms.clause.customer_text, terms.clause.text
    if not isinstance(own, str) and (translated := in_language(own, letters.language, or_in_english=False)):
        return translated
    words = own if own and isinstance(own, str) else fallback
    return words if letters.language_of(words) == letters.language else ""
