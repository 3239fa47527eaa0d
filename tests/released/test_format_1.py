"""Homes that release 5a0d35a wrote, with every graph and every resting status. See `write.py`."""

import json
import re
import tarfile
import tomllib
from datetime import UTC, datetime, timedelta
from pathlib import Path

import psycopg
import pytest
from langgraph.types import Command

from evals.shop import Purchase
from membrane import Status

HOMES = Path(__file__).parent / "format_1"


@pytest.fixture
def home(shop, stripe):
    """The shop a day later, with Stripe's fake holding what it held."""
    url = shop.environ.get("MEMBRANE_DATABASE_URL")
    with tarfile.open(HOMES / f"{'postgres' if url else 'sqlite'}.tar.xz") as archive:
        archive.extractall(shop.folder, filter="data")
    if url:
        dump = (shop.folder / "postgres.sql").read_text(encoding="utf-8")
        with psycopg.connect(url) as connection:
            connection.execute(re.sub(r"(?m)^\\(un)?restrict .*", "", dump))
    stripe.restore(**json.loads((shop.folder / "stripe.json").read_text()))
    shop.config = tomllib.loads((shop.folder / "membrane.toml").read_text())
    shop.use_stripe(stripe)
    written = json.loads((shop.folder / "written.json").read_text())
    shop.written = written["cases"]
    shop.later = datetime.fromisoformat(written["at"]) + timedelta(days=1) - datetime.now(UTC)
    return shop


@pytest.mark.parametrize("archive", ["sqlite", "postgres"])
def test_the_homes_hold_every_graph_and_status_and_no_absolute_path(archive):
    with tarfile.open(HOMES / f"{archive}.tar.xz") as files:
        cases = json.load(files.extractfile("./written.json"))["cases"]
        content = b"".join(files.extractfile(file).read() for file in files if file.isfile())
    assert {case["status"] for case in cases} == set(Status) - {Status.WAITING}  # That one is newer.
    assert {case["graph"] for case in cases} == {"refund", "support", "tasks", "research", "chart_review", "trials"}
    assert not re.search(rb"/(tmp|home|root|work|Users)/", content)


def test_every_case_opens_as_it_was_and_replays_to_the_same_decisions(home):
    with home.open() as desk:
        assert [case.line() | {"events": len(desk.events(case.id))} for case in desk.cases()] == home.written
        assert all(desk.card(case.id).markdown() for case in desk.cases())
    assert not [line for line in home.command("replay") if line.get("changed")]


def test_every_case_finishes_and_nothing_is_paid_or_sent_twice(home, stripe, model):
    def resume(graph, name):
        return desk.graph(graph).invoke(Command(resume="approve"), {"configurable": {"thread_id": name}})["status"]

    with home.open(model=model) as desk:
        assert {case.request: case.status for case in desk.resume()} == {"approved": "refunded", "paused": "refunded"}
        assert (resume("refund", "notebook"), resume("trials", "trial-notebook")) == ("refunded", "completed")
        for case in desk.cases("needs_approval"):
            assert desk.approve(case.id, digest=case.digest).status != "needs_approval"
        for name in ("return", "zeros-return"):
            desk.confirm_return(name)
        desk.retry("declined")
        desk.approve(desk.answer("referred", clause="wrong_item").id)
        desk.record("ticket@example.com", "cancel_order_1020", happened=True)
        desk.approve(desk.answer("stuck@example.com", reply="All is well.").id)
        for name in ("hernia-stay", "knee-admission"):
            desk.answer(name, **{str(finding["id"]): "confirm" for finding in desk.case(name).findings})
        (question,) = (mail for mail in home.outbox() if "which order" in mail.get_content())
        model.replies.append(
            {"decision": "ineligible", "reason_code": "customer_damage", "items": [], "missing_fields": []}
            | {"evidence_refs": ["message:1"], "confidence_band": "high"}
        )
        desk.submit("refund", home.mail(question["To"], "It is order 1018.", answers=question["Message-ID"]))
        assert len(desk.export_payouts()) == 3
        for row in desk.payouts():
            desk.close_payout(row.case, paid=True)
        stripe.settle(desk.card("pending-at-stripe").effects[0].action.args["payment"], "succeeded")
        desk.sweep()

        cases = list(desk.cases())
        assert len(cases) == len(home.written)
        assert {case.status for case in cases} == {"refunded", "denied", "completed", "ignored", "shadow"}
    paid = [refund["metadata"]["membrane_case"] for refund in stripe.all_refunds()]
    assert len(paid) == len(set(paid)) == 13
    letters = [(mail["To"], mail["Subject"], mail.get_content()) for mail in home.outbox()]
    assert len(letters) == len(set(letters))


def test_a_request_that_the_release_took_is_still_the_same_case(home):
    form = home.form(Purchase("#1008", "c1008@example.com", ""), id=None, reason="customer_damage")
    with home.open() as desk:
        assert desk.submit("refund", form).id in [case["case"] for case in home.written]


@pytest.mark.parametrize("request_id", ["zeros-paid", "zeros-card"])
def test_a_refund_of_a_padded_number_counts_after_a_spreadsheet_has_dropped_the_zeros(home, request_id):
    with home.open() as desk:
        desk.resume()
        case = desk.approve(request_id) if request_id == "zeros-card" else desk.case(request_id)
        export, bare = home.folder / "orders.csv", case.order.lstrip("0")
        export.write_text(export.read_text().replace(case.order, bare))
        again = desk.submit("refund", home.form(Purchase(bare, f"c{bare}@example.com", "")))
    assert (again.amount, again.reason) == (None, "units_taken" if request_id == "zeros-card" else "already_refunded")


def test_what_reviewers_approved_counts_for_the_same_class_of_case(home):
    """A class is named by the digest of its graph's policy, so a change to how that is made would wipe its record."""
    with home.open() as desk:
        before = {card.proposal.track for case in desk.cases() if (card := desk.card(case.id)).proposal}
        case = desk.submit("refund", home.form(Purchase("#1008", "c1008@example.com", ""), id="new"))
        track = desk.card(case.id).proposal.track
    assert track and track in before
