"""A request: one mail or one form, as every graph receives it."""

from base64 import b32encode
from typing import Annotated, Literal

from pydantic import AwareDatetime, BeforeValidator, Field

from membrane.state.base import Frozen, Json, Text, digest, omitted_if_default, storable

ERASED_ID = "erased"  # Of the blank that stands for a request once its sender has been forgotten.


class Attachment(Frozen):
    name: Text
    content_type: Text
    size: int
    # Kept for photos only, in a table of its own and never in graph state.
    content: bytes | None = Field(default=None, exclude=True, repr=False)


class Request(Frozen):
    id: Text = Field(min_length=1, max_length=998)  # A Message-ID without brackets, a form's id, or a hash.
    sender: Text = Field(max_length=320)  # An address in lower case.
    channel: Literal["form", "mail", "tool call", "chat message"]
    verified: bool
    received_at: AwareDatetime
    text: Text  # The sender's own new words. Only these count as evidence.
    subject: Text = ""
    name: Text = omitted_if_default("")  # The sender's, if their mail gives one that is plainly a person's.
    fields: Annotated[Json, BeforeValidator(storable)] = Field(default_factory=dict)  # The rest of a form.
    references: tuple[Text, ...] = ()  # Message-IDs that this mail answers, oldest first, without brackets.
    full_text: Text | None = None  # With quoted history and signature, where that differs from `text`.
    attachments: tuple[Attachment, ...] = ()
    automated: Text | None = None  # Why it seems that no person wrote this, so that it gets no automatic answer.
    # That may be a server's doing, and so a person looks all the same.
    may_be_a_persons: bool = omitted_if_default(False)
    cut_short: bool = False  # `text` isn't all that the sender wrote.
    unread: Text | None = omitted_if_default(None)  # Where more of their words may stand, such as "winmail.dat".
    quotes_unread: bool = Field(default=False, exclude=True)  # Its history may be other than the shop's own mail.
    quoted: Text = Field(default="", exclude=True)  # The words of that history, if it is a reply.
    signature: Text = Field(default="", exclude=True)  # What stands under its `--`.
    about: Json = Field(default_factory=dict, exclude_if=lambda about: not about)  # Its case's first public fields.
    known_by_time: bool = Field(default=False, exclude=True)  # It has no id of its own, but says when it arrived.
    repeated: bool = Field(default=False, exclude_if=lambda repeated: not repeated)  # The same came at another time.
    # How many of its case's requests it takes the place of: all that came before it.
    supersedes: int = omitted_if_default(0)
    asked_at: AwareDatetime | None = omitted_if_default(None)  # When the first of those arrived.

    def case_id(self, graph: str) -> str:
        """Of the case that it opens. Sixty bits in twelve characters, and the same on every machine."""
        unique = bytes.fromhex(digest([graph, self.sender, self.id, self.content]))
        return b32encode(unique).decode()[:12].lower()

    @property
    def is_a_machines(self) -> bool:
        return bool(self.automated) and not self.may_be_a_persons

    @property
    def content(self) -> str:
        """A digest that is the same for every delivery of the same request."""
        return digest([self.subject, self.text, self.fields, *[self.received_at.timestamp()] * self.repeated])
