"""Plays a real shop's recorded exchanges to the stand-in, and says where its answers differ.

    python -m evals.peers.woocommerce.recordings FOLDER...

Each folder has one JSON file for each exchange, named in their order, with a `request` and a `response`.
"""

import itertools
import json
import re
import sys
from pathlib import Path

from evals.peers.woocommerce.books import KINDS, Refused
from evals.peers.woocommerce.stand_in import StandIn

_AMOUNT = re.compile(r"-?[\d.]+ -?[\d.]+")
# What Membrane reads. A list's items are compared in their order.
_READ = {"status", "amount", "total", "total_tax", "subtotal", "subtotal_tax", "quantity", "stock_quantity", "taxes"}
_READ |= {"refunded_payment", "refunds", "prices_include_tax", *KINDS}


def differences(real, ours, place=""):
    if isinstance(real, dict) and isinstance(ours, dict):
        for name in sorted(_READ & real.keys() & ours.keys()):
            yield from differences(real[name], ours[name], f"{place}.{name}")
    elif isinstance(real, list) and isinstance(ours, list) and len(real) == len(ours):
        if place.endswith(".refunds"):  # Those of one second come in any order.
            real, ours = (sorted(each, key=lambda refund: refund["id"]) for each in (real, ours))
        for at, pair in enumerate(zip(real, ours, strict=True)):
            yield from differences(*pair, f"{place}[{at}]")
    elif real != ours and not (_AMOUNT.fullmatch(f"{real} {ours}") and float(real) == float(ours)):
        yield f"{place}: {str(real)[:60]} there, {str(ours)[:60]} here"


def play(stand_in, request, response):
    """What it makes gets the ids that the real shop gave."""
    real = response["body"] if isinstance(response["body"], dict) else {}
    if request["path"].endswith("/taxes"):  # The shop had them before the recording began.
        stand_in.books.rates |= {rate["id"]: rate for rate in response["body"]}
    ids = [real.get("id"), *(item["id"] for kind in KINDS for item in real.get(kind, ()))]
    stand_in.books.ids = itertools.chain(
        filter(None, ids), itertools.count(max(stand_in.books.refunds, default=0) + 10**6)
    )
    query = {name: str(value) for name, value in (request["query"] or {}).items()}
    try:
        status, ours = stand_in.call(
            request["method"], request["path"].partition("/v3/")[2], query, request["body"] or {}
        )
    except Refused as refusal:
        status, ours = refusal.args[0], {}
        if refusal.args[1] != real.get("code"):
            yield f"{real.get('code')} there, {refusal.args[1]} here"
    yield from differences(response["status"], status, "HTTP")
    yield from differences(response["body"], ours)


def main(folders):
    stand_in, found, played = StandIn(), 0, 0
    for path in (path for folder in folders for path in sorted(Path(folder).glob("*.json"))):
        exchange = json.loads(path.read_text())
        is_a_race = "concurrent" in path.name  # No replay has their timing.
        if exchange["request"]["auth"] != "oauth" or is_a_race or "system_status" in exchange["request"]["path"]:
            continue
        played += 1
        for difference in play(stand_in, exchange["request"], exchange["response"]):
            print(f"{path.name}: {difference}")
            found += 1
    print(f"{played} exchanges, {found} differences.")
    return int(found > 0)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
