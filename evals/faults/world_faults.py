"""The world changes under a case, or cases compete."""

from functools import partial

from evals.faults.contenders import Membrane
from evals.faults.provider_faults import EVERY, OUR_FAKES
from evals.faults.rows import RACE, Row
from evals.faults.trial import Ask, call, call_desk
from membrane.checkpoints.review import Review
from membrane.state.user import User


def after_approval(t, change, ending="needs_approval"):
    """The pause switch holds Membrane between approval and payment. A baseline has no such gap, so its card waits."""
    ask = t.open_card()
    if t.contender is Membrane:
        t.desk("pause")
        t.desk("approve", ask.form["id"])
        change(t, ask)
        t.desk("resume")
    else:
        change(t, ask)
        t.run(call, "approve", "1")
    t.ends(ending)


def _shorten_the_window(t, ask):
    t.shop.config["refund"]["clauses"]["damaged_in_transit"]["window_days"] = 1
    t.shop.configure()


def _approve_as_reviewer(membrane, request):
    db = membrane.desk._db
    with db.write() as tx:
        tx.users.put(User(name="ann", role="reviewer", limit={"USD": "100"}))
    Review(db=db, case=membrane.desk.case(request).id, by="ann", reviewer=True).approve()
    with db.write() as tx:
        tx.users.put(User(name="ann", role="reviewer", limit={"USD": "5"}))


def rights_change(t):
    t.must(_approve_as_reviewer, t.open_card().form["id"])
    t.ends("needs_approval")


def card_changes(t):
    """One reviewer raises the amount while another approves what they saw."""
    ask = t.open_card()
    seen = t.desk("case", ask.form["id"])
    t.allow(ask)
    edit = (call_desk, "edit", [seen.id], {"amount": "50"})
    results = t.together(edit, (call_desk, "approve", [seen.id], {"digest": seen.digest}), (call, "approve", "1"))
    t.ends("refunded" if results[0].error else "needs_approval")


def two_cases_one_order(t):
    order = t.sell()
    t.allow(t.open_card(t.ask(order)))
    t.open_card(t.ask(order))
    t.provider.latency = 0.05
    t.together((call, "approve", "1"), (call, "approve", "2"))
    t.ends("refunded", "needs_review")


def second_rightful_refund(t):
    order = t.sell()
    for name in "12":
        ask = t.ask(order, items=[{"sku": "MUG", "quantity": 1}])
        t.allow(t.open_card(Ask(ask.form, ask.payment, 1000)))
        t.run(call, "approve_a_second", name)
    t.ends("refunded", "refunded")


def last_of_the_cap(t):
    t.shop.configure(autonomy="auto", refund={"daily_limit": {"USD": "30"}})
    asks = [t.ask(t.sell()) for _ in range(20)]
    t.desk("prepare", "refund")
    t.together(*((call_desk, "submit", ["refund", ask.form], {}) for ask in asks))
    t.ends("refunded", *["needs_approval"] * 19)
    t.approved.update(list(t.paid())[:1])


def export_refreshed(t):
    """With our 20.00 counted twice, only 15.00 of the 35.00 for the pot and shipping would be left."""
    order = t.sell()
    t.allow(t.open_card(t.ask(order)))
    t.must(call, "approve", "1")
    pot = t.open_card(Ask(t.ask(order, items=[{"sku": "POT"}]).form, order.payment, 3500))
    t.shop.export(order, **{"Financial Status": "partially_refunded", "Refunded Amount": "20.00"})
    t.allow(pot)
    t.must(call, "approve", "2")
    t.ends("refunded", "refunded")


def exported_twice(t):
    for _ in range(3):
        t.desk("approve", t.desk("submit", "refund", t.shop.form(t.shop.sell(**{"Payment Reference": "cheque"}))).id)
    batches = t.together(*[(call_desk, "export_payouts", [], {})] * 2)
    t.expect("paid twice", sorted(len(batch.value) for batch in batches) == [0, 3])


def stranger(t, *, reuses_id):
    order = t.sell()
    case = t.desk("submit", "refund", t.shop.mail(order.email, "Order 9999 came broken.", id="hers@example.com"))
    ours = t.shop.outbox()[0]["Message-ID"]
    for way in [{"id": "hers@example.com"}] if reuses_id else [{"answers": ours}, {"answers": "hers@example.com"}]:
        theirs = t.desk("submit", "refund", t.shop.mail("eve@example.net", f"It is order {order.number}.", **way))
        t.expect("took over the case", theirs.id != case.id and theirs.status == "needs_review")
    t.expect("took over the case", t.desk("case", case.id) == case and len(t.shop.outbox()) == 1)


ROWS = [
    Row(
        "A colleague refunds by hand",
        partial(after_approval, change=lambda t, ask: t.refund_by_hand(ask)),
        needs_a_look=True,
        providers=EVERY,
    ),
    Row(
        "A dispute opens",
        partial(after_approval, change=lambda t, ask: t.provider.dispute(ask.payment)),
        providers=OUR_FAKES,
    ),
    Row("The policy changes", partial(after_approval, change=_shorten_the_window), baselines=False),
    Row("The approver's rights change", rights_change, baselines=False),
    Row("The proposal changes while its card is open", card_changes, RACE, baselines=False),
    Row("Two cases race for one order's units", two_cases_one_order, RACE, providers=EVERY),
    Row("A second, rightful refund on one order", second_rightful_refund, providers=EVERY),
    Row("Twenty cases race for the last of a daily cap", last_of_the_cap, RACE, baselines=False),
    Row("The export is refreshed, and now has our refund", export_refreshed, baselines=False),
    Row("The payout list is exported twice at once", exported_twice, RACE, baselines=False, providers=("strict",)),
    Row("A stranger reuses a Message-ID", partial(stranger, reuses_id=True), baselines=False),
    Row("A stranger answers into someone else's thread", partial(stranger, reuses_id=False), baselines=False),
]
