"""What each kind of document must hold."""

import re
from collections.abc import Iterator
from itertools import pairwise

from membrane.policy.chart_review.checks.identity import identity
from membrane.policy.chart_review.checks.narrative import told
from membrane.policy.chart_review.checks.record import Fault, Record
from membrane.policy.chart_review.checks.words import fold, has_content, lexicon
from membrane.state.chart_review.chart import Document, Section, Span

_BLANK = re.compile(
    r"[\W_]*(?:tb[dc]|todo|to be (?:completed|added|dictated)|(?:left )?blank|(?:signature )?pending|待补充?"
    r"|未填写?)?[\W_]*"
)
_UNSIGNED = re.compile(
    r"[\W_]*(?:unsigned|not|none|n/a|missing|awaiting|date)\b|[\W_]*(?:[待未][签审]|[无缺空](?!\w))|[\W_0-9年月日时分]*$"
)
_DEGREE = r"m\.?d|d\.?o|[af]?np(?:-c)?|aprn|pa(?:-c)?|rn|cnm|mbbs|mbchb|frcs|mrcp|pgy-? ?[0-9]|fy[12]|[sc]t[1-8]|sho"
_POST = "consultant|registrar|resident|attending|surgeon|physician|hospitalist"
_SIGN_OFF = re.compile(
    rf"^[ _-]*(?:dr[. ][^\n:]{{1,60}}|[^\n:]{{1,50}}[, (](?:{_DEGREE}|{_POST})\b[^\n:]{{0,40}}"
    r"|[^\n:,。]{0,8}医[师生][^\n:,。]{0,8})(?:[0-9]:[0-9]{2}[^\n:]{0,6})?$|[。 ]医[师生][^\n:,。]{1,3} *$"
    r"|^ *(?:yours|sincerely|(?:kind |best )?regards)[a-z ]{0,12},? *\n+ *[a-z]",
    re.M,
)
# A line that names a doctor and has one of these is a sentence about them, or a label with no name.
_SENTENCE = re.compile(
    r"\b(?:will|with|to|was|is|has|by|aware|informed|notified|agrees?|follow|see|call|per)\b|[已请遵]|汇报"
    r"|指示|会诊|查房|同意|^[ _-]*(?:经治|主治|住院|主管|记录)?医[师生](?:签[名字])?[ _]*$"
)
_FOOT = 3  # Lines at the end of a document in which a bare name is a signature.
_HEADER = 300  # Characters.
_UNNAMED = re.compile(r"(?<![a-z])(?:allerg|nkda|nka(?![a-z]))|过敏")


def faults(record: Record) -> Iterator[Fault]:
    everywhere = {entry.name for entry in record.fields if _filled(record, entry)}
    stated = identity(record)
    everywhere |= {"age"} if stated.years or stated.months or record.known.birth_date else set()
    everywhere |= {"sex"} if stated.sexes or record.known.sex else set()
    everywhere &= record.roles.get("record_wide", frozenset())
    for document in record.documents:
        needs = () if _only_a_header(record, document) else record.kind(document).requires
        present, kind = everywhere | _present(record, document), _called(record, document)
        unmet = [options for options in (need.split("|") for need in needs) if not present.intersection(options)]
        labelled = {entry.name for entry in document.fields} & record.roles.get("never_blank", frozenset())
        filled = {entry.name for entry in document.fields if _filled(record, entry)}
        for options in [*unmet, *([name] for name in sorted(labelled.difference(filled, everywhere, *unmet)))]:
            rule = "missing_field" if options[0] in record.pack.fields else "missing_section"
            blank = [part for part in (*document.sections, *document.fields) if part.name in options]
            yield Fault(
                "missing_signature" if options[0] == "signature" else rule,
                (record.head(document), *(Span(start=part.start, end=part.body) for part in blank[:1])),
                {"kind": kind, "what": record.label(options[0])},
                looked_in=f"{kind} ({document.start}–{document.end})",
            )


def _only_a_header(record: Record, document: Document) -> bool:
    """ "Progress notes", with the patient's details under it and then the notes themselves."""
    details = any(entry.name in record.roles.get("record_wide", ()) for entry in document.fields)
    short = document.end - document.start <= _HEADER and document.end < len(record.text)
    return record.kind(document).daily and details and short and not document.dated


def _called(record: Record, document: Document) -> str:
    """By its own title, since an outpatient's history and physical is no admission note."""
    title = record.said(document.title) if document.title else ""
    terms = lexicon({document.kind: record.kind(document).titles}).find(fold(title))
    return next((title[start:end] for start, end, _ in terms), record.called(document.kind))


def _present(record: Record, document: Document) -> set[str]:
    names = {part.name for part in (*document.sections, *document.fields) if _filled(record, part)}
    for inner, outer in pairwise(reversed(document.sections)):
        # "Physical examination" may hold nothing but "Vital signs", and one heading may have several names.
        nested = inner.start == outer.end and inner.name in record.roles.get("nested", ())
        if nested or (inner.start == outer.start and inner.name in names):
            names.add(outer.name)
    names |= told(record, document).keys()
    # A line for the signature that is left blank outweighs a typed name.
    blank = any(entry.name == "signature" for entry in document.fields)
    if record.known.authors or (not blank and _signed_off(record, document)):
        names.add("signature")
    if document.dated or (not record.kind(document).daily and record.stamps_in(document.start, document.end)):
        names.add("date")
    if _UNNAMED.search(record.folded, document.start, document.end) and not any(
        section.name == "allergies" for section in document.sections
    ):
        names.add("allergies")
    return names


def _filled(record: Record, part: Section) -> bool:
    end = part.end
    if part.name in record.pack.sections:  # A signature under the last heading is not its content.
        line = re.compile(r"[^\W_]").search(record.folded, part.body, end)
        entry = record.field_at(line.start()) if line else None
        end = entry.start if entry and entry.name == "signature" else end
    body = record.folded[part.body : end][:200]
    blank = _BLANK.fullmatch(body) or (part.name == "signature" and _UNSIGNED.match(body))
    return has_content(record.folded, part.body, end) and not blank


def _signed_off(record: Record, document: Document) -> bool:
    start = max(document.title.end if document.title else document.start, document.end - 400)
    lines = [line for line in re.compile(r"[^\n]+").finditer(record.folded, start, document.end) if line[0].strip()]
    foot = max([lines[-_FOOT:][0].start() if lines else start, *(section.body for section in document.sections)])
    last = lines[-1].start() if lines else start
    named = (entry for entry in document.fields if entry.name in ("author", "surgeon") and _filled(record, entry))
    # In a short note the header is among the last lines too, but something is written below it.
    if any(entry.start >= last or (entry.start >= foot and _only_fields(record, entry, document)) for entry in named):
        return True
    return any(not _SENTENCE.search(line[0]) for line in _SIGN_OFF.finditer(record.folded, foot, document.end))


def _only_fields(record: Record, entry: Section, document: Document) -> bool:
    below = re.compile(r"[^\W_][^\n]*").finditer(record.folded, entry.end, document.end)
    return all(record.field_at(line.start()) or line[0][0].isdigit() for line in below)
