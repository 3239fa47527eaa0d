"""WooCommerce on loopback: a stand-in, or a real shop that the environment names."""

from evals.peers.woocommerce.keeper import ShopKeeper, a_shop
from evals.peers.woocommerce.stand_in import StandIn

__all__ = ["ShopKeeper", "StandIn", "a_shop"]
