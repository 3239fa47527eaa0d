"""Where a record states the patient's own age and sex."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from membrane.policy.chart_review.checks.cues import BABY, RELATIVE, of_a_relative
from membrane.policy.chart_review.checks.record import Place, Record
from membrane.state.chart_review.chart import Span

_YEARS = r"(?<![0-9.])(?P<age>[0-9]{1,3})"
_MONTHS = r"(?<![0-9.岁])(?P<months>[0-9]{1,2})"
_FEMALE, _MALE = "female|woman|lady|girl|mrs|ms|miss", "male|man|gentleman|boy|mr"
_WORD = "(?P<sex>female|woman|lady|girl|male|man|gentleman|boy)(?![a-z])"
_OLD = r"[ -]?(?:(?:years?|yrs?)[ -]old|y/?o|y\.o\.|y\.o(?!\.))"
_ADJECTIVES = r",? (?:(?!with|who|and|the|for)[a-z0-9-]+,? ){0,3}?"
_GOES_ON = r"(?= *(?:[,.)|]|$)| (?:with|w/|p/w|present\w+|s/p|h/o|hx|pmh|here|admitted|who|patient|pt|g[0-9]))"
_INTRODUCTIONS = [
    re.compile(pattern, re.M)
    for pattern in (
        rf"{_YEARS}{_OLD}(?:,? ?(?P<sex>[mf])(?![a-z/])|{_GOES_ON}(?!{_ADJECTIVES}(?:fe|wo)?ma[ln]))",
        rf"{_YEARS}{_OLD}{_ADJECTIVES}{_WORD}",
        rf"(?:{_MONTHS}[ -]month|[0-9][ -](?:week|day))[ -]old{_ADJECTIVES}{_WORD}",
        rf"(?<![a-z]){_WORD}, (?:aged? )?{_YEARS}(?: years|(?=[,.] |$))",
        rf"\b(?P<sex>mrs?|ms|miss)\.? [a-z' -]{{1,30}} is (?:an? )?{_YEARS}{_OLD}",
        rf"(?P<sex>[男女])(?:性|童|婴)?(?:患者)?[, 、]{{0,3}}{_YEARS} ?周?岁",
        rf"{_YEARS} ?周?岁[, 、]{{0,3}}的?(?:[中老青]{{1,2}}年)?(?P<sex>[男女])(?![儿友])",
        r"(?:患者|患儿|[中老青]年)[为系, ]{0,2}(?P<sex>[男女])(?=性|[, ])",
        rf"\((?P<sex>[mf])[ ,/]{{1,2}}{_YEARS}\)",
        rf"(?<=[/|,] )(?P<sex>[mf]) ?[/|,] ?{_YEARS} ?y(?:rs?|ears)?\b",
        rf"{_YEARS}(?: ?y)?[ /]?(?P<sex>[mf])(?=[ ,|(]+(?:dob|mrn)\b)",
        r"(?<=[ |,] )(?P<sex>[mf])(?=[ ,|]+(?:dob|mrn)\b)",
        rf"患者[, ]?{_YEARS} ?周?岁(?=[, 。])",
    )
]
_TERSE = re.compile(rf"{_YEARS}(?: ?y)?[ /]?(?P<sex>[mf]){_GOES_ON}", re.M)
_OPENS = re.compile(r"(?:^\W*|\bis an? |\b(?:id|hpi|cc|summary|assessment|impression|a/p|[sa]) ?: *)$")
_AGE = rf"(?:{_MONTHS} ?(?:个?月|mo)|{_YEARS}(?![0-9.]| ?(?:天|日|周(?!岁)|小时|d\b|day|w|h)))"
_SEX = rf"(?P<sex>(?:{_FEMALE}|{_MALE}|[mf])(?![a-z])|[男女])"
_IN_FIELDS = [
    (names, re.compile(pattern))
    for names, pattern in (
        (("age", "age_and_sex"), rf"[ |]*(?:[a-z男女]{{1,6}} ?[/,] ?)?{_AGE}"),
        (("sex", "age_and_sex"), rf"[ |]*(?:[0-9]{{1,3}} ?[a-z岁]{{0,5}} ?[/,] ?)?{_SEX}"),
        (("name",), r".{0,60}?(?:[,(|] ?|  )(?P<sex>(?:fe)?male|[男女])(?= *(?:[,)|]|$))"),
        (("born",), rf" *.{{8,20}}?(?: *\(|, aged | / | +(?=[0-9]+ ?[y岁])){_YEARS}(?= ?(?:y|岁|[).]|$))"),
    )
]
_SOMEBODY_ELSE = re.compile(
    r"(?:\b(?:his|her|their|one|(?:has|with|by|as|to) an?|(?:when|since) \w+ was(?: an?)?|at|since|until|from)"
    r"|[育有生]一?|同行|陪同|同事|路人|家属|对方) ?$"
    r"|\b(?:children|kids)\b|娩|产下|deliver"
)


class Stated(NamedTuple):
    place: Place
    value: str


class Identity(NamedTuple):
    """Those in fields come first."""

    years: list[Stated]
    months: list[Stated]
    sexes: list[Stated]


def identity(record: Record) -> Identity:
    found = [*_in_fields(record), *_in_sentences(record)]
    years, months, sexes = (
        [Stated(place, value) for place, match in found if (value := match.groupdict().get(name))]
        for name in ("age", "months", "sex")
    )
    sexes = [Stated(at, "female" if re.fullmatch(f"{_FEMALE}|f|女", word) else "male") for at, word in sexes]
    return Identity(years, months, sexes)


def _in_fields(record: Record) -> Iterator[tuple[Span, re.Match[str]]]:
    for names, pattern in _IN_FIELDS:
        for entry in record.fields:
            if entry.name in names and (match := pattern.match(record.folded, entry.body, entry.end)):
                before, _ = record.around(entry)
                baby = BABY.search(record.folded, max(0, entry.start - 40), entry.start) and record.section_at(
                    entry.start
                )
                if not (baby or RELATIVE.search(before)):
                    yield Span(start=entry.start, end=match.end()), match


def _in_sentences(record: Record) -> Iterator[tuple[Span, re.Match[str]]]:
    for pattern in (*_INTRODUCTIONS, _TERSE):
        for match in pattern.finditer(record.folded):
            place, entry = Span(start=match.start(), end=match.end()), record.field_at(match.start())
            before, after = record.around(place)
            other = of_a_relative(before, "") or RELATIVE.match(after.lstrip()) or _SOMEBODY_ELSE.search(before[-40:])
            # "16F" is a catheter and "101 F" a fever, except where a patient is introduced.
            opens = (entry and entry.name == "name") or (
                _OPENS.search(before) and not record.plays("comparing", place.end)
            )
            if not (other or record.plays("past", place.start)) and (opens or pattern is not _TERSE):
                yield place, match
