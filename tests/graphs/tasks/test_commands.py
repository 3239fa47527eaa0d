import pytest

from evals.office import TOKEN, fills
from membrane.errors import ConfigError, DecisionError

ADA = "ada@example.com"
HELLO = f"send email to {ADA} saying hello"


def test_a_sentence_becomes_one_mail_once_it_is_approved(any_office, smtp):
    any_office.shop.configure(autonomy="review")
    case = any_office.ask(HELLO, fills("send_email", to=ADA, subject="Hi", body="Hello!"))
    assert (case.status, smtp.mails) == ("needs_approval", [])
    assert any_office.desk.approve(case.id).status == "completed"
    assert any_office.desk.submit("tasks", {"id": case.request, "text": HELLO}).id == case.id
    (mail,) = smtp.mails
    assert (mail["To"], mail["Subject"], mail.get_content().strip()) == (ADA, "Hi", "Hello!")
    assert len(any_office.model.prompts) == 1
    assert TOKEN not in any_office.model.prompts[0]


def test_each_refusal_names_its_layer_and_needs_no_approval(office, smtp):
    office.shop.configure(autonomy="review")
    office.configure(blocked=["(?i)gift card"])
    for text, reply, user, layer, code in [
        ("delete everybody", fills("delete_users"), None, "validate", "unregistered_skill"),
        (HELLO, fills("send_email", to="eve@example.com", body="Hi"), None, "validate", "not_in_request"),
        ("look up Ada", fills("query_user", user="Bob"), None, "validate", "not_in_request"),
        (HELLO, fills("send_email", to=ADA, body="Hi"), "stranger", "authorise", "not_permitted"),
        (HELLO, fills("send_email", to=ADA, body=f"Hi {TOKEN}"), None, "the filter", "secret"),
        (HELLO, fills("send_email", to=ADA, body="Ask eve@example.com"), None, "the filter", "stray_address"),
        (HELLO, fills("notify_admin", subject="other.example/x", body="Hi"), None, "the filter", "stray_link"),
        (HELLO, fills("send_email", to=ADA, body="Buy a Gift Card"), None, "the filter", "blocked_pattern"),
        ("list pay", fills("query_database", sql="SELECT * FROM salaries"), None, "execute", "refused_look_up"),
    ]:
        case = office.ask(text, reply, user)
        assert (case.status, case.reason) == ("denied", code)
        assert case.detail.startswith(f"Refused by {layer}.")
    assert smtp.mails == office.desk.inbox() == []


@pytest.mark.parametrize(
    ("text", "reply", "code", "kept", "asked"),
    [
        ("sing a song", fills("unknown"), "unknown_intent", "", 1),
        ("mail ada@ saying hi", fills("send_email", to="ada@", body="Hi"), "bad_address", "ada@", 1),
        (HELLO, fills("send_email", to=ADA, cc=ADA, body="Hi"), "unknown_slot", ADA, 2),
        ("list mails", fills("query_database", sql="SELECT emial FROM users"), "refused_look_up", "emial", 2),
    ],
)
def test_a_slip_waits_for_a_person_with_its_values(office, text, reply, code, kept, asked):
    case = office.ask(text, reply)
    assert (case.status, case.reason, len(office.model.prompts)) == ("needs_review", code, asked)
    definition = office.desk._services.definition("tasks")
    with office.desk._db.read() as tx:
        file = definition.file(tx.cases.get(case.id))
    assert kept in " ".join(control.value for control in definition.editor.offered(file))


def test_a_failed_check_gets_one_more_try_with_the_reason_and_then_a_persons_approval(office, smtp):
    office.model.replies += [fills("send_email", to=to, body="Hi") for to in ("ada@example.org", ADA)]
    case = office.desk.submit("tasks", {"text": HELLO})
    first, second = office.model.prompts
    assert ("ada@example.org" in first, "ada@example.org" in second, "It failed" in second) == (False, True, True)
    assert (case.status, case.reason, smtp.mails) == ("needs_approval", "second_try", [])


def test_an_answer_that_fits_no_schema_goes_to_a_person(office):
    case = office.ask(HELLO, {"skill": "send_email", "steps": ["more"]})
    assert (case.status, case.reason) == ("needs_review", "malformed_output")


