"""What a sentence means by naming a drug."""

import re
from enum import Enum, auto
from typing import NamedTuple

from membrane.policy.chart_review.checks import phrases
from membrane.policy.chart_review.checks.cues import DENIAL, PAST, clause_after, clause_before, of_a_relative
from membrane.policy.chart_review.checks.record import Place, Record
from membrane.policy.chart_review.checks.words import HAN, has_content


class Sense(Enum):
    ALLERGEN = auto()
    USE = auto()
    USE_AND_REACTION = auto()  # Perhaps only the story of the allergy.
    OTHER = auto()


class _Said(NamedTuple):
    before: str
    after: str
    cues: list[re.Match[str]]  # Those before the drug.
    last: str | None  # The kind of the last of them.
    since: str  # What stands between it and the drug.
    dosed: bool
    ordered: bool  # A dose, a route or "was given" follows.


_BULLET = re.compile(r" *(?:[-•·|]|[0-9]{1,2}[.、)])")
_OTHER_LABEL = re.compile(
    r"\n *(?![^:\n]*(?:drug|medic|allerg|food|other|reaction|(?<!用)药|其他))[^:\n]{1,30}:[^\n]*$"
)
_OTHER_LIST = re.compile(r"\n *(?![^\n]*(?:drug|allerg|reaction|过敏))[^\W\d][^\n]*\n+ *(?:[-•·]|[0-9]{1,2}[.、)])")
_NONE = re.compile(r"[\W_]*(?:nkda|nka|nil|none|no known (?:drug )?allergies|无|否认)(?: known| reported)? *[.。\n]")
_LONGEST_LIST = 2000


def sense(record: Record, drug: Place) -> Sense:
    before, after = record.around(drug)
    section, dosed = record.section_at(drug.start), bool(phrases.DOSE.match(record.folded, drug.end))
    relative = not (dosed and record.plays("orders", drug.start)) and of_a_relative(clause_before(before), after)
    if relative or (section and section.name == "family_history"):
        return Sense.OTHER
    cues = list(phrases.CUES.finditer(before))
    last, since = (cues[-1].lastgroup, before[cues[-1].end() :]) if cues else (None, "")
    said = _Said(before, after, cues, last, since, dosed, ordered=dosed or bool(phrases.THEN_GIVEN.match(after)))
    return _as_an_allergen(record, drug, said) or _as_a_medicine(record, drug, said)


def _as_an_allergen(record: Record, drug: Place, said: _Said) -> Sense | None:
    """None, if the sentence is not about an allergy to it."""
    before, after, cues, last, since, dosed, ordered = said
    if not dosed and (told := phrases.THEN_ALLERGY.match(after)):
        # The answer to "Penicillin allergy?" is in the next sentence.
        rest = record.folded[drug.end + told.end() : drug.end + told.end() + 20].partition("\n")[0]
        return _allergen(re.split(f"(?<=[{HAN}]) ", _governing(before))[-1], rest)
    section = record.section_at(drug.start)
    heads = section and not has_content(record.folded, section.body, drug.start)
    reacted = phrases.REACTION.search(_story(f"{before} {after}".replace("allerg", "", 1)))
    if _in_allergy_list(record, drug) and (reacted or heads or not (dosed or last == "give")):
        fine = phrases.TOLERATED.search(f"{clause_before(before)} {re.split('[(:-]', clause_after(after))[0]}")
        return Sense.OTHER if fine or re.match("[ (:-]*tolerat", after) else _allergen(_governing(before), after)
    if last == "allergic" and not (dosed or re.search(r"\b(?:so|for|was|on)\b", since) or (ordered and "," in since)):
        return _allergen(clause_before(before[: cues[-1].start()]) + before[cues[-1].start() :], after)
    return None


