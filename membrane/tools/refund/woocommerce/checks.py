"""What `membrane doctor` asks of a shop."""

from membrane.policy.refund.pricing import discrepancy
from membrane.state.health import Remarks
from membrane.state.refund.order import Order, order_key
from membrane.tools.refund.woocommerce.api import Api
from membrane.tools.refund.woocommerce.orders import WooOrders
from membrane.tools.refund.woocommerce.store import REFUND_MAIL, refunding_gateways

_TRIED = 5


def of_orders(api: Api) -> Remarks:
    numbers = [str(each["number"]) for each in api.read("orders", per_page=_TRIED, _fields="number")]
    if not numbers:
        yield "warning", "WooCommerce answers, but shows no order to try. Place a test order, and run this again."
        return
    yield "ok", f"WooCommerce shows its orders. The latest is {numbers[0]}."
    for number in numbers:
        order = WooOrders(api).order(order_key(number))
        if order is None:
            yield (
                "warning",
                f"Order {number} can't be found by that number. Have its numbering plugin add it to the search.",
            )
        elif problem := discrepancy(order) if isinstance(order, Order) else order.problem:
            yield "warning", f"A request about order {number} will go to a person: {problem}"


def of_changes(api: Api) -> Remarks:
    api.write("POST", "orders/batch", {})  # It changes nothing, and a key that may only read is refused.
    able = ", ".join(refunding_gateways(api).values())
    rest = "go on the payout list, and are recorded in the shop once they are paid"
    yield (
        "ok",
        f"WooCommerce refunds through {able}. Other refunds {rest}."
        if able
        else f"No gateway can refund. Refunds {rest}.",
    )
    if api.setting(REFUND_MAIL) == "yes":
        yield "ok", "The shop mails customers about each refund, so Membrane adds a mail only if it has more to say."
