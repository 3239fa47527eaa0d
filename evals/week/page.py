"""The same week with no chat model. A scripted customer follows the link in the reply, and asks there."""

import email
import email.policy
import tempfile
from collections import Counter
from pathlib import Path

from evals.peers.customer import Customer, links_in, parsed
from evals.week import shop
from evals.week.marks import PERSON, RIGHT, UNANSWERED, WRONG, mark
from membrane.intake.refund.replies import shipped_replies
from membrane.state.refund.asks import Asks

NO_LINK = "got no link"


def what_they_want(desk, case):
    """The customer knows it. Here the capable model's reading of their mail stands in."""
    notes = [event.data for event in desk.events(case.id) if event.kind == "asks"]
    return Asks(**{name: notes[-1][name] for name in Asks.model_fields}) if notes else None


def play(half, wanted, show):
    """The marks of those mails that ask for a remedy or a cancellation, by whether they need a person."""
    written, marks = shop.mails(half), Counter()
    with tempfile.TemporaryDirectory() as folder, shop.open_desk(Path(folder) / "shop", written, None) as desk:
        for mail in written:
            read = wanted[mail["id"]]
            if not (read and any(ask.kind in ("remedy", "cancel") for ask in read.asks)):
                continue
            case = shop.send(desk, mail)
            links = _links(Path(folder) / "shop", case)
            for ask in (ask for ask in read.asks if ask.claim and ask.order in links):
                _ask(Customer(desk), links[ask.order], ask, read)
            found, done = _marked(desk, mail, case) if links else (NO_LINK, desk.case(case.id).detail)
            marks[mail["person"], PERSON if found == NO_LINK else found] += 1
            if show and found != (PERSON if mail["person"] else RIGHT):
                print(f"{mail['id']} {found}: {done}\n  wanted: {mail['right'] or 'a person'}\n  {mail['text']!r}\n")
    return marks


def _links(folder, case):
    """By the order that the mail says each is for."""
    saved = (folder / "outbox").glob(f"*-{case.id}-*.eml")
    mails = [email.message_from_bytes(path.read_bytes(), policy=email.policy.default) for path in saved]
    return {
        mail.get_content().partition(link)[0].split()[-1].strip("#:"): link for mail in mails for link in links_in(mail)
    }


def _ask(customer, link, ask, read):
    """They tick the boxes truthfully, for a danger and for what the page doesn't do. With a plea, they appeal."""
    page, claim = customer.get(link), ask.claim
    words = {name.rpartition("page_")[2]: text for name, (text, _) in _wordings(parsed(page).get("lang"))}
    more = any(other.kind not in ("remedy", "cancel", "where_order", "where_refund") for other in read.asks)
    is_all = not more and ask is [other for other in read.asks if other.claim][-1]
    typed = {"is_all": "yes" if is_all else "no"}
    typed |= {"person": "yes", "note": "See my mail."} if "person" in read.flags else {}
    typed |= {"danger": "yes"} if "safety" in read.flags else {}
    if ask.kind == "cancel" and words["cancel"] in _buttons(page):
        typed |= {"do": "write", "note": "Only some of it."} if _is_part_of(page, claim) else {}
        page = customer.press(page, words["cancel"], **typed)
    elif ask.kind == "remedy" and words["continue"] in _buttons(page):
        units = dict.fromkeys(parsed(page).xpath("//input[starts-with(@name, 'units:')]/@name"), "0")
        units |= {f"units:{item.sku}": str(item.quantity) for item in claim.items} or dict.fromkeys(units, "1")
        reason = "changed_mind" if claim.clause == "eu_withdrawal" else claim.clause
        offered = parsed(page).xpath("//input[@name=$name]/@value", name=f"remedy:{reason}")
        wishes = ["keep"] if claim.part and reason != "price_drop" else claim.wishes or offered[:1]
        remedy = next((wish for wish in wishes if wish in offered), None)
        chosen = {"reason": reason, f"remedy:{reason}": remedy or "", f"wanted:{reason}": claim.wanted}
        if offered and not remedy:
            customer.press(page, words["send"], note="The page doesn't offer what I want.")
            return
        page = customer.press(page, words["continue"], **units, **chosen, **typed)
    ways = ["confirm", *["accept_refusal"] * (not claim.pleads), "ask_person", "send"]
    way = next(way for way in ways if words[way] in _buttons(page))
    customer.press(page, words[way], **({"note": "Please look at it."} if way in ("ask_person", "send") else {}))


def _wordings(language):
    prefix = "page_" if language == "en" else f"{language}.page_"
    return [(name, wording) for name, wording in shipped_replies().items() if name.startswith(prefix)]


def _buttons(page):
    return [button.text_content().strip() for button in parsed(page).iter("button")]


def _is_part_of(page, claim):
    return bool(claim.items) and len(claim.items) < len(parsed(page).find_class("goods"))


def _marked(desk, mail, first):
    """The page itself shows how an order stands, so that needs no mail. Its language is the customer's choice."""
    cases = [case for case in desk.cases() if case.id == first.id or _is_from_the_page(desk, case, mail)]
    right = [[act for act in acts if act["do"] != "status"] for acts in mail["right"]]
    cards = [desk.card(case.id) for case in cases]
    if waiting := [card.case.detail for card in cards if not card.grant or card.proposal.only_asks]:
        return PERSON, waiting[0]
    actions = tuple(action for card in cards for action in card.proposal.actions)
    whole = cards[0].model_copy(
        update={
            "proposal": cards[0].proposal.model_copy(update={"actions": actions}),
            "effects": [effect for card in cards for effect in card.effects if effect.proposal],
        }
    )
    found, done = mark({**mail, "right": right, "language": cards[0].requests[-1].fields["language"]}, whole)
    return found if found in (RIGHT, UNANSWERED) else WRONG, done


def _is_from_the_page(desk, case, mail):
    return case.request.startswith("page-") and case.order in {order["number"] for order in mail["orders"]}
