"""How clinicians say that a drug is given, withheld or an allergen. `THEN_` phrases follow the drug's name."""

import re

from membrane.policy.chart_review.checks.cues import cue
from membrane.policy.chart_review.checks.words import HAN

_HOW = (
    r"po|iv|im|sc|prn|daily|nightly|once|twice|[bt]id|qid|qd|qhs|[tq]ds|bd|od|q ?[0-9]+ ?h|ivgtt|orally|as needed|stat"
)
_UNIT = "mg|g|mcg|ug|ml|units?|iu|u|million|tabs?"
AMOUNT = rf"[ (:|]{{0,3}}[0-9][0-9./-]{{0,8}} ?(?:(?:{_UNIT}|{_HOW})(?![a-z])|万|克|毫克|片|粒)"
DOSE = re.compile(rf"(?:[ /-]{{1,2}}[a-z]{{1,16}}|[{HAN}]{{1,8}})?{AMOUNT}")

_ALLERGIC_TO = (
    r"(?:allerg(?:y|ies|ic)|hypersensitiv\w+|reactions?|intoleran\w+) (?:to|of|includ\w+|are|is|except|other than)"
    r"|anaphylaxis (?:to|with|from|after)|(?<!and )(?<![/&])(?<!& )allerg(?:y|ies|ic)(?= ?[:(-])",
    "过敏(?:史|药物|原)? ?[:(为]",
)
_GIVE = (
    r"(?:re)?start\w*|beg[ia]n|initiat\w+|g[ia]ven?|administer\w*|prescrib\w+|continu\w+|resum\w+|order\w*|add(?:ed)?"
    r"|receiv\w+|tak(?:es?|ing)|took|treat\w*|us(?:e|ed|ing)"
    r"|(?:is|remains|discharged|home|placed|put|currently) on|commenc\w+"
    r"|(?:switch|chang|transition|escalat)\w* to|cover\w*|complet\w+|(?:course|doses?|trial) of"
    r"|(?:narrow|broaden|step|de-?escalat)\w* (?:down )?to|recommend\w*|suggest(?:ed)?|try|rx"
    r"|(?:prescription|script)s? for|dispens\w+|inject\w*|premedicat\w+",
    "[给改换加续选起启]用|(?:抗生素|抗菌药物?)选|(?<![增参附叠更])加(?![重剧强量大快深压])"
    "|[给改]?予以?|改为?|继续|口服|静[滴点注脉]|肌注|使用|应用|服用|带药",
)
_WITHHOLD = (
    r"avoid\w*|stop\w*|discontinu\w+|d/c'?d?|h[oe]ld(?:ing)?|withh[oe]ld\w*|ceas\w+|cancel\w*|declin\w+|refus\w+"
    r"|instead of|rather than|in place of|alternatives? to|(?:switch|chang)\w*(?! to)|off|contraindicat\w+|cannot"
    r"|unable|\w+n't|never|would|desensiti\w+|cross-?react\w+|precludes?|(?:resistant|sensitive|susceptible) to"
    r"|(?:chosen|preferred) over|against|in lieu of|minimi[sz]e|limit|omit\w*|replac(?:ed|es|ing)(?! with| by)",
    "[停禁忌慎勿]用?(?![食水饮烟酒])|避免|[不未](?=[宜能可得再应要予用选使给服加曾]|建议|考虑|自行|继续)|非|暂不|拒绝|取消"
    "|替代|代替|避开|交叉",
)
_DENY = ("no|not|non|without|den(?:y|ies|ied)|tolerate[sd]", "否认|耐受")
CUES = re.compile(
    "|".join(
        f"(?P<{name}>{cue(*words).pattern})"
        for name, words in (("allergic", _ALLERGIC_TO), ("give", _GIVE), ("withhold", _WITHHOLD), ("deny", _DENY))
    )
)
THEN_ALLERGY = re.compile(
    r"(?:(?:/|,? and |,? or )[a-z-]+)?(?: class| drugs?| antibiotics?)?[ (-]{1,3}"
    r"(?:allerg(?:y|ies|ic)|anaphylaxis|hypersensitivity)(?! to| rhinitis)"
    r"| (?:gives (?:him|her)|causes) (?:an? )?(?:rash|hives|anaphylaxis|swelling)|外,[^,]{0,10}其[他它余][^,]{0,6}过敏"
    r"|(?:(?!\bnot\b|n't)[^;]){0,60}\ballergic to (?:it|them)\b"
    r"|后出现[^。;]{2,20}(?:考虑|诊断?)为?(?:药物)?过敏"
    r"|(?:(?!观察|注意|治疗|静|警惕|可能|否认|抗感染)[^,;。因但 ]){0,20}?(?:(?<![抗防无未不])过敏(?!性鼻|试验)"
    r"|皮试 ?[:(]?(?:阳性|\+))"
)
THEN_WITHHELD = cue(
    r"(?<!to be )(?<!until )(?:stopped|discontinued|held)|omitted|withheld|considered|avoided|contraindicated"
    r"|cancell?ed|ceased|declined|d/c'?d"
    r"|(?:not|never) (?:be )?(?:given|used|started|prescribed|administered)"
    r"|^ (?:skin |allergy )?(?:test\w*|challenge|level)"
    r"|^[ :(-]+(?:resistant|sensitive|susceptible|free|desensiti\w+|sparing|induced|avoidance|de-?label\w+|history)"
    r"|^ (?:is|are|was|would be) (?:not|unsuitable|(?:the )?first[ -]line)",
    "^[^予改换]{0,8}?(?:已?停[用药]?|禁用|禁忌|慎用|不宜|避免|耐药|敏感|皮试(?!阴性后))",
)
ALL_WITHHELD = re.compile(
    r"[^;]{0,60}\bbut [a-z ]{0,20}(?:can't|cannot|allerg(?:y|ic)|contraindicated)"
    r"|(?:,? (?:and |or )?[a-z-]+){0,6},? (?:are|were|should|must)"
    r"(?: all| be| both)* (?:contraind|avoid|withh|not|stop)"
    r"|[^,;。]{0,40}(?:均|都|一律)[^,;。]{0,2}(?:耐药|敏感|禁|停|避免|不)|属[^;。]{0,12}(?:不[予宜能可]|禁|避免)"
)
THEN_GIVEN = re.compile(
    rf"(?:[ /-][a-z]+){{0,3}}? (?:{_HOW}|(?:re)?started|begun|given|administered|prescribed|added|continued|initiated"
    r"|commenced|chosen|ordered|injected|infused|instilled|applied|infusion|drip"
    r"|(?:for|x) ?[0-9]+ ?(?:d|days?|weeks?)|(?:day |d)[0-9]|at (?:induction|bedtime|night))(?![a-z])"
    r"|[^,;。]{0,14}?(?:抗感染|抗炎|消炎|止痛|镇痛|退热|口服|静[滴点注脉]|肌注|治疗|预防|局麻|[点滴]眼|外用|纳肛|雾化|抗凝)"
)
ITEM = re.compile(
    r"(?:^|[,;:、+|(】)•-]|[0-9][.、]|\b(?:and|with|plus|then|or|po|iv|oral))[ (]*(?:注射用|复方|[盐硫]酸)?$"
)
TOPIC = re.compile(r"\b(?:for|about|of|to|re|regarding) $|\bpresent(?:s|ed|ing) with\b")
THEN_DISCUSSED = re.compile(
    r" (?:is|are|was|were|can|could|may|might|would|class|group|avoidance|exposure|resistan\w+|sensitivity)\b|类|属"
)
BY_MEANS_OF = re.compile(
    r"\b(?:on|(?:managed|controlled|improved|prophylaxis|therapy|discharged|home) with|responded (?:well )?to"
    r"|consist\w+ of|antibiotic\w*(?: therapy)? (?:was|were|included)"
    r"|antibiotics? ?:|(?:switch|chang)\w* .{1,40} to|(?:improved|settled|relieved) after|iv|im|po|s[cq]|oral) $|\+ ?$"
)
# After a verb of giving, these begin the reason for it: "Start this, given her rash with that".
REASON = cue(r"rash|hives|reactions?|anaphylaxis|which|as|since|because|due|unlike", "因")
ENDED = re.compile(r"[^,]{0,40}, (?:now )?(?:stopped|discontinued|held|on hold)\b")
SUPPOSED = cue(r"if|unless|monitor\w*|watch\w*|counsel\w*|signs of|risk|warn\w*|in case", "如|若|告知|警惕|以防")
THEN_DENIED = re.compile(
    r"(?:,? but)?(?: was| has been)?[ :(?-]*(?:none|no(?=[ .)]*$)|denied|negative|ruled out|de-?labell?ed|removed)"
    r"|史?[ :(]*(?:无|阴性|否认)|皮试 ?\(-"
)
TOLERATED = cue(
    r"tolerat\w+|ok|okay|safe\w*|without|with no (?:problem|trouble|issue|reaction)s?|can take|uses?|takes|has had"
    r"|meds|medications? (?:are|includ\w+)",
    "耐受|可[使服]?用|阴性|无不良|不过敏",
)
EXCEPT = cue("except|other than|besides|apart from|aside from|only|and (?:is )?allergic", "除|仅|[有对]$")
REACTION = cue(
    r"rash|hives|urticaria|anaphyla\w+|angio-?o?edema|reaction|swelled|itching|pruritus|allerg\w+",
    "皮疹|荨麻疹|休克|瘙痒|风团|(?<!抗)过敏",
)
CAUSED = cue(
    r"after|following|develop\w+|caus\w+|from|got|had|(?:broke|came) out|induced|when|led to|swelled", "后|出现|引起|致"
)
DENIED_REACTION = re.compile(r"(?:\bno|\bwithout|无|未)[^,;]{0,30}")
NOW = cue(r"current\w*|now|today", "现|目前|长期")
