"""Gives the lanes what they need from a case, whether a step prices it or a reviewer's terms are tried."""

from collections.abc import Callable, Mapping
from contextlib import suppress

from membrane.errors import Outage
from membrane.intake.refund.language import language_of
from membrane.nodes.case_file import CaseFile
from membrane.nodes.refund.mail import ASKS
from membrane.policy.refund import alarms, wishes
from membrane.policy.refund.actions import READ_ORDER, RETURN
from membrane.policy.refund.lanes import Lanes
from membrane.policy.refund.leftovers import CAME_LATER
from membrane.policy.refund.letters import Letters, Requests
from membrane.policy.refund.remedies import Returning
from membrane.policy.refund.terms import Terms, claim_of, terms_of
from membrane.state.proposal import Action, Fact
from membrane.state.refund.asks import Ask, Asks, View
from membrane.state.refund.claims import OrderFacts
from membrane.state.refund.order import Order, order_key
from membrane.state.refund.story import LABEL, return_code
from membrane.tools.refund.lanes import ORDERS_IN_VIEW
from membrane.tools.tiers import OutOfScope

Templates = Mapping[str, str]


def lanes_for(
    case: CaseFile, observe: Callable[..., Fact], requests: Requests, templates: Templates, read: Asks | None = None
) -> Lanes:
    return Lanes(
        observe=observe,
        policy=case.settings.refund,
        zone=case.settings.shop.timezone,
        arrived=case.arrival(requests[0]),
        letters=letters_for(case, requests, templates, read),
        promises=case.settings.delivery,
        tools=case.tools,
        returned=RETURN.name in case.confirmed,
        has_a_label=bool(case.notes(LABEL)),
        returning=Returning(return_code(case.id), case.settings.refund.return_days, bool(case.settings.portal)),
    )


def letters_for(case: CaseFile, requests: Requests, templates: Templates, read: Asks | None = None) -> Letters:
    """In the language that the form names, or that a chat model found, or else a detector."""
    language = requests[0].fields.get("language")
    if not language:
        read = read or (last_read(case) if case.revision else None)
        language = read.language if read else language_of(request.text or request.subject for request in requests)
    again = f" {case.revision}" if was_reopened(case) else ""
    return Letters(templates, case.settings.shop.name, requests, language, again, _surely_in)


def _surely_in(words: str) -> str:
    """A letter must not call its own language another."""
    return language_of([words], if_unsure="")


def write(templates: Templates, case: CaseFile, name: str, words: str) -> Action:
    letters = letters_for(case, case.requests, templates, last_read(case))
    return letters.mail(name, words, to=letters.requests[0].sender)


def last_read(case: CaseFile) -> Asks | None:
    """None once the mail that was read has been superseded."""
    notes = case.notes(ASKS)
    if not notes or case.requests[0].supersedes:
        return None
    return Asks(**{name: notes[-1][name] for name in Asks.model_fields})


def was_reopened(case: CaseFile) -> bool:
    return bool(case.referral and case.referral.code == "reopened")


def asks_of_terms(terms: Terms, lanes: Lanes, case: CaseFile) -> Asks:
    """What a person has set, as the lanes take it.

    No model reads a mail that comes later. So its words flag it, and it is an ask of its own, for a person.
    """
    flags = tuple(dict.fromkeys((*case.about.get("flags", ()), *alarms.flags_in(case.requests[1:]))))
    later = case.requests[terms.seen :] if terms.seen else []
    words = tuple(mail.text or mail.subject for mail in later)
    unread = [Ask(kind="for_staff", evidence=words, left=CAME_LATER)] if words else []
    if terms.asks is not None:
        return Asks(asks=(*terms.asks, *wishes.asks_of(terms.wishes, lanes, "person"), *unread), flags=flags)
    said = [sentence for ask in (last_read(case) or Asks(asks=())).asks for sentence in ask.evidence]
    claim = ask_of_terms(terms, lanes, case).model_copy(update={"evidence": tuple(said)})
    return Asks(asks=(claim, *unread), flags=flags)


def ask_of_terms(terms: Terms, lanes: Lanes, case: CaseFile) -> Ask:
    """The ask of one claim's terms."""
    key = order_key(terms.order)
    found = lanes.read(key).value
    if "problem" in found:
        return Ask(kind="where_order", order=key)  # Any lane would say why it can't be read.
    claim = claim_of(terms, Order(**found["order"]))
    if was_reopened(case):
        claim = claim.model_copy(update={"overrules": True})
    return Ask(kind="remedy", order=key, claim=claim)


def terms_of_ask(ask: Ask, case: CaseFile) -> Terms:
    if ask.claim and (found := facts_of(case, ask.order)):
        return terms_of(ask.claim, found.order)
    return Terms(order=ask.order or only_order(case))


def only_order(case: CaseFile) -> str:
    """The sender's order, if the model was shown just one."""
    views = [View(**fact["value"]) for fact in case.notes("fact") if fact["tool"] == ORDERS_IN_VIEW]
    return views[-1].orders[0].number if views and len(views[-1].orders) == 1 else ""


def orders_read(case: CaseFile) -> dict[str, OrderFacts]:
    """Each order as the case last read it, by its key."""
    read = [fact["value"] for fact in case.notes("fact") if fact["tool"] == READ_ORDER and "order" in fact["value"]]
    return {order_key(value["order"]["number"]): OrderFacts(**value) for value in read}


def facts_of(case: CaseFile, key: str) -> OrderFacts | None:
    """The order as the case last read it. Only one that it has never read is looked up now."""
    if found := orders_read(case).get(key):
        return found
    with suppress(OutOfScope, Outage):
        read = case.answered({"order": key[:100]}).observe(READ_ORDER, number=key).value
        return OrderFacts(**read) if "order" in read else None
    return None
