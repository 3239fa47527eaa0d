import asyncio

import pytest
from langgraph.store.base import BaseStore

from membrane.checkpoints.store import namespace
from membrane.errors import InputError
from membrane.operations import retention
from membrane.state.user import User
from membrane.testing import ScriptedModel
from tests.graphs.research.stages import QUESTION, answer, notes, tasks

GLASS, HOURS, TAX = "Glass goes in two boxes.", "The warehouse shuts on Sundays.", "Invoices are due in thirty days."
OWNERS = ("research", "the owner")


@pytest.fixture
def propose(desk, model):
    def propose(*texts, user=None):
        model.script["write"] = [answer(("Boxes.", 1), remember=texts)]
        return desk.submit("research", {"id": str(len(model.calls)), "text": QUESTION}, user=user)

    with desk._db.write() as tx:
        tx.users.put(User(name="ada.king", role="reviewer"))
    return propose


def texts(items):
    return [item.value["text"] for item in items]


def test_an_entry_is_written_only_once_approved_and_says_where_it_came_from(desk, propose):
    case = propose(GLASS)
    assert desk.store.search(()) == []
    with pytest.raises(InputError, match="Only the executor writes"):
        desk.store.put(OWNERS, "mine", {"text": HOURS})

    desk.approve(case.id, by="ann")
    desk.approve(propose(GLASS).id, by="bob")
    (item,) = desk.store.search(())
    assert (item.namespace, item.value) == (OWNERS, {"text": GLASS, "label": "", "case": case.id, "by": "ann"})
    assert item.key in [effect.id for effect in desk.card(case.id).effects]


def test_the_executor_checks_an_entry_again_before_it_writes(shop, model, propose):
    case = propose(GLASS)
    shop.configure(tasks={"blocked": ["two boxes"]})
    with shop.open(model=model) as desk:
        anew = desk.approve(case.id)
        assert (anew.status, anew.result["remember"]) == ("needs_approval", [])
        assert (desk.approve(case.id).status, desk.store.search(())) == ("completed", [])


def test_a_model_finds_and_cites_only_its_own_requesters_entries(desk, model, propose):
    mine = desk.approve(propose(GLASS).id)
    desk.approve(propose(HOURS, user="ada.king").id)
    model.script |= {"plan": [tasks("packing", tool="search_memory")], "read": [notes(), notes(GLASS, HOURS)]}
    case = propose()
    assert HOURS not in model.asked("read")[-1]
    assert f'1. memory, from case {mine.id}: "{GLASS}"' in case.result["text"]


def test_the_store_searches_by_meaning_and_keeps_langgraphs_contract(desk, propose):
    desk.approve(propose(GLASS, HOURS, TAX).id, by="ann")
    desk.approve(propose(GLASS, user="ada.king").id, by="bob")
    store, hers = desk.store, namespace("research", "ada.king")
    assert isinstance(store, BaseStore)
    assert desk.graph("research").store is store

    for query, text in [("how to pack fragile things", GLASS), ("weekend opening", HOURS), ("when to pay a bill", TAX)]:
        found = store.search(OWNERS, query=query)
        assert (texts(found)[0], len(found)) == (text, 3)
        assert 1 > found[0].score > found[1].score
    assert texts(store.search(OWNERS, query=query, offset=1, limit=1)) == texts(found[1:2])
    assert texts(asyncio.run(store.asearch(hers, query=query))) == [GLASS]
    assert [item.namespace for item in store.search(("research",), filter={"by": "bob"})] == [hers]
    assert store.search(("tasks",)) == store.search(("res",)) == store.search((*OWNERS, "deeper")) == []
    with pytest.raises(InputError, match="equality"):
        store.search(OWNERS, filter={"by": {"$ne": "ann"}})

    assert store.list_namespaces() == store.list_namespaces(prefix=("*",)) == [hers, OWNERS]
    assert store.list_namespaces(suffix=("the owner",)) == store.list_namespaces(offset=1) == [OWNERS]
    assert (store.list_namespaces(max_depth=1), store.list_namespaces(prefix=("tasks",))) == ([("research",)], [])

    key = found[0].key
    assert store.get(hers, key) is store.get(("research",), key) is None
    store.delete(hers, key)
    assert store.get(OWNERS, key).value["text"] == TAX
    store.delete(OWNERS, key)
    assert (store.get(OWNERS, key), len(store.search(OWNERS, query=query))) == (None, 2)


def test_reviewers_feedback_is_in_the_same_store(shop):
    with shop.open() as desk:
        case = desk.submit("refund", shop.mail(shop.sell().email, "A mug broke, yet really you sent another colour."))
        label = next(name for name in ("not_received", "wrong_item") if name != case.suggestions[0])
        desk.answer(case.id, clause=label)
        desk.approve(case.id, by="ann")
        (item,) = desk.store.search(("refund", "the reviewers"), query="a cup in the wrong shade")
        assert (item.value["label"], item.value["case"], item.value["by"]) == (label, case.id, "ann")
        with desk._db.write() as tx:
            tx.examples.publish()
        desk.store.delete(item.namespace, item.key)
        with desk._db.read() as tx:
            assert (tx.examples.live("refund"), tx.examples.version("refund")) == ([], 2)


OWN_GRAPH = """
def build(kit):
    search, remember = kit.memory()
    graph = kit.graph()
    kit.add_loop(graph, "work", "Help them.", tools=[search], drafts=[remember], then="draft")
    graph.add_node("draft", kit.step(lambda run: run.propose(*run.findings.drafts)))
    return kit.add_gate_and_act(graph, start="work", drafts=["draft"])
"""


def test_a_users_graph_has_a_memory_of_its_own_for_each_customer_until_they_are_forgotten(shop):
    (shop.folder / "helpdesk.py").write_text(OWN_GRAPH)
    shop.configure(graphs={"helpdesk": "helpdesk.py:build"}, autonomy="review")
    done = ("finish", {"summary": "Done."})
    model = ScriptedModel(
        replies=[("remember", {"text": GLASS}), done, *[("search_memory", {"query": "glass"}), done] * 2]
    )
    with shop.open(model=model) as desk:
        desk.approve(desk.submit("helpdesk", {"email": "ada@example.com", "text": "Note this."}).id)
        for email, known in [("ada@example.com", True), ("eve@example.com", False)]:
            desk.dismiss(desk.submit("helpdesk", {"email": email, "text": "What do you know?"}).id)
            assert (GLASS in model.prompts[-1]) is known
        assert desk.store.list_namespaces() == [("helpdesk", "ada@example%2Ecom")]
        retention.forget(desk._services, "ada@example.com")
        assert desk.store.search(()) == []
