"""Gives the lanes what they need from a case, whether a step prices it or a reviewer's terms are tried."""

from collections.abc import Callable, Mapping

from membrane.intake.refund.language import language_of
from membrane.nodes.case_file import CaseFile
from membrane.nodes.refund.mail import ASKS
from membrane.policy.refund import terms
from membrane.policy.refund.lanes import Lanes
from membrane.policy.refund.letters import Letters, Requests
from membrane.policy.refund.proposals import RETURN
from membrane.state.base import Json
from membrane.state.proposal import Action, Fact
from membrane.state.refund.asks import Ask, Asks
from membrane.state.refund.order import Order, order_key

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
        returned=RETURN.name in case.confirmed,
    )


def letters_for(case: CaseFile, requests: Requests, templates: Templates, read: Asks | None = None) -> Letters:
    """In the language that the form names, or that a chat model found, or else a detector."""
    language = requests[0].fields.get("language")
    if not language:
        read = read or (last_read(case) if case.revision else None)
        language = read.language if read else language_of(request.text or request.subject for request in requests)
    again = f" {case.revision}" if was_reopened(case) else ""
    return Letters(templates, case.settings.shop.name, requests, language, again)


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


def asks_of_terms(given: Json, lanes: Lanes, case: CaseFile) -> tuple[Asks, str | None]:
    """What a person has set, and their reply if it belongs to no one ask."""
    if "asks" in given:
        return Asks(asks=given["asks"]), given["reply"]
    return Asks(asks=(ask_of_terms(given, lanes, case),)), None


def ask_of_terms(given: Json, lanes: Lanes, case: CaseFile) -> Ask:
    key = order_key(given["order"])
    found = lanes.read(key).value
    if "problem" in found:
        return Ask(kind="where_order", order=key)  # Any lane would say why it can't be read.
    claim = terms.claim_of(given, Order(**found["order"]))
    return Ask(
        kind="remedy", order=key, claim=claim.model_copy(update={"overrules": claim.overrules or was_reopened(case)})
    )
