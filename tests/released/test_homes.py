"""Homes that each release wrote, with every graph and every resting status. See `write.py`."""

import json
import re
import shutil
import tarfile
import tomllib
from collections import Counter
from datetime import UTC, datetime, timedelta
from io import BytesIO
from pathlib import Path

import psycopg
import pytest
from langgraph.types import Command
from PIL import Image

from evals.faults.contenders import thread
from evals.peers.customer import Customer, text_of
from evals.peers.models import an_ask, reading
from evals.shop import Purchase
from membrane import Status
from tests.released.agent import guarded_agent

HOMES = Path(__file__).parent
FORMATS = ["format_1", "format_2"]  # Of the releases 5a0d35a and 588761c.
since_format_2 = pytest.mark.parametrize("home", FORMATS[1:], indirect=True)


@pytest.fixture(params=FORMATS)
def home(request, shop, stripe):
    """The shop a day later, with Stripe's fake holding what it held."""
    url = shop.environ.get("MEMBRANE_DATABASE_URL")
    with tarfile.open(HOMES / request.param / f"{'postgres' if url else 'sqlite'}.tar.xz") as archive:
        archive.extractall(shop.folder, filter="data")
    if url:
        dump = (shop.folder / "postgres.sql").read_text(encoding="utf-8")
        with psycopg.connect(url) as connection:
            connection.execute(re.sub(r"(?m)^\\(un)?restrict .*", "", dump))
    stripe.restore(**json.loads((shop.folder / "stripe.json").read_text()))
    shop.config = tomllib.loads((shop.folder / "membrane.toml").read_text())
    shop.use_stripe(stripe)
    written = json.loads((shop.folder / "written.json").read_text())
    shop.written, shop.link = written["cases"], written.get("link")
    shop.later = datetime.fromisoformat(written["at"]) + timedelta(days=1) - datetime.now(UTC)
    return shop


@pytest.mark.parametrize("archive", sorted(str(path.relative_to(HOMES)) for path in HOMES.glob("*/*.tar.xz")))
def test_the_homes_hold_every_graph_and_status_and_no_absolute_path(archive):
    with tarfile.open(HOMES / archive) as files:
        cases = json.load(files.extractfile("./written.json"))["cases"]
        content = b"".join(files.extractfile(file).read() for file in files if file.isfile())
    assert {case["status"] for case in cases} >= set(Status) - {Status.WAITING, Status.CALLED_OFF}  # Newer ones.
    assert {case["graph"] for case in cases} >= {"refund", "support", "tasks", "research", "chart_review", "trials"}
    assert not re.search(rb"/(tmp|home|root|work|Users)/", content)


def test_every_case_opens_as_it_was_and_replays_to_the_same_decisions(home):
    with home.open() as desk:
        assert [case.line() | {"events": len(desk.events(case.id))} for case in desk.cases()] == home.written
        assert all(desk.card(case.id).markdown() for case in desk.cases())
    assert not [line for line in home.command("replay") if line.get("changed")]


def finish(home, desk, stripe, model, *, paid_by_agent):
    """What staff, finance, a customer and an agent do, until no case is left open."""

    def resume(graph, name):
        return desk.graph(graph).invoke(Command(resume="approve"), {"configurable": {"thread_id": name}})["status"]

    assert {case.request: case.status for case in desk.resume()} == {"approved": "refunded", "paused": "refunded"}
    assert (resume("refund", "notebook"), resume("trials", "trial-notebook")) == ("refunded", "completed")
    for case in desk.cases("needs_approval"):
        approved = desk.approve(case.id, digest=case.digest)
        assert (approved.status != "needs_approval", approved.amount) == (True, case.amount)
    for case in desk.cases("awaiting_return"):
        assert desk.confirm_return(case.id).digest == case.digest
    desk.retry("declined")
    desk.approve(desk.answer("referred", clause="wrong_item").id)
    desk.approve(desk.answer("stuck@example.com", reply="All is well.").id)
    for case in desk.cases("needs_review"):
        if case.findings:
            desk.answer(case.id, **{str(finding["id"]): "confirm" for finding in case.findings})
        elif case.reason == "withdrawal_unmatched":
            desk.dismiss(case.id)
        for effect in desk.card(case.id).effects:
            if effect.action.by_staff:
                desk.record(case.id, effect.action.name, happened=True)
    (question,) = (mail for mail in home.outbox() if "which order" in mail.get_content())
    model.replies.append(reading(an_ask(order="#1018", clause="customer_damage", sentences=[1, 2])))
    desk.submit("refund", home.mail(question["To"], "It is order 1018.", answers=question["Message-ID"]))
    desk.export_payouts()
    for row in desk.payouts():
        desk.close_payout(row.case, paid=True)
    stripe.settle(desk.card("pending-at-stripe").effects[0].action.args["payment"], "succeeded")
    desk.sweep()
    with guarded_agent(home, paid_by_agent) as agent:
        for case in desk.cases("waiting"):
            agent.invoke(None, {"configurable": {"thread_id": case.request.removeprefix("call-")}})