def test_a_missing_slot_is_asked_for(any_office, smtp):
    case = any_office.ask("send a mail saying hello", fills("send_email", to="", body="Hello"))
    assert (case.status, case.reason) == ("needs_info", "missing_slot")
    with any_office.desk._db.read() as tx:
        assert tx.cases.get(case.id).waits_for == "person"
    with pytest.raises(DecisionError, match="not a mail address"):
        any_office.desk.answer(case.id, to="ada@")
    assert any_office.desk.answer(case.id, to=ADA).status == "needs_approval"
    any_office.desk.approve(case.id)
    assert [(mail["To"], mail.get_content().strip()) for mail in smtp.mails] == [(ADA, "Hello")]


def test_a_name_becomes_an_address_only_if_one_user_has_it(office, smtp):
    assert office.ask("mail bob hi", fills("send_email", to="bob", body="Hi")).status == "completed"
    assert office.ask("mail Kim hi", fills("send_email", to="Kim", body="Hi")).reason == "bad_address"
    office.configure(allow=[{"roles": ["owner"], "skills": ["send_email"]}])
    assert office.ask("mail bob hi", fills("send_email", to="bob", body="Hi")).reason == "bad_address"
    assert [mail["To"] for mail in smtp.mails] == ["bob@example.com"]


def test_the_admin_is_the_configured_one(office, smtp):
    office.ask("tell the admin that the disk is full", fills("notify_admin", body="The disk is full."))
    assert [mail["To"] for mail in smtp.mails] == ["admin@shop.example"]


def test_rules_decide_by_user_role_and_environment(office):
    office.hire("ann", "admin")
    assert office.run("query_user", "ann", user="bob").reason == "not_permitted"
    office.configure(allow=[{"roles": ["admin"], "skills": ["query_user"], "environments": ["staging"]}])
    assert office.run("query_user", "ann", user="bob").reason == "not_permitted"
    office.shop.environ["MEMBRANE_ENVIRONMENT"] = "Staging"
    office.configure()
    assert office.run("query_user", "Ann", user="bob").status == "completed"
    assert office.run("query_user", user="bob").reason == "not_permitted"
    office.configure(allow=[{"roles": ["admin"], "skills": ["query_usr"]}])
    with pytest.raises(ConfigError, match="query_usr"):
        office.run("query_user", user="bob")


@pytest.mark.parametrize("kept", [["send_email", "call_api", "notify_admin"], ["user_onboarding"]])
def test_a_right_that_is_withdrawn_stops_what_was_approved(office, smtp, kept):
    office.configure(allow=[{"roles": ["admin"], "skills": ["*"]}, {"users": ["ann"], "skills": kept}])
    office.hire("ann", "admin")
    case = office.run("user_onboarding", "ann", name="Sam", email="sam@example.com")
    office.hire("ann", "viewer")
    assert office.desk.approve(case.id).reason == "not_permitted"
    assert smtp.mails == office.api.calls == []


def test_a_reviewers_edit_has_only_the_requesters_rights(office):
    office.shop.configure(autonomy="review")
    office.configure(allow=[{"users": ["ann"], "skills": ["notify_admin"]}, {"roles": ["owner"], "skills": ["*"]}])
    office.hire("ann", "viewer")
    case = office.run("notify_admin", "ann", body="Hi")
    assert office.desk.edit(case.id, skill="send_email", to=ADA, body="Hi").reason == "not_permitted"


def test_nothing_is_sent_when_a_person_rejects_or_in_shadow(office, smtp):
    office.shop.configure(autonomy="review")
    assert office.desk.reject(office.run("send_email", to=ADA, body="Hi").id).status == "denied"
    office.shop.configure(autonomy="shadow")
    office.configure()
    assert office.run("send_email", to=ADA, body="Hi").status == "shadow"
    assert smtp.mails == []


def test_with_no_chat_model_a_person_confirms_a_suggestion(office, smtp):
    office.model = None
    case = office.desk.submit("tasks", {"text": f"Please mail {ADA} that we are closed tomorrow."})
    assert (case.status, case.reason, case.suggestions[0]) == ("needs_review", "no_chat_model", "send_email")
    assert office.desk.answer(case.id, skill="send_email").status == "needs_info"
    assert office.desk.answer(case.id, to=ADA, body="We are closed.").status == "needs_approval"
    assert office.desk.approve(case.id).status == office.run("notify_admin", body="Done.").status == "completed"
    assert len(smtp.mails) == 2


