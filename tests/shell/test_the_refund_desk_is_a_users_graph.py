"""The refund desk has no place of its own in the shell."""

import ast
import re
from pathlib import Path

import membrane
from membrane import kit
from membrane.runtime.frame import NAMED
from membrane.state.graph import CaseState, State

PACKAGE = Path(membrane.__file__).parent


def test_its_flow_chart_and_steps_use_only_pure_code_and_what_the_kit_exports():
    public = {*kit.__all__, *membrane.__all__}
    private = [
        f"{path.name}: {node.module}.{name.name}"
        for path in (PACKAGE / "graphs/refund.py", *(PACKAGE / "nodes/refund").glob("*.py"))
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8")))
        if isinstance(node, ast.ImportFrom) and re.match(r"membrane(?!\.(\w+\.refund|policy|state))", node.module)
        for name in node.names
        if name.name not in public
    ]
    assert private == []


def test_it_draws_the_edges_that_every_other_graph_is_given(small_shop):
    def edges(name, own):
        named = {"pay": "act", **own}
        drawn = desk.graph(name).get_graph().edges
        found = {(named.get(edge.source, edge.source), named.get(edge.target, edge.target)) for edge in drawn}
        return {edge for edge in found if edge[0] in {"__start__", "draft", "act", *NAMED}}

    with small_shop.open() as desk:
        ours = edges("refund", {"find_order": "start", "price": "draft"})
        tasks = edges("tasks", {"parse": "start", "validate": "start", "prepare": "draft"})
        assert ours == tasks - {("draft", "start")} and len(ours) > 20  # That one is the model's second try.


def test_the_typed_state_and_the_stored_one_have_the_same_keys():
    assert State.model_fields.keys() == CaseState.__annotations__.keys()


def test_the_reference_describes_every_export():
    page = (PACKAGE.parent / "docs/reference/kit.md").read_text(encoding="utf-8")
    assert [name for name in kit.__all__ if not re.search(rf"`@?{name}\b", page)] == []
