import base64
import copy
import json

import pytest

from membrane.errors import InputError
from membrane.intake.chart_review.records import records
from membrane.state.chart_review.chart import Known
from tests.policy.chart_review.checks.samples import found

WHO, VISIT = {"reference": "Patient/p"}, {"reference": "Encounter/e"}
PATIENT = {"resourceType": "Patient", "id": "p", "gender": "male", "birthDate": "1960-05-01"}
ENCOUNTER = {
    "resourceType": "Encounter",
    "id": "e",
    "subject": WHO,
    "period": {"start": "2026-10-02T08:00:00+08:00", "end": "2026-10-02T01:00:00Z"},
}
ALLERGY = {"resourceType": "AllergyIntolerance", "patient": WHO, "code": {"text": "Penicillin"}}
ORDER = {
    "resourceType": "MedicationRequest",
    "status": "active",
    "subject": WHO,
    "encounter": VISIT,
    "medicationCodeableConcept": {"coding": [{"display": "Amoxicillin 500 MG Oral Capsule"}]},
}
CONTAINED = {
    "medicationCodeableConcept": None,
    "medicationReference": {"reference": "#m"},
    "contained": [{"resourceType": "Medication", "id": "m", "code": {"text": "Amoxicillin"}}],
}
COMPOSITION = {
    "resourceType": "Composition",
    "subject": WHO,
    "encounter": VISIT,
    "section": [{"title": "Plan", "text": {"div": "<div><p>Rest &amp; fluids</p></div>"}}],
}


def attachment(text, kind="text/plain", encoding="utf-8"):
    return {"contentType": kind, "data": base64.b64encode(text.encode(encoding)).decode()}


def note(text="Cough.", *, attached=None, **more):
    return {
        "resourceType": "DocumentReference",
        "subject": WHO,
        "author": [{"display": "Dr A"}],
        "context": {"encounter": [VISIT]},
        "content": [{"attachment": attached or attachment(text)}],
    } | more


def bundle(*resources):
    return json.dumps({"resourceType": "Bundle", "entry": [{"resource": each} for each in resources]})


@pytest.fixture
def read(tmp_path):
    def read(*resources):
        (path := tmp_path / "bundle.json").write_text(bundle(*resources))
        return [entry.read() for entry in records([path])]

    return read


def test_an_encounter_is_one_record_with_its_facts_and_its_notes_in_order(read):
    later, earlier = note("Second.", date="2026-10-02T00:50:00Z"), note("First.", date="2026-10-02T00:10:00Z")
    other = note("Elsewhere.", context={"encounter": [{"reference": "Encounter/f"}]})
    first, second = read(later, earlier, other, PATIENT, ENCOUNTER)
    assert (first["id"], second["id"]) == ("e", "f")
    assert first["text"].index("First.") < first["text"].index("Second.")
    assert "Encounter start: 2026-10-02 08:00\nEncounter end: 2026-10-02 09:00" in first["text"]
    assert Known.model_validate(first["known"]).sex == "male"


def test_bulk_files_are_joined_and_a_bad_line_costs_only_itself(tmp_path):
    (tmp_path / "DocumentReference.ndjson").write_text(f"{{oops\n\n{json.dumps(note())}\r\n", encoding="utf-8-sig")
    (tmp_path / "Patient.ndjson").write_text(json.dumps(PATIENT))
    bad, good = records([tmp_path])
    assert bad.place.endswith("line 1")
    assert "Date of birth: 1960-05-01" in good.read()["text"]


def test_bundles_that_share_ids_keep_their_own_patients(tmp_path):
    for sex in ("female", "male"):
        (tmp_path / f"{sex}.json").write_text(bundle(PATIENT | {"gender": sex}, ENCOUNTER, note(sex)))
    assert [entry.read()["known"]["sex"] for entry in records([tmp_path])] == ["female", "male"]


def test_the_same_note_in_two_patients_bundles_is_read_for_each(tmp_path):
    for sex in ("female", "male"):
        (tmp_path / f"{sex}.json").write_text(bundle(PATIENT | {"gender": sex}, ENCOUNTER, note()))
    assert len(list(records([tmp_path]))) == 2


