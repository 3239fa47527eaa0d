import re
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def prose(page):
    return re.sub(r"(?ms)^ *```.*?^ *```", "", page.read_text(encoding="utf-8"))


def anchors(page):
    return {
        re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in re.findall(r"(?m)^#+ (.*)", prose(page))
    }


@pytest.mark.slow
def test_the_notebook_runs_with_no_key():
    notebook = NotebookClient(nbformat.read(ROOT / "examples/refund.ipynb", 4)).execute()
    assert "(True, '268.92')" in str([cell.get("outputs") for cell in notebook.cells])


@pytest.mark.slow
def test_the_stock_agent_pays_twice_and_the_guarded_one_once():
    notebook = NotebookClient(nbformat.read(ROOT / "examples/agent.ipynb", 4)).execute()
    printed = str([cell.get("outputs") for cell in notebook.cells])
    assert "Stock: [40.0, 40.0]" in printed and "Membrane: [40.0]" in printed


def test_the_architecture_page_draws_edges_that_exist_and_names_every_node(small_shop):
    page = (ROOT / "docs/reference/architecture.md").read_text(encoding="utf-8")
    with small_shop.open() as desk:
        graph = desk.graph("refund").get_graph()
    drawn = set(re.findall(r"(?m)^    (\w+) .*> (\w+)$", page))
    assert drawn and drawn <= {(edge.source, edge.target) for edge in graph.edges}
    assert [node for node in graph.nodes if f"`{node}`" not in page] == ["__start__", "__end__"]


def test_every_link_in_the_manual_leads_somewhere():
    broken = []
    for page in PAGES:
        for link in re.findall(r"\]\((?!https?:)([^)]+)\)", prose(page)):
            file, _, anchor = link.partition("#")
            target = page.parent / file if file else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {link}")
    assert not broken, "\n".join(broken)


def test_the_index_lists_every_page():
    index = prose(ROOT / "docs/index.md")
    assert [page.name for page in PAGES[1:] if f"({page.relative_to(ROOT / 'docs')})" not in index] == ["index.md"]
