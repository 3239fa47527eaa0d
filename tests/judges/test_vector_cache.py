import subprocess
import sys
from dataclasses import replace
from datetime import UTC, datetime
from hashlib import sha256
from zipfile import ZipFile

import numpy as np
import pytest
from filelock import FileLock
from pydantic import BaseModel

from evals.embedded_judge import read_mails, starter
from membrane.judges.embedded.judge import EmbeddedJudge
from membrane.judges.embedded.minilm import MiniLM
from membrane.judges.embedded.vector_cache import cached
from membrane.state.memory import Example
from membrane.state.verdict import Question

SHIPPED = starter("examples.toml")
CLAUSES = {name: clause["text"] for name, clause in starter("membrane.toml")["refund"]["clauses"].items()}
ASKED = Question(instructions="", context="", sentences=("Hi.",), labels=CLAUSES, schema=BaseModel, label_field="")
TEXTS = ["broken", "lost", "broken", "late"]


def hashed(texts):
    return np.array([list(sha256(text.encode()).digest()[:4]) for text in texts]) / 255


class Watched(MiniLM):
    """Caches as MiniLM does, in `folder`, and records what reaches the model."""

    def __init__(self, folder, model=hashed):
        super().__init__(folder)
        self._embed, self.seen = model, []

    def __call__(self, sentences):
        self.seen += sentences
        return self._embed(sentences)


def embedded(path, texts, model="model"):
    """The texts that weren't in the cache. The vectors must be right either way."""
    embed = Watched(None)
    assert np.array_equal(cached(path, model, embed, texts), hashed(texts))
    return embed.seen


def example(text):
    origin = {"id": "1", "graph": "refund", "case": "1", "by": "reviewer", "created_at": datetime.now(UTC)}
    return Example(label="wrong_item", text=text, live_since=1, **origin)


def entries(path):
    with ZipFile(path) as file:
        return {name: file.read(name) for name in file.namelist()}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "cache" / "vectors.zip"


def test_a_text_is_embedded_once_for_each_model(path):
    assert embedded(path, TEXTS) == ["broken", "lost", "late"]
    assert embedded(path, ["late", "new", "lost"]) == ["new"]
    assert embedded(path, ["late"], model="another") == ["late"]


def test_a_full_cache_drops_its_oldest(path, monkeypatch):
    monkeypatch.setattr("membrane.judges.embedded.vector_cache._MOST", 2)
    embedded(path, TEXTS)
    assert len(entries(path)) == 2
    assert embedded(path, TEXTS) == ["broken"]


def test_damage_to_any_byte_gives_no_wrong_vector_and_is_mended(path):
    embedded(path, TEXTS)
    whole = path.read_bytes()
    for at, byte in enumerate(whole):
        for damaged in (whole[:at], whole[:at] + bytes([byte ^ 0xFF]) + whole[at + 1 :]):
            path.write_bytes(damaged)
            embedded(path, TEXTS)
            assert embedded(path, TEXTS) == []


def test_a_cache_that_cannot_be_written_only_costs_time(path):
    path.parent.touch()
    assert embedded(path, ["lost"]) == embedded(path, ["lost"]) == ["lost"]


def test_it_neither_waits_for_another_writer_nor_writes_over_it(path):
    embedded(path, ["lost"])
    with FileLock(path.with_suffix(".lock")):
        assert embedded(path, ["lost", "late"]) == ["late"]
    assert len(entries(path)) == 1


def test_processes_can_share_it(path):
    code = """
import pathlib, sys, numpy
from membrane.judges.embedded.vector_cache import cached
embed = lambda texts: numpy.array([[float(text)] * 384 for text in texts])
for number in range(100):
    texts = ["0", f"{number}.{sys.argv[2]}"]
    assert (cached(pathlib.Path(sys.argv[1]), "model", embed, texts) == embed(texts)).all()
"""
    processes = [subprocess.Popen([sys.executable, "-c", code, path, str(number)]) for number in range(3)]
    assert [process.wait() for process in processes] == [0, 0, 0]
    assert len(entries(path)) > 2


def test_a_second_run_embeds_only_the_question(tmp_path):
    first, second = Watched(tmp_path), Watched(tmp_path)
    for embed in (first, second):
        EmbeddedJudge(SHIPPED, embed).ask(ASKED)
    assert set(first.seen) > {*CLAUSES.values(), *SHIPPED["other"]}
    assert second.seen == ["Hi."]


def test_no_persons_words_leave_a_trace_in_it(tmp_path):
    taught, copied, written = "Ann's mug broke.", "Bob's pot broke.", "Cy's jug broke."
    examples = SHIPPED | {"wrong_item": [*SHIPPED["wrong_item"], copied]}
    asked = replace(ASKED, sentences=(written,), examples=(example(taught),))
    embed = Watched(tmp_path / "with")
    EmbeddedJudge(examples, embed).ask(asked)
    EmbeddedJudge(SHIPPED, Watched(tmp_path / "without")).ask(ASKED)
    assert {taught, copied, written} <= set(embed.seen)
    assert entries(tmp_path / "with" / "vectors.zip") == entries(tmp_path / "without" / "vectors.zip")


def test_the_real_models_verdicts_are_the_same_with_no_cache_a_cold_one_and_a_warm_one(tmp_path):
    model = MiniLM()
    taught = (example("Ann got a jug, not a mug."),)
    questions = [replace(ASKED, sentences=(mail.text,), examples=taught) for mail in read_mails("dev")[:10]]
    embeds = [lambda texts: model(texts), Watched(tmp_path, model), Watched(tmp_path, model)]
    plain, cold, warm = (list(map(EmbeddedJudge(SHIPPED, embed).ask, questions)) for embed in embeds)
    assert all(verdict.suggestions for verdict in plain)
    assert plain == cold == warm
