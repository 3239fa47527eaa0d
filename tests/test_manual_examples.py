"""The manual's examples, taken from its own text. Each is run or, if it is a fragment, checked against the code."""

import ast
import csv
import inspect
import json
import os
import re
import shlex
import shutil
import sqlite3
import subprocess
import sys
import tomllib
from contextlib import closing
from datetime import UTC, datetime
from textwrap import dedent
from typing import NamedTuple

import pytest
from langchain_core.messages import AIMessage
from langgraph.checkpoint.memory import InMemorySaver
from typer.main import get_group

from evals.shop import SHIPPED, Purchase
from membrane import Desk
from membrane.cli import app
from membrane.home import Home
from membrane.intake.chart_review.rule_packs import SHIPPED as SHIPPED_PACKS
from membrane.intake.chart_review.rule_packs import load_packs
from membrane.kit import Kit
from membrane.state.tasks.skills import Template
from membrane.testing import ScriptedModel
from tests.test_docs import PAGES, ROOT


class Block(NamedTuple):
    page: str
    line: int
    text: str

    def __str__(self):
        return f"{self.page}:{self.line}"


def blocks(language, page=None, having=""):
    found = []
    for path in PAGES:
        text = path.read_text(encoding="utf-8")
        for block in re.finditer(rf"(?ms)^ *```{language}\n(.*?)^ *```", text):
            if page in (None, path.name) and having in block[1]:
                found.append(Block(path.name, text.count("\n", 0, block.start()) + 1, dedent(block[1])))
    assert found, f"The manual has no such {language} block any more."
    return found


def each(found):
    return pytest.mark.parametrize("block", found, ids=str)


@each(blocks("toml"))
def test_every_toml_block_is_valid_in_the_file_that_it_is_for(small_shop, block):
    keys, path = tomllib.loads(block.text), small_shop.folder / "example.toml"
    path.write_text(block.text.replace('"…"', '"yours"'), encoding="utf-8")
    if "steps" in keys:
        Template.model_validate({"description": "An example."} | keys)
    elif "sections" in keys:
        load_packs([*SHIPPED_PACKS, path])
    elif block.page == "embedded-judge.md":
        path.rename(path.with_name("examples.toml"))
        assert Home.open(small_shop.folder, {}).examples() == keys
    elif "refunded" in keys:
        path.rename(path.with_name("replies.toml"))
        with small_shop.open() as desk:
            desk.graph("refund")
    else:
        del small_shop.config["orders"]
        small_shop.configure()
        Home.open(small_shop.folder, {}).under(path)


def refund(shop, number, **fields):
    with shop.open() as desk:
        case = desk.submit("refund", shop.form(Purchase(number, "ada@example.com", ""), **fields))
        return case.status, str(case.amount)


def use(shop, block):
    shop.config["orders"] = tomllib.loads(block.text)["orders"]
    limit = {"GBP": "100.00"}
    shop.configure(refund={"auto_limit": limit, "remedy_limits": {"cancel": limit}})
    return shop.config["orders"]


def test_the_mapping_for_another_shops_export_reads_one(small_shop):
    (block,) = blocks("toml", "orders.md", having='order = "')
    settings = use(small_shop, block)
    order = {"email": "ada@example.com", "shipping": "4.00", "tax": "3.80", "total": "47.80", "refunded": "0"}
    done = order | {"order": "71", "status": "wc-completed", "fulfilled_at": SHIPPED.isoformat()}
    waiting = order | {"order": "72", "status": "wc-processing"}
    lines = [
        {"sku": "JUG", "product": "Jug", "quantity": 2, "price": "7.50", "line_tax": "3.00"},
        {"sku": "ATLAS", "product": "Atlas", "quantity": 3, "price": "8.333333", "line_tax": "0"},
    ]
    with (small_shop.folder / settings["file"]).open("w", newline="") as file:
        csv.writer(file).writerow(settings["columns"].values())
        csv.DictWriter(file, settings["columns"]).writerows(one | line for one in (done, waiting) for line in lines)
    assert refund(small_shop, "71", items=[{"sku": "JUG"}]) == ("refund_pending", "9.00")
    status, amount = refund(small_shop, "72", reason="cancellation")
    assert amount == "47.80" and status != "needs_approval"


