"""Dates and times as clinicians type them. Nothing is guessed: 10/02/2026 keeps both of its readings."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date, datetime, time, timedelta

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH = (
    r"(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|sep(?:t(?:ember)?)?"
    r"|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)\.?"
)
_YEAR = r"(?:19|20)[0-9]{2}"
_DAY = "[0-9]{1,2}"
_BORN = re.compile(
    r"(?:\bdob|d\.o\.b\.?|birth ?(?:date)?|\bborn(?: on)?|出生(?:日期|年月日?|时间)?|生日|生于)[ :|】]*$"
)
_DATE = re.compile(
    rf"(?<![0-9])(?<![a-z0-9][-/])(?<![a-z])(?:"
    rf"(?P<y1>{_YEAR}) ?年 ?(?P<m1>{_DAY}) ?月 ?(?P<d1>{_DAY})(?![0-9])(?: ?[日号])?"
    rf"|(?P<y2>{_YEAR})(?P<s2>[-/.])(?P<m2>{_DAY})(?P=s2)(?P<d2>{_DAY})(?:(?![0-9])|(?=[0-9]{{2}}:))"
    rf"|(?P<m3>{_DAY})(?P<s3>[-/.])(?P<d3>{_DAY})(?P=s3)(?P<y3>{_YEAR}|(?<!\.)[0-9]{{2}}(?![/%-]))(?![0-9])"
    rf"|(?P<m4>{_MONTH})[ /-](?P<d4>{_DAY})(?:st|nd|rd|th)?(?:, ?|[ /-])(?P<y4>{_YEAR})(?![0-9])"
    rf"|(?P<d5>{_DAY})(?:st|nd|rd|th)?[ /-]?(?:of )?(?P<m5>{_MONTH}),?[ /-]?"
    rf"(?P<y5>{_YEAR}|(?<=[/-])[0-9]{{2}}|[0-9]{{2}}(?= *(?:\n|{_DAY}:)))(?![0-9])"
    rf"|(?P<y0>{_YEAR})[ /-](?P<m0>{_MONTH})[ /-](?P<d0>{_DAY})(?![0-9:])"
    rf"|(?:(?<=:)|(?<=: ))(?P<y6>{_YEAR})(?P<m6>0[1-9]|1[0-2])(?P<d6>0[1-9]|[12][0-9]|3[01])(?![0-9])"
    # With no day, and with no year.
    rf"|(?P<y7>{_YEAR}) ?[-/.年] ?(?P<m7>{_DAY})(?![0-9])月?"
    rf"|(?<!年)(?P<m8>{_DAY})月(?P<d8>{_DAY})[日号]"
    rf"|(?P<m9>[0-9]{{2}})-(?P<d9>[0-9]{{2}})(?= {_DAY}:[0-9]{{2}})(?<!:.{{5}}))"
)
_CLOCK = (
    r"(?P<part>凌晨|上午|中午|下午|晚上?)?(?:(?<=[晨午晚上]) )?(?P<hour>[0-9]{1,2})"
    r"(?:[:h](?P<minute>[0-9]{2})(?::[0-9]{2})?(?![0-9])分?"
    r"|(?: ?[时点])(?: ?(?P<fen>[0-9]{1,2}|半) ?分?)?|(?= ?[ap]m\b))"
    r"(?: ?(?P<half>[ap])\.?m\b)?"
)
_WEEKDAY = r"(?: ?\(?(?:(?:周|星期).|(?:mon|tue|wed|thu|fri|sat|sun)[a-z]{0,6})\)?)?"
_THEN = re.compile(rf"(?:t|{_WEEKDAY},? {{0,3}}(?:at |@ ?|- |time: ?)?){_CLOCK}")
_MILITARY = re.compile(
    r",? (?:at |@ ?)?(?P<hour>[01][0-9]|2[0-3])(?P<minute>[0-5][0-9])(?= ?(?:h|hrs?|hours)\b| *$|  | ?[|)-])", re.M
)
_FIRST = re.compile(rf"(?<![0-9]){_CLOCK}(?: ?h| hrs| hours)? on $")
_ALONE = re.compile(rf"(?P<eve>昨[日天夜]? ?)?(?<![0-9]){_CLOCK}")
_TICK = timedelta(minutes=1)

Period = tuple[datetime, datetime]


@dataclass(frozen=True)
class Stamp:
    """`readings` are the first and last minute that it may mean: month first, then day first. None, if impossible."""

    start: int
    end: int
    readings: tuple[Period, ...]

    @property
    def earliest(self) -> datetime:
        return self.readings[0][0]

    @property
    def to_the_minute(self) -> bool:
        return self.earliest == self.readings[0][1]

    @property
    def iso(self) -> str | None:
        if len(set(self.readings)) != 1:
            return None
        return self.earliest.isoformat(timespec="minutes") if self.to_the_minute else self.earliest.date().isoformat()


def hours_between(first: Stamp, second: Stamp) -> float:
    """The least time from `first` to `second` that any reading allows. Above zero, `second` is surely later."""
    return min((b[0] - a[1]) / timedelta(hours=1) for a, b in zip(first.readings, second.readings, strict=True))


def stamps(folded: str) -> list[Stamp]:
    """Every full date, with its time. One date such as 10/25/2026 settles the order of day and month for all."""
    matches = [(m, bool(_BORN.search(folded, max(0, m.start() - 20), m.start()))) for m in _DATE.finditer(folded)]
    # There is no clock here, so the record's last date says which century or year is meant.
    whole = (m for m, born in matches if not (born or m["y7"] or m["m8"] or m["m9"]))
    last = max((day for match in whole for day in _days(match, None) if day), default=None)
    # Only a birth may be given by its month alone, and it must have a year.
    kept = [(m, born) for m, born in matches if (born if m["y7"] else not (m["m8"] or m["m9"]) or (last and not born))]
    days = [_days(match, last, born=born) for match, born in kept]
    orders = {pair.index(day) for pair in days if None in pair for day in pair if day}
    found: list[Stamp] = []
    for (match, _), pair in zip(kept, days, strict=True):
        possible = [day for day in pair if day]
        if len(possible) == 2 and len(orders) == 1:
            possible = [possible[min(orders)]]
        clock = _THEN.match(folded, match.end()) or _MILITARY.match(folded, match.end())
        lead = None if clock else _FIRST.search(folded, max(0, match.start() - 20), match.start())
        lead = None if lead and found and lead.start() < found[-1].end else lead
        periods = _periods((possible * 2)[:2], clock or lead)
        if match["y7"]:
            periods = tuple((first, first + timedelta(days=31)) for first, _ in periods)
        if periods or not (len(match["y3"] or "") == 2 or match["m9"]):  # 40/50/60 is no attempt at a date.
            found.append(Stamp((lead or match).start(), (clock or match).end(), periods))
    return found


def clocks(folded: str, start: int, end: int, day: Stamp, *, onward: bool) -> Iterator[Stamp]:
    """Times with no date, on the date of `day`. If they go `onward` from it, an earlier one is past midnight."""
    eve = [first.date() - timedelta(days=1) for first, _ in day.readings]
    for match in _ALONE.finditer(folded, start, end):
        days = eve if match["eve"] else [first.date() for first, _ in day.readings]
        stamp = Stamp(*match.span(), _periods(days, match))
        if stamp.readings:
            if onward and not match["eve"] and hours_between(stamp, day) > 12:
                stamp = replace(stamp, readings=_periods([old + timedelta(days=1) for old in days], match))
            yield stamp
            day, onward = stamp, True


def _days(match: re.Match[str], last: date | None, *, born: bool = False) -> tuple[date | None, date | None]:
    parts = {name[0]: value for name, value in match.groupdict().items() if value}
    month = int(parts["m"]) if parts["m"].isdigit() else _MONTHS.index(parts["m"][:3]) + 1
    day = int(parts.get("d", 1))
    if last and "y" not in parts:
        year = last.year + (last.month - month > 9) - (month - last.month > 3)
    elif (year := int(parts["y"])) < 100:
        year += 1900 if 2000 + year > (last.year if born and last else 2069) else 2000
    return _date(year, month, day), _date(year, day, month) if match["y3"] else _date(year, month, day)


def _date(year: int, month: int, day: int) -> date | None:
    with suppress(ValueError):
        return date(year, month, day)
    return None


def _periods(days: list[date], clock: re.Match[str] | None) -> tuple[Period, ...]:
    offset, length = timedelta(), timedelta(days=1)
    if clock:
        parts = clock.groupdict()
        hour, minute = int(parts["hour"]), parts["minute"] or (parts.get("fen") or "").replace("半", "30")
        if parts.get("half") and hour <= 12:
            hour = hour % 12 + 12 * (parts["half"] == "p")
        elif parts.get("part") in ("下午", "晚", "晚上") and hour < 12:
            hour += 12
        offset, length = timedelta(hours=hour, minutes=int(minute or 0)), _TICK if minute else timedelta(hours=1)
        if offset > timedelta(days=1) or int(minute or 0) > 59:
            return ()
    return tuple((first := datetime.combine(day, time()) + offset, first + length - _TICK) for day in days)
