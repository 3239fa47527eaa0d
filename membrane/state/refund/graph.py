from membrane.state.graph import State
from membrane.state.refund.claims import Claim, Missing, Reading


class AskingState(State):
    missing: Missing | None = None  # What to ask the customer for.


class RefundState(AskingState):
    found: Reading | None = None
    claim: Claim | None = None
