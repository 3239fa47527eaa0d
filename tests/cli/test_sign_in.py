"""OAuth, from the sign-in to a lapse: the vendors' own libraries, a real Dovecot and a real SMTP server."""

import io
import json
import logging
import ssl
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from types import SimpleNamespace

import httpx
import pytest
import tomli_w
from fastapi.testclient import TestClient

from evals.peers import NotInstalled
from evals.peers.dovecot import Dovecot
from evals.peers.models import reading
from evals.peers.oauth import CLIENT, Google, Microsoft, OAuthSmtp, TokenInfo
from evals.peers.web import JsonServer
from membrane.cli import setup
from membrane.cli.setup import _works as works
from membrane.cli.setup import questions
from membrane.home import Home
from membrane.inbox.app import create_app
from membrane.state.user import User

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore:Requiring AUTH")]


class Webhook(JsonServer):
    def __init__(self):
        self.told = []

    def answer(self, method, path, headers, body):
        self.told.append(json.loads(body)["text"])
        return 200, {}


@pytest.fixture(params=[Microsoft, Google])
def peers(request, small_shop, monkeypatch):
    with ExitStack() as running:
        start = running.enter_context
        authority = start(request.param())
        try:
            dovecot = start(Dovecot(f"{start(TokenInfo(authority)).url}/?access_token="))
        except NotInstalled as error:
            pytest.skip(str(error))
        account, smtp, webhook = dovecot.serve(small_shop), start(OAuthSmtp(authority)), start(Webhook())
        del small_shop.environ["MEMBRANE_IMAP_PASSWORD"]
        authority.serve(small_shop)
        small_shop.use_smtp(smtp)
        small_shop.configure(smtp={"username": authority.user}, imap={"since": "2020-01-01"}, alerts={"webhook": True})
        small_shop.environ["MEMBRANE_ALERT_WEBHOOK"] = webhook.url
        for name, value in small_shop.environ.items():
            monkeypatch.setenv(name, value)
        authority.authority.configure_trust(trusting := ssl.create_default_context())
        browser, tabs = start(httpx.Client(verify=trusting, trust_env=False)), start(ThreadPoolExecutor(1))
        monkeypatch.setattr("webbrowser.open", lambda url: tabs.submit(browser.get, url, follow_redirects=True))
        yield SimpleNamespace(authority=authority, account=account, smtp=smtp, webhook=webhook, browser=browser)


def test_a_mail_arrives_and_is_answered_and_no_token_is_kept_elsewhere(small_shop, membrane, peers, model, caplog):
    caplog.set_level(logging.DEBUG, "membrane")
    order = small_shop.sell()
    assert "membrane sign-in" in membrane("doctor").out
    peers.authority.lifetime = 1  # So each use renews it.
    said = [membrane("sign-in"), membrane("doctor")]
    assert [each.status for each in said] == [0, 0]

    peers.account.deliver(small_shop.mail(order.email, "A mug broke."))
    model.replies.append(reading())
    with small_shop.open(model=model) as desk:
        (case,) = desk.sweep()
    assert (case.status, peers.smtp.mails[0]["To"], len(peers.account.sent())) == ("refund_pending", order.email, 1)

    store = small_shop.folder / ".membrane/oauth.json"
    others = [path.read_bytes() for path in small_shop.folder.rglob("*") if path.is_file() and path != store]
    others.append(f"{said} {caplog.text}".encode())
    assert len(peers.authority.issued) > 4 and store.stat().st_mode & 0o777 == 0o600
    assert not any(token.encode() in data for token in peers.authority.issued for data in others)


def test_a_lapse_is_told_once_and_loses_nothing(small_shop, membrane, peers):
    small_shop.configure(sweep={"retries": 0})
    form = small_shop.form(small_shop.sell(), reason="customer_damage")
    membrane("sign-in")
    peers.authority.withdraw()
    with small_shop.open() as desk, TestClient(create_app(desk._services), base_url="http://localhost") as inbox:
        assert desk.submit("refund", form).status == "running"
        assert [case.status for _ in range(3) for case in desk.sweep()] == ["running"] * 3
        (alert,) = peers.webhook.told
        assert "revoked" in alert and "membrane sign-in" in alert
        with desk._db.write() as tx:
            tx.users.put(user := User(name="ann", role="admin"))
            link = tx.users.issue(user, "link")
        assert "needs a new sign-in" in inbox.get(f"/sign-in?link={link}").text

        membrane("sign-in")
        assert ([case.status for case in desk.sweep()], len(peers.smtp.mails)) == (["denied"], 1)
        assert "needs a new sign-in" not in inbox.get("/").text


def test_no_mails_refund_is_made_while_a_colleagues_answer_could_go_unseen(small_shop, membrane, peers, model):
    membrane("sign-in")
    peers.authority.withdraw()
    model.replies.append(reading())
    mail = small_shop.mail(small_shop.sell().email, "A mug broke.")
    with small_shop.open(model=model) as desk:
        assert (desk.submit("refund", mail).status, desk.payouts()) == ("running", [])


def test_a_token_that_the_mailbox_refuses_shows_the_lapse_before_it_expires(small_shop, membrane, peers):
    membrane("sign-in")
    peers.authority.withdraw()
    assert "sign-in has lapsed" in membrane("sweep").err and len(peers.webhook.told) == 1


def test_init_signs_in_and_tries_the_mailbox(small_shop, membrane, peers, monkeypatch):
    """The home names the stand-ins' own sign-in server, and the test their ports."""
    config, hosted = small_shop.config, (small_shop.config["imap"]["host"], "127.0.0.1", "mx.shop.example")
    monkeypatch.setitem(questions._HOSTED, peers.authority.name, hosted)
    ports = {name: {"port": config[name]["port"]} for name in ("imap", "smtp")}
    monkeypatch.setattr(setup, "_works", lambda _, *rest: works(Home.open(".", {}).under(write(ports)), *rest))
    app = [CLIENT, *["organizations"] * (peers.authority.name == "microsoft")]
    answers = ["y", "n", "n", "y", peers.authority.name, peers.authority.user, *app, "y", "y", "n", "n", "n", ""]
    monkeypatch.setattr("sys.stdin", io.StringIO("\n".join(answers) + "\n"))
    small_shop.sell()
    done = membrane("init", ".", "--questions")
    assert done.status == 0 and "INBOX opens" in done.out and "SMTP server lets us in" in done.out


def write(tables):
    Path("ports.toml").write_text(tomli_w.dumps(tables))
    return Path("ports.toml")


@pytest.mark.parametrize(("declines", "status"), [(False, 0), (True, 2)])
def test_on_a_server_the_browsers_last_address_is_pasted(membrane, peers, monkeypatch, capfd, declines, status):
    def paste(_):
        (url,) = [line for line in capfd.readouterr().out.splitlines() if line.startswith("https://")]
        return peers.browser.get(url).headers["Location"]

    peers.authority.declines = declines
    monkeypatch.setattr("typer.prompt", paste)
    done = membrane("sign-in", "--paste")
    assert (done.status, "access_denied" in done.err) == (status, declines)
