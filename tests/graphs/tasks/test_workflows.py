from datetime import timedelta

import pytest

from evals.office import fills
from membrane.errors import ConfigError, DecisionError
from membrane.tools.tasks.api import _Api

SAM = {"name": "Sam", "email": "sam@example.com"}
UPGRADE = """
description = "Upgrade a user's plan."
variables = { user = "string" }

[[steps]]
id = "find"
skill = "query_user"
args = { user = "${user}" }

[[steps]]
id = "upgrade"
skill = "call_api:upgrade"
args = { id = "${find.rows.0.id}" }

[[steps]]
id = "alarm"
skill = "notify_admin"
when = { ref = "upgrade.status", not_equals = 201 }
args = { body = "It answered ${upgrade.status}." }

[[steps]]
id = "receipt"
skill = "send_email"
args = { to = "${find.rows.0.email}", body = "${upgrade.body.id}" }
"""


def recipients(smtp):
    return [mail["To"] for mail in smtp.mails]


def upgrading(office, text=UPGRADE):
    office.endpoint("upgrade", "/users/{id}/upgrade", params={"id": "string"})
    office.workflow("upgrade", text)
    return office


@pytest.mark.parametrize("needs_approval", [True, False])
def test_one_card_covers_the_whole_onboarding(any_office, smtp, api, needs_approval):
    reply = fills("user_onboarding", **SAM, needs_approval=str(needs_approval))
    case = any_office.ask("onboard Sam, sam@example.com", reply)
    steps = ["welcome", "create", *["notify"] * needs_approval]
    assert [action.name for action in any_office.desk.card(case.id).proposal.actions] == steps
    assert (case.status, smtp.mails, api.calls) == ("needs_approval", [], [])
    assert any_office.desk.approve(case.id).status == "completed"
    assert [(e.action.name, e.state) for e in any_office.desk.card(case.id).effects] == [
        (step, "succeeded") for step in steps
    ]
    assert recipients(smtp) == ["sam@example.com", *["admin@shop.example"] * needs_approval]
    assert [call.body for call in api.calls] == [SAM]


def test_a_model_cannot_touch_the_steps(office):
    case = office.ask("onboard Sam, sam@example.com", fills("user_onboarding", **SAM, steps="create"))
    assert (case.status, case.reason) == ("needs_review", "unknown_slot")


def test_a_workflow_needs_the_permission_of_every_step_even_a_skipped_one(office):
    office.configure(allow=[{"roles": ["owner"], "skills": ["user_onboarding", "send_email", "call_api"]}])
    assert "lets the owner use notify_admin" in office.run("user_onboarding", **SAM).detail


def test_a_failed_step_holds_back_the_rest_and_a_retry_goes_on_from_it(any_office, smtp, api):
    api.answers.append((422, {"error": "taken"}))
    case = any_office.desk.approve(any_office.run("user_onboarding", **SAM, needs_approval=True).id)
    assert (case.reason, recipients(smtp)) == ("create_failed", ["sam@example.com"])
    with pytest.raises(DecisionError, match="Part of this task has run"):
        any_office.desk.edit(case.id, email="other@example.com")
    assert any_office.desk.retry(case.id).status == "completed"
    assert recipients(smtp) == ["sam@example.com", "admin@shop.example"]


class Crash(BaseException):
    pass


def test_a_crash_after_a_call_resumes_at_the_next_step_once_a_person_has_looked(office, smtp, api, monkeypatch):
    def send_and_die(self, effect, send=_Api.send):
        send(self, effect)
        raise Crash

    case = office.run("user_onboarding", **SAM, needs_approval=True)
    monkeypatch.setattr(_Api, "send", send_and_die)
    with pytest.raises(Crash):
        office.desk.approve(case.id)
    office.shop.later = timedelta(minutes=5)
    office.configure()
    assert [swept.reason for swept in office.desk.sweep()] == ["create_unknown"]
    assert office.desk.record(case.id, "create", happened=True).status == "completed"
    assert (recipients(smtp), len(api.calls)) == (["sam@example.com", "admin@shop.example"], 1)


def test_steps_use_what_look_ups_and_earlier_actions_returned(any_office, smtp, api):
    case = upgrading(any_office).run("upgrade", user="bob")
    assert "‹upgrade.body.id›" in any_office.desk.card(case.id).markdown()
    assert any_office.desk.approve(case.id).status == "completed"
    assert [effect.state for effect in any_office.desk.card(case.id).effects] == ["succeeded", "skipped", "succeeded"]
    (mail,) = smtp.mails
    assert (mail["To"], mail.get_content().strip()) == ("bob@example.com", "7")
    assert mail["Subject"] == "A message from My shop"
    assert [call.path for call in api.calls] == ["/users/2/upgrade"]
    assert "There is no find.rows.0.id" in any_office.run("upgrade", user="nobody").detail


@pytest.mark.parametrize("body", [{}, {"id": "ada@example.com, eve@example.com"}])
def test_a_late_value_that_is_missing_or_unfit_sends_nothing(office, smtp, api, body):
    upgrading(office, UPGRADE.replace("${find.rows.0.email}", "${upgrade.body.id}"))
    api.answers.append((201, body))
    assert office.desk.approve(office.run("upgrade", user="bob").id).reason == "receipt_failed"
    assert smtp.mails == []


