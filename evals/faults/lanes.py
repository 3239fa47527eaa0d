"""The lanes beyond a refund: each of their actions under crashes, lost answers and races."""

import json
from collections import Counter
from datetime import timedelta
from functools import partial

from evals.faults.rows import RACE, Row
from evals.faults.trial import call_desk
from evals.peers.models import an_ask, new_address, reading

ADA = "ada@example.com"
TEXT = "Please see to these, and send the last to 12 Elm St, Columbus OH 43004."
MUG = [("MUG", 1, 1000)]
# For each action: its ask, whether its order has been shipped, and the money that it gives back.
LANES = {
    "replacement": (partial(an_ask, "remedy", wishes=["replacement"]), True, 0),
    "store_credit": (partial(an_ask, "remedy", wishes=["store_credit"]), True, 1500),
    "cancellation": (partial(an_ask, "cancel"), False, 1500),
    "address": (partial(an_ask, "address", address=new_address()), False, 0),
}
CHECKPOINTS = ("checkpoint", "checkpoint writes")  # The rows for a refund kill at these.


def _script(t, *asks):
    (t.shop.folder / "reading.json").write_text(json.dumps(reading(*asks)))


def _at_shopify(t, names):
    """One order for each action, and one mail that asks for them all."""
    orders = {
        name: t.provider.sell(f"#{n}", ADA, lines=MUG, shipped=LANES[name][1]) for n, name in enumerate(names, 1001)
    }
    for name, gid in orders.items():
        t.payments.append(gid)
        t.approved[gid, LANES[name][2]] += 1
    _script(t, *(LANES[name][0](order=f"#{n}", items=[]) for n, name in enumerate(names, 1001)))
    return orders, t.shop.mail(ADA, TEXT)


def _submit_and_approve(membrane, mail):
    if (case := membrane.desk.submit("support", mail)).status == "needs_approval":
        membrane.desk.approve(case.id)


def look_and_go_on(membrane):
    """Nothing is unknown that the store shows, so whoever is asked finds that it did not happen."""
    desk = membrane.desk
    for _ in range(3):
        membrane.place.later += timedelta(minutes=2)
        desk.sweep()
        for case in desk.cases("needs_review"):
            for effect in (effect for effect in desk.card(case.id).effects if effect.state == "unknown"):
                desk.record(case.id, effect.action.name, happened=False)
            desk.retry(case.id)


def _is_done_once(t, orders, status):
    t.must(look_and_go_on)
    t.shop.later += timedelta(minutes=6)
    t.ends(status)
    shown, given = t.provider.orders, t.paid()
    done = {
        "replacement": lambda gid: len(t.provider.resent) == 1,
        "store_credit": lambda gid: given[gid, 1500] == 1,
        "cancellation": lambda gid: shown[gid]["cancelledAt"] and given[gid, 1500] == 1,
        "address": lambda gid: shown[gid]["address"]["address1"] == "12 Elm St",
    }
    for name, gid in orders.items():
        t.expect(f"{name} not done once", done[name](gid))
    t.expect("told twice", max(Counter(mail.get_content() for mail in t.shop.outbox()).values()) == 1)


def kill_shopify_anywhere(t, boundary=None):
    orders, mail = _at_shopify(t, LANES)
    result = t.run(_submit_and_approve, mail, kill_at=boundary)
    t.must(_submit_and_approve, mail)
    _is_done_once(t, orders, "completed")
    return result


def answer_lost(t, name, work):
    orders, mail = _at_shopify(t, [name])
    t.provider.fail_next_refund(None, work=work)
    t.must(_submit_and_approve, mail)
    _is_done_once(t, orders, "refunded" if name == "cancellation" else "completed")


def _work_it_off(membrane, mail):
    """Whatever is left of it: staff do their jobs, the goods come back, and finance pays."""
    desk = membrane.desk
    _submit_and_approve(membrane, mail)
    (case,) = desk.cases()
    if desk.case(case.id).reason == "for_staff":
        desk.record(case.id, "replacement", happened=True)
    if desk.case(case.id).status == "awaiting_return":
        desk.confirm_return(case.id)
    desk.export_payouts()
    for row in desk.payouts():
        desk.close_payout(row.case, paid=True)


def kill_the_work_list_anywhere(t, boundary=None):
    order = t.shop.sell(ADA, **{"Payment Reference": "cheque"})
    t.shop.configure(mail={"acknowledge": True})
    _script(t, an_ask(wishes=["replacement"]), an_ask("remedy", (2, 1), clause="changed_mind"))
    mail = t.shop.mail(ADA, f"Replace a mug of {order.number}, and take the pot back.")
    result = t.run(_work_it_off, mail, kill_at=boundary)
    t.recover()
    t.must(_work_it_off, mail)
    t.ends("completed")
    t.expect("paid twice", [len(t.desk("payouts", batch=number)) for number in (1, 2)] == [1, 0])
    bodies = [mail.get_content() for mail in t.shop.outbox()]
    t.expect("told twice", len(set(bodies)) == len(bodies))
    t.expect("not told", all(any(words in body for body in bodies) for words in ("have arranged", "have refunded")))
    return result


def replaced_or_refunded(t):
    order = t.sell()
    asks = [t.ask(order, remedy=remedy) for remedy in ("refund", "replacement")]
    for ask in asks:
        t.desk("submit", "refund", ask.form)
    t.allow(asks[0])
    t.together(*((call_desk, "approve", [ask.form["id"]], {}) for ask in asks))
    t.recover()
    t.expect("both or neither", t.paid().total() + len(t.provider.resent) == 1)


def shipped_meanwhile(t):
    orders, mail = _at_shopify(t, ["cancellation"])
    case = t.desk("submit", "support", mail)
    t.provider.ship(orders["cancellation"])
    t.desk("approve", case.id)
    t.ends("needs_approval")  # Of the letter that offers a return in its place.
    t.expect("refunded though shipped", not t.paid())


def _row(title, play, **options):
    return Row(title, play, baselines=False, **{"providers": ("shopify",)} | options)


ROWS = [
    _row(
        "kill -9 at every commit and call: four asks in one mail, at Shopify",
        kill_shopify_anywhere,
        enumerated=True,
        skipped=CHECKPOINTS,
        databases=("sqlite",),
    ),
    _row(
        "kill -9 at every commit and call: an acknowledgement, the work list and a return",
        kill_the_work_list_anywhere,
        enumerated=True,
        skipped=CHECKPOINTS,
        providers=("strict",),
        databases=("postgres",),
    ),
    *(
        _row(f"Response lost, {name.replace('_', ' ')} {done}", partial(answer_lost, name=name, work=done == "done"))
        for name in LANES
        for done in ("done", "not done")
    ),
    _row("A replacement and a refund race for the same units", replaced_or_refunded, trials=RACE),
    _row("An order is shipped while its cancellation waits", shipped_meanwhile),
]
