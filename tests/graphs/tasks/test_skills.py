"""The skills that reach a database or an API."""

from datetime import timedelta

import pytest

from evals.office import TOKEN, fills

SAM = {"name": "Sam", "email": "sam@example.com"}


def rows(office, sql):
    case = office.run("query_database", sql=sql)
    assert case.status == "completed", case.detail
    return case.result["rows"]


def test_a_user_is_looked_up_with_a_bound_parameter(any_office):
    found = any_office.ask("look up ada", fills("query_user", user="ada"))
    assert found.result == {"rows": [{"id": 1, "name": "Ada", "email": "ada@example.com"}], "more": False}
    assert any_office.run("query_user", user="x' OR 'a' = 'a").result["rows"] == []


def test_a_models_sql_sees_only_what_is_allowed(any_office):
    any_office.database(max_rows=3)
    asked = any_office.ask("how many users?", fills("query_database", sql="SELECT count(*) FROM users"))
    assert asked.result["rows"] == [{"count(*)": 4}]
    assert "users(id, name, email, plan)" in any_office.model.prompts[0]
    everybody = any_office.run("query_database", sql="SELECT * FROM users").result
    assert (len(everybody["rows"]), everybody["more"]) == (3, True)
    assert [*everybody["rows"][0]] == ["id", "name", "email", "plan"]
    sql = """WITH plans AS (SELECT plan, count(*) AS n FROM users WHERE email LIKE '%.com' GROUP BY plan)
        SELECT upper(plan) || ' :x %s' AS plan, n FROM plans WHERE n > (SELECT min(n) FROM plans) ORDER BY n"""
    assert rows(any_office, sql) == [{"plan": "FREE :x %s", "n": 2}]
    pair = "SELECT a.id, b.id FROM users a JOIN users b ON a.name = b.name AND a.id < b.id"
    assert rows(any_office, pair) == [{"id": 3, "id_2": 4}]
    for sql in ["SELECT password FROM users", "WITH s AS (SELECT * FROM salaries) SELECT * FROM s", "DROP TABLE users"]:
        assert "The SQL check did not pass it" in any_office.run("query_database", sql=sql).detail
    assert "did not take the query" in any_office.run("query_database", sql="SELECT sum(sum(id)) FROM users").detail


def test_a_slow_query_is_stopped(any_office):
    any_office.database(timeout=0.2)
    tables = ", ".join(f"users u{n}" for n in range(18))
    case = any_office.run("query_database", sql=f"SELECT count(*) FROM {tables}")
    assert case.status == "needs_review"
    assert "took more than 0.2 seconds" in case.detail


def test_the_connection_would_stop_a_write_that_passed_the_check(any_office, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("membrane.policy.tasks.sql.checked", lambda sql, *_: sql)
        for sql in ["DELETE FROM users RETURNING id", "WITH d AS (DELETE FROM users RETURNING id) SELECT * FROM d"]:
            assert "did not take the query" in any_office.run("query_database", sql=sql).detail
    assert rows(any_office, "SELECT count(*) AS n FROM users") == [{"n": 4}]


def test_an_endpoint_is_called_once_with_a_persons_grant_and_its_token_stays_out_of_the_record(office, api):
    api.answers.append((201, {"id": 7, "echo": TOKEN, "size": float("inf")}))
    case = office.ask("create Sam, sam@example.com", fills("call_api:create_user", **SAM))
    assert (case.status, case.reason, api.calls) == ("needs_approval", "irreversible", [])
    assert office.desk.approve(case.id).status == "completed"
    (call,), (effect,) = api.calls, office.desk.card(case.id).effects
    assert call[:3] == ("POST", "/users", SAM)
    assert (call.headers["Authorization"], call.headers["Idempotency-Key"]) == (f"Bearer {TOKEN}", effect.id)
    assert effect.result == {"status": 201, "body": {"id": 7, "echo": "[secret]", "size": None}}
    assert TOKEN not in str(office.desk.events(case.id))


def test_only_a_configured_endpoint_can_be_named(office, api):
    assert office.run("call_api", endpoint=f"{api.url}/users").reason == "unregistered_skill"
    assert office.run("call_api", endpoint="create_user", url=api.url, **SAM).reason == "unknown_slot"
    assert api.calls == []


def test_a_value_stays_inside_its_part_of_the_url(office, api):
    office.endpoint("read", "/users/{id}?v=2", method="GET", params={"id": "string", "q": "string"})
    assert office.run("call_api:read", id="../a?b#c", q="x&v=3").result == {"status": 200, "body": {"id": 7}}
    assert office.run("call_api:read", id="..", q="x").status == "needs_review"
    assert [call.path for call in api.calls] == ["/users/..%2Fa%3Fb%23c?v=2&q=x%26v%3D3"]


def test_a_redirect_is_not_followed(office, api):
    office.endpoint("read", "/read", method="get")
    api.answers.extend([(307, {}, ("Location", f"{api.url}/elsewhere"))] * 2)
    assert "redirect (307)" in office.run("call_api:read").detail
    posted = office.desk.approve(office.run("call_api:create_user", **SAM).id)
    assert (posted.status, posted.reason) == ("needs_review", "call_api_create_user_unknown")
    assert [call.path for call in api.calls] == ["/read", "/users"]


@pytest.mark.parametrize(
    ("answer", "idempotent", "reason", "calls"),
    [
        ((422, {"error": "taken"}), False, "call_api_make_failed", 1),
        ((500, {}), False, "call_api_make_unknown", 1),
        (None, False, "call_api_make_unknown", 1),
        (None, True, "done", 2),
        ((429, {}), False, "done", 2),
    ],
)
def test_a_call_is_made_again_only_when_that_is_safe(office, api, answer, idempotent, reason, calls):
    office.endpoint("make", "/make", tier=2, idempotent=idempotent)
    api.answers.append(answer)
    case = office.run("call_api:make")
    office.shop.later = timedelta(minutes=5)
    office.desk.sweep()
    assert (office.desk.case(case.id).reason, len(api.calls)) == (reason, calls)
    assert not idempotent or len({call.headers["Idempotency-Key"] for call in api.calls}) == 1


@pytest.mark.parametrize("token", ["", "tökén-€-0123", "two\nlines-0123"])
def test_a_token_that_cannot_be_sent_leaves_the_call_to_be_made_later(office, api, token):
    office.shop.environ["ACCOUNTS_TOKEN"] = token
    case = office.desk.approve(office.run("call_api:create_user", **SAM).id)
    assert (case.status, api.calls) == ("running", [])
    assert "token" in case.detail.lower()
    office.shop.environ["ACCOUNTS_TOKEN"] = TOKEN
    office.configure()
    assert [swept.status for swept in office.desk.sweep()] == ["completed"]
