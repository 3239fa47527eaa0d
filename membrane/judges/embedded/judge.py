"""A judge that needs no API key. It suggests the two labels that fit best, each with a score and a sentence.

A label is learnt from its text and its examples, by two scorers. `Ridge` is the sharper, but needs examples.
`Means` lets a label with text alone compete.

Only the vectors of labels' texts and of the examples that ship are cached on disk. Any other example may be a
customer's words, whether a reviewer taught it or a shop copied it into `examples.toml`.
"""

import threading
import tomllib
from collections.abc import Mapping, Sequence, Set
from functools import lru_cache, partial
from importlib.resources import files

import numpy as np

from membrane.judges.embedded import BACKGROUND
from membrane.judges.embedded.means import Means
from membrane.judges.embedded.minilm import MODEL, Caching, Embed, Matrix, MiniLM, ModelUnavailable
from membrane.judges.embedded.ridge import Ridge
from membrane.state.base import Reason, digest
from membrane.state.loop import Menu, Move
from membrane.state.memory import Example
from membrane.state.verdict import Question, Suggestion, Verdict

_METHOD = "ridge-and-means-1"  # Part of the fingerprint: change it with any arithmetic or constant of the scorers.
_RIDGE = 0.7  # Its share of the score of a label with many examples.
_WHOLE = 0.5  # The whole message's share of a score. The rest is that of the label's best sentence.
_DISCOUNT = 0.5  # How much a text's likeness to the background counts against it.


class EmbeddedJudge:
    """Learns at the first question with a given set of labels. Threads may share one."""

    chats = False

    def __init__(self, examples: Mapping[str, Sequence[str]], embed: Embed | None = None) -> None:
        self._examples = {label: tuple(texts) for label, texts in examples.items() if texts}
        self._digests = {label: digest(texts) for label, texts in self._examples.items()}
        self._embed = embed or MiniLM()
        self._learning = threading.Lock()
        self._scorer = lru_cache(maxsize=8)(self._learn)

    def fingerprint(self, question: Question) -> str:
        examples = {label: self._digests.get(label) for label in (*question.labels, BACKGROUND)}
        return digest([MODEL, _METHOD, question.labels, examples, question.examples_version])

    def ask(self, question: Question) -> Verdict:
        fingerprint = self.fingerprint(question)
        labels = tuple(sorted(item for item in question.labels.items() if item[0] != BACKGROUND))
        if not labels or not question.sentences:
            return Verdict(judge="embedded", fingerprint=fingerprint)
        texts = list(question.sentences)
        if len(texts) > 1:
            texts.append(" ".join(texts))
        try:
            with self._learning:
                scorer = self._scorer(labels, question.examples)
            fits = scorer(texts, self._embed(texts))
        except ModelUnavailable as error:
            failure = Reason(code="no_embedded_model", text=str(error))
            return Verdict(judge="embedded", fingerprint=fingerprint, failure=failure)
        each = fits[: len(question.sentences)]
        scores = _WHOLE * fits[-1] + (1 - _WHOLE) * each.max(axis=0)
        best = np.argsort(-scores, kind="stable")[:2]
        suggestions = (
            Suggestion(label=labels[i][0], sentence=int(each[:, i].argmax()) + 1, score=round(scores[i].clip(0, 1), 4))
            for i in best
        )
        return Verdict(
            judge="embedded",
            fingerprint=fingerprint,
            model=MODEL,
            label=labels[best[0]][0],
            suggestions=tuple(suggestions),
        )

    def choose(self, menu: Menu) -> Move:
        return Move(failure=Reason(code="no_chat_model", text="The embedded judge can't call tools."))

    def _learn(self, labels: tuple[tuple[str, str], ...], taught: tuple[Example, ...]) -> "_Scorer":
        groups = [
            [text, *self._examples.get(label, ()), *(e.text for e in taught if e.label == label)]
            for label, text in labels
        ]
        configured = {text for label in (*dict(labels), BACKGROUND) for text in self._examples.get(label, ())}
        public = (configured & _shipped()) | {text for _, text in labels}
        return _Scorer(groups, self._examples.get(BACKGROUND, ()), partial(self._embed_caching, public))

    def _embed_caching(self, public: Set[str], texts: Sequence[str]) -> Matrix:
        if not isinstance(self._embed, Caching):
            return self._embed(texts)
        kept = sorted(public)
        vectors = dict(zip(kept, self._embed.cached(kept), strict=True))
        if private := [text for text in texts if text not in public]:
            vectors |= zip(private, self._embed(private), strict=True)
        return np.array([vectors[text] for text in texts])


def _shipped() -> set[str]:
    examples = tomllib.loads((files("membrane") / "starter" / "examples.toml").read_text("utf-8"))
    return {text for texts in examples.values() for text in texts}


class _Scorer:
    """Gives a row for each text and a column for each group."""

    def __init__(self, groups: Sequence[Sequence[str]], background: Sequence[str], embed: Embed) -> None:
        known = [*groups, background] if background else groups
        texts, sizes = [text for group in known for text in group], [len(group) for group in known]
        vectors = embed(texts)
        self._means = Means(np.split(vectors, np.cumsum(sizes[:-1], dtype=int)))
        self._ridge = Ridge(texts, vectors, sizes)
        self._share = _RIDGE * (1 - 1 / np.array(sizes[: len(groups)]))

    def __call__(self, texts: Sequence[str], vectors: Matrix) -> Matrix:
        ridge, means = self._discount(self._ridge(texts, vectors)), self._discount(self._means(vectors))
        scores: Matrix = self._share * ridge + (1 - self._share) * means
        return scores

    def _discount(self, fits: Matrix) -> Matrix:
        labels, background = np.hsplit(fits, [len(self._share)])
        scores: Matrix = labels - _DISCOUNT * background.max(axis=1, keepdims=True, initial=0)
        return scores
