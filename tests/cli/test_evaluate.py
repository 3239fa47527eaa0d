import csv
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from evals.peers.models import ScriptedOpenAI
from membrane.judges.embedded.minilm import ModelUnavailable

WORDS = ["broken", "cracked", "lost", "missing", "weather", "hello"]
TRAIN = [(f"{word} {n}", label) for word, label in zip(WORDS, "aabb", strict=False) for n in range(10)]
TEST = [("Hello. It is cracked.", "a"), ("missing", "b"), ("weather", "stray")]


def word_counts(texts):
    counts = np.array([[text.lower().count(word) for word in WORDS] for text in texts], dtype=float)
    return counts / np.linalg.norm(counts, axis=1, keepdims=True).clip(min=1)


@pytest.fixture
def evaluate(membrane, tmp_path, monkeypatch):
    """In a folder that is no home, with word counts for a model."""
    (tmp_path / "bare").mkdir()
    monkeypatch.chdir(tmp_path / "bare")
    monkeypatch.setattr("membrane.operations.evaluation.judging.MiniLM", lambda: word_counts)

    def evaluate(*options, train=TRAIN, test=TEST):
        for name, rows in (("train.csv", train), ("test.csv", test)):
            with Path(name).open("w", newline="") as file:
                csv.writer(file).writerows([("text", "label"), *rows])
        return membrane("eval", "judge", "train.csv", "test.csv", "--predictions", "out.csv", *options)

    return evaluate


@pytest.fixture
def openai(monkeypatch):
    with ScriptedOpenAI() as server:
        monkeypatch.setenv("OPENAI_API_KEY", "sk-secret")
        monkeypatch.setenv("OPENAI_BASE_URL", f"{server.url}/v1")
        monkeypatch.setattr("membrane.judges.nearest.MiniLM", lambda: word_counts)
        yield server


def predicted():
    with Path("out.csv").open(encoding="utf-8", newline="") as file:
        return [(row["predicted"], row["score"]) for row in csv.DictReader(file)]


@pytest.mark.parametrize("strays", [[], [(f"weather {n}", "stray") for n in range(10)]])
def test_it_needs_no_home_and_scores_a_stray_row_low(evaluate, strays):
    result = evaluate("--unknown-label", "stray", "--json", train=TRAIN + strays)
    (figures,) = result.lines
    assert (result.status, figures["in_scope"]["value"], figures["baseline"]["name"]) == (0, 1, "keywords")
    assert figures["best_step"]["accuracy"]["value"] == 1
    labels, scores = zip(*predicted(), strict=True)
    assert labels[:2] == ("a", "b") and labels[2] in ("a", "b")
    assert 0 <= float(scores[2]) < 0.3 < float(scores[1]) <= 1
    assert sorted(path.name for path in Path().iterdir()) == ["out.csv", "test.csv", "train.csv"]


@pytest.mark.parametrize("label", ["b", "new", ""])
def test_predictions_do_not_depend_on_the_test_labels(evaluate, label):
    evaluate("--unknown-label", "stray")
    before = predicted()
    assert evaluate("--unknown-label", "stray", test=[(text, label) for text, _ in TEST]).status == 0
    assert predicted() == before


def test_the_table_shows_both_judges_and_warns_of_what_would_mislead(evaluate):
    result = evaluate(test=[*TEST, TRAIN[0]])
    assert all(words in result.out for words in ("Keywords", "75.0% (30.1% to 95.4%)", "Coverage at 99%", "stray"))
    assert "'stray'. If one means out of scope" in result.err and "flatters the figures: 1." in result.err


@pytest.mark.parametrize("name", ["other", "unknown"])
def test_a_label_that_means_something_to_a_judge_is_ordinary_here(evaluate, name):
    evaluate(train=[(text, {"a": f"{name}_", "b": name}[label]) for text, label in TRAIN])
    assert [label for label, _ in predicted()][:2] == [f"{name}_", name]


def test_a_label_stays_text_in_the_file_and_the_terminal(evaluate):
    result = evaluate(train=[(text, {"a": "=A1\x1b[2J", "b": "-1"}[label]) for text, label in TRAIN])
    assert [label for label, _ in predicted()][:2] == ["'=A1 [2J", "-1"]
    assert "\x1b" not in result.out + result.err


def test_an_empty_or_overlong_text_keeps_its_row(evaluate):
    result = evaluate("--unknown-label", "stray", "--json", test=[("", "a"), ("lost " * 3000, "stray")])
    assert predicted() == [("stray", "0.0000"), ("", "0.0000")]
    assert (result.lines[0]["failures"], result.lines[0]["accuracy"]["count"]) == ({"too_long": 1}, 0)


def test_a_homes_chat_model_is_asked_once_a_row_and_gives_no_score(evaluate, openai, small_shop):
    small_shop.configure(models={"small": "tiny", "strong": "large"})
    for label, evidence in (("a", 2), ("b", 7), ("unknown", 1)):
        openai.reply({"label": label, "evidence": evidence})
    result = evaluate("--unknown-label", "stray", "--json", "--home", small_shop.folder)
    (figures,) = result.lines
    assert [request["model"] for request in openai.requests] == ["tiny"] * 3
    prompt = openai.requests[0]["messages"][-1]["content"]
    assert "message:2: It is cracked." in prompt and "a: cracked 0" in prompt
    assert predicted() == [("a", ""), ("", ""), ("stray", "")]
    assert (figures["accuracy"]["count"], figures["input_tokens"], figures["coverage"]) == (2, 900, [])
    assert figures["failures"] == {"bad_evidence": 1} and "gives no score" in result.err


def test_membrane_model_needs_no_home_and_its_outage_gives_no_figures(evaluate, openai, monkeypatch):
    monkeypatch.setenv("MEMBRANE_MODEL", "named")
    openai.reply({"label": "a", "evidence": 1})
    assert "no score" in evaluate(test=TEST[:1]).out
    openai.fail(401, "Incorrect API key provided: sk-secret")
    result = evaluate()
    assert (result.status, result.out) == (2, "")
    assert "named can't be measured" in result.err and "sk-secret" not in result.err


@pytest.mark.parametrize(
    ("options", "train", "cause"),
    [
        (("--home", "nowhere"), TRAIN, "has no membrane.toml"),
        (("--predictions", "test.csv"), TRAIN, "is one of the input files"),
        (("--predictions", "nowhere/out.csv"), TRAIN, "can't be written"),
        ((), TRAIN[:5], "needs two"),
        (("--unknown-label", "a"), TRAIN[:5], "needs two"),
    ],
)
def test_a_wrong_call_names_its_cause(evaluate, options, train, cause):
    result = evaluate(*options, train=train)
    assert (result.status, cause in result.err, Path("out.csv").exists()) == (2, True, False)


def test_without_the_embedded_model_there_are_no_figures(evaluate, monkeypatch):
    def missing(texts):
        raise ModelUnavailable("Gone.")

    monkeypatch.setattr("membrane.operations.evaluation.judging.MiniLM", lambda: missing)
    result = evaluate()
    assert (result.status, result.out, "no judge to measure" in result.err) == (2, "", True)


def test_help_loads_no_model_and_no_graph():
    code = "import sys, membrane.cli; sys.exit(bool({'numpy', 'langgraph', 'fastembed'} & set(sys.modules)))"
    subprocess.run([sys.executable, "-c", code], check=True)
