"""When a class of case has earned the right to run alone.

The record is a bet against "the error rate is at least the target". If that is true, the stake is a supermartingale,
so by Ville's inequality it ever reaches 1/RISK with a probability of at most RISK, however often it is looked at.
"""

from math import ceil, log

from membrane.state.base import Reason, digest
from membrane.state.case_class import ClassRecord
from membrane.state.settings import Earned

RISK = 0.05
_HOPE = 0.25  # The bet pays best for a class whose error is this share of the target.


def still_needed(reviewed: int, changed: int, target: float) -> int:
    """How many more cards must be approved unchanged. With none, the error is shown to be under `target`."""
    gain = log((1 - _HOPE * target) / (1 - target))
    stake = (reviewed - changed) * gain + changed * log(_HOPE)
    return max(ceil((log(1 / RISK) - stake) / gain), 0)


def objection(record: ClassRecord | None, rules: Earned) -> Reason | None:
    if record is None:
        return Reason(code="not_earned", text="This class of case has no record yet.")
    if needed := still_needed(record.reviewed, record.changed, rules.target_error):
        return Reason(code="not_earned", text=f"This class of case runs alone after {needed} more unchanged approvals.")
    if record.overdue_audits:
        return Reason(code="audit_overdue", text="An audit of this class of case is overdue.")
    return None


def is_audited(secret: str, rules: Earned) -> bool:
    """Drawn from the case's secret, so that a requester can't know and a rerun draws the same."""
    return int(digest(["audit", secret])[:8], 16) < rules.audit_share * 16**8
