"""Writes the homes that a release must leave readable for ever: python tests/released/write.py FOLDER

Run it with that release's checkout as PYTHONPATH. It leaves `sqlite.tar.xz` and `postgres.tar.xz` in FOLDER. Each holds
a home, `written.json` with every case as the release showed it, and `stripe.json` with what the provider then held.
"""

import json
import shutil
import sqlite3
import subprocess
import sys
import tarfile
import tempfile
from contextlib import closing
from datetime import UTC, datetime, timedelta
from pathlib import Path

import membrane
from evals.peers.models import verdict
from evals.peers.postgres import Postgres
from evals.peers.stripe import StrictStripe
from evals.shop import ARRIVED, Shop
from membrane.testing import ScriptedModel

RELEASE = Path(membrane.__file__).parent
WRITTEN = ARRIVED + timedelta(days=1)
BY = {"by": "ann"}


def thread(name):
    return {"configurable": {"thread_id": name}}


def sell_by_cheque(shop, **columns):
    return shop.sell(**{"Payment Reference": "cheque"} | columns)


def sell_with_zeros(shop):
    order = sell_by_cheque(shop)
    padded = f"000{order.number.lstrip('#')}"
    for row in shop.rows:
        row["Name"] = padded if row["Name"] == order.number else row["Name"]
    order.number = padded
    shop.export()
    return order


def refunds(shop, desk, stripe):
    def submit(name, order=None, **fields):
        return desk.submit("refund", shop.form(order or shop.sell(), id=name, **fields))

    submit("paid-by-stripe")
    submit("paid-by-finance", sell_by_cheque(shop), items=[{"sku": "MUG", "quantity": 2}])
    submit("zeros-paid", sell_with_zeros(shop))
    submit("forgotten", forgotten := sell_by_cheque(shop), items=[{"sku": "MUG", "quantity": 2}])
    for row in desk.export_payouts():
        desk.close_payout(row.case, paid=True, **BY)
    subprocess.run(
        [sys.executable, "-m", "membrane", "forget", forgotten.email], env=shop.process_environ(), check=True
    )
    submit("in-a-batch", sell_by_cheque(shop))
    desk.export_payouts()
    submit("on-the-list", sell_by_cheque(shop))
    submit(None, sell_by_cheque(shop), reason="customer_damage")
    submit("card", reason="not_received")
    submit("zeros-card", sell_with_zeros(shop), reason="not_received")
    submit("zeros-return", sell_with_zeros(shop), reason="changed_mind")
    submit("return", reason="changed_mind")
    submit("referred", reason="whim")
    desk.edit(submit("edited", reason="not_received").id, amount="12.00", **BY)
    desk.graph("refund").invoke(shop.form(shop.sell(), id="notebook", reason="not_received"), thread("notebook"))
    stripe.next_status = "pending"
    submit("pending-at-stripe")
    stripe.next_status = "succeeded"
    stripe.fail_next_refund(400, work=False)
    submit("declined")
    desk.submit("refund", shop.mail(shop.sell().email, "Order 9999 came broken.", id="asked@example.com"))
    desk.submit("refund", shop.mail("away@example.com", "Away.", id="away@example.com", Auto_Submitted="auto-replied"))


def other_graphs(shop, desk, model):
    order = shop.sell()
    model.replies += [verdict()]
    desk.submit("refund", shop.mail(order.email, "A mug broke.", id="judged@example.com", verified=False))

    order = shop.sell(**{"Fulfilled at": ""})
    wish = {"order": order.number, "clause": "changed_mind", "items": [], "address": "", "evidence": ["r1"]}
    wishes = [wish | {"type": "refund"}, wish | {"type": "cancel_order", "clause": ""}]
    model.replies += [{"label": "billing", "evidence": 1}, ("get_order", {"order": order.number})]
    model.replies += [("finish", {"summary": "It can be cancelled."})]
    model.replies += [{"instead": "none", "actions": wishes, "reply": "We are sorry."}, {"objections": []}]
    desk.submit("support", shop.mail(order.email, "Please cancel my order.", id="ticket@example.com"))
    model.replies += [{"label": "billing", "evidence": 1}, *[("list_orders", {})] * 3]
    desk.submit("support", shop.mail(shop.sell().email, "Something is off.", id="stuck@example.com"))
    model.replies.clear()
    desk.submit("support", shop.form(shop.sell(), id="handed-over"))

    model.replies += [{"label": "extend", "evidence": 1}] * 2
    ask = {"email": "ada@example.com", "text": "Could I have another week?"}
    desk.submit("trials", ask | {"id": "trial"})
    desk.graph("trials").invoke(ask | {"id": "trial-notebook", "email": "bob@example.com"}, thread("trial-notebook"))


def with_no_model(shop):
    task = {"skill": "send_email", "values": {"to": "ada@example.com", "body": "Hello"}}
    with shop.open(autonomy="review") as desk:
        desk.submit("tasks", task | {"id": "task"})
        desk.submit("research", {"id": "question", "text": "Why do lanterns arrive broken?"})
        for path in sorted((RELEASE / "demo/charts").iterdir()):
            desk.submit("chart_review", {"id": path.stem, "text": path.read_text(encoding="utf-8")})
    with shop.open(autonomy="shadow") as desk:
        desk.submit("refund", shop.form(shop.sell(), id="in-shadow"))
    with shop.open() as desk:
        approved = desk.submit("refund", shop.form(shop.sell(), id="approved", reason="not_received"))
        desk.pause(**BY)
        desk.approve(approved.id, **BY)
        desk.submit("refund", shop.form(shop.sell(), id="paused"))
        return [case.line() | {"events": len(desk.events(case.id))} for case in desk.cases()]


def write(shop, target):
    shop.later = WRITTEN - datetime.now(UTC)
    shutil.copy(RELEASE.parent / "examples/trials/trials.py", shop.folder)
    shutil.copytree(RELEASE / "demo/library", shop.folder / "library")
    shop.configure(graphs={"trials": "trials.py:build"}, research={"sources": "library"})
    with StrictStripe() as stripe:
        shop.use_stripe(stripe)
        shop.sell()
        with shop.open(model=(model := ScriptedModel())) as desk:
            refunds(shop, desk, stripe)
            other_graphs(shop, desk, model)
        cases = with_no_model(shop)
        (shop.folder / "stripe.json").write_text(json.dumps({"charges": stripe._charges, "refunds": stripe._refunds}))
    (shop.folder / "written.json").write_text(json.dumps({"at": WRITTEN.isoformat(), "cases": cases}, indent=1))
    if url := shop.environ.get("MEMBRANE_DATABASE_URL"):
        dump = ["pg_dump", "--inserts", "--no-owner", "--file", shop.folder / "postgres.sql", url]
        subprocess.run(dump, check=True)
    for path in shop.folder.glob(".membrane/*.db"):
        with closing(sqlite3.connect(path)) as db:
            db.execute("VACUUM")
    with tarfile.open(target, "w:xz") as archive:
        archive.add(shop.folder, ".", filter=anonymous)


def anonymous(entry):
    entry.uid, entry.gid, entry.uname, entry.gname = 0, 0, "", ""
    return None if "__pycache__" in entry.name or "/locks" in entry.name else entry


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, Postgres() as postgres:
        for name, url in {"sqlite": None, "postgres": postgres.database()}.items():
            write(Shop(Path(scratch, name), url), Path(sys.argv[1], f"{name}.tar.xz"))
