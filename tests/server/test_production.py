"""`langgraph.production.json`, on the real development server. The tests share it and its shop."""

from contextlib import ExitStack

import httpx
import pytest
from langgraph_sdk import get_sync_client

from evals.peers.langgraph_dev import langgraph_dev
from evals.peers.stripe import StrictStripe
from evals.shop import TOTAL, Shop
from membrane import Desk
from membrane.bootstrap import Services
from membrane.state.user import User

pytestmark = pytest.mark.xdist_group("production server")

USERS = [
    User(name="site", role="intake"),
    User(name="app", role="intake"),
    User(name="vera", role="viewer"),
    User(name="junior", role="reviewer", limit={"USD": "20"}),
    User(name="rita", role="reviewer"),
    User(name="leaver", role="reviewer"),
]
APPROVE = {"resume": {"type": "approve"}}


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    with StrictStripe() as stripe:
        shop = Shop(tmp_path_factory.mktemp("shop"))
        shop.use_stripe(stripe)
        shop.sell()
        yield shop


@pytest.fixture(scope="module")
def url(shop):
    with langgraph_dev(shop, "langgraph.production.json") as url:
        yield url


@pytest.fixture(scope="module")
def tokens(shop):
    with Services.open(shop.folder, environ={}) as services, services.db.write() as tx:
        for user in USERS:
            tx.users.put(user)
        return {user.name: tx.users.issue(user, "api") for user in USERS}


@pytest.fixture(scope="module")
def clients(url, tokens):
    with ExitStack() as stack:
        yield {
            name: stack.enter_context(get_sync_client(url=url, api_key=None, headers=bearer(token)))
            for name, token in tokens.items()
        }


@pytest.fixture
def http(url):
    with httpx.Client(base_url=url, trust_env=False) as client:
        yield client


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


def claiming(name):
    user = {"identity": name, "permissions": ["admin"]}
    return {"by": name, "user_id": name, "langgraph_auth_user_id": name, "langgraph_auth_user": user}


def refusal(call, *args, **options):
    with pytest.raises(httpx.HTTPStatusError) as caught:
        call(*args, **options)
    return caught.value.response.status_code


def pause(shop, client):
    order, thread = shop.sell(), client.threads.create()["thread_id"]
    return order, thread, client.runs.wait(thread, "refund", input=shop.form(order, reason="not_received"))["case"]


@pytest.mark.parametrize("headers", [{}, bearer("wrong"), {"x-auth-scheme": "langsmith"}])
def test_without_a_token_nothing_is_served(http, headers):
    for path in ("/assistants/search", "/threads/search", "/threads", "/runs/wait"):
        assert http.post(path, json={}, headers=headers).status_code == 401


def test_a_removed_user_is_refused_at_once(shop, clients):
    assert clients["leaver"].assistants.search()
    with Services.open(shop.folder, environ={}) as services, services.db.write() as tx:
        tx.users.remove(tx.users.get("leaver"))
    assert refusal(clients["leaver"].assistants.search) == 401


def test_what_is_open_by_default_is_closed(http, tokens, clients):
    for path in ("/docs", "/openapi.json", "/info", "/metrics", "/mcp", "/store/items", "/.well-known/agent-card.json"):
        assert http.get(path, headers=bearer(tokens["rita"])).status_code == 404, path
    asking = {"Origin": "https://elsewhere.example", "Access-Control-Request-Method": "POST"}
    assert "access-control-allow-origin" not in http.options("/threads", headers=asking).headers
    assert refusal(clients["rita"].assistants.create, "refund") == 403
    assert http.get("/ok").status_code == 200


def test_only_an_intake_token_makes_a_sender_verified(shop, clients):
    mine, other = shop.sell(), shop.sell()
    assert clients["site"].runs.wait(None, "refund", input=shop.form(mine))["status"] == "refunded"
    held = clients["rita"].runs.wait(None, "refund", input=shop.form(other), context=claiming("site"))
    assert held["summary"]["reason"] == "unverified_sender"
    with pytest.raises(Exception, match="verified"):
        clients["rita"].runs.wait(None, "refund", input=shop.form(other, verified=True))
    assert (shop.stripe.refunded(mine.payment), shop.stripe.refunded(other.payment)) == ([TOTAL], [])


