import subprocess
import sys
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from pydantic import BaseModel

from evals.embedded_judge import read_mails, run, starter
from membrane.judges.embedded.judge import EmbeddedJudge
from membrane.judges.embedded.minilm import Matrix, MiniLM
from membrane.state.verdict import Question

WORDS = ["broken", "lost", "late", "allergy", "hello", "parcel"]
LABELS = {"broken": "broken", "lost": "lost", "late": "late"}
EXAMPLES = {label: [label, f"{label} parcel"] * 10 for label in LABELS} | {"other": ["hello", "parcel"]}


class WordCounts:
    def __init__(self) -> None:
        self.seen: list[str] = []

    def __call__(self, sentences: Sequence[str]) -> Matrix:
        self.seen += sentences
        return np.array([[text.split().count(word) for word in WORDS] for text in sentences], dtype=float)


def question(*sentences: str, labels: dict[str, str] = LABELS) -> Question:
    return Question(instructions="", context="", sentences=sentences, labels=labels, schema=BaseModel, label_field="")


def suggested(asked: Question, examples: dict[str, list[str]] = EXAMPLES) -> list[tuple[str, int]]:
    return [(each.label, each.sentence) for each in EmbeddedJudge(examples, WordCounts()).ask(asked).suggestions]


@pytest.mark.parametrize("examples", [EXAMPLES, {}])
def test_suggests_the_two_best_labels_with_their_sentences(examples: dict[str, list[str]]) -> None:
    assert suggested(question("hello", "late allergy", "lost"), examples) == [("lost", 3), ("late", 2)]


def test_never_suggests_the_background() -> None:
    assert suggested(question("hello", labels={"other": "hello", "lost": "lost"})) == [("lost", 1)]


def test_a_label_without_examples_can_come_first() -> None:
    assert suggested(question("parcel allergy", labels=LABELS | {"own": "allergy"}))[0] == ("own", 1)


def test_a_score_is_high_only_for_words_like_a_labels_examples() -> None:
    judge = EmbeddedJudge(EXAMPLES, WordCounts())
    (first, second), (stray, _) = (judge.ask(question(text)).suggestions for text in ("lost parcel", "allergy"))
    assert 1 >= first.score > 0.7 > 0.3 > max(second.score, stray.score) >= 0


def test_letters_find_a_word_that_the_model_does_not_know() -> None:
    examples = {label: [f"parcel {name}"] * 5 for label, name in zip(LABELS, ["Acme", "Zyntrix", "Bolt"], strict=True)}
    assert suggested(question("parcel zyntrics"), examples)[0] == ("lost", 1)


def test_a_rare_label_survives_more_examples_than_can_be_anchors(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr("membrane.judges.embedded.ridge._MOST_ANCHORS", 12)
    examples = {"broken": ["broken parcel"] * 1500, "lost": ["allergy"] * 3}
    asked = question("allergy", labels={label: label for label in examples})
    best = EmbeddedJudge(examples, WordCounts()).ask(asked).suggestions[0]
    assert (best.label, best.score > 0.8) == ("lost", True)


def test_vectors_come_back_in_the_order_of_their_sentences() -> None:
    embed, texts = MiniLM(), ["The parcel never came, though I waited.", "Hi.", "It is broken."]
    assert np.allclose(embed(texts), np.vstack([embed([text]) for text in texts]), atol=1e-4)


def test_suggests_only_what_there_is() -> None:
    assert suggested(question()) == suggested(question("lost", labels={})) == []
    assert suggested(question("lost", labels={"lost": "lost"}), {}) == [("lost", 1)]


def test_examples_of_other_labels_change_nothing() -> None:
    embed, asked = WordCounts(), question("allergy", "lost")
    verdict = EmbeddedJudge(EXAMPLES | {"retired": ["unasked"]}, embed).ask(asked)
    assert verdict == EmbeddedJudge(EXAMPLES, WordCounts()).ask(asked)
    assert "unasked" not in embed.seen


def test_threads_share_one_round_of_learning() -> None:
    embed = WordCounts()
    with ThreadPoolExecutor(8) as pool:
        verdicts = list(pool.map(EmbeddedJudge(EXAMPLES, embed).ask, [question("lost")] * 32))
    assert all(verdict == verdicts[0] for verdict in verdicts)
    assert embed.seen.count("hello") == 1


def test_the_fingerprint_follows_labels_and_examples_and_embeds_nothing() -> None:
    embed = WordCounts()
    judge = EmbeddedJudge(EXAMPLES, embed)
    changed = {
        judge.fingerprint(question("lost")),
        judge.fingerprint(question(labels=LABELS | {"lost": "gone"})),
        EmbeddedJudge(EXAMPLES | {"lost": ["gone"]}, embed).fingerprint(question()),
        EmbeddedJudge(EXAMPLES | {"other": ["hi"]}, embed).fingerprint(question()),
    }
    assert len(changed) == 4
    assert judge.fingerprint(question("late")) in changed
    assert embed.seen == []


def test_without_its_model_it_warns_once_and_suggests_nothing(
    tmp_path: Path, monkeypatch: pytest.MonkeyPatch, caplog: pytest.LogCaptureFixture
) -> None:
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    (tmp_path / "file").touch()
    judge = EmbeddedJudge(EXAMPLES, MiniLM(cache=tmp_path / "file" / "models"))
    for _ in range(2):
        verdict = judge.ask(question("lost"))
        assert verdict.failure and verdict.failure.code == "no_embedded_model"
        assert verdict.suggestions == ()
    assert caplog.text.count("cases get no suggestions") == 1


def test_building_the_judge_does_not_import_fastembed() -> None:
    code = "import sys, membrane.judges.embedded.judge as e; e.EmbeddedJudge({}); sys.exit('fastembed' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_the_real_model_finds_most_clauses_of_the_dev_mails() -> None:
    clauses = {name: clause["text"] for name, clause in starter("membrane.toml")["refund"]["clauses"].items()}
    mails = [mail for mail in read_mails("dev") if mail.label in clauses]
    results = run(EmbeddedJudge(starter("examples.toml")), clauses, mails)
    assert sum(mail.label in labels for mail, labels in results) >= 0.75 * len(mails)
