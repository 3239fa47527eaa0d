import pytest

from membrane.policy.tasks.access import objection
from membrane.state.tasks.skills import Allow, Tasks
from membrane.state.user import OWNER, User

ANN = User(name="ann", role="reviewer")


def may(rules, user, skill="send_email", environment="production"):
    return objection(rules, user.name if user else OWNER, user, environment, skill) is None


def test_with_no_rule_configured_only_the_owner_may_ask():
    assert may(Tasks().allow, None)
    assert not may(Tasks().allow, User(name="root", role="admin"))
    assert not may(Tasks().allow, User(name="owner", role="admin"))


def test_once_there_is_a_rule_even_the_owner_needs_one():
    rules = [Allow(skills=["*"], roles=["reviewer"])]
    assert may(rules, ANN)
    assert objection(rules, OWNER, None, "production", "send_email").text == (
        "Refused by authorise. No [[tasks.allow]] rule lets the owner use send_email in production."
    )


@pytest.mark.parametrize(
    ("rule", "skill", "allowed"),
    [
        ({"skills": ["send_email"], "users": ["Ann"]}, "send_email", True),
        ({"skills": ["send_email"], "users": ["bob"]}, "send_email", False),
        ({"skills": ["send_email"], "roles": ["admin"]}, "send_email", False),
        ({"skills": ["send_email"], "users": ["ann"]}, "query_user", False),
        ({"skills": ["call_api"], "users": ["ann"]}, "call_api:create", True),
        ({"skills": ["call_api:create"], "users": ["ann"]}, "call_api:delete", False),
        ({"skills": ["*"], "users": ["ann"], "environments": ["Production"]}, "send_email", True),
        ({"skills": ["*"], "users": ["ann"], "environments": ["staging"]}, "send_email", False),
    ],
)
def test_one_rule_must_cover_the_skill_the_requester_and_the_environment(rule, skill, allowed):
    assert may([Allow(**rule)], ANN, skill) is allowed


@pytest.mark.parametrize("user", [None, User(name="ann", role="intake")])
def test_a_rule_that_names_somebody_who_is_not_staff_gives_nothing(user):
    why = objection([Allow(skills=["*"], users=["ann"])], "ann", user, "production", "send_email")
    assert "ann is not one of this home's staff" in why.text
