"""Replies: the operator's templates, filled with recorded facts. No model writes a word of them."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from string import Template

from membrane.locales import LOCALES
from membrane.policy.arrival import why_cut_short
from membrane.policy.letters import mail
from membrane.policy.refund.clauses import in_language
from membrane.state.base import Reason
from membrane.state.money import Money
from membrane.state.proposal import Action, Report
from membrane.state.refund.remedies import OTHER_REMEDIES, REMEDIES, SWAPS
from membrane.state.refund.rules import Wording
from membrane.state.refund.story import SET_ASIDE
from membrane.state.request import Request

SEND_MAIL = "send_mail"
Requests = Sequence[Request]

_ORDER = {"shop", "order"}
_REFUND = _ORDER | {"amount", "items"}
_GREETING = re.compile(
    r"(?i)(hello|hi|hey|dear|good (morning|afternoon|evening)|hallo|guten (tag|morgen|abend)|liebe[rs]?|sehr geehrte\w?"
    r"|bonjour|bonsoir|ch[eè]re?|hola|estimad[oa]|buen[oa]s (días|tardes)|ciao|salve|buongiorno|gentile|beste|geachte"
    r"|hoi|goede(morgen|middag|ndag))\b"
)
_OUR_FAULTS = (
    "damaged_in_transit",
    "wrong_item",
    "missing_item",
    "manufacturing_defect",
    "not_received",
    "late_delivery",
)
_ENOUGH_TO_TELL = 4  # Words, from which to tell a language.
_WHEN = ("later", "pending", "done")
# Every template, with what it may say. A mail that goes to an unchecked address has no order to name.
PLACEHOLDERS = {
    "letter": {"shop", "body", "greeting"},
    "greeting": {"shop"},
    "greeting_name": {"shop", "name", "first_name"},
    "subject": {"shop"},
    "ask_order": {"shop"},
    "ask_reason": {"shop"},
    "ask_items": {"shop"},
    "rejected": {"shop"},
    "no_items": {"shop"},
    "already_refunded": _ORDER,
    "not_refundable": _ORDER | {"clause"},
    "outside_window": _ORDER | {"days"},
    **dict.fromkeys(("last_day", "after_last_day"), _ORDER | {"date"}),
    "sorry": _ORDER,
    "return_to": _REFUND | {"return_address"},
    "return": _REFUND,
    "pending": _REFUND,
    "refunded": _REFUND,
    **{name: {"shop"} for name in ("ask_address", "ask_details", "declined", "action_close_account")},
    **{f"outcome_{name}": {"shop", "action"} for name in ("done", "pending", "dropped")},
    "action_cancel_order": _ORDER,
    "action_change_address": {"shop", "address"},
    "action_change_address_of_order": _ORDER | {"address"},
    **{name: {"shop"} for name in ("acknowledge", "rest", "separately", "keep", "as_asked", "anything_else")},
    "final_sale": _ORDER,
    "send_back": _ORDER | {"items"},
    "send_back_to": _ORDER | {"items", "return_address"},
    **{f"{remedy}_{when}": _REFUND for remedy in OTHER_REMEDIES for when in _WHEN},
    **{f"{remedy}_{when}": _REFUND | {"wanted"} for remedy in SWAPS for when in _WHEN},
    "cancel_pending": _ORDER | {"amount"},
    "cancel_done": _ORDER,
    "void_pending": _ORDER,
    "void_done": _ORDER,
    **{f"address_{when}": _ORDER | {"address"} for when in ("pending", "done")},
    "status": _ORDER | {"items"},
    **{name: {"shop"} for name in ("line_shipped", "line_waiting")},
    "tracking": {"shop", "tracking"},
    **{name: _ORDER | {"date"} for name in ("shipped_on", "delivered_on")},
    **dict.fromkeys(("status_cancelled", "status_return"), _ORDER),
    **{name: _ORDER | {"amount"} for name in ("status_refunded", "status_refunding")},
    "quote": {"shop", "quote"},
    **{name: {"shop"} for name in ("invite", "invite_other", "invite_withdrawal")},
    "link": _ORDER | {"link", "days"},
    "withdrawal_received": {"shop", "date", "time", "statement"},
    **{f"action_{remedy}": _REFUND for remedy in REMEDIES},
    "action_request": _ORDER | {"date"},
    **{f"called_off_{why}": {"shop"} for why in ("given_up", "stopped", "taken_back", "lapsed", *SET_ASIDE)},
    **{name: {"shop"} for name in ("in_its_place", "goods_unsettled", "parcel_came", "return_slip")},
    **dict.fromkeys(("paying_again", "paid_otherwise"), _REFUND),
    **{name: {"shop", "code"} for name in ("return_code", "return_label")},
    "return_by": {"shop", "date"},
    "return_reminder": _ORDER | {"items"},
    "still_awaited": {"shop", "items"},
    "tracking_noted": _ORDER | {"tracking"},
    **dict.fromkeys(("not_covered", "choose_another", "no_parcel", "on_its_way", "too_late_to_cancel"), _ORDER),
    "remedy_not_allowed": _ORDER | {"items"},
    **{f"offer_{remedy}": {"shop"} for remedy in REMEDIES},
    "adjusted": {"shop", "amount", "price", "items"},
    **{name: {"shop"} for name in ("return_granted", "gift_address", "the_shipping", "not_your_order")},
    **{f"apology_{clause}": {"shop"} for clause in _OUR_FAULTS},
    **dict.fromkeys(("will_leave", "not_left", "will_arrive", "is_late", "if_lost"), _ORDER | {"date"}),
    **{name: {"shop"} for name in ("if_not_come", "if_not_found", "line_digital")},
    "may_return": _ORDER | {"amount"},
    **dict.fromkeys(("job", "job_invoice", "job_change_order", "job_discount_code"), _ORDER),
    **{name: {"shop", "date"} for name in ("job_done", "action_job")},
    "label_fee": {"shop", "amount"},
    "not_that": {"shop", "wanted"},
    "goods_closed": _ORDER,
    "earlier_stands": {"shop"},
    "ask_remedy": {"shop"},
    "in_another_language": {"shop", "language"},
}


RETIRED = ("outcome_failed",)  # No mail uses it, but a home's replies.toml may still have it.


@dataclass(frozen=True)
class Letters:
    templates: Mapping[str, str]
    shop: str
    requests: Requests
    wished: str = "en"  # The customer's language.
    again: str = ""  # Ends the name of a mail that a reopened case may have sent before.
    language_of: Callable[[str], str] = lambda _: "en"  # Of a shop's own words.

    @property
    def language(self) -> str:
        return self.wished if f"{self.wished}.letter" in self.templates else "en"

    def fill(self, template: str, **facts: object) -> str:
        wording = self.templates.get(f"{self.language}.{template}", self.templates[template])
        written = {name: self.written(fact) for name, fact in facts.items()}
        return Template(wording).substitute(shop=self.shop, **written).strip()

    def mail(self, name: str, *paragraphs: str | None, to: str, reports: Report | None = None) -> Action:
        words = "\n\n".join(filter(None, paragraphs))
        head, foot = self._frame(to)
        # A person's own greeting or signature takes the place of the frame's.
        body = f"{'' if _GREETING.match(words) else head}{words}{'' if words.endswith(foot.strip()) else foot}"
        letter = mail(name, SEND_MAIL, self.requests, to=to, subject=self.fill("subject"), body=body)
        return letter.model_copy(update={"reports": reports})

    def words_of(self, letter: Action) -> str:
        """Its body, without the frame."""
        head, foot = self._frame(letter.args["to"])
        return str(letter.args["body"]).strip().removeprefix(head).removesuffix(foot)

    def the_shops(self, wording: Wording, **facts: str) -> str:
        """Words from `membrane.toml`, in the letter's language if the shop has them in that."""
        others = [] if isinstance(wording, str) else wording.values()
        words = in_language(wording, self.language) or next(iter(others), "")
        return words and self.introduced(Template(words).safe_substitute(shop=self.shop, **facts))

    def introduced(self, words: str) -> str:
        """A shop's own words. If they are in another language than the letter, it first says which."""
        names, found = LOCALES[self.language].languages, self.language_of(words)
        if found == self.language or found not in names or len(words.split()) < _ENOUGH_TO_TELL:
            return words
        return f"{self.fill('in_another_language', language=names[found])}\n\n{words}"

    def _frame(self, to: str) -> tuple[str, str]:
        """Only whoever has written, and is known to be the sender, is greeted by the name that they gave."""
        name = next((each.name for each in self.requests if each.name and each.verified and each.sender == to), "")
        named = name and self.fill("greeting_name", name=name, first_name=name.split()[0])
        head, _, foot = self.fill("letter", body="\0", greeting=named or self.fill("greeting")).partition("\0")
        return head, foot

    def written(self, fact: object) -> object:
        """English keeps a currency's code, since its readers have many dollars."""
        if isinstance(fact, Money) and self.language != "en":
            return LOCALES[self.language].money(fact.amount, fact.currency)
        if isinstance(fact, date):
            return LOCALES[self.language].long_date(fact)
        return fact


def why_not_to_ask(requests: Requests) -> Reason | None:
    """The customer may have said it already, in a part of their last mail that only a person can read."""
    return why_cut_short(requests[-1]) if requests[-1].unread else None
