from membrane.intake.chart_review.rule_packs import SHIPPED, load_packs
from membrane.policy.chart_review.checks.rules import check
from membrane.policy.chart_review.checks.structure import structure
from membrane.state.chart_review.chart import Known, RulePack

PACKS = load_packs(SHIPPED)


def chart(text):
    return structure(text, Known(), PACKS)


def review(text, pack=None, **known):
    known, packs = Known(**known), (*PACKS, RulePack.model_validate({"name": "own"} | (pack or {})))
    findings = check(text, structure(text, known, packs), known, packs)
    assert all(quote.text == text[quote.start : quote.end] != "" for f in findings for quote in f.quotes)
    return findings


def found(rule, text, pack=None, **known):
    """The findings of the rules whose names begin so."""
    return [finding for finding in review(text, pack, **known) if finding.rule.startswith(rule)]


def quotes(rule, text, **known):
    return [[quote.text for quote in finding.quotes] for finding in found(rule, text, **known)]
