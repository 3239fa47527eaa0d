"""The events of a stay as sentences tell them: "admitted on 2 October 2026", 于2026年10月2日14时30分入院."""

import re

from membrane.policy.chart_review.checks.cues import PAST, cue
from membrane.policy.chart_review.checks.record import Record
from membrane.policy.chart_review.checks.times import Stamp
from membrane.state.chart_review.chart import Document

_ON = r"(?: [a-z'-]+){0,6} on $"
# What stands before the date in English, and after it in Chinese.
_TOLD = {
    name: (re.compile(rf"\b(?:{english}){_ON}"), re.compile(chinese))
    for name, english, chinese in (
        ("admitted", "admitted", "[ ,]?(?:[因以][^。]{1,40}?)?(?:急诊|门诊)?(?:入院|收入|收住)"),
        ("operated", "underwent|taken to", " ?(?:在[^,。]{1,12}下|急诊)行[^,。]{1,30}术"),
        ("discharged", "discharged", " ?(?:办理|好转|治愈)?出院"),
        ("died", "died|pronounced|expired", "[^。0-9]{0,20}死亡"),
    )
}
_ANOTHER_TIME = cue(r"who|had|last|recent\w*|outside|will|to be|plan\w*|schedul\w+", "外院|当地|上次|拟|计划")


def told(record: Record, document: Document) -> dict[str, Stamp]:
    found: dict[str, Stamp] = {}
    for stamp in record.stamps_in(document.start, document.end):
        before, after = record.around(stamp)
        past = record.plays("past", stamp.start) or PAST.search(before) or _ANOTHER_TIME.search(before)
        if not past and stamp != record.written(document):
            found |= {name: stamp for name, (lead, rest) in _TOLD.items() if lead.search(before) or rest.match(after)}
    return found
