"""`membrane init` with its questions."""

import io
import os
import tomllib

import pytest

from evals.peers.dovecot import PASSWORD
from evals.peers.models import reading
from evals.peers.vendors import KEY, Anthropic
from membrane.home import STARTER

SHOP = ["y", 'Ada\'s "Mugs"', "help@mugs.example", "Europe/Berlin", "eur"]
LATER = ["later", "later", "", "list", ""]
A_CALL = ("read_order", {"number": "1001"})


@pytest.fixture
def init(membrane, small_shop, monkeypatch):
    """Gives what it printed, and what it wrote."""

    def init(*answers):
        monkeypatch.setattr(os, "environ", dict(os.environ))
        monkeypatch.setattr("sys.stdin", typed := io.StringIO("".join(f"{answer}\n" for answer in answers)))
        monkeypatch.setattr("getpass.getpass", lambda prompt: typed.readline().strip())
        done = membrane("init", "new", "--questions")
        assert not typed.read(), done.out
        return done, (small_shop.folder / "new/membrane.toml").read_text()

    return init


def test_a_wrong_answer_is_named_and_asked_for_again(init):
    done, written = init("y", "Mugs", "help", "Mars/Olympus", "EUR", "again", *SHOP[1:], *LATER)
    settings = tomllib.loads(written)
    assert done.status == 0 and "shop.email" in done.out and "# Replies come from here." in written
    assert (settings["shop"]["name"], settings["refund"]["auto_limit"]) == (SHOP[1], {"EUR": "100"})


def test_an_answer_that_fails_its_trial_can_be_skipped_and_leaves_no_trace(init, small_shop):
    (small_shop.folder / "my orders.csv").write_text("Nothing,of,use\n1,2,3\n")
    done, written = init(*SHOP, "file", "absent.csv", "'my orders.csv'", "skip", *LATER[1:])
    assert "no file or folder absent.csv" in done.out and "failed   orders" in done.out
    assert tomllib.loads(written)["orders"] == {}


def test_breaking_off_keeps_what_was_settled(init):
    done, written = init(*SHOP, "shopify", "my-shop")
    settings = tomllib.loads(written)
    assert (done.status, settings["shop"]["email"], "shopify" in settings) == (1, SHOP[2], False)


def test_with_no_terminal_it_asks_nothing(membrane, small_shop):
    assert membrane("init", "new").status == 0
    assert (small_shop.folder / "new/membrane.toml").read_bytes() == (STARTER / "membrane.toml").read_bytes()


def test_it_tries_each_answer_and_backtests_the_mailboxs_own_mail(init, small_shop, dovecot, smtp, monkeypatch):
    order = small_shop.sell(**{"Refunded Amount": "10.00", "Financial Status": "partially_refunded"})
    account, imap = dovecot.serve(small_shop), small_shop.config["imap"]
    account.deliver(small_shop.mail(order.email, "A mug broke."))
    monkeypatch.setenv("SSL_CERT_FILE", imap["ca_file"])
    mailbox = ["other", imap["username"], "127.0.0.1", imap["port"], PASSWORD, "", smtp.port, "", "keep"]
    with Anthropic(reading(), A_CALL, reading()) as model:
        monkeypatch.setenv("ANTHROPIC_BASE_URL", model.url)
        keys = [model.name, "a-wrong-key", "again", model.name, KEY]
        done, written = init(*SHOP, "file", "orders.csv", *mailbox, *keys, "list", "y")
    said = " ".join(done.out.split())
    assert "INBOX opens" in said and "does not accept the API key" in said and "called a tool" in said
    assert "Agrees with staff on 1 of 1 order" in said and "export ANTHROPIC_API_KEY=…" in said
    assert not any(secret in written + said for secret in (KEY, f'"{PASSWORD}"'))
    assert (smtp.mails, account.read(), (small_shop.folder / "new/.membrane").exists()) == ([], [], False)
