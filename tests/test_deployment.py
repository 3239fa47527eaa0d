"""The files in `deploy/`: the unit's own command, behind the real nginx."""

import configparser
import re
import shlex
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path

import httpx
import pytest

from evals.peers import wait_for
from evals.peers.camera import taken
from evals.peers.customer import Customer, links_in
from evals.peers.nginx import CUSTOMER, INBOX, PAGE, STAFF, Nginx
from evals.shop import Shop

DEPLOY = Path(__file__).parents[1] / "deploy"


@pytest.fixture(scope="module")
def nginx(start):
    return start(Nginx)


@contextmanager
def service(shop, nginx):
    (unit := configparser.ConfigParser()).read(DEPLOY / "membrane.service")
    arguments = shlex.split(unit["Service"]["ExecStart"].replace("8400", str(nginx.inbox_port)))[1:]
    command = [sys.executable, "-m", "membrane", *arguments]
    with subprocess.Popen(command, env=shop.process_environ(), stdout=subprocess.DEVNULL) as process:
        try:
            wait_for(nginx.page_port, process)
            yield
        finally:
            process.terminate()
    assert process.returncode in (0, -signal.SIGTERM)


def first_mail(shop):
    until = time.monotonic() + 60
    while not shop.outbox() and time.monotonic() < until:
        time.sleep(0.1)
    return shop.outbox()[0]


def test_the_page_is_public_the_inbox_is_not_and_no_log_has_a_link(small_shop, nginx):
    shop = small_shop
    shop.config["refund"]["clauses"]["damaged_in_transit"]["needs_photo"] = True
    portal = {"url": f"https://{PAGE}", "port": nginx.page_port, "client_limit": 2}
    shop.configure(portal=portal, inbox={"url": f"https://{INBOX}"})
    order = shop.sell(**{"Fulfilled at": (datetime.now(UTC) - timedelta(days=3)).isoformat()})
    customer, staff, outsider = nginx.client(PAGE, CUSTOMER), nginx.client(INBOX, STAFF), nginx.client(INBOX, CUSTOMER)
    customer.headers["Origin"], staff.headers["Origin"] = f"https://{PAGE}", f"https://{INBOX}"
    asking = {"order": order.number, "email": order.email}
    with service(shop, nginx):
        assert customer.get("/").headers["location"] == "/returns"
        customer.post("/returns", data=asking)
        (link,) = links_in(first_mail(shop))
        check = Customer.press(
            customer, customer.get(link), "Continue", reason="damaged_in_transit", **{"units:MUG": 1}
        )
        photos = [("photos", ("a.jpg", taken() + bytes(24 * 10**6), "image/jpeg"))] * 2
        assert Customer.press(customer, check, "Confirm", files=photos).status_code == 303

        for path in ("/sign-in", "/report", "/healthz", "/returns/../sign-in", "/returns/%2e%2e/sign-in"):
            assert customer.get(path).status_code == 404
        for headers in ({}, {"X-Forwarded-For": STAFF}):
            assert outsider.get("/sign-in", headers=headers).status_code == 403

        # Each customer has a limit of their own, and can't get round it with a header.
        others = [{"order": "1", "email": f"{name}@example.com"} for name in "abc"]
        forged = [customer.post("/returns", data=each, headers={"X-Forwarded-For": "192.0.2.9"}) for each in others[:2]]
        assert [each.status_code for each in forged] == [200, 429]
        assert nginx.client(PAGE, STAFF).post("/returns", data=others[2]).status_code == 200

        way_in = shop.run("users", "link", "owner").stdout.strip()
        cookie = staff.get(way_in).headers["set-cookie"]
        assert "Secure" in cookie
        staff.headers["Cookie"] = cookie.partition(";")[0]
        (csrf,) = set(re.findall('name="csrf" value="([^"]+)"', (payouts := staff.get("/payouts")).text))
        assert order.number in payouts.text and staff.post("/sign-out", data={"csrf": csrf}).status_code == 303
    assert customer.get(link).status_code == 502
    plain = httpx.get(f"http://127.0.0.1:{nginx.plain_port}{link.partition(PAGE)[2]}", headers={"Host": PAGE})
    assert plain.headers["location"] == link
    assert " 502 " in nginx.logs() and not any(each[-40:-20] in nginx.logs() for each in (link, way_in))


def test_the_backup_unit_keeps_two_weeks(small_shop, tmp_path):
    commands = re.findall("^ExecStart=(.*)", (DEPLOY / "membrane-backup.service").read_text(), re.MULTILINE)
    (folder := tmp_path / "backups").mkdir()
    for name, age in [("old.membrane", "16 days ago"), ("new.membrane", "13 days ago"), ("notes", "1 year ago")]:
        subprocess.run(["touch", "-d", age, folder / name], check=True)
    small_shop.command("cases")
    for command in commands:
        places = {"/opt/membrane/bin/": f"{sys.executable} -m ", "/var/backups/membrane": str(folder)}
        for old, new in (places | {"$$": "$", "%%": "%"}).items():
            command = command.replace(old, new)
        subprocess.run(shlex.split(command), env=small_shop.process_environ(), check=True)
    made, *kept = sorted(path.name for path in folder.iterdir())
    assert kept == ["new.membrane", "notes"] and re.fullmatch(r"20[-0-9]{8}T[0-9]{6}\.membrane", made)


def test_a_certificate_can_be_renewed_for_the_inbox_too(nginx):
    nginx.publish(path := "/.well-known/acme-challenge/token", "proof")
    assert httpx.get(f"http://127.0.0.1:{nginx.plain_port}{path}", headers={"Host": INBOX}).text == "proof"


def test_a_database_that_was_made_with_no_encoding_works(postgres, tmp_path):
    shop = Shop(tmp_path, postgres.database("ENCODING SQL_ASCII LOCALE 'C' TEMPLATE template0"))
    with shop.open() as desk:
        case = desk.submit("refund", shop.form(shop.sell(), text="Größe 大"))
        assert (case.status, desk.card(case.id).requests[0].text) == ("refund_pending", "Größe 大")
