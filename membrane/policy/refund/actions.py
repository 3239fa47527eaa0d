"""The names of the desk's tools, which of them does a job for an order, and what an action awaits or reserves."""

from collections.abc import Collection

from membrane.state.base import Reason, digest
from membrane.state.case import Status
from membrane.state.proposal import Confirmation, Use
from membrane.state.refund.claims import History
from membrane.state.refund.order import serial

READ_ORDER, READ_CLAUSE, READ_VARIANTS, READ_STORY = "read_order", "read_clause", "read_variants", "read_story"
CANCEL, CHANGE_ADDRESS, ANSWER = "cancel_order", "change_address", "answer_customer"
ORDER_RESOURCE = "order:"  # Begins the name of what a remedy reserves.
REFUSAL = "refusal"  # An argument of a denial's mail: the words of it that say why, for the returns page.
CLOSE_ACCOUNT, JOB = "close_account", "shop_job"
RECORD = "record_refund"  # A store enters in its books a refund that finance has paid.
TAKE_BACK, NOTE_TRACKING = "take_back", "note_tracking"  # These act on one of the customer's earlier requests.

RETURN = Confirmation(
    name="return",
    status=Status.AWAITING_RETURN,
    reason=Reason(code="awaiting_return", text="Approved. It is paid once staff confirm that the goods are back."),
)


def money_resource(number: str) -> str:
    return f"{ORDER_RESOURCE}{serial(number)}:money"


def cancellation_of(number: str, customer: str) -> Use:
    """What a cancellation reserves, so that an order has only one. Two stores may have the same number."""
    excess = Reason(code="done_already", text=f"Another case has cancelled order {number}, or is cancelling it.")
    return Use(resource=f"cancellation:{digest([serial(number), customer])}", quantity=1, limit=1, excess=excess)


def tool_for(deed: str, history: History, tools: Collection[str]) -> str:
    """The tool with which the order's store does this, if `tools` has one. Otherwise the job of that name."""
    return own if (own := store_tool(history.store, deed)) in tools else deed


def store_tool(store: str, deed: str) -> str:
    return f"{store}_{deed}"
