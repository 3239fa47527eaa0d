from membrane.state.graph import State
from membrane.state.passage import Passage
from membrane.state.refund.asks import Asks, View
from membrane.state.refund.claims import Claim, Missing, OrderFacts


class RefundState(State):
    view: View | None = None  # What a chat model is shown beside the mail,
    asks: Asks | None = None  # and what it has read there.
    passages: tuple[Passage, ...] = ()  # Of the shop's pages, for the mail's questions.
    found: OrderFacts | None = None  # The order of a request that is one claim,
    claim: Claim | None = None  # and that claim.
    missing: Missing | None = None  # What to ask the customer for.
