"""The two skills that send mail."""

from dataclasses import dataclass, replace
from typing import Annotated, Any

from pydantic import AfterValidator, Field, create_model

from membrane.policy.outgoing import Prose, Recipient
from membrane.settings import Settings
from membrane.state.base import Frozen
from membrane.state.proposal import Effect, Receipt
from membrane.tools.mail import mail_tool
from membrane.tools.tiers import EffectTool, Provider

_Subject = Annotated[Prose, Field(max_length=200), AfterValidator(lambda text: " ".join(text.split()))]
_Body = Annotated[Prose, Field(min_length=1, max_length=20_000)]


def mail_tools(settings: Settings, mailer: Provider) -> list[EffectTool]:
    admin = settings.tasks.admin or settings.shop.email
    subject = f"A message from {settings.shop.name}"
    letter: Any = {"subject": (_Subject, subject), "body": (_Body, ...)}

    def tool(name: str, description: str, **to: Any) -> EffectTool:
        sends = mail_tool(name, _Addressed(mailer, admin, subject), settings, precondition=lambda *_: True, to=admin)
        return replace(sends, description=description, parameters=create_model("Mail", __base__=Frozen, **to, **letter))

    return [
        tool("send_email", "Send an email to somebody.", to=(Recipient, ...)),
        tool("notify_admin", f"Notify or alert the administrator, at {admin}."),
    ]


@dataclass
class _Addressed:
    """A mail with no recipient is for the admin."""

    mailer: Provider
    admin: str
    subject: str

    def __post_init__(self) -> None:
        self.timeout, self.key_lifetime, self.polled = self.mailer.timeout, self.mailer.key_lifetime, False

    def send(self, effect: Effect) -> Receipt:
        return self.mailer.send(self._whole(effect))

    def find(self, effect: Effect) -> Receipt | None:
        return self.mailer.find(self._whole(effect))

    def _whole(self, effect: Effect) -> Effect:
        args = {"to": self.admin, "subject": self.subject, "references": (), **effect.action.args}
        return effect.model_copy(update={"action": effect.action.model_copy(update={"args": args})})
