import pytest

from evals.peers.models import new_address
from membrane.policy.refund.in_store import why_not_there
from membrane.policy.refund.jobs import is_before_shipping
from membrane.state.refund.asks import Asks, NewAddress
from membrane.state.refund.claims import InStore
from membrane.state.refund.settings import Job
from tests.policy import samples as s
from tests.policy.refund.test_where_each_ask_goes import MUG, lanes_of, wants


def actions(payer, clause="damaged_in_transit", **store):
    lanes = lanes_of(past=s.history(payer=payer, in_store=InStore(name="woocommerce", **store)))
    lanes.tools = ["woocommerce_record_refund"]
    proposal = lanes.price(Asks(asks=[wants(MUG, clause=clause)])).result
    return {action.name: action for action in proposal.actions}


@pytest.mark.parametrize(
    ("payer", "mails_refunds", "names"),
    [
        ("woocommerce", False, ["refund", "notice", "reply"]),
        ("woocommerce", True, ["refund"]),
        ("payout_list", True, ["refund", "notice", "record of refund"]),
    ],
)
def test_a_payout_is_recorded_there_and_its_own_mail_takes_the_place_of_ours(payer, mails_refunds, names):
    assert [*actions(payer, mails_refunds=mails_refunds)] == names


def test_only_goods_that_come_back_are_restocked():
    restocked = [actions("woocommerce", name)["refund"].args.get("restock") for name in ("changed_mind", "scratch")]
    assert [*map(bool, restocked)] == [True, False]


@pytest.mark.parametrize(
    ("allowed", "town", "is_made"),
    [("in_its_country", "Akron", True), ("in_its_town", "COLUMBUS", True), ("in_its_town", "Akron", False)],
)
def test_an_address_changes_only_as_far_as_its_tax_stays(allowed, town, is_made):
    why = why_not_there(NewAddress(**new_address()), "US", InStore(readdressing=allowed, town=town))
    assert (why is None) == is_made


def test_a_job_may_be_only_for_an_order_that_has_yet_to_leave():
    jobs = {
        "gift_note": Job(text="A note.", task="Add it.", before_shipping=True),
        "invoice": Job(text="An invoice.", task="Send it."),
    }
    names = ("gift_note", "gift_note_2", "invoice")
    assert [is_before_shipping(s.action(name, tool="shop_job"), jobs) for name in names] == [True, True, False]
