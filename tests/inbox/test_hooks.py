import hmac
import json
import time

import pytest

from evals.peers.models import reading

SECRET = "a secret of the test's own"


@pytest.fixture
def send(desk, stranger):
    desk._services.environ["MEMBRANE_HOOK_SECRET"] = SECRET

    def send(body, *, graph="refund", secret=SECRET, age=0, kind="application/json", **instead):
        body, stamp = body if isinstance(body, bytes) else json.dumps(body).encode(), int(time.time()) - age
        signature = hmac.new(secret.encode(), f"{stamp}.{graph}.".encode() + body, "sha256").hexdigest()
        headers = {"X-Membrane-Timestamp": str(stamp), "X-Membrane-Signature": signature, "Content-Type": kind}
        return stranger.post(instead.get("to", f"/hooks/{graph}"), content=instead.get("sent", body), headers=headers)

    return send


def test_a_request_is_stored_before_the_answer_and_is_one_case_however_often_it_comes(shop, desk, app, send):
    app.state.worker.run_soon = lambda case: None  # The process ends right after it has answered.
    form = shop.form(shop.sell())
    first = send(form)
    assert (first.status_code, desk.case(first.json()["case"]).status) == (202, "running")
    desk.sweep()
    assert send(form, age=200).json() == first.json() | desk.case(form["id"]).line()
    assert len(desk.payouts()) == len(list(desk.cases())) == 1


@pytest.mark.parametrize("shop", ["sqlite"], indirect=True)
def test_a_mail_runs_in_the_background(shop, desk, model, stranger, send):
    model.replies.append(reading())
    with stranger:
        case = send(shop.mail(shop.sell().email, "It broke."), kind="message/rfc822").json()["case"]
        deadline = time.monotonic() + 30
        while desk.case(case).status == "running" and time.monotonic() < deadline:
            time.sleep(0.02)
    assert desk.case(case).status == "refund_pending"


@pytest.mark.parametrize("shop", ["sqlite"], indirect=True)
def test_what_is_unsigned_old_or_unreadable_stores_nothing(shop, desk, send):
    form = shop.form(shop.sell())
    for wrong in [{"secret": "x"}, {"age": 310}, {"age": -310}, {"age": -(10**30)}, {"sent": b"{}"}]:
        assert send(form, **wrong).status_code == 401, wrong
    assert send(form, graph="other", to="/hooks/refund").status_code == 401
    assert send(form, graph="other").status_code == 404
    odd = [{"itmes": 1}, {"received_at": 10**30}, {"items": [{"sku": "MUG", "quantity": -1}]}, {"\ud800": 1}]
    for body in [b"", b"{", b"\xff\0", b"[" * 50_000, b"9" * 5000, [], "text", *(form | each for each in odd)]:
        response = send(body)
        assert (response.status_code, bool(response.json()["error"])) == (400, True), str(body)[:80]
    assert send(b" " * 5_000_000).status_code == 413
    desk._services.environ.pop("MEMBRANE_HOOK_SECRET")
    assert (send(form, secret="").status_code, list(desk.cases())) == (401, [])
