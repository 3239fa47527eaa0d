from functools import cache

from membrane.intake.chart_review.rule_packs import SHIPPED, load_packs
from membrane.policy.chart_review.checks.rules import check
from membrane.policy.chart_review.checks.structure import structure
from membrane.state.chart_review.chart import Known


@cache
def packs():
    return load_packs(SHIPPED)


def review(text, known=None):
    known = known or Known()
    return check(text, structure(text, known, packs()), known, packs())
