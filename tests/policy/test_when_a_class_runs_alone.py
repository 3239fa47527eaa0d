from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from membrane.policy.earning import is_audited, objection, still_needed
from membrane.state.case_class import CaseClass, ClassRecord
from membrane.state.settings import Earned

TRACK = CaseClass(graph="refund", action="refunded", clause="damaged_in_transit", fingerprint="f")
SECRETS = [f"secret-{n}" for n in range(5000)]


def objected(rules=None, **fields):
    return objection(ClassRecord(track=TRACK, **fields), rules or Earned())


# At a target of 2%, an approval multiplies the stake by 0.995 / 0.98 and a change by 1/4. It must reach 20.
@pytest.mark.parametrize(
    ("reviewed", "changed", "needed"), [(0, 0, 198), (197, 0, 1), (198, 0, 0), (999, 0, 0), (1, 1, 289), (198, 1, 92)]
)
def test_a_change_costs_many_approvals(reviewed, changed, needed):
    assert still_needed(reviewed, changed, 0.02) == needed


@given(st.integers(0, 1000), st.integers(0, 20), st.floats(0.0001, 0.5))
def test_the_approvals_that_are_said_to_be_needed_are_enough(approved, changed, target):
    needed = still_needed(approved + changed, changed, target)
    assert still_needed(approved + changed + needed, changed, target) == 0


@pytest.mark.parametrize(("error", "risk"), [(0.1, 0.05), (0.2, 0.01)])
def test_a_class_at_or_over_the_target_is_rarely_promoted_however_often_it_is_looked_at(error, risk):
    waiting = {0: 1.0}  # The chance of each number of changes, with no promotion so far.
    for reviewed in range(1, 300):
        after = Counter()
        for changed, chance in waiting.items():
            after.update({changed: chance * (1 - error), changed + 1: chance * error})
        waiting = {changed: chance for changed, chance in after.items() if still_needed(reviewed, changed, 0.1)}
    assert 0 < 1 - sum(waiting.values()) < risk


def test_a_class_runs_alone_once_its_record_meets_the_target():
    assert objection(None, Earned()).code == objected(reviewed=197).code == "not_earned"
    assert "after 98 more" in objected(reviewed=100).text
    assert objected(reviewed=198) is None
    assert objected(reviewed=198, changed=1).code == "not_earned"
    assert objected(Earned(target_error=0.01), reviewed=198).code == "not_earned"


def test_an_overdue_audit_sends_any_record_back_to_review():
    assert objected(reviewed=9999, overdue_audits=1).code == "audit_overdue"


@pytest.mark.parametrize(("fields", "share"), [({}, 0.1), ({"audit_share": 0.5}, 0.5), ({"audit_share": 1}, 1)])
def test_the_set_share_is_audited_and_a_rerun_draws_the_same(fields, share):
    rules = Earned(**fields)
    drawn, again = ([secret for secret in SECRETS if is_audited(secret, rules)] for _ in range(2))
    assert drawn == again
    assert len(drawn) / len(SECRETS) == pytest.approx(share, abs=0.02)
