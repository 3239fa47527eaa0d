from collections.abc import Mapping, Sequence

from membrane.policy.refund.actions import CANCEL, CHANGE_ADDRESS
from membrane.state.base import Json
from membrane.state.refund.remedies import IN_GOODS
from membrane.tools.refund.shopify.changes import Canceller, Readdresser, Resender, variants_of
from membrane.tools.refund.shopify.payer import ShopifyPayer
from membrane.tools.tiers import Provider


class ShopifyStore(ShopifyPayer):
    """All that Membrane can have Shopify do to an order."""

    def deeds(self) -> Mapping[str, Provider]:
        return {
            **dict.fromkeys(IN_GOODS, Resender(self._admin)),
            "store_credit": self,
            CANCEL: Canceller(self._admin),
            CHANGE_ADDRESS: Readdresser(self._admin),
        }

    def variants(self, payment: str, skus: Sequence[str]) -> Json:
        return variants_of(self._admin, payment, skus)
