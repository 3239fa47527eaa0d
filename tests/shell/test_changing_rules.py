"""The operator changes the home while a desk, a notebook's graph or a server is open."""

import pytest
from langgraph.types import Command

from membrane import InputError
from tests.shell.test_kit import ASK, MINE

THREAD = {"configurable": {"thread_id": "t"}}


def demand_approval(shop):
    shop.config["refund"]["clauses"]["damaged_in_transit"]["needs_approval"] = True
    shop.configure()


def break_the_file(shop):
    (shop.folder / "membrane.toml").write_text('autonomy = "rev')


CHANGES = {
    "review_mode": lambda shop: shop.configure(autonomy="review"),
    "over_auto_limit": lambda shop: shop.configure(refund={"auto_limit": {"USD": "5"}}),
    "over_daily_limit": lambda shop: shop.configure(refund={"daily_limit": {"USD": "5"}}),
    "unverified_sender": lambda shop: shop.configure(forms={"signed_in": False}),
    "clause_needs_approval": demand_approval,
    "broken_settings": break_the_file,
}


@pytest.mark.parametrize("reason", CHANGES)
def test_a_stricter_file_binds_an_open_desk_and_a_graph_compiled_before(small_shop, reason):
    with small_shop.open() as desk:
        graph = desk.graph("refund")
        assert desk.submit("refund", small_shop.form(small_shop.sell())).status == "refund_pending"
        CHANGES[reason](small_shop)
        assert desk.submit("refund", small_shop.form(small_shop.sell())).reason == reason
        assert graph.invoke(small_shop.form(small_shop.sell()), THREAD)["summary"]["reason"] == reason
        assert len(desk.payouts()) == 1


def test_a_broken_file_names_itself_lets_people_decide_and_can_be_mended(small_shop):
    with small_shop.open() as desk:
        break_the_file(small_shop)
        case = desk.submit("refund", small_shop.form(small_shop.sell()))
        assert "membrane.toml is not valid TOML" in case.detail
        assert desk.approve(case.id).status == "refund_pending"
        small_shop.configure()
        assert desk.submit("refund", small_shop.form(small_shop.sell())).status == "refund_pending"


@pytest.mark.parametrize("flag", [None, "auto"])
def test_the_slider_reaches_a_process_that_opened_under_another_file(shop, flag):
    with shop.open(autonomy=flag) as desk:
        shop.configure(autonomy="review")
        shop.command("autonomy", "shadow")
        assert desk.submit("refund", shop.form(shop.sell())).status == "shadow"


def test_making_the_file_stricter_never_raises_the_level(small_shop):
    small_shop.command("autonomy", "shadow")
    small_shop.configure(autonomy="review")
    assert small_shop.command("autonomy")[0]["level"] == "shadow"
    small_shop.configure(autonomy="auto")
    assert small_shop.command("autonomy")[0]["level"] == "auto"


def test_a_change_between_the_grant_and_the_payment_stops_it(shop, stripe):
    shop.use_stripe(stripe)
    order, answer = shop.sell(), stripe.answer

    def change_at_the_second_look(*request):
        if stripe.calls == 2:
            shop.configure(refund={"auto_limit": {"USD": "5"}})
        return answer(*request)

    stripe.answer = change_at_the_second_look
    with shop.open() as desk:
        desk.submit("refund", shop.form(order))
        assert [case.reason for case in desk.sweep()] == ["over_auto_limit"]
    assert stripe.refunded(order.payment) == []


def test_a_standing_grant_that_was_not_used_lapses_with_the_rules_behind_it(small_shop):
    (small_shop.folder / "mine.py").write_text(MINE)
    small_shop.configure(graphs={"mine": "mine.py:build"})
    with small_shop.open() as desk:
        desk.pause()
        desk.submit("mine", ASK)
        (small_shop.folder / "mine.py").write_text(MINE.replace('text="Two"))', 'text="Two"), needs_approval=True)'))
        assert [case.status for case in desk.resume()] == ["needs_approval"]


@pytest.mark.parametrize("decision", ["approve", "confirm_return", "reject", "edit"])
def test_shadow_holds_a_case_that_began_live_until_the_level_rises(shop, decision):
    reason = "changed_mind" if decision == "confirm_return" else "not_received"
    with shop.open() as desk:
        case = desk.submit("refund", shop.form(shop.sell(), reason=reason))
        sent = len(shop.outbox())
        shop.configure(autonomy="shadow", sweep={"retries": 0})
        if decision == "edit":
            desk.approve(desk.edit(case.id, amount="5").id)
        else:
            getattr(desk, decision)(case.id)
        assert [(held.status, held.reason) for held in desk.sweep()] == [("running", "shadow_mode")]
        assert (desk.payouts(), len(shop.outbox())) == ([], sent)
        shop.configure(autonomy="auto")
        assert [done.status for done in desk.sweep()] == ["denied" if decision == "reject" else "refund_pending"]


@pytest.mark.parametrize(
    ("configured", "asked", "status"),
    [("auto", "shadow", "shadow"), ("auto", "Review", "needs_approval"), ("review", "auto", "needs_approval")],
)
def test_a_runs_context_can_only_make_the_level_stricter(small_shop, configured, asked, status):
    small_shop.configure(autonomy=configured)
    with small_shop.open() as desk:
        form = small_shop.form(small_shop.sell())
        assert desk.graph("refund").invoke(form, THREAD, context={"autonomy": asked})["status"] == status
        assert (desk.sweep(), desk.payouts()) == ([], [])


@pytest.mark.parametrize("context", [{"autonomie": "shadow"}, {"autonomy": "shade"}])
def test_a_context_that_is_not_understood_is_refused(small_shop, context):
    with small_shop.open() as desk, pytest.raises(InputError, match="autonomy"):
        desk.graph("refund").invoke(small_shop.form(small_shop.sell()), THREAD, context=context)


@pytest.mark.parametrize("context", [{"autonomy": "shadow"}, {"dry_run": True}])
def test_such_a_run_cannot_answer_a_live_card_which_stays_open(small_shop, context):
    with small_shop.open() as desk:
        graph = desk.graph("refund")
        graph.invoke(small_shop.form(small_shop.sell(), reason="not_received"), THREAD)
        assert graph.invoke(Command(resume="approve"), THREAD, context=context)["__interrupt__"][0].value["notice"]
        assert (desk.sweep(), desk.payouts()) == ([], [])
        assert graph.invoke(Command(resume="approve"), THREAD)["status"] == "refund_pending"


def test_a_level_under_configurable_counts_as_it_would_on_a_server(small_shop):
    form, config = small_shop.form(small_shop.sell()), {"configurable": {"thread_id": "t", "autonomy": "shadow"}}
    with small_shop.open() as desk:
        assert (desk.graph("refund").invoke(form, config)["status"], desk.payouts()) == ("shadow", [])
