"""FHIR R4 resources, joined into one record an encounter.

The facts that rules compare with a note are written above it as labelled lines, so that a finding can quote them.
"""

import logging
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, date, datetime
from functools import partial
from typing import Any

from membrane.errors import InputError
from membrane.intake.chart_review.fhir_notes import body, encounter_of
from membrane.intake.chart_review.fhir_values import at, concept, list_at, target, text_at
from membrane.state.base import Json, digest, storable
from membrane.state.chart_review.chart import Known

log = logging.getLogger(__name__)

_NOTES = ("DocumentReference", "Composition")
_KEPT = (*_NOTES, "Patient", "Encounter", "Practitioner", "AllergyIntolerance", "Binary", "Medication")
_INPATIENT = ("IMP", "ACUTE", "NONAC")
_VOID = {"entered-in-error", "refuted", "inactive", "resolved"}


@dataclass(frozen=True)
class _Found:
    resource: Json
    source: str


class Export:
    def __init__(self) -> None:
        self._named: dict[str, Json] = {}
        self._notes: list[_Found] = []
        self._allergies: list[Json] = []
        self._orders: list[_Found] = []
        self._visits = 0
        self._unread: set[str] = set()

    def add(self, resource: object, source: str) -> None:
        waiting: list[tuple[Any, str]] = [(resource, "")]
        if not text_at(resource, "resourceType"):
            raise InputError("It is no FHIR resource: it has no resourceType.")
        while waiting:
            found, url = waiting.pop()
            kind, own = text_at(found, "resourceType"), text_at(found, "id")
            if kind == "Bundle":
                waiting += [(at(e, "resource"), text_at(e, "fullUrl")) for e in reversed(list_at(found, "entry"))]
            elif kind == "MedicationRequest":
                if text_at(found, "status") in ("active", "completed") and not at(found, "doNotPerform"):
                    self._orders.append(_Found(found, source))
            elif kind not in _KEPT:
                self._unread.add(kind[:40])
            else:
                self._visits += kind == "Encounter"
                names = [url, f"{kind}/{own}" * bool(own), f"urn:uuid:{own}" * bool(own)]
                for mark in list_at(found, "identifier"):
                    names += [
                        f"{kind}?identifier={s}{text_at(mark, 'value')}" for s in ("", f"{text_at(mark, 'system')}|")
                    ]
                # Bundles often number their resources from 1, so a file's own come first.
                self._named |= {key: found for name in names if name for key in (name, f"{source}\n{name}")}
                if kind == "AllergyIntolerance":
                    self._allergies.append(found | {"source": source})
                elif kind in _NOTES and text_at(found, "status") != "entered-in-error":
                    self._notes.append(_Found(found, source))

    def encounters(self) -> list[tuple[str, Callable[[], Json]]]:
        """Each one that has a note or an order: its place, and how to read it. A note of no encounter stands alone."""
        allergies, orders = defaultdict(list), defaultdict(list)
        grouped: dict[tuple[str, str], dict[str, _Found]] = defaultdict(dict)
        for allergy in self._allergies:
            allergies[self._whose(at(allergy, "patient"), allergy["source"])].append(allergy)
        for order in self._orders:
            orders[self._encounter(order)].append(order)
        for note in self._notes:
            (name, who), key = self._encounter(note), digest(note.resource)
            grouped[name or text_at(note.resource, "id") or key, who].setdefault(key, note)  # Files may overlap.
        found: list[tuple[str, Callable[[], Json]]] = []
        for name, who in dict.fromkeys([*grouped, *(key for key in orders if key[0])]):
            notes, ordered = list(grouped[name, who].values()), orders[name, who]
            read = partial(self._record, name, notes, allergies[who] if who else [], ordered)
            found.append((f"{[*notes, *ordered][0].source}, encounter {name}", read))
        if unread := sorted(filter(str.isalpha, self._unread)):
            log.warning("These kinds of FHIR resource are not reviewed: %s.", ", ".join(unread[:30]))
        if self._visits > len(found) > 0:
            log.warning("Encounters with no note and no medication order make no case.")
        return found

    def _encounter(self, found: _Found) -> tuple[str, str]:
        """Its name, and whose it is."""
        link = encounter_of(found.resource)
        encounter = self._resolve(link, found.source)
        subject = at(found.resource, "subject") or at(encounter, "subject")
        return text_at(encounter, "id") or target(link), self._whose(subject, found.source)

    def _resolve(self, link: object, source: str) -> Json:
        name = text_at(link, "reference").partition("/_history/")[0]
        names = (name, "/".join(name.split("/")[-2:]))
        return next((self._named[k] for n in names for k in (f"{source}\n{n}", n) if k in self._named), {})

    def _whose(self, link: object, source: str) -> str:
        patient = self._resolve(link, source)
        return digest(patient) if patient else target(link)

    def _record(self, name: str, notes: list[_Found], allergies: list[Json], orders: list[_Found]) -> Json:
        first, source = (notes or orders)[0].resource, (notes or orders)[0].source
        encounter = self._resolve(encounter_of(first), source)
        patient = self._resolve(at(first, "subject") or at(encounter, "subject"), source)
        period = at(encounter, "period") or at(first, "context", "period")
        start, end = text_at(period, "start"), text_at(period, "end")
        notes = sorted(
            notes, key=lambda note: _instant(text_at(note.resource, "date")) or datetime.min.replace(tzinfo=UTC)
        )
        until = end or (text_at(notes[-1].resource, "date") if notes else "") or start
        # A newer note that says it replaces another is the only one of the two that counts.
        replaced = [
            self._resolve(at(link, "target"), note.source)
            for note in notes
            for link in list_at(note.resource, "relatesTo")
            if text_at(link, "code") == "replaces"
        ]
        gone = set(map(id, replaced))
        current = [note for note in notes if id(note.resource) not in gone]
        texts = [(note, body(note.resource, partial(self._resolve, source=note.source))) for note in current]
        bodies = [(note, text) for note, text in texts if text]
        if notes and not bodies:
            raise InputError("None of its notes is there as text. PDFs, images and links to a server are not read.")
        gaps = {
            "The encounter has no note.": not notes,
            "A note is not there as text, and was not read.": len(bodies) < len(current),
            "The Patient resource was not given, so the note was not checked against it.": not patient,
        }
        known = Known.model_validate(
            {
                "birth_date": _day(text_at(patient, "birthDate")),
                "sex": sex if (sex := text_at(patient, "gender")) in ("female", "male") else None,
                "start": _day(start),
                "end": _day(end),
                "authors": tuple(dict.fromkeys(author for note, _ in bodies for author in self._authors(note))),
                "allergies": tuple(dict.fromkeys(_known_allergies(allergies, until))),
            }
        )
        inpatient = text_at(encounter, "class", "code") in _INPATIENT
        parts = [
            _lines(
                ("Patient sex", known.sex or ""),
                ("Date of birth", str(known.birth_date or "")),
                ("Admitted" if inpatient else "Encounter start", _shown(start, start)),
                ("Discharged" if inpatient else "Encounter end", _shown(end, start)),
                ("Recorded allergies", "; ".join(known.allergies)),
            )
        ]
        for note, text in bodies:
            head = _lines(
                ("Note type", concept(at(note.resource, "type")) or "not given"),
                ("Written", _shown(text_at(note.resource, "date"), start)),
                ("Author", "; ".join(self._authors(note))),
            )
            parts.append(f"{head}\n{text}\n")
        parts.append(_lines(("Medication orders", "; ".join(dict.fromkeys(self._drugs(orders))))))
        text = "\n".join(filter(None, parts))
        left_out = [gap for gap, holds in gaps.items() if holds]
        return {"id": storable(name), "text": text, "source": source, "known": known.plain(), "left_out": left_out}

    def _authors(self, note: _Found) -> Iterator[str]:
        for link in [*list_at(note.resource, "author"), *filter(None, [at(note.resource, "authenticator")])]:
            name = at(self._resolve(link, note.source), "name", 0)
            spelt = f"{text_at(name, 'given', 0)} {text_at(name, 'family')}".strip()
            yield text_at(link, "display") or text_at(name, "text") or spelt or target(link) or "not named"

    def _drugs(self, orders: list[_Found]) -> Iterator[str]:
        for order in orders:
            link = at(order.resource, "medicationReference")
            contained = {f"#{text_at(inner, 'id')}": inner for inner in list_at(order.resource, "contained")}
            medication = contained.get(text_at(link, "reference")) or self._resolve(link, order.source)
            name = concept(at(order.resource, "medicationCodeableConcept")) or concept(at(medication, "code"))
            if name := name or text_at(order.resource, "medicationReference", "display"):
                yield name


