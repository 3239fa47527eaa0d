"""All that Membrane can read of an order's payment in WooCommerce, and have it do."""

from collections.abc import Mapping, Sequence

from membrane.checkpoints.database import Database
from membrane.policy.refund.actions import CANCEL, CHANGE_ADDRESS, RECORD
from membrane.state.base import Json, Reason
from membrane.state.refund.claims import InStore, Payment
from membrane.state.refund.order import Order
from membrane.state.refund.remedies import IN_GOODS
from membrane.tools.refund.woocommerce.addresses import readdressing_of
from membrane.tools.refund.woocommerce.api import Api
from membrane.tools.refund.woocommerce.changes import Canceller, Readdresser, Resender, variants_of
from membrane.tools.refund.woocommerce.orders import PAYMENT, fetch_order, text
from membrane.tools.refund.woocommerce.refunds import GatewayRefunds, PayoutRecords, as_the_providers, refunds_of
from membrane.tools.tiers import Provider

REFUND_MAIL = "email_customer_refunded_order/enabled"  # The setting for the shop's own mail about a refund.

_GONE = Reason(code="payment_unusable", text="WooCommerce no longer shows the order.")


class WooStore(GatewayRefunds):
    name = "woocommerce"

    def __init__(self, api: Api, db: Database) -> None:
        super().__init__(api)
        self._db = db

    def pays(self, order: Order) -> bool:
        return order.payment_reference.startswith(PAYMENT)

    def payment(self, order: Order) -> Payment:
        api = self._api
        if not (shown := fetch_order(api, order.payment_reference)):
            return Payment(collected=0, problem=_GONE)
        refunds = refunds_of(api, order.payment_reference) if shown["refunds"] else []
        is_open = not (order.has_shipped or order.cancelled)
        return Payment(
            collected=order.total if order.paid else 0,
            refunds=as_the_providers(self._db, refunds, order.currency),
            disputed=order.paid and shown["status"] == "on-hold",  # So gateways mark a dispute, or a suspected fraud.
            by_hand=shown["payment_method"] not in refunding_gateways(api),
            in_store=InStore(
                name=self.name,
                uncaptured=is_open and not order.paid and shown["payment_method"] == "cod",
                mails_refunds=api.setting(REFUND_MAIL) == "yes",
                town=text(shown["shipping"]["city"]) if is_open else "",
                readdressing=readdressing_of(api, shown) if is_open else "never",
            ),
        )

    def deeds(self) -> Mapping[str, Provider]:
        return {
            **dict.fromkeys(IN_GOODS, Resender(self._api)),
            CANCEL: Canceller(self._api),
            CHANGE_ADDRESS: Readdresser(self._api),
            RECORD: PayoutRecords(self._api),
        }

    def variants(self, payment: str, skus: Sequence[str]) -> Json:
        return variants_of(self._api, payment, skus)


def refunding_gateways(api: Api) -> dict[str, str]:
    """The title of each that can pay money back, by its id."""
    gateways = api.read_lately("payment_gateways", _fields="id,title,method_supports")
    supports = (each["method_supports"] for each in gateways)
    # PHP writes a list from which something was removed as an object.
    able = ["refunds" in (each.values() if isinstance(each, dict) else each) for each in supports]
    return {each["id"]: text(each["title"]) or each["id"] for each, can in zip(gateways, able, strict=True) if can}
