"""One mail's bytes become a request. `docs/guides/mail.md` says what is read, trusted and ignored."""

from membrane.intake.mail.mime import MAX_MAIL_BYTES
from membrane.intake.mail.reader import read_mail, read_shops_mail

__all__ = ["MAX_MAIL_BYTES", "read_mail", "read_shops_mail"]