def test_the_query_reads_a_shops_database(small_shop):
    (block,) = blocks("toml", "orders.md", having="query =")
    use(small_shop, block)
    with closing(sqlite3.connect(path := small_shop.folder / "shop.db")) as db:
        db.executescript(f"""
            CREATE TABLE orders (id, number, email, status, currency, shipping, tax, total, refunded, shipped_at,
                delivered_at);
            CREATE TABLE order_items (order_id, sku, quantity, price, tax);
            INSERT INTO orders VALUES (1, '#71', 'ada@example.com', 'paid', 'GBP', 4, 3.8, 47.8, 0, '{SHIPPED}', NULL);
            INSERT INTO order_items VALUES (1, 'JUG', 2, 7.5, 3), (1, 'ATLAS', 1, 25, 0);
        """)
    small_shop.environ["MEMBRANE_ORDERS_URL"] = f"sqlite:///{path}"
    assert refund(small_shop, "71", items=[{"sku": "JUG"}]) == ("refund_pending", "9.00")


def test_the_form_is_one_that_the_desk_takes(small_shop):
    (block,) = blocks("json", "refunds.md")
    form = json.loads(block.text)
    small_shop.sell(form["email"], form["order"], **{"Fulfilled at": form["received_at"]})
    small_shop.later = datetime.fromisoformat(form["received_at"]) - datetime.now(UTC)
    with small_shop.open() as desk:
        assert desk.submit("refund", form).status == "refund_pending"


@each(blocks("json"))
def test_every_json_block_is_json(block):
    json.loads(block.text)


def commands():
    """Without the brackets around what is optional."""
    for block in blocks("sh"):
        for number, line in enumerate(block.text.splitlines(), block.line + 1):
            if found := re.match(r"(\w+=\S+ +)*membrane (.*)", line):
                yield Block(block.page, number, re.sub(r"\[(--[^]]*)]", r"\1", found[2]))


@each(list(commands()))
def test_every_command_line_is_one_that_the_program_takes(block):
    command, words = get_group(app), shlex.split(block.text, comments=True)
    context = command.context_class(command)
    while hasattr(command, "commands") and words and not words[0].startswith("-"):
        _, command, words = command.resolve_command(context, words)
    given, surplus, _ = command.make_parser(command.context_class(command)).parse_args(words)
    missing = [each.name for each in command.params if each.required and not given.get(each.name)]
    assert (surplus, missing) == ([], [])


@pytest.mark.slow
def test_the_tutorial_ends_as_it_says(tmp_path):
    script = "".join(block.text for block in blocks("sh", "tutorial.md")).replace("source .venv/bin/activate", "")
    membrane = f'membrane() {{ {shlex.quote(sys.executable)} -m membrane "$@"; }}\n'
    (checkout := tmp_path / "checkout").mkdir()
    environ = os.environ | {"HF_HUB_OFFLINE": "1"}  # It says that it works without the embedded model.
    done = subprocess.run(["bash", "-ec", membrane + script], cwd=checkout, env=environ, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    shown = (ROOT / "docs/tutorial.md").read_text(encoding="utf-8")
    (payout,) = re.findall(r"(?m)^\w+,1,#1001,.*", shown)
    assert payout in done.stdout and re.search(r"refunded +21\.60 USD", done.stdout)


@each(blocks("python"))
def test_every_python_block_imports_and_calls_only_what_exists(block):
    names = {}
    for node in ast.walk(ast.parse(block.text.replace("{…}", "{}"))):
        if isinstance(node, ast.ImportFrom | ast.Import):
            exec(ast.unparse(node), names)
        elif isinstance(node, ast.Call) and (method := re.fullmatch(r"(desk|kit)\.(\w+)", ast.unparse(node.func))):
            called = getattr({"desk": Desk, "kit": Kit}[method[1]], method[2])
            inspect.signature(called).bind("self", *node.args, **{word.arg: word for word in node.keywords})


@each(blocks("python", having="with Desk.open("))
def test_every_python_block_that_opens_a_desk_runs(small_shop, tmp_path, monkeypatch, block):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    shutil.copytree(ROOT / "examples/trials", "examples/trials", ignore=shutil.ignore_patterns(".membrane", "*.db"))
    order = small_shop.sell("ada@example.com", "#1042", **{"Fulfilled at": datetime.now(UTC).isoformat()})
    small_shop.configure(autonomy="review")
    shutil.copy(small_shop.folder / "orders.csv", "orders_export.csv")
    names = {"Desk": Desk, "form": small_shop.form(order, received_at=None)}
    exec(block.text, names)
    assert names["case"].status in ("needs_review", "needs_approval", "refund_pending")


def test_the_guarded_agent_pauses_and_then_pays_once(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    paid = []

    def issue_refund(order: str) -> str:
        """Refunds an order."""
        paid.append(order)
        return "Done."

    (block,) = blocks("python", "own-agent.md", having="Command(resume=")
    model = ScriptedModel(replies=[("issue_refund", {"order": "1042"}), AIMessage("It is refunded.")])
    exec(block.text, {"model": model, "tools": [issue_refund], "saver": InMemorySaver()})
    assert paid == ["1042"]
