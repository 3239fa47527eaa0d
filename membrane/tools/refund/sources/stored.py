"""Reading an order from what the index keeps of it."""

from functools import lru_cache

from pydantic import TypeAdapter
from pydantic_core import from_json

from membrane.checkpoints.refund.orders import Kept
from membrane.errors import ConfigError
from membrane.policy.refund.identity import Sighting
from membrane.state.refund.order import Order, UnreadableOrder
from membrane.tools.refund.exports.table import Table

_SIGHTING: TypeAdapter[Sighting] = TypeAdapter(Sighting)
_LACKING = "A newer export lacks this order and many others, so a refund since then wouldn't show. Was it cut short?"
_FILTERED_OUT = (
    "A newer export lacks this order, perhaps because it has been refunded or cancelled. "
    "Export orders of every status, from this order's date on."
)


def order_in(kept: Kept) -> Sighting:
    if kept.table is None:
        return _SIGHTING.validate_json(kept.body)
    table, rows = _table(kept.table, kept.source), from_json(kept.body)
    try:
        order = table.order(enumerate(rows, 1))
    except ConfigError as error:  # This release finds a cell ambiguous that the importing one didn't.
        return UnreadableOrder(number=kept.key, email=table.email(rows), problem=str(error), shows_refund=True)
    if kept.is_lacking and isinstance(order, Order):
        return order.model_copy(update={"doubt": _FILTERED_OUT if table.known else _LACKING})
    return order


def is_of_a_known_export(kept: Kept) -> bool:
    return kept.table is not None and _table(kept.table, kept.source).known is not None


@lru_cache(maxsize=32)
def _table(text: str, source: str) -> Table:
    """Rows are counted within their order, since each export moves an order that is otherwise unchanged."""
    return Table.loads(text, f"This order's part of {source}")
