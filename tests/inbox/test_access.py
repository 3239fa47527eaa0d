import re
from datetime import timedelta

import pytest
from pwdlib import PasswordHash
from pwdlib.hashers.argon2 import Argon2Hasher

from membrane.inbox import access

OPEN = {"/healthz", "/sign-in"}


@pytest.fixture
def routes(app):
    """Every method and path, so that a new route is tested without being listed."""
    paths = app.openapi()["paths"]
    assert len(paths) > 15
    return [(method, path) for path in paths if path not in OPEN for method in paths[path]]


def filled(path, case):
    return re.sub(r"\{\w+\}", "0", path.replace("{name}", case.id).replace("{decision}", "approve"))


@pytest.mark.parametrize("shop", ["sqlite"], indirect=True)
def test_every_route_is_closed_to_strangers_and_every_form_needs_its_token(desk, routes, stranger, visit, submit):
    case, ann, theirs = submit(), visit(), visit("bob").fields("/")["csrf"]
    for method, path in routes:
        response = stranger.request(method, filled(path, case))
        assert response.status_code == 401 or response.headers["location"].startswith("/sign-in"), path
        assert "default-src 'none'" in response.headers["content-security-policy"]
        if method == "post" and "hooks" not in path:
            for token in ({}, {"csrf": theirs}, {"csrf": "é"}):
                assert ann.post(filled(path, case), data=token).status_code == 403, path
    form = ann.fields(f"/cases/{case.id}")
    assert ann.post(f"/cases/{case.id}/approve", data=form, headers={"Sec-Fetch-Site": "same-site"}).status_code == 403
    assert desk.case(case.id) == case
    paths = ["/healthz", "/sign-in", "/static/inbox.css", "/docs", "/openapi.json"]
    assert [stranger.get(path).status_code for path in paths] == [200, 200, 200, 404, 404]


def test_each_role_does_only_what_is_its_own(desk, routes, visit, link, submit):
    case, viewer, reviewer = submit(), visit("vic", "viewer"), visit("rae", "reviewer", {"USD": "54.99"})
    assert "/approve" not in viewer.get(f"/cases/{case.id}").text
    for path in [path for method, path in routes if method == "post" and not re.search("hooks|sign-out", path)]:
        assert viewer.post(filled(path, case), data=viewer.fields("/")).status_code == 403, path
        if not path.startswith(("/cases", "/batch", "/filtered", "/payouts", "/parcels")):
            assert reviewer.post(filled(path, case), data=reviewer.fields("/")).status_code == 403, path
    assert visit("site", "intake").get("/").status_code == 303

    batch = reviewer.post("/batch", data=reviewer.fields("/") | {"card": f"{case.id}:{case.digest}"})
    batch = reviewer.get(batch.headers["location"])
    assert "Approved 0 of 1" in batch.text and "limit" in batch.text
    assert (reviewer.decide(case, "approve").status_code, desk.payouts()) == (409, [])
    link("rae", "reviewer", {"USD": "55"})
    assert (reviewer.decide(case, "approve").status_code, len(desk.payouts())) == (303, 1)


def test_links_and_sessions_end(shop, stranger, link, visit):
    once, late, ann, bob = link(), link(), visit(), visit("bob")
    response = stranger.get(f"{once}&next=//elsewhere")
    assert response.headers["location"] == "/" and "HttpOnly" in response.headers["set-cookie"]
    assert stranger.get(once).status_code == 401
    stranger.cookies = dict(bob.cookies)
    bob.post("/sign-out", data=bob.fields("/"))
    assert stranger.get("/").status_code == 303
    shop.later += timedelta(minutes=16)
    assert (stranger.get(late).status_code, ann.get("/").status_code) == (401, 200)
    shop.later += timedelta(hours=12)
    assert ann.get("/").status_code == 303


@pytest.mark.parametrize("shop", ["sqlite"], indirect=True)
def test_five_wrong_passwords_lock_a_name_for_a_while(desk, stranger, link, monkeypatch):
    monkeypatch.setattr(access, "PASSWORDS", PasswordHash([Argon2Hasher(time_cost=1, memory_cost=64)]))
    link()
    with desk._db.write() as tx:
        tx.users.set_password_hash(tx.users.get("ann"), access.PASSWORDS.hash("right"))

    def attempt(name, password):
        return stranger.post("/sign-in", data={"name": name, "password": password}).status_code

    assert [attempt("ann", "wrong") for _ in range(5)] == [401] * 5
    assert (attempt(" ANN", "right"), attempt("\0", "nobody")) == (429, 401)
    monkeypatch.setattr(access, "_WINDOW", 0)
    assert attempt("ann", "right") == 303


def test_one_address_can_not_try_name_after_name():
    attempts = access.Attempts()
    assert [attempts.allow(name=str(n), address="a") for n in range(31)] == [True] * 30 + [False]
    assert attempts.allow(name="0", address="b")


@pytest.mark.parametrize("shop", ["sqlite"], indirect=True)
def test_metrics_need_the_api_token_of_someone_who_may_read(desk, stranger, link, submit):
    submit()

    def scrape(role, kind):
        link(role, role)
        with desk._db.write() as tx:
            token = tx.users.issue(tx.users.get(role), kind)
        return stranger.get("/metrics", headers={"Authorization": f"Bearer {token}"})

    assert 'membrane_cases{graph="refund",status="needs_approval"} 1.0' in scrape("viewer", "api").text
    assert scrape("intake", "api").status_code == scrape("admin", "session").status_code == 401
