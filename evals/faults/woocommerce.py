"""Crashes and races at WooCommerce, which has no idempotency. TEST_WOOCOMMERCE can name a real shop for them."""

import threading
from contextlib import contextmanager
from functools import partial

from evals.faults.lanes import CHECKPOINTS, look_and_go_on
from evals.faults.rows import RACE, Row
from evals.faults.trial import call_desk
from evals.peers.woocommerce import a_shop

A_MUG = (1100, 100)  # With its tax, and that tax. Three are bought, so the shop would let a repeat through.
_setting_up = threading.Lock()  # Trials that run side by side may share a real shop.


class AtWooCommerce:
    """As a trial sees a provider."""

    def __init__(self, keeper):
        self.keeper, self.url, self.orders = keeper, keeper.url, {}
        with _setting_up:
            if [float(each["rate"]) for each in keeper.call("GET", "taxes")] != [10]:
                keeper.tax("10")
        self.mug = keeper.product("Mug", "10.00")

    def serve(self, shop):
        self.keeper.connect(shop)

    def refunded(self, payment):
        return [amount for amount, _ in self.keeper.refunded(self.orders[payment])]


@contextmanager
def provider():
    with a_shop() as keeper:
        yield AtWooCommerce(keeper)


def _sell(t, *, by_card=True):
    woo = t.provider
    order = woo.keeper.sell((woo.mug, 3), gateway=woo.keeper.gateway if by_card else "bacs")
    woo.orders[order.payment] = order
    t.payments.append(order.payment)
    return order


def _form(t, order, reason, count=1):
    return t.shop.form(
        order, reason=reason, items=[{"sku": t.provider.mug["sku"], "quantity": count}], received_at=None
    )


def _awaiting_its_return(t, *, by_card=True):
    order = _sell(t, by_card=by_card)
    t.approved[order.payment, A_MUG[0]] += 1
    return order, t.desk("approve", t.desk("submit", "refund", _form(t, order, "changed_mind")).id).id


def _is_in_the_shop_once(t, order):
    t.ends("refunded")
    keeper = t.provider.keeper
    t.expect("not in the shop once", keeper.refunded(order) == [A_MUG])
    t.expect("not restocked once", keeper.stock(t.provider.mug) == 8)


def _receive_and_pay(membrane, case):
    """Whatever is left of it."""
    desk = membrane.desk
    if desk.case(case).status == "awaiting_return":
        desk.confirm_return(case)
    desk.export_payouts()
    for row in desk.payouts():
        desk.close_payout(row.case, paid=True)


def kill_a_return_anywhere(t, boundary=None, *, by_card):
    order, case = _awaiting_its_return(t, by_card=by_card)
    result = t.run(_receive_and_pay, case, kill_at=boundary)
    for step in (look_and_go_on, partial(_receive_and_pay, case=case)):
        t.must(step)
    _is_in_the_shop_once(t, order)
    return result


def a_parcel_is_recorded_thrice(t):
    order, case = _awaiting_its_return(t)
    t.together(*[(call_desk, "confirm_return", [case], {})] * 3, (call_desk, "sweep", [], {}))
    _is_in_the_shop_once(t, order)


def two_refunds_would_overdraw(t):
    """WooCommerce itself lets both through, if they come at once."""
    order = _sell(t)
    cases = [t.desk("submit", "refund", _form(t, order, "damaged_in_transit", 2)).id for _ in range(2)]
    t.approved[order.payment, 2 * A_MUG[0]] += 1
    t.together(*((call_desk, "approve", [case], {}) for case in cases))
    t.recover()
    t.expect("both or neither", t.paid().total() == 1)


def _row(title, play, **options):
    return Row(f"{title}, at WooCommerce", play, baselines=False, providers=("woocommerce",), **options)


ROWS = [
    *(
        _row(
            f"kill -9 at every commit and call: a taxed return, paid by {way}",
            partial(kill_a_return_anywhere, by_card=way == "its gateway"),
            enumerated=True,
            skipped=CHECKPOINTS,
            databases=("sqlite",),
        )
        for way in ("its gateway", "the payout list")
    ),
    _row("Three people and a sweep race for one parcel", a_parcel_is_recorded_thrice, trials=RACE // 4),
    _row("Two refunds race for the same units", two_refunds_would_overdraw, trials=RACE // 4),
]
