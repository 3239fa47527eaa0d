"""Finds words that stand outside the body that was read, so that no mail is decided on a part of what it says.

Such words are shown to a person where they can be made out. They are never evidence: an attached mail may be anybody's.
"""

import mimetypes
import re
from email.message import Message
from typing import NamedTuple, cast

from striprtf.striprtf import rtf_to_text

from membrane.errors import InputError
from membrane.intake.mail import body, mime, tnef
from membrane.intake.mail.decoding import decode, decode_words
from membrane.intake.mail.history import is_paperwork, own_words, points_to_more_words, says_nothing, sentences
from membrane.intake.mail.html import MAX_HTML_CHARACTERS, visible_text

_MOST_OPENED = 10  # Parts of one mail. Any more count as unread.
_WINMAIL, _SEALED, _FILE = "winmail.dat", "an encrypted or sealed part", "an attached file"
_VERSION = "another version of the body"

# Each is matched against a part's type, then a space and its file name.
_WORDLESS = re.compile(r"(image|video)/|\S+/(x-)?(pkcs7-signature|pgp-signature|pgp-keys|vcard|applefile) |.*\.vcf$")
_TNEF = re.compile(r"\S+ms-tnef |.* winmail\.dat$")
_ENCRYPTED = re.compile(r"\S+(pkcs7-mime|pgp-encrypted|rpmsg-message) |.*\.(p7m|pgp|gpg|rpmsg)$")
_DOCUMENT = re.compile(r"(audio|message)/|\S+(ms-outlook|msword|wordprocessing)|.*\.(msg|docx?|odt|pages)$")

_ENCODED_IN_THE_BODY = re.compile(r"^(-----BEGIN PGP MESSAGE-----|begin [0-7]{3} \S+\.\w+$)", re.MULTILINE)
_WORD = re.compile(r"[\u3040-\u9fff]|[^\W_\u3040-\u9fff]+")  # Chinese and Japanese have no spaces.
# Over links and fonts, striprtf's patterns can run for hours. Neither holds any words.
_SLOW_RTF = re.compile(r"\\(fldinst|fonttbl)", re.IGNORECASE)


class Unread(NamedTuple):
    where: str  # In our own words: a file's name is the sender's.
    words: str = ""  # Empty if they can't be made out.


def unread_in(mail: Message, shown: str) -> list[Unread]:
    """Each part that says, or may say, something that the `shown` body doesn't."""
    found = [Unread(_SEALED)] if _ENCODED_IN_THE_BODY.search(shown) else []
    parts = [part for part in body.not_shown(mail) if not _WORDLESS.match(_label(part))]
    known, is_blank = set(_WORD.findall(shown.casefold())), says_nothing(shown) or points_to_more_words(shown)
    for part in parts[:_MOST_OPENED]:
        where = _where(part)
        try:
            words = _words_in(part, where)
        except (InputError, ValueError, LookupError, TypeError, OverflowError):  # striprtf raises the last two.
            found.append(Unread(where))
            continue
        if words and _adds_to(known, words):
            found.append(Unread(where, words))
        elif is_blank and (words is None or where == _WINMAIL):
            found.append(Unread(where))  # It may be the request, and a winmail.dat may wrap one.
        elif words is None and where == _FILE and not is_paperwork(part.get_filename() or ""):
            found.append(Unread(where))
    if len(parts) > _MOST_OPENED:
        found.append(Unread(_FILE))
    return found


def in_full(shown: str, unread: list[Unread]) -> str:
    """The body and then the words from elsewhere, for a person to read."""
    others = "\n\n".join(f"[In {part.where}]\n{part.words}" for part in unread if part.words)
    return f"{shown}\n\n{others[: body.MAX_TEXT_CHARACTERS]}".strip()


def _label(part: Message) -> str:
    return f"{part.get_content_type()} {part.get_filename() or ''}".lower()


def _bytes(part: Message) -> bytes:
    return cast(bytes | None, part.get_payload(decode=True)) or b""


def _where(part: Message) -> str:
    if _TNEF.match(_label(part)) or _bytes(part).startswith(tnef.SIGNATURE):
        return _WINMAIL
    if _ENCRYPTED.match(_label(part)):
        return _SEALED
    is_file = part.get_filename() or part.get_content_disposition() == "attachment"
    return _VERSION if part.get_content_maintype() == "text" and not is_file else _FILE


def _words_in(part: Message, where: str) -> str | None:
    """None for a file that need not be a letter. Raises `ValueError` for one that is, and can't be read."""
    content_type, content = part.get_content_type(), _bytes(part)
    if content_type == "application/octet-stream":
        content_type = mimetypes.guess_type(f"file.{_label(part).rpartition('.')[2]}")[0] or content_type
    if where == _WINMAIL:
        inner, _ = tnef.body_of(content), tnef.files_of(content)  # Its files are parts of their own.
        return _plain(inner.content_type, inner.content.decode(inner.codec, "replace")) if inner else None
    if content.startswith(b"{\\rtf"):
        return _plain("text/rtf", content.decode("cp1252", "replace"))
    if content_type == "message/rfc822":
        attached = cast(list[Message], part.get_payload())[0] if part.is_multipart() else mime.parse(content)
        return _words_of_attached(attached)
    if content_type.startswith("text/") and where != _SEALED:
        return _plain(content_type, decode(content, part.get_content_charset()).text)
    if where == _SEALED or _DOCUMENT.match(_label(part)):
        raise ValueError("It is made for words, in a format that we don't read.")
    return None


def _words_of_attached(mail: Message) -> str:
    words = body.text(mail).text
    if not words:
        raise ValueError("Its words are in a part of its own.")
    return f"{decode_words(mail.get('Subject', '')).text}\n{words}".strip()


def _plain(content_type: str, content: str) -> str:
    if len(content) > MAX_HTML_CHARACTERS:
        raise ValueError("It is too long.")
    if content_type.endswith("html"):
        content = visible_text(content.replace("\0", "")).text
    elif content_type == "text/rtf":
        markup = _SLOW_RTF.sub(r"\\*\\skipped", content)
        content = rtf_to_text(markup, errors="replace")  # type: ignore[no-untyped-call]
        content = content.encode("utf-16", "surrogatepass").decode("utf-16", "replace")  # RTF splits an emoji in two.
    return content.replace("\0", "").replace("\r\n", "\n").strip()[: body.MAX_TEXT_CHARACTERS]


def _adds_to(known: set[str], words: str) -> bool:
    """Whether over a quarter of the words are new, in all or in one sentence.

    Two versions of one body differ a little, in links and the like.
    """
    own = own_words(words)
    text = words if own.doubtful else own.text
    for part, fewest in [(text, 1), *((sentence, 2) for sentence in sentences(text))]:
        said = _WORD.findall(part.casefold())
        if (new := sum(word not in known for word in said)) >= fewest and 4 * new > len(said):
            return True
    return False