def test_a_look_up_that_has_changed_since_the_card_needs_a_new_approval(office, api):
    upgrading(office, UPGRADE.replace('"query_user"', '"call_api:find"').replace("rows.0", "body"))
    office.endpoint("find", "/find", method="get", params={"user": "string"})
    was, now = ((200, {"id": id, "email": "bob@example.com"}) for id in (2, 3))
    api.answers.extend([was, now, now, (404, {}), (404, {})])
    case = office.desk.approve(office.run("upgrade", user="bob").id)
    assert case.status == "needs_approval"
    assert office.desk.approve(case.id).reason == "refused_look_up"
    assert {call.method for call in api.calls} == {"GET"}


@pytest.mark.parametrize(
    ("old", "new", "place"),
    [
        ('"${user}"', '"${usr}"', r"step 1 \(find\), args.user: usr is no variable .* Did you mean user\?"),
        ('"notify_admin"', '"notify"', r"step 3 \(alarm\), skill: there is no 'notify'"),
        ('user = "string"', 'user = "word"', "variables.user.type"),
        ('user = "string"', 'skill = "string"', "variables.skill: the name skill is taken"),
        ("not_equals", "not_equal", r"step 3, when.not_equal. Did you mean step 3, when.not_equals\?"),
        ('id = "receipt"', "", "step 4, id is missing"),
        ('id = "receipt"', "id = receipt", "not valid TOML.*line 22"),
    ],
)
def test_a_mistake_in_a_template_is_reported_on_load_with_file_and_place(office, old, new, place):
    with pytest.raises(ConfigError, match=rf"workflows/upgrade.toml.*{place}"):
        upgrading(office, UPGRADE.replace(old, new)).desk.prepare("tasks")


def test_a_template_that_lacks_its_endpoint_says_so_and_leaves_the_rest_usable(office):
    office.configure(endpoints={})
    assert "Add [tasks.endpoints.create_user]" in office.run("user_onboarding", **SAM).detail
    assert office.run("notify_admin", body="Hi").status == "completed"


RELAY = """
description = "Create a user, and pass on the note."
steps = [
    { id = "a", skill = "call_api:create_user", args = { name = "Sam", email = "sam@example.com" } },
    { id = "b", skill = "notify_admin", when = "a.body.flag", args = { body = "Note: ${a.body.note}" } },
]
"""


@pytest.mark.parametrize(
    ("answer", "status", "mails"),
    [
        ({"flag": True, "note": "All well."}, "completed", 1),
        ({"flag": None}, "completed", 0),
        ({"flag": True, "note": "password: hunter2222"}, "needs_review", 0),
    ],
)
def test_what_a_step_returns_decides_the_next_and_passes_the_filter(office, smtp, answer, status, mails):
    office.workflow("relay", RELAY)
    office.api.answers.append((201, answer))
    case = office.desk.approve(office.run("relay").id)
    assert (case.status, len(smtp.mails)) == (status, mails)


def test_a_workflow_does_not_pick_one_of_two_users(office):
    office.database(user_query="SELECT id, name, email FROM users WHERE :user <> ''")
    office.workflow(
        "greet",
        """description = "Greet."
        steps = [
            { id = "find", skill = "query_user", args = { user = "Kim" } },
            { id = "mail", skill = "send_email", args = { to = "${find.rows.0.email}", body = "Hello" } },
        ]""",
    )
    case = office.run("greet")
    assert (case.status, "More than one user" in case.detail) == ("needs_review", True)


BRANCHED = """description = "Sign somebody up."
variables = { name = "string", email = "email" }

[[steps]]
id = "create"
skill = "call_api:create_user"
args = { name = "${name}", email = "${email}" }
fallback = { skill = "call_api:spare", args = { name = "${name}" } }

[[steps]]
when = { ref = "create.body.id", equals = 7 }
then = [{ id = "welcome", skill = "send_email", args = { to = "${email}", body = "Welcome" } }]
else = [{ id = "warn", skill = "notify_admin", args = { body = "Got ${create.body.id}" } }]
"""


@pytest.mark.parametrize(
    ("answers", "paths", "mail"),
    [([], ["/users"], "Welcome"), ([(422, {}), (201, {"id": 8})], ["/users", "/spare"], "Got 8")],
)
def test_a_fallback_takes_a_failed_steps_place_and_one_branch_runs(office, api, smtp, answers, paths, mail):
    office.endpoint("spare", "/spare", params={"name": "string"})
    office.workflow("join", BRANCHED)
    api.answers.extend(answers)
    assert office.desk.approve(office.run("join", **SAM).id).status == "completed"
    assert ([call.path for call in api.calls], [m.get_content().strip() for m in smtp.mails]) == (paths, [mail])


def test_doubt_does_not_fall_back_and_a_retry_repeats_only_the_fallback(office, api):
    office.endpoint("spare", "/spare", params={"name": "string"})
    office.workflow("join", BRANCHED)
    api.answers.extend([(500, {}), (422, {})])
    case = office.desk.approve(office.run("join", **SAM).id)
    assert (case.reason, len(api.calls)) == ("create_unknown", 1)
    assert office.desk.record(case.id, "create", happened=False).reason == "create_fallback_failed"
    assert office.desk.retry(case.id).status == "completed"
    assert [call.path for call in api.calls] == ["/users", "/spare", "/spare"]


@pytest.mark.parametrize(("user", "found"), [("Bob", "Bob"), ("Kim", "Ada")])
def test_a_look_up_has_a_fallback_too(office, user, found):
    step = 'id = "find", skill = "query_user", args = { user = "%s" }'
    spare = 'fallback = { skill = "query_user", args = { user = "Ada" } }'
    office.workflow("who", f'description = "Who."\nsteps = [{{ {step % user}, {spare} }}]')
    assert [row["name"] for row in office.run("who").result["find"]["rows"]] == [found]
