import html
import json
import re
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import pytest

from evals.peers.customer import parsed
from evals.peers.models import an_ask, reading
from membrane.inbox import queue
from membrane.operations import retention

ODD = ["\0", "9" * 5000, "1e999999999", "-1", "²", "NaN"]


def listed(visitor, path):
    """The cases of every page from `path` on."""
    text = visitor.get(path).text
    more = re.search(r'href="([^"]+)" rel="next"', text)
    found = re.findall(r'class="row" href="/cases/(\w+)"', text)
    return found + (listed(visitor, html.unescape(more[1])) if more else [])


def test_two_reviewers_racing_pay_once(desk, visit, submit):
    case, together = submit(), Barrier(2)

    def approve(visitor):
        form = visitor.fields(f"/cases/{case.id}")
        together.wait(30)
        return visitor.post(f"/cases/{case.id}/approve", data=form)

    with ThreadPoolExecutor() as pool:
        won, lost = sorted(pool.map(approve, [visit("ann"), visit("bob")]), key=lambda response: response.status_code)
    assert (won.status_code, lost.status_code, len(desk.payouts())) == (303, 409, 1)
    assert "changed since you opened it" in lost.text


@pytest.mark.parametrize("shop", ["sqlite"], indirect=True)
def test_a_page_from_before_an_approval_can_not_undo_it(desk, visit, submit):
    case, ann = submit(reason="changed_mind"), visit()
    desk.edit(case.id, amount="5")
    stale = ann.fields(f"/cases/{case.id}") | {"reason": "No."}
    desk.approve(case.id)  # The same proposal now waits for the goods.
    assert ann.post(f"/cases/{case.id}/reject", data=stale).status_code == 409
    assert desk.case(case.id).status == "awaiting_return"


def test_the_queue_pages_and_searches_and_a_batch_takes_only_like_cards_as_seen(desk, visit, submit, monkeypatch):
    monkeypatch.setattr(queue, "PAGE", 2)
    cases = [submit(text="100% GONE"), submit(), submit(), submit(reason="changed_mind")]
    ann, ids = visit(), [case.id for case in cases]
    assert (listed(ann, "/"), listed(ann, "/?view=all")) == (ids[:3], ids[::-1])
    assert listed(ann, "/?status=needs_approval&graph=refund") == ids[:3]
    assert listed(ann, "/?status=surrendered") == listed(ann, "/?graph=other") == []
    assert listed(ann, "/?q=gone+%25") == listed(ann, "/?q=%231001") == ids[:1]

    def batch(*cases):
        chosen = {"card": [f"{case.id}:{case.digest}" for case in cases]}
        return ann.post("/batch", data=ann.fields("/") | chosen, follow_redirects=True)

    second_page = html.unescape(re.search(r'href="([^"]+)" rel="next"', ann.get("/").text)[1])
    assert batch(cases[0], desk.edit(ids[2], clause="wrong_item")).status_code == batch().status_code == 409
    desk.edit(ids[0], amount="5")
    assert "Approved 0 of 1" in batch(cases[0]).text
    assert "Approved 1 of 2" in batch(cases[0], submit()).text
    desk.reject(ids[0])
    assert "Approved 1 of 2" in batch(*cases[:2]).text
    desk.edit(ids[3], amount="5")
    assert listed(ann, second_page) == ids[2:]  # Though the case that it starts after has left the queue.


@pytest.mark.parametrize("shop", ["sqlite"], indirect=True)
def test_a_forgotten_persons_pages_still_open(shop, desk, model, visit):
    model.replies.append(reading(an_ask(confidence="low")))
    order, ann = shop.sell(), visit()
    case = desk.reject(desk.submit("refund", shop.mail(order.email, "My heirloom broke.")).id)
    retention.forget(desk._services, order.email)
    for path in ("/?view=all", f"/cases/{case.id}", f"/cases/{case.id}/history", "/dashboard"):
        response = ann.get(path)
        assert (response.status_code, "heirloom" in response.text) == (200, False)


def test_odd_input_is_never_a_server_error(shop, desk, model, visit):
    model.replies.append(reading())
    case, ann = desk.submit("refund", shop.mail(shop.sell().email, "It broke.", verified=False)), visit()
    card = f"/cases/{case.id}"
    form = ann.fields(card)
    steps = ann.get(f"{card}/history").text
    step = re.search(r'name="step" value="([^"]+)"', steps)[1]
    answers = [ann.request(method, path) for method in ("PUT", "HEAD", "POST") for path in ("/", card, "/static/x")]
    answers += [ann.get(path) for path in ("/cases/%00", "/static/%00", f"{card}/photos/{10**30}", f"{card}/approve")]
    answers += [ann.get(f"/?{name}=%00") for name in ("q", "after", "graph", "status", "view")]
    answers += [ann.get(path) for path in (f"/dashboard?days={10**30}", "/dashboard?graph=%00", "/sign-in?link=%00")]
    answers += [ann.post(path, data=form | {"card": "\0"}) for path in ("/batch", "/autonomy", "/examples/%00/remove")]
    answers += [ann.post(f"{card}/approve", files={"csrf": b"\xff"}), ann.post("/batch", content=b"x" * 300_000)]
    answers += [ann.post("/batch", content=b"x", headers={"Content-Type": "multipart/form-data; boundary=b"})]
    for odd in ODD:
        answers += [ann.post(f"{card}/edit", data=form | {name: odd}) for name in ("term-amount", "term-items:MUG")]
        answers += [ann.post(f"{card}/approve", data=form | {"revision": odd})]
    for odd in [
        "[" * 5000,
        "[" * 300 + "]" * 300,
        "NaN",
        '"\\ud800\\u0000"',
        json.dumps([{"sku": "\ud800\0", "quantity": 10**30}]),
    ]:
        for name in ("term-amount", "term-items:MUG", "term-clause", "term-order", "was", "switch"):
            answers += [ann.post(f"{card}/preview", data=form | {name: odd})]
            answers += [ann.get(f"{card}/history/what-if", params={"step": step, name: odd})]
        for name in ("items", "clause", "order", "\\ud800"):
            answers += [ann.post(f"{card}/history/adopt", data=form | {"terms": f'{{"{name}": {odd}}}'})]
    answers += [ann.decide(case, "reject", reason="\0", reply="\0")]
    assert [answer.url for answer in answers if answer.status_code >= 500] == []
    assert (desk.case(case.id).status, desk.payouts()) == ("denied", [])


def test_a_flagged_case_leads_the_queue_and_a_denied_one_can_be_written_to_and_reopened(
    shop, desk, model, visit, submit
):
    first, denied, ann = submit(), submit(reason="customer_damage"), visit()
    model.replies.append(reading(flags=["legal"]))
    flagged = desk.submit("support", shop.mail(shop.sell().email, "A mug broke, and my lawyer knows."))
    assert ann.decide(denied, "message", message="We could <b>repair</b> it.").status_code == 303
    assert "We could <b>repair</b> it." in shop.outbox()[-1].get_content()
    assert ann.decide(denied, "reopen").status_code == 303
    assert listed(ann, "/") == [flagged.id, first.id, denied.id]


def test_the_filters_name_only_the_graphs_that_the_shop_uses(visit, submit):
    submit()
    for path in ("/", "/dashboard"):
        assert parsed(visit().get(path)).xpath("//select[@name='graph']/option/@value") == ["", "refund"]
