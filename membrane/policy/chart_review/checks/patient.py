"""Age against the birth date, and sex against the findings."""

import re
from collections.abc import Iterator
from datetime import date

from membrane.policy.chart_review.checks.cues import BABY, RELATIVE, cue, of_a_relative
from membrane.policy.chart_review.checks.identity import Identity, identity
from membrane.policy.chart_review.checks.record import Fault, Record
from membrane.policy.chart_review.checks.times import Stamp
from membrane.policy.chart_review.checks.words import Term, lexicon
from membrane.state.chart_review.chart import Span

_GENDER_HISTORY = cue(
    r"trans(?:gender|sexual| man| woman| male| female)|intersex|non-?binary|assigned (?:\w+ )?at birth|a[fm]ab"
    r"|gender[ -]affirming|ftm|mtf",
    "跨性别|变性手术|性别重置|两性畸形|性发育异常",
)
_BIRTH = cue(r"born|newborn|neonate|infant|prenatal(?! vitamin)|full[ -]term", "出生|足月|早产儿|患儿|新生儿|胎产")
_NOT_ASKED = cue(r"n/?a|not applicable", "不适用|^[史情况 】:]*(?:无|/)[ 。]*$")
_SUPPOSED = re.compile(r"\b(?:if|unless)\b.{0,16}$|[0-9一二三四五六七八九十半数个]$")  # 3月经胃镜确诊 has no 月经.
_PRONOUN = re.compile(r"(?:^|(?<=[.:] )|(?<=:  ))(?:(?P<female>she|her)|he|his) (?=[a-z])", re.M)
_ANYBODY = re.compile(
    rf"{RELATIVE.pattern}|{BABY.pattern}"
    r"|\b(?:dr|mrs?|ms|nurse|doctor|[a-z]{4,}(?:ist|cian)|surgeon|carer|caregiver|neighbou?r|by|consult\w*)\b"
)
_BORN_THEN = re.compile("出生|生[),。]")
_STORIES = ("present_illness", "subjective", "course", "examination", "technique")
_OLDEST = 125
_CHILD = 12


def age_faults(record: Record) -> Iterator[Fault]:
    stated = identity(record)
    born = next(iter(_given(record, "born")), None) or _born_in_prose(record)
    birthdays = _days(born) if born else [record.known.birth_date] * 4
    visits = _given(record, "admitted", "seen") or _given(record, "operated", "discharged", "died")
    written = [stamp for document in record.documents if (stamp := record.written(document))]
    years = [stamp.earliest.year for stamp in visits + written] or [0]
    spread = max(years) - min(years)

    def months_old(at: int) -> list[int]:
        """An age may be that on admission or that on the day of writing."""
        own = record.written(record.document_at(at))
        when = [*visits[:1], *([own] if own else [])] or written[:1]
        days = [_days(stamp) for stamp in when] or [[record.known.start] * 4]
        return [_months(b, day) for each in days for b, day in zip(birthdays, each, strict=True) if b and day]

    basis = (record.labelled(born),) if born else ()
    for place, value in stated.years:
        age, possible, first = int(value), [months // 12 for months in months_old(place.start)], stated.years[0]
        if age > _OLDEST:
            yield Fault("impossible_value", (place,), {"value": record.said(place)})
        elif possible and age not in possible:
            yield Fault("age_mismatch", (place, *basis), {"stated": age, "expected": possible[-4]})
        elif not possible and abs(age - int(first.value)) > 1 + spread:
            yield Fault("age_mismatch", (place, first.place), {"stated": age, "expected": first.value})
    for place, value in stated.months:
        if (possible := months_old(place.start)) and all(abs(int(value) - months) > 1 for months in possible):
            words = {"stated": f"{value}/12", "expected": f"{possible[-4]}/12"}
            yield Fault("age_mismatch", (place, *basis), words)


def _given(record: Record, *names: str) -> list[Stamp]:
    return [stamp for e in record.fields if e.name in names for stamp in record.stamps_in(e.body, e.end)[:1]]


def _born_in_prose(record: Record) -> Stamp | None:
    told = (s for s in record.stamps_in(0, len(record.text)) if _BORN_THEN.match(record.folded, s.end))
    return next((stamp for stamp in told if not record.section_at(stamp.start)), None)


def _days(stamp: Stamp) -> list[date | None]:
    return [moment.date() for reading in stamp.readings for moment in reading]


def _months(born: date, day: date) -> int:
    return 12 * (day.year - born.year) + day.month - born.month - (day.day < born.day)


def sex_faults(record: Record) -> Iterator[Fault]:
    stated = identity(record)
    sex = stated.sexes[0].value if stated.sexes else record.known.sex
    if not sex or _GENDER_HISTORY.search(record.folded):
        return
    basis, child = tuple(place for place, _ in stated.sexes[:1]), _is_a_child(record, stated)
    against: dict[int, Fault] = {}
    for place, value in stated.sexes:
        if value != sex:
            against[record.sentence(place).start] = Fault("sex_conflict", (*basis, place), {"term": record.said(place)})
    terms = lexicon({str(key): words for key, words in record.pack.sex_terms.items()}).find(record.folded)
    others = ("male",) if sex == "female" else ("female",) if child else ("female", "childbearing")
    wrong = [term for term in terms if term.keys[-1] in others and _of_the_patient(record, term)]
    for term in (*wrong, *_pronoun(record, sex)):
        sentence = record.sentence(term)
        against.setdefault(sentence.start, Fault("sex_conflict", (*basis, sentence), {"term": record.said(term)}))
    yield from against.values()


def _is_a_child(record: Record, stated: Identity) -> bool:
    """In a child's record, a pregnancy is the mother's."""
    if stated.years:
        return int(stated.years[0].value) < _CHILD
    return bool(stated.months or _BIRTH.search(record.folded) or re.search(r"(?:day|week)s?[ -]old", record.folded))


def _pronoun(record: Record, sex: str) -> list[Term]:
    """The first that is of the other sex, where the story has named nobody else whom it could mean."""
    for section in (section for section in record.sections if section.name in _STORIES):
        somebody = _ANYBODY.search(record.folded, section.body, section.end)
        for match in _PRONOUN.finditer(record.folded, section.body, somebody.start() if somebody else section.end):
            if bool(match["female"]) != (sex == "female") and record.text[match.start() : match.end()].istitle():
                return [Term(match.start(), match.end() - 1, ())]
    return []


def _of_the_patient(record: Record, term: Term) -> bool:
    """A denial doesn't excuse it: "prostate not enlarged" in a woman's record came from somebody else's."""
    before, after = record.around(term)
    section, typed = record.section_at(term.start), record.said(term)
    if (section and section.name in ("family_history", "birth_history", "differential")) or of_a_relative(
        before, after
    ):
        return False
    near = Span(start=max(0, term.start - 200), end=term.start)
    carried_on = re.match(r" *(?:he|his)\b" if term.keys[-1] == "male" else r" *(?:she|her)\b", before)
    if carried_on and RELATIVE.search(record.folded, near.start, near.end):
        return False
    if term.keys[-1] == "childbearing":
        another = _BIRTH.search(before + after) or RELATIVE.search(before)
    else:
        another = BABY.search(record.folded, near.start, near.end) if term.keys[-1] == "male" else None
    other_word = re.fullmatch("[A-Z][a-z][A-Z]", typed)  # PsA is not PSA.
    return not (another or other_word or _NOT_ASKED.search(after[:24]) or _SUPPOSED.search(before))
