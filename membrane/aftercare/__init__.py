"""What staff and time do to a shop's case once it has been granted.

None of it needs a new approval, because the case only carries on with less than, or a part of, what was granted.
"""

from membrane.aftercare.lost_payouts import tell_of_lost_payouts
from membrane.aftercare.returns import attach_label, receive, watch_returns
from membrane.aftercare.stopping import dismiss, give_up, record, stop

__all__ = ["attach_label", "dismiss", "give_up", "receive", "record", "stop", "tell_of_lost_payouts", "watch_returns"]
