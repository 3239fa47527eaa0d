"""What follows an approval meets a crash or a race: a parcel that holds a part, a take-back, and a stop."""

from functools import partial

from evals.faults.rows import RACE, Row
from evals.faults.shop_faults import BY_CHEQUE
from evals.faults.trial import Ask, call_desk

A_MUG = {"items": {"MUG": 1}}


def _granted(t, order, **fields):
    case = t.desk("submit", "refund", t.shop.form(order, items=[{"sku": "MUG", "quantity": 2}], **fields))
    return t.desk("approve", case.id)


def _returning(t, parcels):
    order = t.sell()
    for _ in range(parcels):
        t.allow(Ask({}, order.payment, 1000))
    return _granted(t, order, reason="changed_mind")


def _take_back(membrane, form):
    case = membrane.desk.submit("refund", form)
    if case.status == "needs_approval":
        membrane.desk.approve(case.id)


def _taking_back(t, order, case):
    return t.shop.form(order, reason=None, text="", replaces=f"{case.id}:refund")


def kill_a_part_receipt_anywhere(t, boundary=None):
    """Afterwards the warehouse looks whether its parcel is on record, and then the second one comes."""
    case = _returning(t, parcels=2)
    result = t.run(call_desk, "confirm_return", [case.id], A_MUG, kill_at=boundary)
    t.recover()
    if not any(event.data.get("parcel") for event in t.desk("events", case.id)):
        t.desk("confirm_return", case.id, **A_MUG)
    t.expect("a part is unpaid", t.paid().total() == 1)
    t.desk("confirm_return", case.id)
    t.ends("refunded")
    t.expect("a part is unpaid", t.paid().total() == 2)
    return result


def two_record_the_last_unit(t):
    case = _returning(t, parcels=2)
    t.desk("confirm_return", case.id, **A_MUG)
    t.together(*[(call_desk, "confirm_return", [case.id], A_MUG)] * 2)
    t.ends("refunded")


def kill_a_take_back_anywhere(t, boundary=None):
    order = t.shop.sell(**BY_CHEQUE)
    form = _taking_back(t, order, _granted(t, order))
    result = t.run(_take_back, form, kill_at=boundary)
    if len(t.desk("cases")) > 1:
        t.expect("unapproved", not t.desk("export_payouts"))
    t.recover()
    t.must(_take_back, form)
    t.ends("called_off", "completed")
    t.expect("unapproved", not t.desk("export_payouts"))
    t.expect("replies", sum("Not done" in mail.get_content() for mail in t.shop.outbox()) == 1)
    return result


def called_off_while_finance_exports(t, *, by_staff):
    """Either finance has it, or the customer is told that it is off. Never both."""
    order = t.shop.sell(**BY_CHEQUE)
    case = _granted(t, order)
    stopping = (call_desk, "stop", [case.id], {}) if by_staff else (_take_back, _taking_back(t, order, case))
    _, exported = t.together(stopping, (call_desk, "export_payouts", [], {}))
    t.recover()
    was_told = any("Not done" in mail.get_content() for mail in t.shop.outbox())
    t.expect("unapproved", bool(exported.value) != was_told == (t.desk("case", case.id).status == "called_off"))


def taken_back_as_its_parcel_comes(t):
    order = t.sell()
    case = _granted(t, order, reason="changed_mind")
    t.together((_take_back, _taking_back(t, order, case)), (call_desk, "confirm_return", [case.id], {}))
    for waiting in t.desk("cases", "needs_review", "needs_approval"):  # With the goods here, a person settles it.
        t.desk("dismiss", waiting.id)
    t.recover()
    if not any("Not done" in mail.get_content() for mail in t.shop.outbox()):
        t.allow(t.ask(order))
        t.expect("unpaid", t.paid())


_row = partial(Row, baselines=False, providers=("strict",))
ROWS = [
    _row("kill -9 at every boundary: a parcel with a part of a return", kill_a_part_receipt_anywhere, enumerated=True),
    _row("Two people record a return's last unit", two_record_the_last_unit, RACE),
    _row("kill -9 at every boundary: a listed refund is taken back", kill_a_take_back_anywhere, enumerated=True),
    _row("A take-back races finance's export", partial(called_off_while_finance_exports, by_staff=False), RACE),
    _row("A stop races finance's export", partial(called_off_while_finance_exports, by_staff=True), RACE),
    _row("A take-back races its parcel", taken_back_as_its_parcel_comes, RACE),
]
