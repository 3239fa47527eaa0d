import pytest

from evals.peers.shopify import CLIENT_ID, CLIENT_SECRET, STORE, TOKEN
from evals.shop import TOTAL
from membrane.errors import Outage
from membrane.state.refund.settings import Shopify
from membrane.tools.refund.shopify import Admin, queries
from membrane.tools.tiers import Uncertain


def admin(shopify, secret=TOKEN, client_id=None, **options):
    return Admin(Shopify(store=STORE, api_base=shopify.url, client_id=client_id), secret, **options)


def test_throttling_is_waited_out_or_left_for_the_sweep(shopify, desk, sell, ask):
    first, second = sell(), sell()
    shopify.throttled += ["Search", "Order", "Refund", "Refund"]
    assert ask(first).status == "refunded"
    shopify.throttled += ["Refund"] * 4
    case = ask(second)
    assert (case.status, shopify.refunded(second.payment)) == ("running", [])
    desk.sweep()
    assert (desk.case(case.id).status, shopify.refunded(second.payment)) == ("refunded", [TOTAL])


def test_an_outage_leaves_the_case_for_the_sweep(shopify, desk, sell, ask):
    shopify.down = True
    case = ask(sell())
    assert case.status == "running"
    shopify.down = False
    desk.sweep()
    assert desk.case(case.id).status == "refunded"


def test_a_refused_token_is_renewed(shop, shopify, sell):
    shopify.serve(shop, client_credentials=True)
    with shop.open() as desk:
        for issued in (1, 2):
            assert (desk.submit("refund", shop.form(sell())).status, shopify.tokens_issued) == ("refunded", issued)
            shopify.expire_tokens()


def test_a_token_is_renewed_before_it_expires(shopify):
    now = [0]
    connection = admin(shopify, CLIENT_SECRET, CLIENT_ID, clock=lambda: now[0])
    for hours, issued in [(0, 1), (12, 1), (23, 2)]:
        now[0] = hours * 3600
        connection.read(queries.PING)
        assert shopify.tokens_issued == issued


@pytest.mark.parametrize(
    ("secret", "client_id", "remedy"),
    [("hush", None, "SHOPIFY_ACCESS_TOKEN"), ("hush", CLIENT_ID, "SHOPIFY_CLIENT_SECRET"), ("hush\n", None, "stray")],
)
def test_a_wrong_secret_is_named_but_never_shown(shopify, secret, client_id, remedy):
    with pytest.raises(Outage, match=remedy) as raised:
        admin(shopify, secret, client_id).read(queries.PING)
    assert "hush" not in str(raised.value)


def test_a_refund_is_not_started_after_its_time(shopify):
    with pytest.raises(Outage, match="nothing was sent"):
        admin(shopify).write(queries.REFUND, start_by=0)
    assert shopify.calls == 0


def test_the_fake_demands_a_key(shopify):
    with pytest.raises(Uncertain, match="@idempotent"):
        admin(shopify).write(queries.REFUND.replace("@idempotent(key: $key)", ""), start_by=float("inf"))
