import pytest

from membrane.policy.tasks import workflows
from membrane.state.proposal import Condition, Ref
from membrane.state.tasks.skills import Step, Template
from tests.policy.samples import ADA
from tests.policy.tasks.samples import CATALOGUE, CREATE, MAIL

VARIABLES = {"name": "string", "seats": "integer", "vip": "boolean"}
FIND = {"id": "find", "skill": "query_user", "args": {"user": "$name"}}
NEW = {"id": "new", "skill": "call_api", "args": {"endpoint": "create", "name": "${name}", "seats": 2}}


def mail(when=None, id="mail", **args):
    return {"id": id, "skill": "send_email", "args": {"to": ADA, "body": "Hi"} | args, "when": when}


def flow(*steps, **variables):
    return workflows.workflow("w", Template(description="A flow.", variables=VARIABLES | variables, steps=[*steps]))


def bound(step, known, pending=(), skill=MAIL):
    return workflows.bind(Step(**step), skill, known, pending)


def test_a_sound_template_has_no_problems():
    sound = flow(
        FIND,
        NEW | {"when": "vip"},
        mail("vip", to="${find.rows.0.email}", body="No. ${new.body.id} costs $$5"),
        mail({"ref": "new.status", "not_equals": 201}, id="other", body=5),
    )
    assert list(workflows.problems(sound, CATALOGUE)) == []
    assert workflows.needs(sound, CATALOGUE) is None
    assert sound.steps[1].skill == "call_api:create"


@pytest.mark.parametrize(
    ("steps", "problem"),
    [
        ([mail() | {"skill": "send_mail"}], "step 1 (mail), skill: there is no 'send_mail'. Did you mean send_email?"),
        ([mail(bdy="x")], "step 1 (mail), args.bdy: send_email has no such slot. Did you mean body?"),
        ([mail() | {"args": {"to": ADA}}], "step 1 (mail), args.body is missing."),
        ([mail(to="ada")], "step 1 (mail), args.to: 'ada' is not a mail address."),
        ([mail(body=["x"])], "step 1 (mail), args.body: it must be text, a number, true or false."),
        ([mail(body="${nme}")], "args.body: nme is no variable and no earlier step. Did you mean name?"),
        ([mail(body="${name.title}")], "args.body: name.title is no variable"),
        ([mail(body="${new.status}"), NEW], "args.body: new.status is no variable and no earlier step."),
        ([mail(body="${seats + 1}")], "args.body: write a value as ${name} or ${step.field}, and a dollar as $$."),
        ([mail("seats")], "when: seats is no boolean. Say what it equals."),
        ([mail({"ref": "seats", "equals": "1"})], "when: seats can never equal '1'"),
        ([mail("seats > 1")], "when: seats > 1 is no variable"),
        ([mail(), mail()], "step 2 (mail), id: a variable or an earlier step has that name."),
        ([mail(id="vip")], "step 1 (vip), id: a variable"),
        ([mail(), FIND], "step 2 (find), skill: a look-up runs before the card is made"),
        ([FIND | {"fallback": {"skill": "send_email", "args": mail()["args"]}}], "a look-up's fallback must be"),
        ([NEW, mail() | {"instead_of": "other"}], "instead_of: write this step as the `fallback`"),
        ([NEW | {"fallback": {"skill": "send_email", "args": mail(body="${new.status}")["args"]}}], "has failed by"),
        (
            [NEW | {"fallback": {"skill": "send_email", "args": mail()["args"]}}, mail(body="${new_fallback.x}")],
            "is a fallback. Name new",
        ),
        ([NEW | {"when": "vip"}, mail(body="${new.status}")], "args.body: new may be skipped."),
        ([{"id": "q", "skill": "query_database", "args": {"sql": "SELECT '$name'"}}], "no value may be put into SQL"),
    ],
)
def test_each_mistake_is_found_with_its_place(steps, problem):
    (found,) = workflows.problems(flow(*steps), CATALOGUE)
    assert problem in found


def test_a_default_must_fit_its_type():
    (found,) = workflows.problems(flow(mail(), boss={"type": "email", "default": "me"}), CATALOGUE)
    assert found == "variables.boss.default: 'me' is not a mail address."


@pytest.mark.parametrize(
    ("step", "needs"),
    [
        (NEW | {"args": {"endpoint": "delete"}}, "step 1 (new) needs call_api:delete. Add [tasks.endpoints.delete]."),
        ({"id": "f", "skill": "fax"}, "step 1 (f) needs fax. Buy a fax machine."),
    ],
)
def test_a_skill_that_is_not_set_up_is_no_mistake_of_the_templates(step, needs):
    assert list(workflows.problems(flow(step), CATALOGUE)) == []
    assert workflows.needs(flow(step), CATALOGUE) == needs


def test_a_lone_skill_is_one_step_and_a_value_is_never_read_as_a_reference():
    values = {"name": "${seats} $5", "seats": 2}
    (step,) = workflows.steps_of(CREATE, values | {"unset": None})
    assert (step.id, workflows.bind(step, CREATE, values, ()).args) == ("call_api_create", values)


def test_known_values_are_filled_in_and_become_text_where_text_is_wanted():
    known = {"seats": 3, "vip": True, "find": {"rows": [{"email": ADA}]}}
    step = mail(to="${find.rows.0.email}", body="${seats}", urgent="${vip}")
    assert bound(step, known) == ({"to": ADA, "body": "3", "urgent": True}, {}, None)
    with pytest.raises(LookupError):
        bound(step, known | {"find": {"rows": []}})


def test_what_an_earlier_action_returns_is_left_for_later():
    args, late, when = bound(mail("new.body.ok", body="$$${seats}: ${new.body.id}"), {"seats": 3}, ["new"])
    assert args["body"] == "$3: ‹new.body.id›"
    assert late == {"body": ("$", "3", ": ", Ref(action="new", path=("body", "id")), "")}
    assert when == Condition(ref=Ref(action="new", path=("body", "ok")))


@pytest.mark.parametrize(
    ("when", "runs"),
    [
        ("vip", False),
        ({"ref": "${vip}", "equals": False}, True),
        ({"ref": "seats", "equals": 3}, True),
        ({"ref": "seats", "not_equals": 3}, False),
        ({"ref": "skipped.status", "not_equals": 3}, False),
    ],
)
def test_a_condition_on_what_is_known_is_settled_at_once(when, runs):
    assert bound(mail(when), {"vip": False, "seats": 3}) == (({"to": ADA, "body": "Hi"}, {}, None) if runs else None)