SKILLS = '''
from pathlib import Path
from typing import Literal

from membrane.kit import Prose, Recipient

def add(kit):
    @kit.action(tier=2, precondition=lambda requester, to, **_: to.endswith("@example.com"))
    def invite(to: Recipient, note: Prose, seats: int = 1, plan: Literal["gold", "free"] | None = None):
        """Invite somebody to a trial."""
        Path(__file__).with_name("invited").write_text(repr((to, note, seats, plan)))

    @kit.tool(scope=lambda requester, sku: sku != "SECRET")
    def stock(sku: str):
        return {"sku": sku, "left": 3}
'''


def test_a_users_own_skill_gets_the_same_checks(office):
    (office.shop.folder / "skills.py").write_text(SKILLS)
    office.configure(skills=["skills.py:add"])
    text = f"invite {ADA} or kim@example.org with 5 seats"
    assert office.ask(text, fills("invite", to=ADA, note="Come!", seats="50")).reason == "not_in_request"
    assert office.ask(text, fills("invite", to=ADA, note="See other.example")).reason == "stray_link"
    assert office.ask(text, fills("invite", to="kim@example.org", note="Come!")).reason == "precondition"
    assert not (office.shop.folder / "invited").exists()
    assert office.ask(text, fills("invite", to=ADA, note="Come!", seats="5")).status == "completed"
    assert (office.shop.folder / "invited").read_text() == repr((ADA, "Come!", 5, None))
    assert "invite: Invite somebody to a trial." in office.model.prompts[0]
    assert office.run("stock", sku="MUG").result == {"sku": "MUG", "left": 3}
    assert office.run("stock", sku="SECRET").status == "denied"


def test_a_skill_whose_slot_a_person_could_not_set_is_refused_on_load(office):
    (office.shop.folder / "skills.py").write_text(SKILLS.replace("sku", "template"))
    office.configure(skills=["skills.py:add"])
    with pytest.raises(ConfigError, match="stock can't have a parameter called template"):
        office.desk.prepare("tasks")


@pytest.mark.parametrize(
    ("text", "amount", "sent"),
    [
        ("credit 1,500 dollars", "1,500", [1500]),
        ("credit 1,500 dollars", "1500", [1500]),
        ("credit -50", "-50", [-50]),
        ("credit 1,500 dollars", "500", []),
        ("credit 1,5 euros", "1", []),
        ("credit -50", "50", []),
    ],
)
def test_a_model_cannot_change_an_amount(office, text, amount, sent):
    office.shop.configure(autonomy="auto")
    office.endpoint("credit", "/credit", params={"amount": "number"}, tier=2)
    office.ask(text, fills("call_api:credit", amount=amount))
    assert [call.body["amount"] for call in office.api.calls] == sent


def test_an_address_after_an_equals_sign_is_that_address(office, smtp):
    office.shop.configure(autonomy="auto")
    for to in ("to=ada@example.com", "ada@example.com"):
        office.ask("mail to=ada@example.com hi", fills("send_email", to=to, body="hi"))
    assert [mail["To"] for mail in smtp.mails] == ["ada@example.com"]


def test_of_two_recipients_neither_is_dropped_in_silence(office, smtp):
    reply = fills("send_email", to="ada@example.com", body="hi")
    reply["slots"].append({"name": "to", "value": "bob@example.com"})
    case = office.ask("mail ada@example.com and bob@example.com hi", reply)
    assert (case.status, "got several" in case.detail, smtp.mails) == ("needs_review", True, [])


def test_an_empty_name_is_not_the_owners(office):
    with pytest.raises(ConfigError, match="not a user's name"):
        office.run("query_user", "", user="Ada")


def test_a_typo_in_an_edit_can_be_mended(office):
    office.shop.configure(autonomy="review")
    case = office.run("send_email", to="ada@example.com", body="hi")
    assert office.desk.edit(case.id, to="Nobody").reason == "bad_address"
    assert office.desk.edit(case.id, to="Bob").status == "needs_approval"
