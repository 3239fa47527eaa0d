import base64
import json
import re
from html import unescape
from pathlib import Path

import pytest

from evals.peers.models import ScriptedOpenAI
from membrane.cli.demo import SAMPLE
from tests.graphs.chart_review.samples import CLEAN, GRAVE, NONE, UPHELD, fault, faults


@pytest.fixture
def review(membrane):
    def review(options=("--json",), **records):
        for name, text in records.items():
            Path(f"{name}.txt").write_bytes(text.encode())
        return membrane("run", "chart_review", *(f"{name}.txt" for name in records), *options)

    return review


@pytest.fixture
def local_model(monkeypatch):
    with ScriptedOpenAI() as peer:
        for name, value in {"MEMBRANE_MODEL": "m", "OPENAI_API_KEY": "unused", "OPENAI_BASE_URL": peer.url}.items():
            monkeypatch.setenv(name, value)
        yield peer


def test_each_case_has_its_source_and_findings(membrane):
    paths = sorted((SAMPLE / "charts").iterdir())
    result = membrane("run", "chart_review", *paths, "--json")
    assert (result.status, [line["source"] for line in result.lines]) == (0, [str(path) for path in paths])
    assert [(line["result"]["language"], line["findings"][0]["rule"]) for line in result.lines] == [
        ("zh", "laterality"),
        ("en", "allergy_conflict"),
    ]
    for line, path in zip(result.lines, paths, strict=True):
        for finding in line["findings"]:
            assert (finding["severity"] in ("low", "medium", "high"), bool(finding["suggestion"])) == (True, True)
            assert finding["quotes"] == [path.read_text("utf-8")[a:b] for a, b in finding["offsets"]] != []
    assert membrane("run", "chart_review", *paths, "--json").lines == result.lines


def test_offsets_are_into_the_file_as_it_was_saved(review):
    text = f"\n  🩺 {GRAVE}".replace("\n", "\r\n")
    finding = review(windows=text).lines[0]["findings"][0]
    assert finding["quotes"] == [text[a:b] for a, b in finding["offsets"]]


def test_a_gbk_file_is_read_once_the_setting_that_its_refusal_names_is_given(membrane, small_shop):
    Path("a.txt").write_bytes("主诉：左膝疼痛。\n诊断：右膝骨关节炎".encode("gbk"))
    assert 'encoding = "gb18030"' in membrane("run", "chart_review", "a.txt").err
    small_shop.configure(chart_review={"encoding": "gb18030"})
    (line,) = membrane("run", "chart_review", "a.txt", "--json").lines
    assert line["findings"][0]["rule"] == "laterality"


def test_a_fhir_note_is_a_case(membrane):
    attachment = {"contentType": "text/plain", "data": base64.b64encode(GRAVE.encode()).decode()}
    note = {"resourceType": "DocumentReference", "id": "n1", "content": [{"attachment": attachment}]}
    Path("notes.ndjson").write_text(json.dumps(note))
    (line,) = membrane("run", "chart_review", "notes.ndjson", "--json").lines
    assert (line["source"], line["findings"][0]["rule"]) == ("notes.ndjson", "allergy_conflict")
    assert "The Patient resource was not given" in line["result"]["gaps"][0]


def test_a_bad_file_is_refused_and_the_rest_still_run(review):
    result = review(empty=" ", clean=CLEAN)
    assert (result.status, "empty.txt: It is empty." in result.err) == (1, True)
    assert [(line["source"], line["status"], line["findings"]) for line in result.lines] == [
        ("clean.txt", "completed", [])
    ]


def test_a_change_of_rules_brings_back_only_the_records_that_it_bears_on(review, small_shop):
    before = review(clean=CLEAN, grave=GRAVE).lines
    Path("ours.toml").write_text('name = "ours"\n[rules.impossible_vital]\nenabled = false\n')
    small_shop.configure(chart_review={"packs": ["general", "china", "ours.toml"]})
    clean, grave = review(clean=CLEAN, grave=GRAVE).lines
    assert (clean, [finding["rule"] for finding in grave["findings"]]) == (before[0], ["allergy_conflict"])


