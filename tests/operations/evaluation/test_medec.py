import pytest

from evals.medec import measure, notes, share
from evals.peers.models import ScriptedOpenAI
from membrane.errors import MembraneError
from tests.graphs.chart_review.samples import CLEAN, GRAVE, NONE, UPHELD, fault, faults


def note(name, error="", text=CLEAN):
    return {"Text ID": name, "Text": text, "Error Flag": str(int(bool(error))), "Error Sentence": error}


def served_by(peer):
    return {"MEMBRANE_MODEL": "m", "OPENAI_API_KEY": "unused", "OPENAI_BASE_URL": peer.url}


def test_a_note_is_scored_on_its_flag_and_on_its_first_quote():
    rows = [note("located", "She has never smoked."), note("flagged", "Her cough is better.")]
    rows += [note("false alarm"), note("missed", "Her cough is better."), note("clean")]
    with ScriptedOpenAI() as peer:
        for reply in [faults(fault()), UPHELD] * 3 + [NONE] * 2:
            peer.reply(reply)
        totals = measure(rows, served_by(peer), {}, jobs=1)
    names = ("notes", "faulty", "flag right", "sentence right", "clean, flagged")
    assert [totals[name] for name in names] == [5, 3, 3, 2, 1]
    assert share(3, 5) == "3 of 5, 60.0% (23.1% to 88.2%)"


@pytest.mark.parametrize("text", [CLEAN, GRAVE])
def test_an_outage_is_never_scored_as_the_models_answer(text):
    with ScriptedOpenAI() as peer, pytest.raises(MembraneError, match="Stopped at one"):
        measure([note("one", text=text)], served_by(peer), {"retries": 0}, jobs=1)


def test_another_file_is_refused(tmp_path):
    (path := tmp_path / "other.csv").write_text("Text ID,Text\n1,Words")
    with pytest.raises(ValueError, match="Error Flag"):
        notes(path)