def test_every_case_finishes_and_nothing_is_paid_or_sent_twice(home, stripe, model):
    with home.open(model=model) as desk:
        finish(home, desk, stripe, model, paid_by_agent=(invoices := []))
        cases = list(desk.cases())
        listed = [row.case for batch in range(1, 5) for row in desk.payouts(batch=batch)]
    assert len(cases) == len(home.written)
    assert {case.status for case in cases} == {"refunded", "denied", "completed", "ignored", "shadow"}
    paid = Counter()
    for refund in stripe.all_refunds():
        paid[refund["metadata"]["membrane_case"]] += refund["amount"]
    owed = {case.id: case.amount * 100 for case in cases if case.status == "refunded" and case.id not in listed}
    assert {case: amount for case, amount in paid.items() if case in owed} == owed
    assert len(listed) == len(set(listed)) and not set(listed) & set(paid)
    assert sorted(invoices) == (["approved", "card"] if home.link else [])
    letters = [(mail["To"], mail["Subject"], mail.get_content()) for mail in home.outbox()]
    assert len(letters) == len(set(letters))


@since_format_2
def test_photos_are_still_there_and_a_link_that_was_mailed_still_opens(home):
    with home.open() as desk:
        with desk._db.read() as tx:
            photos = [tx.requests.photo(case.id, 0) for case in desk.cases() if case.request.startswith("page-")]
        assert [Image.open(BytesIO(content)).size for _, content in photos] == [(30, 20)] * 2
        assert "Mug" in text_of(Customer(desk).get(home.link))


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


@since_format_2
def test_a_home_moves_to_the_other_kind_of_database_with_its_threads_and_photos(home, stripe, model, postgres):
    def stored(desk):
        threads = [{"configurable": {"thread_id": name}} for name in ("notebook", desk.case("card").id)]
        steps = [step for thread in threads for step in desk.graph("refund").get_state_history(thread)]
        with desk._db.read() as tx:
            photos = [tx.requests.photo(case.id, 0) for case in desk.cases()]
        cards = [(desk.card(case.id), desk.events(case.id)) for case in desk.cases()]
        return cards, photos, [(step.values, step.next, step.interrupts) for step in steps]

    with home.open() as desk:
        before = stored(desk)
        desk.backup(home.folder / "backup")
    if home.environ.pop("MEMBRANE_DATABASE_URL", None) is None:
        home.environ["MEMBRANE_DATABASE_URL"] = postgres.database()
    said = home.run("restore", home.folder / "backup").stdout
    assert "Nothing has been done since" in said or "Nothing is unaccounted for" in said
    with home.open(model=model) as desk:
        assert stored(desk) == before
        finish(home, desk, stripe, model, paid_by_agent=[])
        assert {case.status for case in desk.cases()} == {"refunded", "denied", "completed", "ignored", "shadow"}


@since_format_2
@pytest.mark.parametrize("shop", ["sqlite"], indirect=True)
def test_a_copy_from_before_the_upgrade_reissues_no_batch(home):
    before = shutil.copytree(home.folder, home.folder.with_name("before"))
    with home.open() as desk:
        desk.resume()
        batch = [row.id for row in desk.export_payouts()]
    shutil.rmtree(home.folder)
    before.rename(home.folder)
    with home.open() as desk:
        desk.resume()
        assert batch and not set(batch) & {row.id for row in desk.export_payouts()}


@since_format_2
def test_a_guarded_call_finishes_after_its_user_has_written_again_and_no_result_is_shown(home):
    with home.open() as desk, guarded_agent(home, paid := []) as agent:
        desk.resume()
        assert "Paid ran" not in f"{desk.card('call-ran')} {desk.events('call-ran')}"
        assert agent.invoke(None, thread("ran"))["messages"][-1].text == "Paid ran."
        assert (
            "waits for a person" in agent.invoke({"messages": [("user", "Well?")]}, thread("card"))["messages"][-1].text
        )
        desk.approve("call-card")
        for name in ("card", "approved"):
            assert f"Paid {name}." in agent.invoke({"messages": [("user", "Well?")]}, thread(name))["messages"][-1].text
    assert paid == ["card", "approved"]
