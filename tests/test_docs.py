from pathlib import Path

import nbformat
from nbclient import NotebookClient

ROOT = Path(__file__).parents[1]


def test_the_notebook_runs_with_no_key():
    notebook = NotebookClient(nbformat.read(ROOT / "examples/refund.ipynb", 4)).execute()
    assert "(True, '268.92')" in str([cell.get("outputs") for cell in notebook.cells])


def test_the_architecture_page_draws_the_graph_that_runs(small_shop):
    with small_shop.open() as desk:
        drawing = desk.graph("refund").get_graph().draw_mermaid(with_styles=False)
    assert drawing in (ROOT / "docs/reference/architecture.md").read_text(encoding="utf-8")
