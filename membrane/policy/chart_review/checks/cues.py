"""The small words that turn a statement into a denial, into history, or into news of somebody else."""

import re


def cue(english: str, chinese: str) -> re.Pattern[str]:
    """English alternatives match whole words, and Chinese ones anywhere."""
    return re.compile(rf"(?<![a-z])(?:{english})(?![a-z])|{chinese}")


DENIAL = cue(
    r"no|not|non|never|nor|neither|none|nil|without|den(?:y|ies|ied)|negative|\w+n't|nkda|nka|ruled out",
    "否认|没有|无(?!力|法|张力|菌|痛性|明显诱因|诱因)|未|不伴|排除",
)
RELATIVE = cue(
    r"(?:grand|step)?(?:mother|father|parent|son|daughter)s?|mom|mum|dad|sisters?|brothers?|siblings?|aunts?|uncles?"
    r"|cousins?|niece|nephew|wife|husband|spouse|partner|girlfriend|boyfriend|maternal|paternal|family history|fhx?"
    r"|relatives?|donor|friend|roommate|next of kin|emergency contact|car(?:es?|ing) for",
    "[父母]亲|其[父母子女夫]|父母|母[孕患有因]|父[患有因]|祖[父母]|外[婆公]|[奶爷妈爸]{2}|妻|丈夫|配偶|爱人"
    "|伴侣|[男女]友"
    "|[姐妹哥弟兄姨姑舅叔]|女儿|儿子|家族|供者|联系人",
)
BABY = cue(r"fo?et(?:us|al)|baby|infant|newborn|deliver\w+", "胎儿|[男女活]婴|娩|新生儿")
PAST = cue(
    r"previous(?:ly)?|prior(?! to)|former(?:ly)?|(?<!day )(?<!week )(?<!month )(?<!year )(?<!hour )history of|h/o|hx of"
    r"|remote|in the past|years? ago|last year|child(?:hood)?|in (?:19|20)[0-9]{2}",
    "既往|曾|年前|去年|幼年|幼时|儿时|陈旧",
)

_COMMA = re.compile(r",|(?<![a-z])(?:but|however|although|whereas|while)(?![a-z])|但")


def clause_before(before: str) -> str:
    return _COMMA.split(before)[-1]


def clause_after(after: str) -> str:
    return _COMMA.split(after)[0]


# Somebody who only brings the patient, tells the story or is said to be well is not its subject.
_ESCORT = re.compile(
    r"(?:(?:accompanied|brought(?: in)?) by|(?:lives|came|here|attends|presents|discussed) with|per|according to)"
    r" (?:(?:his|her|the) )?\w+\b(?!,? who)|\w+ (?:reports?|states?|says|notes|was (?:told|advised|asked))"
    r"|由.{1,4}(?:陪|送)|.{1,2}代诉|[^,]{1,8}(?:体健|健康|健在)"
)
_WHOSE = re.compile(r"\bin (?:(?:his|her|a|the|two|both) )?|\(|^ (?=wife|partner|daughter|sister)")


def of_a_relative(before: str, after: str) -> bool:
    if RELATIVE.search(_ESCORT.sub("", before)):
        return True
    whose = _WHOSE.search(clause_after(after)[:50])
    return bool(whose and RELATIVE.match(after, whose.end()))
