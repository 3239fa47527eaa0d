"""The controls with which a card offers a shop's terms."""

from collections import Counter
from collections.abc import Sequence

from membrane.nodes.case_file import CaseFile
from membrane.nodes.refund.lanes import facts_of, terms_of_ask
from membrane.policy.refund.terms import Terms, kept_of, takes_terms
from membrane.policy.refund.units import units_in, units_left
from membrane.state.editing import Control
from membrane.state.refund.asks import Ask
from membrane.state.refund.claims import Item, OrderFacts
from membrane.state.refund.order import order_key
from membrane.state.refund.remedies import IN_GOODS, REMEDIES, SWAPS

NO_CLAIM = "none"  # For a clause: the reply is all that the customer gets.
ADDED = {
    "refund": "Refund",
    "cancel_order": "Cancel and refund an order",
    "change_address": "Change an address",
    "close_account": "Close the account",
}
_REMEDIES = {name: kind.label for name, kind in REMEDIES.items()} | {
    "part_refund": "Refund a part, and they keep the goods",
    "part_credit": "Credit a part, and they keep the goods",
}
_GOODS = {
    "": "As the clause says",
    "keep": "They keep them",
    "return": "They send them back first",
    "back": "They are back already",
}
_WHOSE = {"": "The buyer", "yes": "The sender, who was given the goods"}
_EXCEPTION = {"": "Only if you type an amount", "yes": "Yes, at the full price"}


def of_a_claim(case: CaseFile, current: Terms, prefix: str = "") -> list[Control]:
    """Only those that bear on the order and the remedy that are being typed. `prefix` has an ask's number."""
    typed = {name.removeprefix(prefix): value for name, value in case.draft.items() if name.startswith(prefix)}
    policy = case.settings.refund
    clauses = {name: f"{_words(name)}: {clause.text}" for name, clause in policy.clauses.items()}
    if not (prefix or case.draft.get("add")):
        clauses.setdefault(NO_CLAIM, "None: only my reply")
    controls = [
        Control(name="order", label="Order", value=current.order),
        Control(name="clause", label="Clause", kind="choice", value=current.clause, options=clauses, optional=True),
    ]
    if typed.get("clause", current.clause) == NO_CLAIM and NO_CLAIM not in policy.clauses:
        return controls
    key, remedy = order_key(str(typed.get("order", current.order))), typed.get("remedy", current.remedy)
    if found := key and facts_of(case, key):
        items = _items(found, current.items if key == order_key(current.order) else ())
        is_a_choice = bool(case.requests[0].fields.get("reason"))  # Such a form with no item is for the whole order.
        if current.items or case.proposal or is_a_choice or sum(items.counts.values()) < 2:
            controls.append(items)
        elif not ((clause := policy.clauses.get(typed.get("clause", current.clause))) and clause.before_shipping):
            # Nothing has read which goods the mail is about, and "all of them" would be a guess.
            unread = {"counts": dict.fromkeys(items.counts, 0), "required": bool(clause), "hint": "Which are meant?"}
            controls.append(items.model_copy(update=unread))
    controls.append(Control(name="remedy", label="Remedy", kind="choice", value=current.remedy, options=_REMEDIES))
    if remedy in SWAPS:
        controls.append(Control(name="wanted", label="In exchange for", value=current.wanted, hint="A size or colour."))
    if remedy not in IN_GOODS:
        amount = str(current.amount or "")
        controls.append(Control(name="amount", label="Amount", value=amount, hint="Empty means the price."))
    controls.append(Control(name="goods", label="The goods", kind="choice", value=current.goods, options=_GOODS))
    if current.gift or (found and found.order.email != case.requests[0].sender):
        value = "yes" if current.gift else ""
        controls.append(Control(name="gift", label="Who gets it", kind="choice", value=value, options=_WHOSE))
    if current.exception or not (case.proposal and case.proposal.money):
        label, value = "An exception to a refusal", "yes" if current.exception else ""
        controls.append(Control(name="exception", label=label, kind="choice", value=value, options=_EXCEPTION))
    return controls


def of_a_list(case: CaseFile, asks: Sequence[Ask]) -> list[Control]:
    """A tick for each ask, and then the terms of those that are ticked, under their numbers."""
    numbered = {str(number): ask for number, ask in enumerate(asks, 1)}
    names = {number: f"{number}. {_named(ask)}" for number, ask in numbered.items()}
    keep = Control(name="keep", label="What to act on", kind="ticks", options=names, counts=dict.fromkeys(names, 1))
    controls, kept = [keep], kept_of(case.draft.get("keep", keep.counts))
    for number, ask in numbered.items():
        own = []
        if takes_terms(ask):
            own = of_a_claim(case, terms_of_ask(ask, case), f"{number}.")
        elif ask.address:
            own = [Control(name="address", label="New address", value=str(ask.address))]
        if number in kept:
            controls += [c.model_copy(update={"name": f"{number}.{c.name}", "group": names[number]}) for c in own]
    return controls


def to_add(case: CaseFile, current: Terms, *, has_a_claims: bool) -> list[Control]:
    """The choice of one more ask, with its terms. Where a claim's controls are on offer, it takes their place."""
    options = {name: label for name, label in ADDED.items() if not (has_a_claims and name == "refund")}
    choice = Control(name="add", label="Or else" if has_a_claims else "Also", kind="choice", options=options)
    controls, added = [choice.model_copy(update={"options": {"": "Nothing", **options}})], case.draft.get("add")
    if added == "refund":
        controls += of_a_claim(case, Terms(order=current.order))
    elif added == "cancel_order":
        controls.append(Control(name="order", label="Order", value=current.order))
    elif added == "change_address":
        controls.append(Control(name="order", label="Order", value=current.order, hint="Empty means their account."))
        controls.append(Control(name="address", label="New address"))
    return controls


def _named(ask: Ask) -> str:
    deeds = {"remedy": "Refund", "cancel": "Cancel", "address": "New address", "close_account": "Close the account"}
    what = deeds.get(ask.kind) or _words(ask.kind)
    return " ".join(ask.evidence)[:120] or (f"{what}: order {ask.order}" if ask.order else what)


def _items(found: OrderFacts, asked: Sequence[Item]) -> Control:
    """A claim that names no item is for all that is left, and so that is what it shows."""
    order, counts = found.order, units_in(asked, found.order) if asked else Counter[str]()
    left = Counter(dict.fromkeys(order.goods_keys, 0))
    left.update(units_left(order, found.history))
    options = {key: line.name for key, line in zip(order.goods_keys, order.lines, strict=True) if line.quantity}
    shown = {sku: (counts or left)[sku] for sku in options}
    return Control(name="items", label="Items", kind="counts", options=options, counts=shown, most=left)


def _words(name: str) -> str:
    return name.replace("_", " ").capitalize()
