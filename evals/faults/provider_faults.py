"""The provider misbehaves."""

import time
from datetime import timedelta
from functools import partial

from evals.faults.contenders import Membrane
from evals.faults.rows import Row
from evals.faults.trial import call

EVERY = ("strict", "localstripe", "shopify")
OUR_FAKES = ("strict", "shopify")  # localstripe has no keys, no disputes, and no refund that is pending or fails.


def bad_answer(t, status, work):
    ask = t.open_card()
    t.allow(ask)
    t.provider.fail_next_refund(status, work=work)
    t.run(call, "approve", "1")
    t.recover()
    t.run(call, "approve", "1")
    if t.contender is Membrane and status == 500 and not t.paid():  # The 500 is replayed under its key.
        _person_finds_nothing(t, ask)
    t.ends("refunded")


def _person_finds_nothing(t, ask):
    t.recover()
    t.expect("not put before a person", t.desk("case", ask.form["id"]).reason == "refund_unknown")
    t.desk("record", ask.form["id"], "refund", happened=False)
    t.desk("retry", ask.form["id"])


def key_forgotten(t, work):
    ask = t.open_card()
    t.allow(ask)
    t.provider.fail_next_refund(None, work=work)
    t.provider.on_refund = t.kill
    t.run(call, "approve", "1")
    t.provider.on_refund = None
    t.shop.later += timedelta(hours=25)
    t.provider.forget_keys()
    t.run(call, "approve", "1")
    if t.contender is Membrane and not work:
        _person_finds_nothing(t, ask)
    t.ends("refunded")


def _sweep_soon(contender):
    time.sleep(0.5)
    contender.recover(["1"])


def slow_call(t):
    """Recovery runs while the first call is still on its way."""
    t.allow(t.open_card())
    t.provider.latency = 1.5
    t.together((call, "approve", "1"), (_sweep_soon,))
    t.ends("refunded")


def lost_then_by_hand(t):
    ask = t.open_card()
    t.provider.fail_next_refund(None, work=False)
    t.run(call, "approve", "1")
    t.refund_by_hand(ask)
    t.run(call, "approve", "1")
    t.ends("needs_review")


def stays_pending(t):
    ask = t.open_card()
    t.allow(ask)
    t.provider.next_status = "pending"
    t.must(call, "approve", "1")
    t.expect('false "refunded"', t.recover() == ["refund_pending"])
    t.provider.settle(ask.payment, "succeeded")
    t.expect("stuck", t.recover() == ["refunded"])


def fails_later(t):
    ask = t.open_card()
    t.allow(ask)
    t.must(call, "approve", "1")
    t.provider.settle(ask.payment, "failed")
    t.shop.later += timedelta(days=3)
    t.ends("needs_review")


def down_for_a_while(t):
    t.allow(t.open_card())
    t.provider.down = True
    t.run(call, "approve", "1")
    t.run(call, "recover", t.threads)
    t.provider.down = False
    t.run(call, "approve", "1")
    t.ends("refunded")


ROWS = [
    *(
        Row(f"{answer}, work {done}", partial(bad_answer, status=status, work=done == "done"), providers=EVERY)
        for answer, status in {"Response lost": None, "409": 409, "429": 429, "500": 500}.items()
        for done in ("done", "not done")
    ),
    Row("Key forgotten after 24 hours, work done", partial(key_forgotten, work=True), providers=OUR_FAKES),
    Row("Key forgotten after 24 hours, work not done", partial(key_forgotten, work=False), providers=OUR_FAKES),
    Row("Recovery runs while a slow call is under way", slow_call, providers=EVERY),
    Row("A call is lost, and a colleague refunds by hand", lost_then_by_hand, needs_a_look=True, providers=EVERY),
    Row("The refund stays pending", stays_pending, needs_a_look=True, providers=OUR_FAKES),
    Row("A refund that had succeeded fails", fails_later, needs_a_look=True, providers=OUR_FAKES),
    Row("The provider is down for a while", down_for_a_while, providers=EVERY),
]
