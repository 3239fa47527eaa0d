"""Which side of a body part a sentence names, and whether it says that this side is ill."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from membrane.policy.chart_review.checks.cues import DENIAL, PAST, clause_after, clause_before, cue, of_a_relative
from membrane.policy.chart_review.checks.record import Record
from membrane.policy.chart_review.checks.words import HAN, Term, lexicon
from membrane.state.chart_review.chart import Section

SIDES = dict.fromkeys(("left", "lt", "l", "os", "左"), "left") | dict.fromkeys(
    ("right", "rt", "r", "od", "右"), "right"
)

_LINK = r"(?:the|an?|and|or|with|to|of|in|on|at|for|his|her|by|from|after|is|was|now|away|than|hand dominant)"
_BEFORE = re.compile(
    r"(?<![a-z0-9/])(?<![0-9] )(?P<letter>[lr])\)?\.? (?:total |distal |upper |lower )?$"
    r"|(?<![a-z])(?<!\bshe )(?<!\bhe )(?P<word>left (?:and|or|>) right|right (?:and|or|>) left|bilateral|both|b/l"
    rf"|left|right|lt|rt)\.?[ -]{{1,3}}(?:side of (?:the )?|(?:(?!(?:{_LINK}|left|right) )[a-z0-9]+[ -]){{0,3}})$"
    rf"|(?P<han>左、?右|[左右双两])(?:(?![左右双两及和与伴至向无未])[{HAN}]){{0,4}}$"
)
_AFTER = re.compile(
    r"[a-z ]{0,30}?(?:, |\(| - |,? on the )(left|right|bilateral|[lr](?=\)))(?: side)?(?= *(?:[).;,]|$))"
    r"|,? \(?(o[ds])\b|\w{0,8}\(([左右双])|([左右双])(?=侧?[上中下]?叶)"
)
_SIDED = re.compile(r"[左右]|[lr](?=(?:lq|[uml]l|[lu]e)$)")  # 左手, RLQ, LLL, RUE.
_SOUND = cue(
    r"normal\w*|unremarkable|intact|clear|full|stable|non-?tender|asymptomatic|unaffected|uninvolved|healthy|benign"
    r"|painless|wnl|spared|preserved|fine|well|good|ok|patent|simple|free|5/5",
    r"正常|健侧|(?<![不欠])清(?![理洗除创扫])|\(-\)|良好|自如|尚可|阴性|完好|光滑|质软|[5vⅤ]级",
)
_ILL = cue(
    r"swollen|swelling|(?<!non-)tender\w*|pain(?:ful)?(?![ -]free)|effusion|fractur\w+|mass|lump|tear|torn|red"
    r"|erythema\w*|bulg\w+"
    r"|deform\w+|crackles|consolidation|opacit\w+|infiltrate|ulcer|stone|calculus|reduced|decreased|limited|weak\w*"
    r"|infarct\w*|lesion|carcinoma|tumou?r",
    "肿|痛|梗死|骨折|包块|结节|结石|啰音|畸形|受限|积液|混浊|撕裂|占位|减[弱低]",
)
# @ stands for the side and its part.
_OTHER_MATTER = cue(
    r"contralateral|opposite|other|also|too|compar\w+|than|versus|vs|incidental\w*|(?<!year[ -])old|healed|known|s/p"
    r"|status post|iv|cannula|catheter|(?<!joint )line|picc|cuff(?! tear| repair| tend)|bp|scds?|compression|stockings?"
    r"|padd\w+|pad|donor|graft|harvest\w*|vaccin\w+|dominant|radiat\w+(?=.*@)|decubitus|lying|lie|non-?operative|ventilat\w+"
    r"|replaced|favou?ring|draw|later|future|always|rovsing|annual|screening|surveillance|inspected|ports?|trocars?"
    r"|fellow|second +@|taped|(?:19|20)[0-9]{2}(?![-/年.][0-9])(?<![-/]....)",
    "对侧|另|亦|也|较(?!前|剧|重|明显)|对比|相比|留置|置管|穿刺|静脉通|输液|血压|卧位|放射|供区|取皮|通气"
    "|戳卡|操作孔|mm切口|中线"
    "|术后[0-9数多]+余?年|术史|@素",  # 左甲状腺素 is levothyroxine.
)
_NOW = cue(r"present(?:s|ed|ing)|now|admitted|complain\w+|here", "现|本次")


class Mention(NamedTuple):
    start: int
    end: int
    side: str
    section: Section | None
    defining: bool
    excused: bool
    ill: bool


def mentions(record: Record) -> Iterator[tuple[str, Mention]]:
    """Each with the name of its part."""
    for term in lexicon(record.pack.paired_parts).find(record.folded):
        if mention := _mention(record, term):
            yield from ((key, mention) for key in term.keys)


def _mention(record: Record, term: Term) -> Mention | None:
    before, after = record.around(term)
    start, end = term.start, term.end
    if match := _SIDED.match(record.folded[start:end]):
        word = "左右" if before.endswith("左") else match[0]
    elif match := _BEFORE.search(before, max(0, len(before) - 60)):
        start, word = start - len(match[0]), next(filter(None, match.groups()))
    elif match := _AFTER.match(after):
        end, word = end + match.end(), next(filter(None, match.groups()))
    else:
        return None
    if word == "左右" or record.plays("past", start) or of_a_relative(clause_before(before), ""):
        return None  # 左右 mostly means "about".
    lead, rest = _NOW.split(clause_before(before))[-1], clause_after(after)
    clause, defining = f"{lead} @{rest}", record.plays("defining", start)
    # "Left knee swollen without redness" is no denial, and "left knee: no swelling" is one.
    sign = _ILL.search(rest)
    first = re.split(r"with |and |伴", rest[: min(24, sign.start() if sign else 24)])[0]
    denied = DENIAL.search(before if re.match(r" *or\b", lead) else lead) or DENIAL.search(first)
    ill = bool(_ILL.search(lead) or (sign and not DENIAL.search(rest, 0, sign.start())))
    sound = not (defining or ill) and _SOUND.search(f"{lead} {','.join(after.split(',')[:2])}")
    excused = bool(denied or sound or PAST.search(clause) or _OTHER_MATTER.search(clause))
    return Mention(start, end, SIDES.get(word, "both"), record.section_at(start), defining, excused, ill)
