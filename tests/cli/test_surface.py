import pytest

from membrane.bootstrap import Services
from membrane.checkpoints.row_cache import RowCache
from membrane.home import Home
from membrane.nodes.step_context import StepContext
from membrane.reports.surface import growth
from membrane.runtime.flow_chart import flow_chart
from membrane.state.surface import Powers
from membrane.tools.tiers import OutOfScope


def test_it_reports_what_one_verdict_can_move_with_no_key_and_no_database(small_shop, membrane):
    small_shop.configure(stripe={}, models={"small": "m"}, refund={"daily_limit": {"USD": "80"}})
    (found,) = membrane("surface", "--json").lines
    assert (found["most_money"], found["outside_shell"]) == ({"USD": "80.00"}, [])
    reach = found["models"]["judge"]
    assert {tool for tool, tier in reach["tools"].items() if tier == 3} == {
        *("payout_list", "stripe", "replacement", "exchange", "store_credit", "cancel_order", "close_account")
    }
    assert (reach["tools"]["change_address"], reach["tools"]["read_order"], "quote" in found["models"]) == (2, 0, True)
    assert reach["unknown_lane"] and not reach["skips_grant"]
    assert "check ==> price" in membrane("surface", "--mermaid").out
    assert not (small_shop.folder / ".membrane").exists()


def test_one_verdict_can_move_each_remedys_limit_at_once(small_shop, membrane):
    limits = {"replacement": {"USD": "30"}, "store_credit": {"USD": "20"}, "cancel": {"USD": "500"}}
    small_shop.configure(models={"small": "m"}, refund={"remedy_limits": limits})
    assert membrane("surface", "support", "--json").lines[0]["most_money"] == {"USD": "150.00"}


def test_check_fails_only_when_the_surface_has_grown(small_shop, membrane):
    assert membrane("surface", "--check").status == 2
    small_shop.configure(models={"small": "m"})
    membrane("surface", "--save")
    small_shop.configure(autonomy="review")
    assert membrane("surface", "--check").status == 0
    small_shop.configure(autonomy="auto", refund={"auto_limit": {"USD": "500"}})
    grown = membrane("surface", "--check")
    assert (grown.status, "500.00 USD, up from 100.00" in grown.err) == (1, True)


def test_a_change_to_the_graph_shows(small_shop):
    with Services.dry(Home.open(small_shop.folder, {}), {}) as services:
        definition = services.definition("refund")
        before = flow_chart(definition, chat_model=True).surface()
        graph = definition.builder
        graph.compiled = False
        graph.add_node("rogue", lambda state: {})
        graph.add_node("second", definition.node("judge"))
        for edge in [("judge", "rogue"), ("rogue", "pay"), ("take", "second"), ("second", "permit")]:
            graph.add_edge(*edge)
        after = flow_chart(definition, chat_model=True).surface()
    assert set(growth(before, after)) >= {
        "rogue is a new node outside the shell.",
        "judge now reaches pay past every grant.",
        "second is a new node that calls a model.",
    }
    assert not after.models["second"].unknown_lane


@pytest.mark.parametrize(
    "overreach",
    [StepContext.act, lambda visit: visit.judge("small"), lambda visit: visit.observe("read_clause", {"clause": "x"})],
)
def test_a_step_has_only_the_powers_that_the_surface_shows(small_shop, overreach):
    with small_shop.open() as desk:
        case = desk.submit("refund", small_shop.form(small_shop.sell()))
        definition = desk._services.definition("refund")
        row, seen = definition.case(case.id), RowCache(case.id)
        with pytest.raises(OutOfScope):
            overreach(
                StepContext(
                    definition=definition, state={}, case=row, cache=seen, what_if=False, caller=None, powers=Powers()
                )
            )
