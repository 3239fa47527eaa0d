"""A shop's page as text that can stand in a letter: no Markdown, and a sentence for each row of a table."""

import re
from collections.abc import Iterator

from markdown_it import MarkdownIt
from markdown_it.token import Token

_MARKDOWN = MarkdownIt("commonmark", {"html": False}).enable(["table", "strikethrough"]).disable("code")
_ROWS = re.compile(r"^.+ \| .+(?:\n\n.+ \| .+)+$", re.MULTILINE)  # As an HTML page's table is read.


def readable(text: str) -> str:
    return "\n\n".join(filter(None, _paragraphs(_MARKDOWN.parse(_ROWS.sub(_as_markdown, text)))))


def _as_markdown(rows: re.Match[str]) -> str:
    head, *body = (row.strip(" |") for row in rows[0].split("\n\n"))
    return "\n".join([head, "|".join(["---"] * len(head.split("|"))), *body])


def _paragraphs(tokens: list[Token]) -> Iterator[str]:
    """A row names its table's title and each cell's heading, since it may be quoted alone."""
    title, inside = "", ""
    headings: list[str] = []
    cells: list[str] = []
    for token in tokens:
        if token.type in ("heading_open", "th_open", "td_open", "paragraph_open"):
            inside = token.type
        elif token.type == "table_open":
            headings = []
        elif token.type == "tr_close" and cells:
            named = (f"{name}: {cell}" if name else cell for name, cell in zip(headings, cells, strict=False) if cell)
            yield f"{f'{title} – ' if title else ''}{'; '.join(named)}."
            cells = []
        elif token.type == "fence":
            yield token.content
        elif token.type == "inline" and inside in ("th_open", "td_open"):
            (headings if inside == "th_open" else cells).append(_words(token))
        elif token.type == "inline":
            words = _words(token)
            title = words.rstrip(".?!:") if inside == "heading_open" else title
            yield words


def _words(inline: Token) -> str:
    """A link keeps its address if that leads anywhere from a mail."""
    words: list[str] = []
    address = ""
    for token in inline.children or ():
        if token.type == "link_open":
            address = str(token.attrs["href"])
        elif token.type == "link_close" and address.startswith("http") and address not in words[-1:]:
            words.append(f" ({address})")
        elif token.type != "image":
            words.append(" " if token.type.endswith("break") else token.content)
    return "".join(words).strip()