def test_a_batch_gets_a_summary_by_rule(review):
    result = review(options=(), a=GRAVE, b="Vitals: HR 800 bpm.", c=CLEAN)
    (page,) = Path("reports").glob("batch-*.html")
    summary = json.loads(page.with_suffix(".json").read_text())
    assert page.name in result.out
    assert [(row["rule"], row["records"]) for row in summary["rules"]] == [
        ("allergy_conflict", 1),
        ("impossible_vital", 2),
    ]
    assert [(page.parent / link).exists() for link in re.findall('href="(.*?)"', page.read_text())] == [True] * 3


def test_a_report_holds_the_whole_record_as_text_and_needs_no_other_file(review, local_model):
    markup = "<script>alert(1)</script><img src=x> & {{ 7 * 7 }}"
    local_model.reply(faults(fault(markup, check="omission", message=markup, suggestion=markup)))
    for reply in (UPHELD, NONE):
        local_model.reply(reply)
    text = f"{GRAVE}{markup}\n"
    line, _ = review(**{"a&lt;b": text, "clean": CLEAN}).lines
    page = Path(line["result"]["report"]).read_text()
    assert "omission" in page and "model_omission" not in page
    assert not re.search(r"""<(script|img|link)|href="[^#]|url\(""", page)
    assert unescape(re.sub("<.*?>", "", re.search('(?s)<section id="record".*</section>', page)[0])) == text
    assert set(re.findall('href="#(.*?)"', page)) <= set(re.findall('id="(.*?)"', page))
    assert "a&amp;lt;b" in next(Path("reports").glob("batch-*.html")).read_text()


def test_decisions_give_each_rule_and_prompt_its_precision(membrane, review, local_model):
    assert "No findings yet" in membrane("precision").out
    for reply in (faults(fault()), UPHELD, NONE):
        local_model.reply(reply)
    one, two = (line["case"] for line in review(a=GRAVE, b=f"{GRAVE}Again.").lines)
    assert "model_contradiction" in membrane("show", one).out
    refused = membrane("inbox", "edit", one, "--set", "9=confirm")
    assert (refused.status, "There is no finding '9'" in refused.err) == (1, True)
    membrane("inbox", "edit", one, "--set", "1=dismiss", "--set", "2.severity=low")
    membrane("inbox", "edit", two, "--set", "1=confirm")
    assert {row["rule"]: (bool(row["prompt"]), row["precision"]) for row in membrane("precision", "--json").lines} == {
        "allergy_conflict": (False, 0.5),
        "model_contradiction": (True, 1),
        "impossible_vital": (False, None),
    }
    assert "50%" in membrane("precision").out
    assert sorted(row["label"] for row in membrane("examples", "list", "--json").lines) == [
        "false_alarm",
        *["real_fault"] * 2,
    ]


def test_reviews_replay_the_same_until_the_rules_change(membrane, review, small_shop, local_model):
    small_shop.configure(models={"retries": 0})
    for reply in (faults(fault(), fault("An invention.")), UPHELD, NONE, NONE):
        local_model.reply(reply)
    local_model.fail(500)
    one, _, two, _ = (line["case"] for line in review(a=GRAVE, b=CLEAN, c=f"{GRAVE}c", d=f"{GRAVE}d").lines)
    membrane("inbox", "edit", one, "--set", "2.severity=low")
    membrane("inbox", "edit", one, "--set", "all=confirm")
    membrane("inbox", "reject", two)
    reports = {path: path.stat().st_mtime_ns for path in Path("reports").iterdir()}
    same = membrane("replay", "--check")
    assert (same.status, "Decisions: 7. Changed: 0." in same.err) == (0, True), same.out
    assert (len(local_model.requests), {path: path.stat().st_mtime_ns for path in reports}) == (5, reports)

    Path("ours.toml").write_text('name = "ours"\n[rules.allergy_conflict]\nseverity = "low"\n')
    small_shop.configure(chart_review={"packs": ["general", "ours.toml"]})
    assert membrane("replay", "--check", one).status == 1


def test_a_remote_model_is_withheld_with_a_word_on_how_to_allow_it(review, membrane, local_model, monkeypatch):
    monkeypatch.setattr("membrane.tools.connectors.LOOPBACK", ())  # So the test's own server counts as remote.
    result = review(grave=GRAVE)
    assert (result.status, 'allow_remote_model = ["chart_review"]' in result.err) == (0, True)
    assert (membrane("replay", "--model", "m", "--check").status, local_model.requests) == (0, [])
