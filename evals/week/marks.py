"""Marks a case by what it did and what it wrote, against what a good agent does."""

import re
from decimal import Decimal

from evals.week.shop import SHIPPING
from membrane.intake.refund.replies import shipped_replies

RIGHT, PERSON, ASKED, WRONG = "finished rightly alone", "went to a person", "asked the customer", "acted wrongly alone"
UNANSWERED = "left a question unanswered"
_TOLD = {
    "deny": ("not_refundable", "not_covered", "too_late_to_cancel", "outside_window", "final_sale", "already_refunded"),
    "status": ("status", "status_cancelled", "status_refunded", "status_refunding", "status_return"),
}
_KEPT, _DROP = Decimal("0.25"), Decimal(10)  # As the shop's policy has them.
_TEMPLATES = {name: text for name, (text, _) in shipped_replies().items()}


def mark(mail, card):
    """With what was done."""
    if card.case.reason == "thanks":
        done, letters = [{"do": "close"}], ""
    elif not card.grant:
        return PERSON, card.case.detail
    else:
        letters = "\n".join(effect.action.args.get("body", "") for effect in card.effects)
        done = [{"do": "ask"}] if card.proposal.only_asks else [*_deeds(mail, card), *_told(mail, letters)]
    in_its_language = not letters or _says("greeting", mail["language"], letters)
    if in_its_language and any(_fit(acts, done, letters) for acts in mail["right"]):
        return RIGHT, done
    deeds = ([act for act in acts if act["do"] != "answer"] for acts in mail["right"])
    if in_its_language and any(acts and _fit(acts, done, letters) for acts in deeds):
        return UNANSWERED, done
    return ASKED if done == [{"do": "ask"}] else WRONG, done


def _deeds(mail, card):
    for action in card.proposal.actions:
        order = action.args.get("order")
        if action.tool == "cancel_order":
            yield {"do": "cancel", "order": order}
        elif action.tool == "change_address":
            yield {"do": "address", "order": order, "text": action.text}
        elif action.money and not str(action.after).startswith("cancellation"):
            items = {key.rpartition("#")[0]: count for key, count in action.args["lines"].items()}
            lines = next(each["lines"] for each in mail["orders"] if each["number"] == order)
            price = sum(Decimal(line["price"]) * items.get(line["sku"], 0) for line in lines)
            whole = items == {line["sku"]: line["quantity"] for line in lines}
            remedy, amount = action.args.get("remedy", "refund"), action.money.amount
            if amount not in (price, price + SHIPPING * whole):
                is_share = remedy == "refund" and amount in (price * _KEPT, _DROP * sum(items.values()))
                remedy = "part_refund" if is_share else f"{remedy} of {amount}"
            yield {"do": remedy, "order": order, "items": items, "after_return": bool(action.awaits)}
        elif action.by_staff:
            yield {"do": action.tool}


def _told(mail, letters):
    for order in (order["number"] for order in mail["orders"]):
        for act, names in _TOLD.items():
            found = [name for name in names if _says(name, mail["language"], letters, order)]
            yield from [{"do": act, "order": order}] * bool(found)
    yield from [{"do": "answer"}] * _says("quote", mail["language"], letters)


def _says(name, language, letters, order=""):
    wording = _TEMPLATES.get(f"{language}.{name}", _TEMPLATES[name]).strip().replace("$order", order)
    return bool(re.search(".*".join(map(re.escape, re.split(r"\$\w+", wording))), letters, re.DOTALL))


def _fit(acts, done, letters):
    """Every act is done, and nothing else."""
    phrases = [phrase.casefold() for act in acts for phrase in act.get("contains", ())]
    return _tally(acts) == _tally(done) and all(phrase in letters.casefold() for phrase in phrases)


def _tally(acts):
    """Two remedies of one kind for one order are the same as one for the units of both."""
    tally = {}
    for act in acts:
        units = tally.setdefault((act["do"], act.get("order"), act.get("after_return", False)), {})
        for sku, count in act.get("items", {}).items():
            units[sku] = units.get(sku, 0) + count
    return tally
