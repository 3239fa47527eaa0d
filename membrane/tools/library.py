"""Search in one folder: by words first, and then by meaning among the best of those."""

import re
import sqlite3
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from threading import Lock

from membrane.errors import InputError
from membrane.judges.embedded.minilm import Embed, ModelUnavailable
from membrane.policy.passages import MOST_PASSAGES, cut
from membrane.state.passage import Passage
from membrane.tools.documents import files_in, texts_of

MAX_PASSAGES = 200_000  # Some 40,000 pages.

_COMPARED = 200  # Passages for one query. Embedding one takes about 10 ms.
_NEAR = 0.3  # A lesser cosine is no match by itself.
_FUSION = 10  # The higher, the less a first place counts over a tenth.
_CJK = "\u2e80-\ud7ff"
_COMMON = set(
    re.findall(
        r"\w+",
        """a about an and are as at be by can did do does for from has have how i in is it
    of on or our that the their there this to was we were what when where which who why will with you""",
    )
)


class Library:
    def __init__(self, folder: Path, embed: Embed, reworded: Callable[[str], str] = str) -> None:
        self._reworded = reworded
        self.read: list[str] = []
        self.skipped: dict[str, list[str]] = {}  # The names, under each reason.
        self._passages: list[Passage] = []
        for path in files_in(folder):
            self._add(path, folder)
        self._vector = lru_cache(maxsize=20_000)(lambda text: embed([text])[0])
        self._lock = Lock()
        self._index = sqlite3.connect(":memory:", check_same_thread=False)
        self._index.execute("CREATE VIRTUAL TABLE words USING fts5(text, content='', tokenize='porter unicode61')")
        rows = ((at, " ".join(_words(passage.text))) for at, passage in enumerate(self._passages))
        self._index.executemany("INSERT INTO words(rowid, text) VALUES (?, ?)", rows)

    def search(self, query: str) -> list[Passage]:
        """Best first. Without the embedded model, words alone decide."""
        match = " OR ".join(f'"{word}"' for word in list(dict.fromkeys(_words(query)))[:200]) or '""'
        with self._lock:
            rows = self._index.execute("SELECT rowid FROM words(?) ORDER BY rank, rowid LIMIT ?", (match, _COMPARED))
            by_words = [at for (at,) in rows]
        scores = {at: 1 / (_FUSION + rank) for rank, at in enumerate(by_words)}
        compared = range(len(self._passages)) if len(self._passages) <= _COMPARED else by_words
        with suppress(ModelUnavailable):
            near = [float(self._vector(self._passages[at].text) @ self._vector(query)) for at in compared]
            farthest_first = sorted(range(len(near)), key=lambda place: near[place])
            for rank, place in enumerate(reversed(farthest_first)):
                if (at := compared[place]) in scores or near[place] >= _NEAR:
                    scores[at] = scores.get(at, 0) + 1 / (_FUSION + rank)
        return [self._passages[at] for at in sorted(scores, key=lambda at: -scores[at])[:MOST_PASSAGES]]

    def whole(self, *, at_most: int) -> list[Passage]:
        """Every passage, in its order. None at all if they have more than so many characters."""
        return [*self._passages] if sum(len(passage.text) for passage in self._passages) <= at_most else []

    def _add(self, path: Path, folder: Path) -> None:
        name = path.relative_to(folder).as_posix()
        try:
            if len(self._passages) >= MAX_PASSAGES:
                raise InputError(f"The folder holds more than {MAX_PASSAGES:,} passages. Name a smaller one.")
            texts = texts_of(path, folder)
            passages = [passage for part, text in texts for passage in cut(part, self._reworded(text))]
            if not passages:
                raise InputError("It holds no text. A scan needs OCR first.")
        except InputError as error:
            self.skipped.setdefault(str(error), []).append(name)
            return
        self.read.append(name)
        self._passages += passages


def _words(text: str) -> list[str]:
    """Chinese and Japanese have no spaces, so each pair of characters counts as a word."""
    words = [word for word in re.findall(rf"[^\W{_CJK}]+", text.lower()) if word not in _COMMON]
    return words + re.findall(rf"(?=((?:(?=\w)[{_CJK}]){{2}}))", text)
