import json

import pytest

from membrane.errors import InputError
from membrane.intake.chart_review.records import records
from membrane.state.chart_review.chart import MAX_RECORD

CHINESE, ENGLISH = "主诉：咳嗽。\r\n体温36.5℃", "Temp 37 °C. She “feels fine”.\r\n"


def outcomes(*paths):
    """Each record's text, or why it was refused."""
    found = []
    for entry in records(paths):
        try:
            found.append(entry.read()["text"])
        except InputError as error:
            found.append(f"refused: {error}")
    return found


@pytest.mark.parametrize(
    ("text", "encoding", "setting"),
    [
        (CHINESE, "utf-8", "utf-8"),
        (CHINESE, "utf-16", "utf-8"),
        (CHINESE, "utf-8-sig", "gb18030"),
        (CHINESE, "gbk", "gb18030"),
        (ENGLISH, "cp1252", "cp1252"),
    ],
)
def test_a_record_is_read_as_it_was_saved(tmp_path, text, encoding, setting):
    (path := tmp_path / "NOTE.TXT").write_bytes(text.encode(encoding))
    assert [entry.read() for entry in records([path], setting)] == [{"text": text, "source": str(path)}]


@pytest.mark.parametrize(
    ("name", "data", "why"),
    [
        ("a.txt", b" \n", "It is empty"),
        ("a.txt", "Cough".encode("utf-16-le"), "NUL"),
        ("a.txt", "Кашель три дня".encode("cp1251"), "Save the file as UTF-8"),
        ("a.txt", CHINESE.encode()[:-1], "Save the file as UTF-8"),
        ("a.txt", b"x" * (MAX_RECORD + 1), "longer than"),
        ("a.txt", b"x" * (5 * MAX_RECORD), "longer than"),
        ("a.pdf", b"%PDF", ".txt or .md"),
        ("a.json", b"{", "not JSON"),
        ("a.json", b"[1]", "no FHIR resource"),
        ("a.json", b"[" * 100_000, "nested too deeply"),
        ("a.ndjson", b'{"resourceType": "\xff"}', "not UTF-8"),
        ("a.ndjson", json.dumps({"resourceType": "Patient"}).encode(), "no note"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_refused_with_its_cause_and_the_rest_is_read(tmp_path, name, data, why):
    (tmp_path / name).write_bytes(data)
    (tmp_path / "b.md").write_text("Cough")
    good, bad = sorted(outcomes(tmp_path))
    assert good == "Cough"
    assert why in bad


def test_a_missing_path_and_an_empty_folder_are_refused(tmp_path):
    missing, empty = outcomes(tmp_path / "none.txt", tmp_path)
    assert "can't be read" in missing
    assert "holds no record" in empty


def test_a_folder_is_read_in_depth_once_without_what_describes_it(tmp_path):
    (tmp_path / "ward").mkdir()
    (tmp_path / "ward/loop").symlink_to(tmp_path)
    for name in ("ward/a.txt", "README.md", "LICENSE", ".DS_Store"):
        (tmp_path / name).write_text(name)
    assert outcomes(tmp_path, tmp_path / "ward/a.txt") == ["ward/a.txt"]