def test_an_intake_token_only_sends_requests_and_reads_its_own(shop, clients):
    site, app = clients["site"], clients["app"]
    order, thread, case = pause(shop, site)
    assert site.threads.get_state(thread)["next"] == ["gate"]
    assert refusal(site.runs.wait, thread, "refund", command=APPROVE) == 403
    assert refusal(site.runs.wait, thread, "refund") == 403
    assert refusal(site.threads.update_state, thread, {"stage": "act"}, as_node="gate") == 403
    assert refusal(site.threads.delete, thread) == 403
    with pytest.raises(Exception, match="Only a reviewer"):
        site.runs.wait(None, "refund", input={"case": case})

    assert app.threads.search() == app.threads.search(metadata={"sent_by": "site"}) == []
    for call in (app.threads.get, app.threads.get_state, app.runs.list):
        assert refusal(call, thread) == 404
    assert refusal(app.threads.create, thread_id=thread, if_exists="do_nothing") == 409
    assert refusal(app.runs.wait, thread, "refund", input=shop.form(order)) == 404
    assert shop.stripe.refunded(order.payment) == []


def test_a_viewer_only_reads(shop, clients):
    order, thread, _ = pause(shop, clients["site"])
    vera = clients["vera"]
    assert vera.threads.get_history(thread)
    assert refusal(vera.runs.wait, None, "refund", input=shop.form(order)) == 403
    assert refusal(vera.runs.wait, thread, "refund", command=APPROVE) == 403
    assert refusal(vera.threads.update_state, thread, {"stage": "act"}) == 403


def test_a_reviewers_limit_binds_whatever_name_they_give(shop, clients):
    order, thread, case = pause(shop, clients["site"])
    as_rita = {"resume": {"type": "approve", "by": "rita"}}
    for claim in ({"context": claiming("rita")}, {"config": {"configurable": claiming("rita")}}):
        asked_again = clients["junior"].runs.wait(thread, "refund", command=as_rita, **claim)
        assert "above junior's limit" in asked_again["__interrupt__"][0]["value"]["notice"]
    assert shop.stripe.refunded(order.payment) == []

    clients["rita"].runs.wait(thread, "refund", command=APPROVE, context=claiming("junior"))
    assert shop.stripe.refunded(order.payment) == [TOTAL]
    with shop.open() as desk:
        story = " ".join(event.text for event in desk.events(case))
    assert "rita" in story and "junior" not in story


def test_the_desk_needs_a_reviewers_token_to_hand_over_a_run(shop, url, tokens, clients):
    order, thread, case = pause(shop, clients["site"])
    environ = shop.environ | {"MEMBRANE_SERVER_URL": url}
    with Desk.open(shop.folder, environ=environ) as desk:
        assert "MEMBRANE_SERVER_TOKEN" in desk.approve(case).detail
    with Desk.open(shop.folder, environ=environ | {"MEMBRANE_SERVER_TOKEN": tokens["junior"]}) as desk:
        desk.sweep()
    assert shop.stripe.refunded(order.payment) == [TOTAL]
    assert clients["site"].threads.get(thread)["status"] == "idle"


def test_agent_inbox_signs_in_with_its_api_key_and_marks_a_case_as_resolved(shop, clients, tokens, http):
    _, thread, case = pause(shop, clients["site"])

    def resolve(key):
        body = {"values": None, "as_node": "__end__"}
        return http.post(f"/threads/{thread}/state", json=body, headers={"x-api-key": key}).status_code

    with Desk.open(shop.folder, environ=shop.environ) as desk:
        assert [resolve(key) for key in ("wrong", tokens["vera"], tokens["site"])] == [401, 403, 403]
        assert desk.case(case).status == "needs_approval"
        assert (resolve(tokens["rita"]), desk.case(case).reason) == (200, "dismissed")
        assert clients["rita"].threads.get(thread)["status"] == "idle"
        assert desk.reopen(case).status == "needs_review"
