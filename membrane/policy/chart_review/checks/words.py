"""Finding a pack's words in a record, however they are typed."""

import re
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from typing import NamedTuple

from membrane.state.chart_review.chart import Language

HAN = "\u4e00-\u9fff"

_FOLDS = (
    {code: chr(code - 0xFEE0).lower() for code in range(0xFF01, 0xFF5F)}
    | {code: chr(code).lower() for code in range(ord("A"), ord("Z") + 1)}
    | dict.fromkeys(map(ord, "*\t\u00a0\u2002\u2003\u2009\u200b\u202f\u3000\ufeff"), " ")
    | dict.fromkeys(map(ord, "‐‑–—−"), "-")
    | {ord(typed): plain for typed, plain in zip("\r\f’º˚₂∶〔〕", "\n\n'°°2:[]", strict=True)}
)
_HAN = re.compile(f"[{HAN}]")
_CONTENT = re.compile(r"[^\W_]")

_Trie = dict[str, "_Trie"]


def fold(text: str) -> str:
    """Lower case, half width and without emphasis. Each character stays in its place, so offsets hold."""
    return text.replace("\r\n", " \n").translate(_FOLDS)


def language(text: str) -> Language:
    # A character says about as much as three letters, and Chinese records are full of Latin units and drug names.
    return "zh" if 3 * len(_HAN.findall(text)) > len(re.findall("[A-Za-z]", text)) else "en"


def has_content(text: str, start: int, end: int) -> bool:
    return _CONTENT.search(text, start, end) is not None


def weight(text: str) -> int:
    """Length in letters, or what Chinese characters would come to in letters."""
    return len(text) + 2 * len(_HAN.findall(text))


class Term(NamedTuple):
    start: int
    end: int
    keys: tuple[str, ...]


class Lexicon:
    """Finds the longest word at each place. The pattern is a trie, so a long list costs no more than a short one."""

    def __init__(self, entries: Iterable[tuple[str, Iterable[str]]]) -> None:
        self._keys: dict[str, tuple[str, ...]] = {}
        trie: _Trie = {}
        for key, words in entries:
            for word in map(fold, words):
                self._keys[_bare(word)] = (*self._keys.get(_bare(word), ()), key)
                node = trie
                for character in " ".join(word.replace("-", " ").split()):
                    node = node.setdefault(character, {})
                node[""] = {}
        self._pattern = re.compile(f"(?:(?<![a-z])|(?![a-z])){_branches(trie, '') if trie else '(?!)'}")

    def find(self, folded: str) -> Iterator[Term]:
        for match in self._pattern.finditer(folded):
            word = _bare(match[0])
            yield Term(*match.span(), self._keys.get(word) or self._keys[word[:-1]])


def lexicon(entries: Mapping[str, tuple[str, ...]]) -> Lexicon:
    return _compiled(tuple(entries.items()))


@lru_cache(maxsize=64)
def _compiled(entries: tuple[tuple[str, tuple[str, ...]], ...]) -> Lexicon:
    return Lexicon(entries)


def _bare(word: str) -> str:
    return "".join(word.replace("-", " ").split())


def _branches(node: _Trie, word: str) -> str:
    last = word[-1:]
    options = []
    for character in sorted(filter(None, node)):
        # Headings are spread out to line up: 主　诉.
        gap = " {0,6}" if _HAN.match(last) and _HAN.match(character) else ""
        step = "[ -]{1,3}" if character == " " else gap + re.escape(character)
        options.append(step + _branches(node[character], word + character))
    if "" in node:
        options.append(("s?" * (len(word) > 3) + "(?![a-z])") * ("a" <= last <= "z"))
    return options[0] if len(options) == 1 else f"(?:{'|'.join(options)})"
