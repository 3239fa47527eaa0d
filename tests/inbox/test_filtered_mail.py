"""A rule may take a customer's mail for a program's, so no mail is ignored unseen."""

import json
from datetime import timedelta

import pytest
from typer.testing import CliRunner

from membrane.cli import app as command
from membrane.operations.retention import forget

POLISH = "Kubek dotarł stłuczony. Proszę o zwrot. Code 4471."


@pytest.fixture
def send(shop, desk):
    shop.sell()

    def send(text=POLISH, sender="no-reply@sklep.example"):
        case = desk.submit("refund", shop.mail(sender, text, subject="Update"))
        assert case.status == "ignored"
        return case

    return send


def test_a_request_that_no_rule_knows_is_shown_and_can_be_reopened(desk, send, visit):
    case, ann = send(), visit()
    assert "nobody has seen it yet" in ann.get("/").text
    assert POLISH in ann.get("/?view=filtered").text
    assert "Reopen" in ann.get(f"/cases/{case.id}").text
    ann.decide(case, "reopen")
    assert ([each.id for each in desk.inbox()], desk.filtered()) == ([case.id], [])
    assert desk.dismiss(case.id).status == "ignored"
    assert desk.filtered() == []


def test_only_what_was_on_the_page_is_cleared_and_only_by_a_reviewer(desk, send, visit):
    seen, ann, viewer = send("Your invoice is ready."), visit(), visit("vic", "viewer")
    shown, later = ann.fields("/?view=filtered"), send()
    assert viewer.post("/filtered", data=viewer.fields("/?view=filtered")).status_code == 403
    assert ann.post("/filtered", data=shown).status_code == 303
    assert [card.case.id for card in desk.filtered()] == [later.id]
    assert desk.events(seen.id)[-1].text == "ann cleared it from the filtered mail."
    assert desk.reopen(seen.id).status == "needs_review"


def test_the_command_line_lists_and_clears_it(shop, desk, send):
    case = send()

    def run(*words):
        return CliRunner().invoke(command, ["inbox", *words, "--home", str(shop.folder)], env=shop.environ)

    assert "membrane inbox filtered" in run("list").stderr
    assert POLISH in run("filtered").stdout
    line = json.loads(run("filtered", "--clear", "--json").stdout)
    assert (line["case"], line["text"]) == (case.id, POLISH)
    assert (run("list").stderr, run("filtered").stdout) == ("", "No filtered mail waits to be seen.\n")


def test_one_reminder_a_day_covers_all_and_is_not_itself_filtered(shop, desk, send):
    send()
    for hours, reminders in ((20, 0), (25, 1), (48, 1), (50, 2)):
        shop.later = timedelta(hours=hours)
        desk.sweep()
        assert len(shop.outbox()) == reminders
        if hours < 48:
            send(f"Your invoice {hours} is ready.")
    assert shop.outbox()[0]["Subject"] == "Reminder: 2 cases filtered out"
    assert desk.submit("refund", shop.outbox()[0].as_bytes()).status == "ignored"
    assert len(desk.filtered()) == 3


def test_an_erased_mail_leaves_the_list(desk, send):
    send()
    forget(desk._services, "no-reply@sklep.example")
    assert desk.filtered() == []
