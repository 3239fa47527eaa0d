"""Times the queue page with 100,000 cases against 1,000.

    python -m evals.queue_speed [--cases N] [--rounds N] [--databases sqlite postgres]

The rows are copies of two real cases, one closed and one waiting. Each request goes through the whole application,
signed in, with no socket. Exits with 1 if a page takes over 1.5 times as long.
"""

import argparse
import statistics
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager
from datetime import timedelta
from pathlib import Path

from fastapi.testclient import TestClient
from sqlalchemy import insert, select

from evals.peers.postgres import Postgres
from evals.shop import Shop
from membrane.checkpoints.tables import cases
from membrane.inbox.app import create_app
from membrane.inbox.queue import index
from membrane.state.user import User

FEW = 1000
LIMIT = 1.5

# One case in so many waits. Even the small shop then fills its pages, so both render the same.
MIXES = {"mostly closed": 8, "all waiting": 1}
PAGES = {
    "queue": "/",
    "a page halfway": "/?after={middle}",
    "by status": "/?status=needs_approval",
    "by a status that none has": "/?status=surrendered",
    "all cases": "/?view=all",
    "search, many hits": "/?q=received",
    "search, no hit": "/?q=zeppelin",
    "search, one hit": "/?q={middle}",
}


@contextmanager
def inbox(shop, count, one_in):
    """Gives a function that times one page."""
    with shop.open() as desk:
        waiting = desk.submit("refund", shop.form(shop.sell(), reason="not_received"))
        closed = desk.reject(desk.submit("refund", shop.form(shop.sell(), reason="not_received")).id)
        with desk._db.write() as tx:
            real = {row["id"]: dict(row) for row in tx.select(select(cases)).mappings()}
            for start in range(3, count + 1, 5000):
                numbers = range(start, min(start + 5000, count + 1))
                tx.select(insert(cases), [copy(real[closed.id if n % one_in else waiting.id], n) for n in numbers])
            tx.users.put(user := User(name="ann", role="reviewer"))
            link = tx.users.issue(user, "link")
        while index(desk._services):  # As the server would, between sweeps.
            pass
        if desk._db.url:  # As autovacuum would, within a minute.
            with desk._db.engine.connect() as connection:
                connection.exec_driver_sql("VACUUM ANALYZE")
        client = TestClient(create_app(desk._services))
        client.get("/sign-in", params={"link": link})

        def seconds(path):
            started = time.perf_counter()
            response = client.get(path.format(middle=f"c{count // 2 // one_in * one_in:011}"), follow_redirects=False)
            assert response.status_code == 200, response.text
            return time.perf_counter() - started

        yield seconds


def copy(row, number):
    since = row["waiting_since"] and row["waiting_since"] + timedelta(milliseconds=number)
    return row | {"seq": number, "id": f"c{number:011}", "request_id": f"copy-{number}", "waiting_since": since}


def medians(timers, path, rounds):
    """In milliseconds. The two take turns, so that a busy moment hits both. The first round only warms up."""
    taken = [[seconds(path) for seconds in timers] for _ in range(rounds + 1)]
    return [1000 * statistics.median(column) for column in zip(*taken[1:], strict=True)]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--cases", type=int, default=100_000)
    parser.add_argument("--rounds", type=int, default=31)
    parser.add_argument("--databases", nargs="+", choices=["sqlite", "postgres"], default=["sqlite", "postgres"])
    options = parser.parse_args()
    print(f"| Database | Mix | Page | {FEW:,}, ms | {options.cases:,}, ms | Ratio |\n{'| --- ' * 6}|")
    worst = 0
    for database in options.databases:
        for mix, one_in in MIXES.items():
            with ExitStack() as stack:
                folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
                postgres = stack.enter_context(Postgres()) if database == "postgres" else None
                timers = [
                    stack.enter_context(inbox(Shop(folder / name, postgres and postgres.database()), count, one_in))
                    for name, count in [("few", FEW), ("many", options.cases)]
                ]
                for name, path in PAGES.items():
                    few, many = medians(timers, path, options.rounds)
                    worst = max(worst, many / few)
                    print(f"| {database} | {mix} | {name} | {few:.1f} | {many:.1f} | {many / few:.2f} |", flush=True)
    print(f"\nThe worst ratio is {worst:.2f}, and the limit is {LIMIT}.")
    return int(worst > LIMIT)


if __name__ == "__main__":
    sys.exit(main())
