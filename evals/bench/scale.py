"""Membrane beside itself: with a hundred times the stored cases, and with ten times the requests.

The stored cases are copies of one real refund, with its order and its rows in each of Membrane's tables and the
checkpointer's. Only their ids differ. They are past the time in which `sweep` watches for a late failure.
"""

import json
import statistics
import subprocess
import sys
from contextlib import ExitStack

from sqlalchemy import inspect

from evals.bench.contenders import MEMBRANE
from evals.bench.sides import in_turns
from evals.bench.speed import seconds
from evals.bench.table import Row, versus_itself
from evals.peak import measured

FEW, MANY, MOST = 1000, 100_000, 1.2
FEW_REQUESTS, MANY_REQUESTS = 1000, 10_000

# For each table: which rows are the case's, and the columns that must differ in a copy. `seq` numbers itself.
_COPIED = {
    "membrane_cases": ("id = '{case}'", "id request_id sender thread"),
    "membrane_requests": ("\"case\" = '{case}'", "case key"),
    "membrane_verdicts": ("\"case\" = '{case}'", "case"),
    "membrane_proposals": ("\"case\" = '{case}'", "case"),
    "membrane_grants": ("\"case\" = '{case}'", "case"),
    "membrane_effects": ("\"case\" = '{case}'", "id case"),
    "membrane_reservations": (
        "effect IN (SELECT id FROM membrane_effects WHERE \"case\" = '{case}')",
        "effect resource",
    ),
    "membrane_events": ("\"case\" = '{case}'", "case"),
    "membrane_orders": ("key = '{order}'", "key email"),
    "checkpoints": ("thread_id = '{case}'", "thread_id"),
    "checkpoint_blobs": ("thread_id = '{case}'", "thread_id"),
    "checkpoint_writes": ("thread_id = '{case}'", "thread_id"),
}


def _fill(side, count):
    case = next(side.desk.cases("refunded"))
    with side.db.engine.connect() as connection:
        connection.exec_driver_sql("SET synchronous_commit = off")
        connection.exec_driver_sql("UPDATE membrane_effects SET check_at = NULL")
        for table, (mine, own) in _COPIED.items():
            names = [column["name"] for column in inspect(connection).get_columns(table) if column["name"] != "seq"]
            into = ", ".join(f'"{name}"' for name in names)
            values = ", ".join(f'md5(n::text) || "{name}"' if name in own.split() else f'"{name}"' for name in names)
            rows = f"SELECT * FROM {table} WHERE {mine.format(case=case.id, order=case.order.lstrip('#'))}"
            copies = f"SELECT {values} FROM generate_series(1, {count}) AS n, ({rows}) AS real ORDER BY md5(n::text)"
            assert connection.exec_driver_sql(f"INSERT INTO {table} ({into}) {copies}").rowcount >= count, table
        for statement in ("RESET synchronous_commit", "VACUUM ANALYZE", "CHECKPOINT"):  # As a day would have.
            connection.exec_driver_sql(statement)


def stored_cases(bench):
    rounds, sizes = bench.scaled(61), (bench.scaled(MANY), bench.scaled(FEW))
    with ExitStack() as stack:
        sides = [stack.enter_context(bench.side(MEMBRANE, rounds)) for _ in sizes]
        for side, size in zip(sides, sizes, strict=True):
            _fill(side, size)
        for name, work in [("an idle `sweep`", lambda side: side.desk.sweep()), ("a case", lambda side: side.run())]:
            taken = in_turns(sides, rounds, lambda side, work=work: 1000 * seconds(work, side))
            measure = f"time for {name}, {sizes[0]:,} stored cases against {sizes[1]:,}"
            yield versus_itself(measure, *map(statistics.median, taken), "{:.1f} ms", MOST)


def memory(bench):
    """`membrane run` on a file of forms, each of which is paid and answered."""

    def peak(count):
        with bench.shop(MEMBRANE) as shop:
            asks = shop.asks(0, count)
            forms = shop.folder / "forms.jsonl"
            forms.write_text("".join(f"{json.dumps(ask.request)}\n" for ask in asks))
            command = [sys.executable, "-m", "membrane", "run", "refund", forms, "--json"]
            _, megabytes = measured(command, shop.process_environ())
            shop.verify(asks)
            return megabytes

    many, few = bench.scaled(MANY_REQUESTS), bench.scaled(FEW_REQUESTS)
    yield versus_itself(f"peak memory, {many:,} requests against {few:,}", peak(many), peak(few), "{:.0f} MB", MOST)


def imports(bench):
    heavy = {"langgraph", "langchain_core", "langchain_openai", "openai", "fastembed", "onnxruntime", "tokenizers"}
    with bench.side(MEMBRANE, 0) as side:
        case = next(side.desk.cases())
        for words in (["--help"], ["inbox", "list"], ["show", case.id]):
            pipes = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE, "text": True}
            command = [sys.executable, "-X", "importtime", "-m", "membrane", *words]
            with subprocess.Popen(command, env=side.shop.process_environ(), **pipes) as process:
                loaded = {line.split("|")[-1].strip() for line in process.stderr}
            assert process.returncode == 0
            assert "membrane.cli" in loaded
            name = " ".join(words).replace(case.id, "CASE")
            found = sorted(loaded & heavy)
            yield Row(f"heavy libraries in `membrane {name}`", ", ".join(found) or "none", goal=0, count=len(found))
