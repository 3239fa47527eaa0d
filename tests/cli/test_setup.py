"""`membrane init` with its questions."""

import io
import os
import tomllib

import httpx
import pytest

from evals.peers.dovecot import PASSWORD
from evals.peers.models import reading
from evals.peers.shopify import CLIENT_ID, CLIENT_SECRET, FakeShopify
from evals.peers.vendors import KEY, Anthropic
from membrane.home import STARTER

SHOP = ["y", 'Ada\'s "Mugs"', "help@mugs.example", "Europe/Berlin", "eur"]
LATER = ["later", "later", "", "list", ""]
CLIENT = httpx.Client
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
    done, written = init(
        *SHOP[:2], "help@mugs", SHOP[2], "Mars/Olympus", "€", "eur", "again", "", "", "UTC", "", *LATER
    )
    settings = tomllib.loads(written)
    assert done.status == 0 and "shop.timezone" in done.out and "# Replies come from here." in written
    assert (settings["shop"]["name"], settings["refund"]["auto_limit"]) == (SHOP[1], {"EUR": "100"})


def test_an_answer_that_fails_its_trial_can_be_skipped_and_leaves_no_trace(init, small_shop):
    (small_shop.folder / "my orders.csv").write_text("Nothing,of,use\n1,2,3\n")
    done, written = init(*SHOP, "file", "absent.csv", "'my orders.csv'", "skip", *LATER[1:])
    assert "no file or folder absent.csv" in done.out and "failed   orders" in done.out
    assert tomllib.loads(written)["orders"] == {}


def test_breaking_off_keeps_what_was_settled_and_can_be_resumed(init, small_shop):
    small_shop.sell()
    done, written = init(*SHOP, "shopify", "my-shop")
    settings = tomllib.loads(written)
    assert (done.status, settings["shop"]["email"], "shopify" in settings) == (130, SHOP[2], False)

    done, written = init("y", "n", "y", "file", "orders.csv", "n", "n", "n", "")
    settings = tomllib.loads(written)
    assert (done.status, settings["shop"]["email"], "file" in settings["orders"]) == (0, SHOP[2], True)


def test_shopify_is_tried_with_the_secret_that_was_typed(init, monkeypatch):
    with FakeShopify() as store:
        store.sell("#1001", "ada@example.com")
        monkeypatch.setattr("httpx.Client", lambda base_url, **more: CLIENT(base_url=store.url, **more))
        done, written = init(*SHOP, "shopify", "https://Mugs.myshopify.com/", CLIENT_ID, CLIENT_SECRET, "later", "", "")
    assert "shows the order #1001" in done.out and "allows refunds" in done.out and CLIENT_SECRET not in written
    assert tomllib.loads(written)["shopify"]["store"] == "mugs.myshopify.com"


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


def test_it_asks_where_goods_are_returned_to(init):
    _, written = init(*SHOP, *LATER, "1 Dock Road")
    assert tomllib.loads(written)["refund"]["return_address"] == "1 Dock Road"
