"""The text that a reader of an HTML mail sees, with "> " before quoted lines as in a plain mail."""

# Neither inscriptis nor lxml ships its types.
# mypy: disable-error-code="import-untyped"

import re
import unicodedata
from copy import deepcopy

from inscriptis.css_profiles import CSS_PROFILES
from inscriptis.html_engine import Inscriptis
from inscriptis.model.config import ParserConfig
from lxml.etree import ErrorLevels, fromstring
from lxml.html import HtmlElement, HTMLParser

from membrane.intake.mail.decoding import Decoded
from membrane.intake.mail.mime import limit

MAX_HTML_CHARACTERS = 500_000
MAX_ATTRIBUTES = 200  # Of one tag. lxml takes quadratic time to build an element with many.
_LARGEST_ICON = 500  # Characters of a data: address.

_ZERO = r"(?:0+|0*\.0+)[a-z%]*"
_TINY = re.compile(rf"{_ZERO}|(?:[01](?:\.\d+)?|\.\d+)p[xt]")
_ABSOLUTE_SIZE = re.compile(r"[\d.]+(?:px|pt|rem)|(?:x+-)?(?:small|medium|large)")
_HIDING = {
    "display": "none",
    "opacity": _ZERO,
    "color": "transparent",
    "left": r"-\d{4}.*",
    "text-indent": r"-\d{4}.*",
}
# lxml parses these characters, but refuses to be given them.
_NOT_XML = re.compile(r"[\x00-\x08\x0b-\x1f\ufffe\uffff]")
_QUOTE_CLASSES = {"yahoo_quoted", "protonmail_quote"}
# Inscriptis pads tables and lists with spaces, so a small mail could become gigabytes of text.
_PADDED = {"table", "tr", "td", "th", "ul", "ol", "li", "dl", "dd", "blockquote"}


def visible_text(markup: str) -> Decoded:
    # Mail programs show what follows the end of the page, but lxml drops it.
    page = re.sub(r"(?i)</(?:body|html)>", "", markup).encode()
    fromstring(page, HTMLParser(encoding="utf-8", target=_AttributeLimit()))
    parser = HTMLParser(encoding="utf-8", remove_comments=True, remove_pis=True)
    root = fromstring(page, parser)
    if root is None:
        return Decoded("")
    has_pictures = any(map(_is_the_senders, root.xpath("//img[not(ancestor::blockquote)]")))
    has_struck_words = any(map(_is_struck_through, root.xpath("//s | //del | //strike | //*[@style]")))
    _simplify(root, tiny=False, quoted=False)
    gave_up = any(error.level == ErrorLevels.FATAL for error in parser.error_log)
    return Decoded(_render(root), doubtful=gave_up or has_struck_words or has_pictures)


class _AttributeLimit:
    def start(self, tag: str, attributes: dict[str, str]) -> None:
        limit(len(attributes), MAX_ATTRIBUTES, "attributes in one HTML tag")

    def close(self) -> None:
        pass


def _is_the_senders(image: HtmlElement) -> bool:
    """Whether it is pasted in, or stands for a file or an emoji. A logo or a tracking pixel is none of those."""
    source, name = image.get("src", ""), image.get("alt", "").strip()
    is_pasted = source[:5].lower() == "data:" and len(source) > _LARGEST_ICON
    is_an_emoji = bool(name) and all(unicodedata.category(char) in ("So", "Sk", "Mn", "Cf") for char in name)
    return is_pasted or is_an_emoji or name.lower().endswith((".mp4", ".mov", ".heic"))


def _is_struck_through(element: HtmlElement) -> bool:
    """Whether it has words that are crossed out, which plain text can't show."""
    is_struck = element.tag in ("s", "del", "strike") or "line-through" in element.get("style", "").lower()
    return is_struck and any(text.strip() for text in element.itertext())


def _simplify(element: HtmlElement, *, tiny: bool, quoted: bool, invisible: bool = False) -> None:
    style = _style(element)
    if "hidden" in element.attrib or element.tag == "template" or _hides(style):
        element.clear(keep_tail=True)
        element.tag = "span"
        return
    # Layouts set a size of zero on a container and a real one on the text inside.
    size = style.get("font-size", "")
    tiny = bool(_TINY.fullmatch(size)) or (tiny and not _ABSOLUTE_SIZE.fullmatch(size))
    invisible = {"hidden": True, "collapse": True, "visible": False}.get(style.get("visibility", ""), invisible)
    is_quote = not quoted and _is_quote(element, style)
    for child in element:
        _simplify(child, tiny=tiny, quoted=quoted or is_quote, invisible=invisible)
        if tiny or invisible:
            child.tail = None
    if tiny or invisible:
        element.text = None
    element.attrib.clear()
    if style.get("white-space", "").startswith("pre"):
        element.set("style", "white-space:pre")
    if element.tag in _PADDED or element.tag == "hr":
        element.tag = "div"
    if is_quote:
        _mark_as_quote(element)


def _style(element: HtmlElement) -> dict[str, str]:
    rules = (rule.partition(":") for rule in element.get("style", "").lower().split(";"))
    return {name.strip(): value.partition("!")[0].strip() for name, _, value in rules}


def _hides(style: dict[str, str]) -> bool:
    clipped = style.get("overflow") == "hidden" and any(
        re.fullmatch(_ZERO, style.get(name, "")) for name in ("height", "max-height", "width", "max-width")
    )
    return clipped or any(re.fullmatch(value, style.get(name, "")) for name, value in _HIDING.items())


def _is_quote(element: HtmlElement, style: dict[str, str]) -> bool:
    # The indent button of Gmail and Apple Mail makes a blockquote too, but one without a border.
    is_blockquote = element.tag == "blockquote" and (
        style.get("border") != "none" or "border-left" in style or element.get("type") == "cite"
    )
    return is_blockquote or not _QUOTE_CLASSES.isdisjoint(element.get("class", "").split())


def _mark_as_quote(element: HtmlElement) -> None:
    quote = deepcopy(element)
    quote.tail = None
    lines = _render(quote).split("\n")
    element.clear(keep_tail=True)
    element.tag = "pre"
    element.text = _NOT_XML.sub(" ", "\n".join(f"> {line}" for line in lines))


def _render(element: HtmlElement) -> str:
    text = Inscriptis(element, ParserConfig(css=CSS_PROFILES["strict"])).get_text()
    lines = (line.rstrip() for line in text.split("\n"))
    return re.sub(r"\n{3,}", "\n\n", "\n".join(lines)).strip()