def _known_allergies(allergies: list[Json], until: str) -> Iterator[str]:
    for allergy in allergies:
        states = {text_at(allergy, key, "coding", 0, "code") for key in ("clinicalStatus", "verificationStatus")}
        recorded = text_at(allergy, "recordedDate") or text_at(allergy, "onsetDateTime")
        first, second = _instant(recorded), _instant(until)
        later = first > second if first and second else bool(until) and recorded[:10] > until[:10]
        if not (states & _VOID or later):
            substances = (at(reaction, "substance") for reaction in list_at(allergy, "reaction"))
            yield from filter(None, map(concept, [at(allergy, "code"), *substances]))


def _lines(*facts: tuple[str, str]) -> str:
    return "".join(f"{label}: {' '.join(storable(value).split())}\n" for label, value in facts if value)


def _day(value: str) -> date | None:
    with suppress(ValueError):
        return date.fromisoformat(value[:10])
    return None


def _instant(value: str) -> datetime | None:
    with suppress(ValueError):
        moment = datetime.fromisoformat(value)
        return moment if moment.tzinfo and 1 < moment.year < 9999 else None
    return None


def _shown(value: str, start: str) -> str:
    """On the clock of the encounter's start, so that the times of one record can be compared as they are written."""
    if moment := _instant(value):
        return f"{moment.astimezone((_instant(start) or moment).tzinfo):%Y-%m-%d %H:%M}"
    return value[:10]
