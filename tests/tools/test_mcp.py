"""Against a real MCP server over stdio."""

import sys

import pytest

from evals.office import fills
from evals.peers import mcp_server
from membrane import ConfigError
from tests.graphs.research.stages import QUESTION, Stages, notes, tasks
from tests.graphs.support.test_tickets import BILLING, FINE, draft

pytestmark = pytest.mark.slow


@pytest.fixture
def shop(small_shop):
    server = {"command": [sys.executable, mcp_server.__file__], "tools": {"search": 0, "book": 3}, "env": ["DEPOT_KEY"]}
    small_shop.configure(mcp={"depot": server | {"graphs": ["tasks", "research", "support"], "writes": ["book.note"]}})
    small_shop.environ |= {"DEPOT_KEY": "0123456789", "OTHER_KEY": "9876543210"}
    return small_shop


def test_tasks_get_the_listed_tools_at_their_tiers_and_no_others(shop, desk, model):
    def run(skill, **values):
        return desk.submit("tasks", {"skill": skill, "values": values})

    assert "closes on Fridays" in run("depot_search", words="Leeds").result
    assert run("depot_wipe").reason == "unregistered_skill"
    model.replies.append(fills("depot_book", parcel="P1", note="Words of its own."))
    case = desk.submit("tasks", {"text": "Have P1 collected."})
    assert (case.status, desk.approve(case.id).status) == ("needs_approval", "completed")
    assert desk.card(case.id).effects[0].result == {"booking": "B-P1", "sees": ["DEPOT_KEY"]}
    assert desk.approve(run("depot_book", parcel="crash").id).status == "needs_review"
    assert desk.approve(run("depot_book", parcel="P2").id).status == "completed"  # The server is started again.
    assert (shop.folder / "done.txt").read_text().split() == ["P1", "crash", "P2"]


def test_research_cites_a_servers_search(shop):
    (shop.folder / "library").mkdir()
    (shop.folder / "library" / "a.txt").write_text("Lanterns arrive broken.")
    shop.configure(research={"sources": "library"})
    script = {
        "plan": [tasks("Leeds", tool="depot_search")],
        "read": [notes(), notes("the depot in Leeds closes on Fridays")],
    }
    with shop.open(model=Stages(script=script)) as desk:
        assert "depot_search" in desk.submit("research", {"text": QUESTION}).result["text"].replace("\\", "")


def test_the_support_loop_may_look_things_up_but_do_nothing(shop, desk, model):
    moves = [("depot_book", {"parcel": "P1"}), ("depot_search", {"words": "Leeds"}), ("finish", {"summary": "Shut."})]
    model.replies += [BILLING, *moves, draft(reply="The depot is shut."), FINE]
    desk.submit("support", shop.mail(shop.sell().email, "I was charged twice."))
    assert "closes on Fridays" in str(model.prompts) and not (shop.folder / "done.txt").exists()


@pytest.mark.parametrize(
    ("change", "said"),
    [({"tools": {"serch": 0}}, "It has: search"), ({"command": ["no-such-program"]}, "can't be used")],
)
def test_a_mistake_is_named(shop, change, said):
    shop.configure(mcp={"depot": shop.config["mcp"]["depot"] | change})
    with shop.open() as desk, pytest.raises(ConfigError, match=said):
        desk.graph("tasks")
