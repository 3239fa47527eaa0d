"""The graphs' own judges, asked about labelled rows as a graph asks about a request."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime

from membrane import extras
from membrane.errors import ConfigError, Outage
from membrane.home import Home
from membrane.judges.embedded import BACKGROUND
from membrane.judges.embedded.minilm import MODEL, Embed, Matrix, MiniLM
from membrane.operations.evaluation.guesses import Guess, Guesser, Learner
from membrane.operations.evaluation.labelled import Row
from membrane.policy.labels import UNKNOWN, check, question, unfit
from membrane.policy.sentences import words_of
from membrane.state.base import Reason
from membrane.state.memory import Example
from membrane.state.request import Request
from membrane.state.settings import Models

_WHEN = datetime(2000, 1, 1, tzinfo=UTC)  # Requests and examples need a time, which no judge reads.


def configured(home: Home | None, environ: Mapping[str, str]) -> Learner:
    """The judge that this home's graphs would ask for a label."""
    models = home.settings.models if home else Models()
    clauses = {name: clause.text for name, clause in home.settings.refund.clauses.items()} if home else {}
    if name := environ.get("MEMBRANE_MODEL") or models.small or models.strong:
        return Chat(name, models, environ, clauses)
    extras.require("embedded", "With no chat model set, measuring a judge")
    return Embedded(clauses)


class Embedded:
    name = MODEL
    scores = True

    def __init__(self, descriptions: Mapping[str, str], embed: Embed | None = None) -> None:
        self._descriptions = descriptions
        self._model = embed or MiniLM()
        self._known: dict[str, Matrix] = {}

    def learn(self, rows: Sequence[Row], unknown: str | None) -> Guesser:
        from membrane.judges.embedded.judge import EmbeddedJudge

        labels = _Labels(rows, unknown, self._descriptions)
        examples = defaultdict(list)
        for text, label in rows:
            examples[labels.ids.get(label, BACKGROUND)].append(text)
        judge = EmbeddedJudge(examples, self._embed)

        def guess(text: str) -> Guess:
            asked = replace(labels.question, sentences=tuple(words_of([_request(text)])))
            if too_long := unfit(asked.sentences):
                return Guess(None, 0, too_long.code)
            verdict = judge.ask(asked)
            if verdict.failure:
                raise ConfigError("The embedded model couldn't be loaded, so there is no judge to measure.")
            if not verdict.suggestions:
                return Guess(None, 0)
            best = verdict.suggestions[0]
            return Guess(labels.names[best.label], best.score)

        guess("Hello.")  # It learns at its first question, which would else count as the time of a row.
        return guess

    def _embed(self, texts: Sequence[str]) -> Matrix:
        """Each round of holding out meets the same texts again."""
        import numpy as np

        if new := [text for text in dict.fromkeys(texts) if text not in self._known]:
            self._known.update(zip(new, self._model(new), strict=True))
        return np.array([self._known[text] for text in texts])


class Chat:
    scores = False

    def __init__(self, name: str, models: Models, environ: Mapping[str, str], descriptions: Mapping[str, str]) -> None:
        from membrane.judges.chat import ChatJudge

        self.name = name
        self._judge = ChatJudge.named(name, models, environ)
        self._descriptions = descriptions

    def learn(self, rows: Sequence[Row], unknown: str | None) -> Guesser:
        from langsmith import tracing_context

        labels = _Labels(rows, unknown, self._descriptions)
        examples = tuple(
            Example(id=str(n), graph="", label=id_, text=text, case="", by="", live_since=1, created_at=_WHEN)
            for n, (text, label) in enumerate(rows, 1)
            if (id_ := labels.ids.get(label))
        )

        def guess(text: str) -> Guess:
            requests = [_request(text)]
            asked = replace(labels.question, sentences=tuple(words_of(requests)), examples=examples)
            if too_long := unfit(asked.sentences):
                return Guess(None, None, too_long.code)
            if not asked.sentences:
                return Guess(None, None)
            try:
                with tracing_context(enabled=False):  # Only a desk masks what it traces.
                    verdict = self._judge.ask(asked)
            except Outage as error:
                raise ConfigError(f"{self.name} can't be measured. {error}") from None
            checked, tokens = check(verdict, requests), (verdict.input_tokens, verdict.output_tokens)
            if isinstance(checked, Reason):
                return Guess(None, None, None if verdict.label == UNKNOWN else checked.code, *tokens)
            return Guess(labels.names[checked[0]], None, None, *tokens)

        return guess


class _Labels:
    """The labels in scope, under ids that mean nothing special to a judge, and the question that offers them."""

    def __init__(self, rows: Sequence[Row], unknown: str | None, descriptions: Mapping[str, str]) -> None:
        names = sorted({row.label for row in rows if row.label != unknown})
        self.ids = {}
        for name in names:
            id_ = name
            while id_ in (BACKGROUND, UNKNOWN) or (id_ != name and id_ in names):
                id_ += "_"
            self.ids[name] = id_
        self.names = {id_: name for name, id_ in self.ids.items()}
        texts = {id_: descriptions.get(name) or name.replace("_", " ").lower() for name, id_ in self.ids.items()}
        self.question = question([_request("")], texts)


def _request(text: str) -> Request:
    return Request(id="row", sender="", channel="form", verified=False, received_at=_WHEN, text=text)