@pytest.mark.parametrize(
    ("allergy", "order", "clashes"),
    [
        ({}, {}, 1),
        ({"verificationStatus": {"coding": [{"code": "refuted"}]}}, {}, 0),
        ({"recordedDate": "2026-11-01"}, {}, 0),
        ({"patient": {"reference": "Patient/q"}}, {}, 0),
        ({"code": {"text": "Drug allergy"}, "reaction": [{"substance": {"text": "Penicillin"}}]}, {}, 1),
        ({}, CONTAINED, 1),
        ({}, {"status": "cancelled"}, 0),
        ({}, {"encounter": {"reference": "Encounter/f"}}, 0),
    ],
)
def test_an_order_is_checked_against_the_allergies_that_held_then(read, allergy, order, clashes):
    form, *_ = read(PATIENT, ENCOUNTER, ALLERGY | allergy, ORDER | order, note())
    assert len(found("allergy_conflict", form["text"], **form["known"])) == clashes


@pytest.mark.parametrize(
    ("resources", "text"),
    [
        ([COMPOSITION], "# Plan\nRest & fluids"),
        ([note(attached=attachment("<p>Plan: <b>rest</b></p>", "text/html"))], "Plan: rest"),
        ([note(attached=attachment("咳嗽", "text/plain; charset=GBK", "gbk"))], "咳嗽"),
        ([note(attached={"url": "Binary/b"}), {"resourceType": "Binary", "id": "b"} | attachment("Rest")], "Rest"),
    ],
)
def test_a_note_may_come_in_several_forms(read, resources, text):
    assert text in read(*resources)[0]["text"]


def test_an_order_is_checked_even_with_no_note(read):
    (form,) = read(PATIENT, ENCOUNTER, ALLERGY, ORDER)
    assert (len(found("allergy_conflict", form["text"])), form["left_out"]) == (1, ["The encounter has no note."])


def test_what_is_not_read_is_named(read, caplog):
    scan = note(attached=attachment("%PDF", "application/pdf"))
    assert read(PATIENT, note())[0]["left_out"] == []
    assert "not there as text" in read(PATIENT, note(), scan, {"resourceType": "Observation"})[0]["left_out"][0]
    assert "not reviewed: Observation" in caplog.text


def test_a_replaced_or_mistaken_note_is_left_out(read):
    newer = note("New.", relatesTo=[{"code": "replaces", "target": {"reference": "DocumentReference/1"}}])
    (form,) = read(note("Old.", id="1"), newer, note("Wrong.", status="entered-in-error"))
    assert [word in form["text"] for word in ("Old.", "New.", "Wrong.")] == [False, True, False]


@pytest.mark.parametrize(
    ("attached", "why"),
    [
        (attachment("%PDF", "application/pdf"), "PDFs"),
        ({"url": "https://example.com/note"}, "links to a server"),
        ({"contentType": "text/plain", "data": "!!"}, "not base64"),
        (attachment("x", "text/plain; charset=nonsense"), "charset"),
        (attachment("<p " + " ".join(f"a{n}=1" for n in range(300)) + ">", "text/html"), "too tangled"),
    ],
)
def test_a_note_that_cannot_be_read_is_refused_with_its_cause(read, attached, why):
    with pytest.raises(InputError, match=why):
        read(note(attached=attached))


def places(value, path=()):
    inner = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    for key, each in inner:
        yield (*path, key)
        yield from places(each, (*path, key))


@pytest.mark.parametrize("odd", [None, 7, "", " ", "\ud800\x00", [[]], {"x": 1}], ids=ascii)
def test_any_part_may_have_the_wrong_shape(read, odd):
    whole = json.loads(json.dumps([PATIENT, ENCOUNTER, ALLERGY, ORDER, COMPOSITION, note(date="2026-10-02T01:00:00Z")]))
    for *way, last in places(whole):
        part = resources = copy.deepcopy(whole)
        for step in way:
            part = part[step]
        part[last] = odd
        try:
            forms = read(*resources)
        except InputError:
            continue
        assert json.dumps(forms, ensure_ascii=False).encode()
