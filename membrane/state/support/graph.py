from membrane.state.refund.graph import RefundState


class SupportState(RefundState):
    category: str | None = None
    revising: str | None = None  # Why the first draft was sent back.
    objections: tuple[str, ...] | None = None  # The critic's, once it has been asked.
