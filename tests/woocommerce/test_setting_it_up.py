import pytest

from evals.peers.web import JsonServer
from membrane import ConfigError


def doctor(shop):
    return " ".join(shop.run("doctor").stdout.split())


def test_doctor_reads_an_order_and_says_who_pays(shop, woo, mug):
    order = woo.sell((mug, 1))
    said = doctor(shop)
    assert f"The latest is {order.number}." in said and "payout list" in said and "failed" not in said


@pytest.mark.parametrize(
    ("key", "secret", "cause"),
    [("ck_no", "cs_rw", "key is invalid"), ("ck_rw", "cs_no", "signature"), ("ck_ro", "cs_ro", "write permissions")],
)
def test_it_names_what_is_wrong_with_a_key(shop, stand_in, key, secret, cause):
    shop.environ |= {"WOOCOMMERCE_CONSUMER_KEY": key, "WOOCOMMERCE_CONSUMER_SECRET": secret}
    said = doctor(shop)
    assert cause in said and "Read/Write" in said and secret not in said


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        ((403, "<html>Blocked</html>"), "security plugin"),
        ((404, "<html>Not found</html>"), "permalinks"),
        ((404, {"code": "rest_no_route", "message": "No route."}), "Activate the plugin"),
        ((401, {"code": "rest_not_logged_in", "message": "Members only."}), "security plugin"),
        ((301, "", ("Location", "https://www.shop.example/wp-json/wc/v3/orders")), "https://www.shop.example"),
    ],
)
def test_it_names_what_blocks_the_route(shop, woo, answer, cause):
    class InFront(JsonServer):
        def answer(self, *_):
            return answer

    with InFront() as server:
        woo.connect(shop, server.url)
        assert cause in doctor(shop)


def test_orders_never_travel_unencrypted(shop, woo):
    woo.connect(shop, "http://shop.example")
    with pytest.raises(ConfigError, match="unencrypted"):
        shop.open()
