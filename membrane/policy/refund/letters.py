"""Replies: the operator's templates, filled with recorded facts. No model writes a word of them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from string import Template

from membrane.policy.letters import mail
from membrane.state.proposal import Action, Report
from membrane.state.request import Request

SEND_MAIL = "send_mail"

_ORDER = {"shop", "order"}
_REFUND = _ORDER | {"amount", "items"}
# Every template, with what it may say. A mail that goes to an unchecked address has no order to name.
PLACEHOLDERS = {
    "letter": {"shop", "body"},
    "subject": {"shop"},
    "ask_order": {"shop"},
    "ask_reason": {"shop"},
    "ask_items": {"shop"},
    "rejected": {"shop"},
    "no_items": {"shop"},
    "already_refunded": _ORDER,
    "not_refundable": _ORDER | {"clause"},
    "outside_window": _ORDER | {"days"},
    "sorry": _ORDER,
    "return_to": _REFUND | {"return_address"},
    "return": _REFUND,
    "pending": _REFUND,
    "refunded": _REFUND,
    **{name: {"shop"} for name in ("ask_address", "ask_details", "declined", "action_close_account")},
    **{f"outcome_{name}": {"shop", "action"} for name in ("done", "pending", "failed", "dropped")},
    "action_refund": _ORDER | {"amount"},
    "action_cancel_order": _ORDER,
    "action_change_address": {"shop", "address"},
    "action_change_address_of_order": _ORDER | {"address"},
}


@dataclass(frozen=True)
class Letters:
    templates: Mapping[str, str]
    shop: str
    requests: Sequence[Request]

    def fill(self, template: str, **facts: object) -> str:
        return Template(self.templates[template]).substitute(shop=self.shop, **facts).strip()

    def mail(self, name: str, *paragraphs: str | None, to: str, reports: Report | None = None) -> Action:
        body = self.fill("letter", body="\n\n".join(filter(None, paragraphs)))
        letter = mail(name, SEND_MAIL, self.requests, to=to, subject=self.fill("subject"), body=body)
        return letter.model_copy(update={"reports": reports})
