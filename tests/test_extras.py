"""What Membrane does where an extra isn't installed."""

import json
import pkgutil
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

import membrane
from evals.light import run_the_desk
from membrane.errors import MissingExtra
from membrane.extras import EXTRAS
from membrane.home import Home
from membrane.operations.doctor import examine
from membrane.tools.library import Library

ROOT = Path(__file__).parents[1]
DECLARED = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]

# Without its binary wheel, psycopg can't be imported on a machine that has no libpq.
OPTIONAL = sorted({"babel", "psycopg", *(module for modules in EXTRAS.values() for module in modules)})
BARE = f"import sys; sys.modules.update(dict.fromkeys({OPTIONAL})); "
# Each is imported only once its extra is known to be there.
BEHIND_AN_EXTRA = re.compile(
    r"membrane\.(intake\.(imap|redrawing)|judges\.embedded\.(?!minilm)|middleware|policy\.tasks\.sql|tools\.refund\.stripe)"
)


def command(extra):
    return f'pip install -c constraints.txt ".[{extra}]"'


@pytest.fixture
def without(monkeypatch):
    def without(extra):
        for module in EXTRAS[extra]:
            monkeypatch.setitem(sys.modules, module, None)

    return without


def test_the_code_the_manual_and_the_package_name_the_same_extras():
    assert EXTRAS.keys() == DECLARED.keys() - {"all", "dev"}
    assert DECLARED["all"] == [f"membrane[{','.join(sorted(EXTRAS.keys() - {'studio'}))}]"]
    rows = re.findall(r"(?m)^\| (`.*?) \|", (ROOT / "docs/reference/extras.md").read_text())
    assert set(re.findall(r"\w+", " ".join(rows))) == DECLARED.keys()


def test_the_licensed_servers_image_has_every_service():
    def names(requirements):
        return {re.split("[<>~=]", each)[0] for each in requirements}

    services = ("embedded", "imap", "pdf", "photos", "postgres", "shopify", "sql", "stripe")
    listed = json.loads((ROOT / "langgraph.production.json").read_text())["dependencies"]
    assert names(listed) == names([".", *(each for extra in services for each in DECLARED[extra])])


def test_the_bare_desk_takes_a_mail_to_a_refund_with_no_optional_library(tmp_path):
    start = f"sys.path.insert(0, {str(ROOT)!r}); from membrane.cli import main; main()"
    run_the_desk([sys.executable, "-c", BARE + start], tmp_path)


def test_no_other_module_imports_an_optional_library():
    found = [module.name for module in pkgutil.walk_packages(membrane.__path__, "membrane.")]
    runs_when_imported = ("__main__", "migrations.env", "server.graphs")
    modules = [name for name in found if not (BEHIND_AN_EXTRA.match(name) or name.endswith(runs_when_imported))]
    code = f"{BARE}import importlib; [importlib.import_module(name) for name in {modules}]"
    done = subprocess.run([sys.executable, "-c", code], cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


IMAP = {"host": "127.0.0.1", "username": "u"}
OAUTH = {"provider": "microsoft", "client_id": "app"}
POSTGRES = "postgresql://127.0.0.1/shop"


@pytest.mark.parametrize(
    ("extra", "graph", "settings", "environ"),
    [
        ("stripe", "refund", {"stripe": {}}, {"STRIPE_API_KEY": "sk_test"}),
        ("shopify", "refund", {"shopify": {"store": "shop.myshopify.com"}}, {}),
        ("imap", "refund", {"imap": IMAP}, {}),
        ("oauth", "refund", {"smtp": IMAP, "oauth": OAUTH}, {}),
        ("postgres", "refund", {}, {"MEMBRANE_DATABASE_URL": POSTGRES}),
        ("postgres", "refund", {"orders": {"file": "", "query": "SELECT :order"}}, {"MEMBRANE_ORDERS_URL": POSTGRES}),
        ("anthropic", "refund", {}, {"MEMBRANE_MODEL": "anthropic:claude", "ANTHROPIC_API_KEY": "unused"}),
        ("agent", "refund", {}, {"MEMBRANE_MODEL": "groq:llama"}),
        ("sql", "tasks", {"tasks": {"database": {"file": "users.db", "tables": {"users": ["id"]}}}}, {}),
        ("mcp", "tasks", {"mcp": {"depot": {"command": ["depot"], "graphs": ["tasks"], "tools": {"find": 0}}}}, {}),
    ],
)
def test_a_configured_service_gives_its_command_and_so_does_the_doctor(
    small_shop, without, extra, graph, settings, environ
):
    form = small_shop.form(small_shop.sell()) if graph == "refund" else {"text": "Find Ada."}
    small_shop.configure(**settings)
    small_shop.environ |= environ
    without(extra)
    with pytest.raises(MissingExtra, match=re.escape(command(extra))), small_shop.open() as desk:
        desk.submit(graph, form)
    remarks = examine(Home.open(small_shop.folder, {}), small_shop.environ, None)
    assert any(remark.state == "failed" and command(extra) in remark.text for remark in remarks)


def test_a_pdf_is_named_as_not_read_and_the_rest_is_searched_by_words(small_shop, without):
    without("pdf")
    without("embedded")
    (small_shop.folder / "pages/terms.pdf").write_bytes(b"%PDF-1.7")
    (small_shop.folder / "pages/hours.txt").write_text("We open at nine on weekdays.")
    with small_shop.open() as desk:
        library = Library(small_shop.folder / "pages", desk._services.connectors.embedder())
    ((why, names),) = library.skipped.items()
    assert (command("pdf") in why, names) == (True, ["terms.pdf"])
    assert [passage.text for passage in library.search("weekdays")] == ["We open at nine on weekdays."]
