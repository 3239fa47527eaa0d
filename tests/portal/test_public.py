"""What anybody can reach."""

import subprocess
import sys
from datetime import timedelta

import httpx
import pytest

from evals.peers import free_port
from evals.peers.customer import Customer, links_in, text_of
from membrane.operations import retention
from membrane.tools.refund.sources.export import ExportSource

on_sqlite = pytest.mark.parametrize("shop", ["sqlite"], indirect=True)


def ask(customer, order, email):
    return customer.post("/returns", data={"order": order, "email": email})


def test_the_answer_is_the_same_and_only_the_orders_address_gets_a_link(shop, customer):
    order, other = shop.sell(), shop.sell()
    tries = [("#9", order.email), (order.number, other.email), ("Order no. 1001", order.email.upper())]
    assert len({(each.status_code, each.text) for each in (ask(customer, *tried) for tried in tries)}) == 1
    assert [mail["To"] for mail in shop.outbox()] == [order.email]


@on_sqlite
@pytest.mark.parametrize("path", ["/returns", "/returns/withdraw"])
def test_no_order_is_read_until_the_answer_has_gone(shop, customer, monkeypatch, path):
    order, story, app, read = shop.sell(), [], customer.app, ExportSource.order
    monkeypatch.setattr(ExportSource, "order", lambda *args: story.append("read") or read(*args))

    async def watched(scope, receive, send):
        async def sending(message):
            story.append("answered" if message["type"].endswith("body") and message["body"] else "")
            await send(message)

        await app(scope, receive, sending)

    customer._transport.app = watched
    customer.post(path, data={"order": order.number, "email": order.email, "name": "Ada", "step": "confirm"})
    assert story.index("answered") < story.index("read")


def test_a_link_is_for_one_order_and_address_until_it_expires(shop, customer, link_to):
    order, other = shop.sell(), shop.sell()
    link, theirs = link_to(order), link_to(other)
    assert [customer.get(link).status_code for _ in range(2)] == [200, 200]
    assert customer.get(f"{theirs.rpartition('.')[0]}.{link.rpartition('.')[2]}").status_code == 404
    shop.export(other, Email="new@example.com")
    assert customer.get(theirs).status_code == 404
    shop.later += timedelta(days=31)
    assert "expired" in text_of(customer.get(link))


def test_limits_hold_across_processes_whether_or_not_the_order_exists(shop, desk):
    order = shop.sell()
    shop.configure(portal={"client_limit": 7})
    with shop.open() as second:

        def statuses(tries):
            return [
                ask(Customer((desk, second)[n % 2], at), *typed).status_code for n, (at, *typed) in enumerate(tries)
            ]

        for address in (order.email, "nobody@example.com"):
            assert statuses((f"192.0.2.{n}", order.number if n else "1", address) for n in range(6)) == [200] * 5 + [
                429
            ]
        assert statuses((f"192.0.2.{n}", "#77", f"{n}@example.com") for n in range(11)) == [200] * 10 + [429]
        assert statuses((f"2001:db8::{n}", f"8{n}", f"{n}@example.org") for n in range(8)) == [200] * 7 + [429]
    refused = ask(Customer(desk), order.number, order.email)
    assert "try again in 60 min" in text_of(refused) and 3500 < int(refused.headers["Retry-After"]) <= 3600
    shop.later += timedelta(hours=1)
    assert ask(Customer(desk), order.number, order.email).status_code == 200


@on_sqlite
def test_nothing_is_promised_while_nothing_would_be_done(shop, desk, customer):
    order = shop.sell()
    desk.pause()
    assert (ask(customer, order.number, order.email).status_code, shop.outbox()) == (503, [])
    shop.configure(autonomy="shadow")
    desk.resume()
    assert customer.get("/returns/withdraw").status_code == 503
    del shop.config["portal"]
    shop.configure()
    assert customer.get("/returns").status_code == 404


@on_sqlite
def test_forgetting_a_customer_removes_their_saved_links(shop, desk, link_to):
    link_to(order := shop.sell())
    retention.forget(desk._services, order.email)
    assert shop.outbox() == []


def withdraw(customer, order, email, **more):
    form = customer.get("/returns/withdraw")
    check = customer.press(form, "Continue", name="Ada Lovelace", order=order, email=email, **more)
    return [customer.press(check, "Confirm withdrawal") for _ in range(2)][-1]


def test_a_withdrawal_is_acknowledged_at_once_and_waits_for_a_person_or_the_link(shop, desk, customer):
    order = shop.sell()
    shown = text_of(withdraw(customer, order.number, order.email))
    ((case,), (mail,)) = desk.inbox(), shop.outbox()
    at = desk.card(case.id).requests[0].received_at
    for text in (shown, mail.get_content()):
        assert f"March 7, 2026 at {at:%H:%M:%S} (UTC)" in text and "I, Ada Lovelace, withdraw" in text
    assert (case.status, case.clause, str(case.amount)) == ("needs_approval", "changed_mind", "50.00")
    check = customer.press(customer.get(links_in(mail)[0]), "Continue", **{"units:MUG": "2", "units:POT": "1"})
    customer.press(check, "Confirm")
    assert [(each.id, each.status) for each in desk.cases()] == [(case.id, "awaiting_return")]


@on_sqlite
def test_a_withdrawal_that_fits_no_order_is_kept_and_no_stranger_is_mailed(shop, desk, customer):
    order = shop.sell()
    shop.configure(mail={"acknowledge": True})
    for number in (order.number, "#9"):
        assert "We have your withdrawal" in text_of(withdraw(customer, number, "stranger@example.com"))
    desk.sweep()
    assert ([case.reason for case in desk.inbox()], shop.outbox()) == (["withdrawal_unmatched"] * 2, [])
    withdraw(customer, order.number, order.email, items="One mug")
    assert (desk.inbox()[-1].reason, "One mug" in shop.outbox()[0].get_content()) == ("withdrawal", True)


@pytest.mark.slow
def test_on_its_own_port_nothing_else_is_served(small_shop):
    small_shop.sell()
    public = free_port()
    small_shop.configure(portal={"url": "https://shop.example/help/returns/", "port": public})
    command = [sys.executable, "-u", "-m", "membrane", "serve", "--port", "0"]
    with subprocess.Popen(command, env=small_shop.process_environ(), stdout=subprocess.PIPE, text=True) as server:
        try:
            inbox = server.stdout.readline().split()[-1]
            page = httpx.get(f"http://127.0.0.1:{public}/returns", timeout=60)
            assert 'action="/help/returns?lang=en"' in page.text
            hidden = [httpx.get(f"http://127.0.0.1:{public}{path}") for path in ("/sign-in", "/healthz", "/")]
            assert {each.status_code for each in (*hidden, httpx.get(f"{inbox}/returns"))} == {404}
        finally:
            server.terminate()


@on_sqlite
def test_a_withdrawal_from_all_is_not_superseded_by_less_or_by_a_question(shop, desk, customer):
    order = shop.sell()
    withdraw(customer, order.number, order.email)
    (case,), page = desk.inbox(), customer.get(links_in(shop.outbox()[0])[0])
    assert "50.00 USD back" in text_of(customer.press(page, "Continue"))
    customer.press(page, "Send", note="When do I get my money?")
    customer.press(customer.press(page, "Continue", **{"units:POT": "0"}), "Confirm")
    assert (desk.case(case.id).status, desk.case(case.id).amount, len([*desk.cases()])) == ("needs_approval", 30, 3)
    assert len(desk.card(case.id).related) == 2
