"""A drug against a recorded allergy, by class."""

import re
from collections.abc import Iterator
from itertools import chain, islice

from membrane.policy.chart_review.checks.cues import cue
from membrane.policy.chart_review.checks.mentions import Sense, sense
from membrane.policy.chart_review.checks.phrases import AMOUNT
from membrane.policy.chart_review.checks.record import Fault, Place, Record
from membrane.policy.chart_review.checks.times import hours_between
from membrane.policy.chart_review.checks.words import HAN, Lexicon, Term, fold, lexicon

_NONE = cue(
    r"nkda|nka|no (?:known )?(?:drug |medication )?allerg(?:y|ies)(?! to)|denies (?:any )?(?:drug )?allergies(?! to)",
    "(?:否认|无)(?:食物[、及和或]?)?(?:药物)(?:[、及和或]?食物)?过敏",
)
_BUT = cue("except|other|besides|apart|aside", "除|其[他它余]")
_ITEM = re.compile(rf"(?:^|[,;\n、:])[ -]*([a-z]{{5,30}}|[{HAN}]{{3,10}}?(?=过敏|[(,;、。]))")
_TOLD = re.compile(rf"allerg(?:y|ic) to ([a-z]{{5,30}})|对[“\"]?([{HAN}]{{2,10}})[”\"]?过敏")
_DRUG_LIKE = re.compile(r"(?:in|ol|ide|[^c]ine|one|ate|am|an|il|ole|ab|ib|em|ir)$")
_MOST_UNLISTED = 50


def faults(record: Record) -> Iterator[Fault]:
    classes = record.pack.drugs
    drugs = lexicon({name: drug.names for name, drug in classes.items()})
    terms = list(drugs.find(record.folded))
    senses = [(term, sense(record, term)) for term in sorted([*terms, *_unlisted(record, drugs)])]
    allergens: dict[str, Term | None] = {}
    for term in (term for term, meaning in senses if meaning is Sense.ALLERGEN):
        allergens |= {key: term for key in term.keys if key not in allergens}
    for term in drugs.find(fold("\n".join(record.known.allergies))):
        allergens |= {key: None for key in term.keys if key not in allergens}
    seen = set()
    for term, meaning in senses:
        related = [other for key in term.keys if key in classes for other in classes[key].related]
        key = next((key for key in (*term.keys, *related) if key in allergens), None)
        if key is None or not _counts(record, term, meaning, allergen := allergens[key]):
            continue
        if (once := (key, term.keys, record.document_at(term.start).start)) not in seen:
            seen.add(once)
            yield Fault(
                "allergy_conflict" if key in term.keys else "allergy_cross_reaction",
                (*([record.sentence(allergen)] if allergen else []), record.sentence(term)),
                {"drug": record.said(term), "allergen": record.said(allergen) if allergen else key},
            )
    yield from _denied(record, [term for term in allergens.values() if term and term.keys[0] in classes])


def _counts(record: Record, use: Term, meaning: Sense, allergen: Term | None) -> bool:
    """A drug that was given before the allergy was known is how it became known."""
    if not allergen:
        return meaning is Sense.USE
    recorded, given = record.document_at(allergen.start), record.document_at(use.start)
    # What an admission note says of the past was so before any note of the stay, whenever it was written.
    if recorded is given or (recorded.kind == "admission" and recorded.start < given.start and meaning is Sense.USE):
        return meaning is Sense.USE
    first, second = record.written(recorded), record.written(given)
    later = hours_between(second, first) <= 0 if first and second else recorded.start < given.start
    return later and meaning in (Sense.USE, Sense.USE_AND_REACTION)


def _unlisted(record: Record, drugs: Lexicon) -> Iterator[Term]:
    """An allergen that no pack lists still conflicts with a dose of itself."""
    lists = (part for part in (*record.sections, *record.fields) if part.name in ("allergies", "allergy_list"))
    listed = (item[1] for part in lists for item in _ITEM.finditer(record.folded[part.body : part.end]))
    items = chain(listed, (item[1] or item[2] for item in _TOLD.finditer(record.folded)))
    words = [word for word in islice(items, _MOST_UNLISTED) if not any(drugs.find(word))]
    for term in Lexicon((word, [word]) for word in words).find(record.folded):
        named = _DRUG_LIKE.search(term.keys[0]) and record.plays("orders", term.start)
        if (
            named
            or re.compile(f"(?:片|胶囊)?{AMOUNT}").match(record.folded, term.end)
            or sense(record, term) is Sense.ALLERGEN
        ):
            yield term


def _denied(record: Record, allergens: list[Term]) -> Iterator[Fault]:
    """ "No known allergies", once one has been recorded."""
    if not allergens:
        return
    allergen = min(allergens)
    for match in _NONE.finditer(record.folded, record.document_at(allergen.start).start):
        denial: Place = Term(*match.span(), ())
        if record.sentence(denial) != record.sentence(allergen) and not _BUT.search("".join(record.around(denial))):
            places = (record.sentence(allergen), record.sentence(denial))
            yield Fault("allergy_denied", places, {"allergen": record.said(allergen)})
            return
