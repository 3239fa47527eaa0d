"""Sends requests to `membrane serve` while a large export is imported, and prints how long the slowest took.

    python -m evals.import_waits [--orders N] [--databases sqlite postgres] [--importers server another]

Every order of the export is new, so all are written. Exits with 1 if a request fails or takes over 2 s.
"""

import argparse
import hmac
import html
import itertools
import json
import re
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from contextlib import ExitStack, contextmanager
from pathlib import Path

import httpx

from evals.large_export import write
from evals.peers.postgres import Postgres
from evals.shop import Shop
from membrane.checkpoints.refund.orders import IMPORTED
from membrane.tools.refund.links import links

MOST_SECONDS = 2
_ORDERS = 60  # For each kind of request. The page limits what may be asked about one order.
_SECRET = "a secret of the benchmark's own"
_IMPORT = "import sys, membrane; membrane.Desk.open(orders=sys.argv[1]).prepare('refund')"


class Visitors:
    """Each method gives one request of its kind, ready to send."""

    def __init__(self, shop, desk):
        self._shop, self._desk = shop, desk
        self._orders = itertools.cycle([shop.sell(number=f"#A{n}") for n in range(2 * _ORDERS)])
        self._cases = iter([desk.submit("refund", shop.form(next(self._orders))).id for _ in range(_ORDERS)])

    def hook(self, client):
        body, stamp = json.dumps(self._shop.form(next(self._orders))), int(time.time())
        signature = hmac.new(_SECRET.encode(), f"{stamp}.refund.{body}".encode(), "sha256").hexdigest()
        headers = {"X-Membrane-Timestamp": str(stamp), "X-Membrane-Signature": signature}
        return client.build_request("POST", "/hooks/refund", content=body, headers=headers)

    def returns_page(self, client):
        order = next(self._orders)
        url = links(self._desk._services.connectors).url(order.number, order.email, language="en")
        return client.build_request("GET", httpx.URL(url).raw_path.decode())

    def withdrawal(self, client):
        order = next(self._orders)
        said = {"order": order.number, "email": order.email, "name": "Ada", "step": "confirm"}
        return client.build_request("POST", "/returns/withdraw", data=said)

    def decision(self, client):
        if not (case := next(self._cases, None)):
            return None
        found = re.findall(r'type="hidden" name="([\w-]+)" value="([^"]*)"', client.get(f"/cases/{case}").text)
        return client.build_request("POST", f"/cases/{case}/approve", data={k: html.unescape(v) for k, v in found})


@contextmanager
def served(shop):
    """A client that is signed in as the owner."""
    command = [sys.executable, "-u", "-m", "membrane", "serve", "--port", "0"]
    with subprocess.Popen(command, env=shop.process_environ(), stdout=subprocess.PIPE, text=True) as server:
        try:
            inbox, _, sign_in = (server.stdout.readline().split()[-1] for _ in range(3))
            with httpx.Client(base_url=inbox, timeout=300) as client:
                client.get(sign_in)
                yield client
        finally:
            server.terminate()


def slowest(visitors, client, is_over):
    """The seconds of each kind's slowest request, and how many rounds were sent."""
    seconds, rounds = defaultdict(float), 0
    while not is_over(rounds):
        rounds += 1
        for kind in (visitors.hook, visitors.returns_page, visitors.withdrawal, visitors.decision):
            if request := kind(client):
                response = client.send(request)
                if response.is_error:
                    sys.exit(f"A {kind.__name__} was answered with {response.status_code}.")
                seconds[kind.__name__] = max(seconds[kind.__name__], response.elapsed.total_seconds())
                time.sleep(0.25)
    return seconds, rounds


def is_met(shop, export, importer):
    shop.environ["MEMBRANE_HOOK_SECRET"] = _SECRET
    shop.configure(autonomy="review", portal={"url": "http://127.0.0.1", "client_limit": 10**6})
    with ExitStack() as stack:
        desk = stack.enter_context(shop.open())
        visitors, client = Visitors(shop, desk), stack.enter_context(served(shop))
        slowest(visitors, client, lambda rounds: rounds == 1)  # It loads the server's code.
        usual, _ = slowest(visitors, client, lambda rounds: rounds == 3)
        name, started = "orders.csv" if importer == "server" else "newer.csv", time.monotonic()
        (shop.folder / "coming").hardlink_to(export)
        (shop.folder / "coming").replace(shop.folder / name)
        if importer == "another":
            command = [sys.executable, "-c", _IMPORT, shop.folder / name]
            stack.enter_context(subprocess.Popen(command, env=shop.process_environ()))

        def is_imported(_):
            with desk._db.read() as tx:
                mark = tx.home_values.get(IMPORTED + name)
            return mark and mark["version"] and mark["saved"] == export.stat().st_mtime_ns

        seconds, rounds = slowest(visitors, client, is_imported)
        print(f"  {rounds} rounds in the {time.monotonic() - started:.0f} s of the import")
    for kind, most in seconds.items():
        result = "met" if most <= MOST_SECONDS else "MISSED"
        print(f"  {kind:12} {most:5.2f} s at most ({usual[kind]:.2f} s with no import): {result}", flush=True)
    return max(seconds.values()) <= MOST_SECONDS


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--orders", type=int, default=300_000)
    parser.add_argument("--databases", nargs="+", choices=["sqlite", "postgres"], default=["sqlite", "postgres"])
    parser.add_argument("--importers", nargs="+", choices=["server", "another"], default=["server", "another"])
    options, met = parser.parse_args(), []
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        postgres = stack.enter_context(Postgres(durable=True)) if "postgres" in options.databases else None
        write(export := folder / "export.csv", options.orders)
        for database, importer in itertools.product(options.databases, options.importers):
            who = "the server" if importer == "server" else "another process"
            print(f"{options.orders:,} orders on {database}, imported by {who}")
            shop = Shop(folder / f"{database}-{importer}", postgres.database() if database == "postgres" else None)
            met.append(is_met(shop, export, importer))
    sys.exit(int(not all(met)))


if __name__ == "__main__":
    main()
