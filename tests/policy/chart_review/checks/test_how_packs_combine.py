import random

from membrane.policy.chart_review.checks.packs import combine, loose_ends
from membrane.policy.chart_review.checks.rules import BUILT_IN, MOST_PER_RULE
from membrane.state.chart_review.chart import RulePack
from tests.policy.chart_review.checks.samples import PACKS, chart, found, review


def test_a_later_pack_adds_words_and_replaces_the_rest():
    pack = {"drugs": {"penicillins": {"names": ["ourcillin"]}}, "rules": {"allergy_conflict": {"severity": "low"}}}
    (finding,) = review("Allergies: Penicillin\nPlan: Give ourcillin.", pack)
    assert (finding.rule, finding.severity) == ("allergy_conflict", "low")
    assert "ourcillin" in finding.suggestion


def test_a_rule_can_be_switched_off():
    assert review("HR 820", {"rules": {"impossible_vital": {"enabled": False}}}) == []


def test_chinas_pack_applies_only_to_chinese_records():
    assert "deadline_death_review" in combine(PACKS, "zh").rules.keys() - combine(PACKS, "en").rules.keys()


def test_every_shipped_rule_names_its_source():
    for language in ("en", "zh"):
        rules = combine(PACKS, language).rules
        assert rules.keys() >= set(BUILT_IN)
        assert all(rule.source for rule in rules.values())


def test_a_name_that_leads_nowhere_is_found():
    pack = RulePack.model_validate({"name": "own", "kinds": {"visit": {"requires": ["plan|plna"]}}})
    assert [end[:2] for end in loose_ends(combine([*PACKS, pack], "en"))] == [("kinds.visit", "plna")]


def test_the_gravest_come_first_and_one_rule_cannot_flood():
    assert [f.severity for f in review("HR 820\nSex: M\nUterus enlarged.")] == ["high", "medium"]
    assert len(found("impossible_vital", "HR 820. " * 150)) == MOST_PER_RULE


def test_any_jumble_of_a_records_words_is_structured_and_quoted_exactly():
    pack, chance = combine(PACKS, "zh"), random.Random(1)
    lists = [*pack.sections.values(), *pack.fields.values(), *(kind.titles for kind in pack.kinds.values())]
    words = [words[index] for words in lists if words for index in (0, -1)]
    words += [":", "：", "\n", "\r\n", "\n\n", " ", "# ", "|", "**", "。", "İ", "-", "(", "【", "】"] * 25
    words += ["2026-10-02", "10/03/2026 08:00", "09:00", "left knee", "右膝", "penicillin", "过敏", "男", "5岁"] * 9
    for _ in range(300):
        text = "".join(chance.choices(words, k=chance.randrange(1, 60)))
        assert "".join(text[document.start : document.end] for document in chart(text).documents) == text
        assert all(finding.quotes for finding in review(text))
