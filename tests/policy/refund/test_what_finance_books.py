from datetime import timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from membrane.policy.refund.bookings import CaseBooks, is_a_remedy
from membrane.policy.refund.portions import portions_of
from membrane.policy.refund.pricing import paid_for_lines
from membrane.state.case import CaseRow, Event
from membrane.state.proposal import EffectState, Use
from membrane.state.refund.order import TaxRate
from tests.policy import samples as s
from tests.policy.refund.stories import proposed
from tests.policy.refund.test_where_each_ask_goes import LAMP, MUG, wants

DAY = timedelta(days=1)
CASE = CaseRow.model_construct(id="c", created_at=s.NOW, about={"clause": "its own"})
ON_TOP = s.order(s.line("MUG", 2, 1000, tax=401), s.line("LAMP", 1, 3000, tax=0), tax=501)
VAT = [TaxRate(name="VAT", percent="25", amount=1100)]


def remedy(amount, *units, **args):
    args = {"order": "#1042", "units": units, "lines": {"MUG#0": 1}} | args
    return s.action(money=s.usd(amount), args=args, uses=[Use.model_construct(resource="order:1042")])


def parts(action, order, taken=(0, 0)):
    return [(each.kind, each.amount, each.tax) for each in portions_of(action, order, taken)]


def test_a_lines_units_and_the_shipping_share_out_all_of_the_tax():
    assert parts(remedy(1201, 1, 0), ON_TOP) == [("line", 1201, 201)]
    rest = [("line", 1200, 200), ("line", 3000, 0), ("shipping", 600, 100)]
    assert parts(remedy(4800, 1, 1, shipping=True), ON_TOP, (1, 0)) == rest


@pytest.mark.parametrize(
    ("order", "taxes", "is_estimated"),
    [
        (s.order(tax=1100, total=5500, rates=VAT), [400, 600, 100], False),
        (s.order(tax=1000, total=5500, rates=[TaxRate(name="VAT", percent="25", amount=1000)]), [400, 600, 0], False),
        (s.order(tax=1100, total=5500), [400, 600, 100], True),
        (
            s.order(s.line("MUG", 2, 1000, tax=400), s.line("LAMP", 1, 3000, tax=0), tax=500, total=5500),
            [400, 0, 100],
            False,
        ),
    ],
)
def test_tax_that_the_prices_include(order, taxes, is_estimated):
    found = portions_of(remedy(5500, 2, 1, shipping=True), order, (0, 0))
    assert [(each.tax, each.is_estimated) for each in found] == [(tax, is_estimated) for tax in taxes]


def test_a_fee_lowers_the_tax_and_a_bonus_has_none():
    changes = [{"rule": "Postage", "once": -600}, {"rule": "Bonus", "once": 100}]
    action = remedy(1901, 2, 0, adjustments=changes)
    assert parts(action, ON_TOP) == [("line", 2401, 401), ("fee", -600, -100), ("bonus", 100, 0)]


def test_the_orders_own_fees_are_not_shipping():
    order = s.order(shipping=720, fees=120, tax_in_shipping=110, tax_in_fees=10)
    assert parts(remedy(5720, 2, 1, shipping=True), order)[2:] == [("shipping", 600, 100), ("fee", 120, 10)]


def test_what_belongs_to_no_line_is_said_to():
    assert parts(remedy(1000, 1, 0), None) == parts(remedy(1000, 1, 0), s.order(total=1)) == [("other", 1000, None)]
    assert parts(remedy(600, 0, 0), ON_TOP) == [("other", 600, 50)]
    assert parts(remedy(3300, 0, 1), ON_TOP) == [("line", 3000, 0), ("other", 300, 0)]


@given(st.integers(1, sum(paid_for_lines(ON_TOP))), st.booleans())
def test_the_parts_of_any_amount_add_up_to_it(amount, shipping):
    found = portions_of(remedy(amount, 2, 1, shipping=shipping), ON_TOP, (0, 0))
    assert sum(each.amount for each in found) == amount and all(0 <= each.tax <= each.amount for each in found)


def books(*states, proposals=None, kept=None, state=None, tool="stripe"):
    """A mug's refund, which has had one of those states on each day."""
    proposal = proposed(wants(MUG), wants(LAMP, clause="changed_mind"))
    action = next(each for each in proposal.actions if each.money).model_copy(update={"tool": tool})
    effect = s.effect(action, EffectState(state or states[-1]), proposal=1)
    noted = [{"effect": effect.id, "state": each} for each in states]
    events = [Event.model_construct(kind="effect", at=s.NOW + n * DAY, data=data) for n, data in enumerate(noted)]
    return CaseBooks(CASE, [effect], events, [proposal] if proposals is None else proposals, kept or {})


def days(bookings):
    return [((each.at - s.NOW).days, each.money.minor) for each in bookings]


def test_a_refund_is_owed_until_it_is_confirmed_and_booked_back_when_it_bounces():
    case = books("pending", "succeeded", "succeeded", "failed")
    assert days(case.given()) == [(1, 1000), (3, -1000)]
    assert [len([*case.owed_at(s.NOW + n * DAY)]) for n in range(5)] == [0, 1, 0, 0, 1]
    assert [(each.reason, each.listed_by) for each in case.given()] == [
        ("damaged_in_transit", by) for by in ("stripe", "")
    ]


def test_a_row_with_no_events_counts_as_it_stands():
    assert days(books(state="succeeded", tool="payout").given()) == [(0, 1000)]
    assert days(books(state="sending").owed_at(s.NOW + DAY)) == [(0, 1000)]


def test_an_erased_case_is_booked_from_what_was_kept():
    kept = (before := books("pending", "succeeded")).to_keep()
    erased = books(state="succeeded", proposals=[], kept=kept)
    assert [*erased.given(), *erased.owed_at(s.NOW + DAY)] == [*before.given(), *before.owed_at(s.NOW + DAY)]
    _, back = books("failed", proposals=[], kept=kept).given()
    assert [(each.sku, each.quantity) for each in back.portions] == [("MUG", -1)]


def test_what_is_awaited_is_only_money():
    deeds = [remedy(1000, 1, 0), remedy(1000, 1, 0, remedy="exchange")]
    assert [(each.book, each.reason) for each in CaseBooks(CASE, [], [], []).awaited(deeds)] == [("awaited", "its own")]
    assert not is_a_remedy(s.action(money=s.usd(1)))