def _as_a_medicine(record: Record, drug: Place, said: _Said) -> Sense:
    """A drug that is merely named, as in a culture's report, is not in use."""
    before, after, cues, last, since, _, ordered = said
    given = last == "give" and not phrases.REASON.search(since.replace("as needed", ""))
    ended = phrases.ALL_WITHHELD.match(after) or phrases.ENDED.match(after) or _listed_to_stop(record, drug)
    if (ended and not given) or _withheld(before, cues, ordered) or phrases.THEN_WITHHELD.search(clause_after(after)):
        return Sense.OTHER
    in_orders = record.plays("orders", drug.start)
    if in_orders and (ordered or given):
        return Sense.USE
    topic = phrases.TOPIC.search(before) or phrases.REASON.search(clause_before(before))
    # Among orders it is one of them, unless the sentence is about it, or about an allergy.
    plain = not (phrases.REACTION.search(_story(f"{before} {after}")) or phrases.THEN_DISCUSSED.match(after))
    listed = in_orders and not topic and (plain or phrases.ITEM.search(before) or not after.strip(" ."))
    if not (ordered or given or listed or phrases.BY_MEANS_OF.search(before)):
        return Sense.OTHER
    lead = re.split(r"\b(?:s?he|we|patient) (?:was|is) (?=started|given|treated)", clause_before(before))[-1]
    past = PAST.search(f"{lead} {clause_after(after)}") or record.plays("past", drug.start)
    if past and not phrases.NOW.search(lead):
        return Sense.OTHER
    story = _story(f"{before} {after}")
    return Sense.USE_AND_REACTION if phrases.REACTION.search(story) and phrases.CAUSED.search(story) else Sense.USE


def _story(sentence: str) -> str:
    return phrases.DENIED_REACTION.sub("", sentence)


def _listed_to_stop(record: Record, drug: Place) -> bool:
    lines = record.folded[max(0, drug.start - 400) : drug.start].split("\n")
    head = next((line.strip() for line in reversed(lines) if line.strip() and not _BULLET.match(line)), "")
    heading = head != lines[-1].strip() and (head.endswith(":") or head.startswith("#"))
    return heading and any(match.lastgroup == "withhold" for match in phrases.CUES.finditer(head))


def _in_allergy_list(record: Record, drug: Place) -> bool:
    """Under the heading, up to where the list turns into something else."""
    entry, section = record.field_at(drug.start), record.section_at(drug.start)
    if entry and entry.name == "allergy_list":
        return True
    if not section or section.name != "allergies" or drug.start - section.body > _LONGEST_LIST:
        return False
    above = record.folded[section.body : drug.start].lstrip(" \n")
    shared = re.search("medications|meds|用药", record.folded[section.start : section.body])  # "Allergies and meds".
    if shared or _NONE.match(above) or _OTHER_LIST.search(above):
        return False
    listed = _BULLET.match(above.rpartition("\n")[2])
    return bool(listed) or not (re.search(r"\n *\n *[^ \n]", above) or _OTHER_LABEL.search(above[-200:]))


def _governing(before: str) -> str:
    """One "no" covers a whole list after "no allergy to" or up to an "or", and otherwise only its own clause."""
    return before if re.search(r"allerg\w+ to [^(]*$|\bor $", before) else clause_before(before)


def _allergen(before: str, after: str) -> Sense:
    denied = DENIAL.search(before) and not phrases.EXCEPT.search(re.sub("(?:否认|没|无|未)[有对]", "", before))
    unreal = denied or phrases.SUPPOSED.search(before) or phrases.THEN_DENIED.match(after)
    return Sense.OTHER if unreal else Sense.ALLERGEN


def _withheld(before: str, cues: list[re.Match[str]], ordered: bool) -> bool:
    refusal = next((match for match in reversed(cues) if match.lastgroup in ("withhold", "deny")), None)
    if not refusal:
        return False
    between = before[refusal.end() :]
    if refusal is not cues[-1]:  # "Do not give that", as against "stop this and give that".
        gap = before[refusal.end() : cues[-1].start()]
        return len(gap) < 12 and not re.search(r"[,:]|\b(?:and|so|then|but)\b|[改换并后]", gap + cues[-1][0])
    if refusal.lastgroup == "deny":
        return not (
            re.search(r"\b(?:on|so|with)\b|:", between)
            or (ordered and (len(between) > 12 or re.search("[,-]", between)))
        )
    return not (ordered and re.search(r",|^ and $", between)) and not re.search(r"\b(?:to|with) $", between)
