from membrane.state.refund.graph import RefundState
from membrane.state.support.draft import Draft


class SupportState(RefundState):
    needs_the_loop: bool = False  # The mail is all about a charge or the account, which no lane takes.
    lacks_a_reading: bool = False  # No model could read the mail.
    draft: Draft | None = None  # The one behind `proposal`.
    revising: str | None = None  # Why the first draft was sent back.
    objections: tuple[str, ...] | None = None  # The critic's, once it has been asked.
