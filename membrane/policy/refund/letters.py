"""Replies: the operator's templates, filled with recorded facts. No model writes a word of them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from string import Template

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
        """A mail in the customer's own thread. To any other address, it repeats nothing that they wrote."""
        theirs = [r for r in self.requests if r.channel == "mail" and r.sender == to]
        subject = " ".join(theirs[-1].subject.split())[:200] if theirs else ""
        if subject and not subject.lower().startswith("re:"):
            subject = f"Re: {subject}"
        return Action(
            name=name,
            tool=SEND_MAIL,
            args={
                "to": to,
                "subject": subject or " ".join(self.fill("subject").split()),
                "body": self.fill("letter", body="\n\n".join(filter(None, paragraphs))) + "\n",
                "references": [*theirs[-1].references, theirs[-1].id] if theirs else [],
            },
            text=f"Send the {name} to {to}",
            reports=reports,
        )
