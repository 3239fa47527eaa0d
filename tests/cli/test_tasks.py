import io
import json

from evals.office import Accounts, equip, fills
from evals.peers.models import ScriptedOpenAI

MAIL = ("run", "tasks", "--skill", "send_email", "--set", "to=ada@example.com")


def test_a_named_skill_needs_no_model_and_the_same_words_are_one_case(membrane, small_shop):
    asked = membrane(*MAIL, "--json").lines[0]
    assert membrane("inbox", "answer", asked["case"], "--set", "body=a=b").status == 0
    assert membrane("inbox", "approve", asked["case"], "--json").lines[0]["status"] == "completed"
    assert "add --id NEW" in membrane(*MAIL).err
    assert membrane(*MAIL, "--id", "2", "--json").lines[0]["status"] == "needs_info"
    assert [mail.get_content().strip() for mail in small_shop.outbox()] == ["a=b"]


def test_as_names_the_user_who_asks(membrane, small_shop, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.StringIO("a long enough password\n"))
    small_shop.configure(tasks={"allow": [{"roles": ["reviewer"], "skills": ["send_email"]}]})
    mail = (*MAIL, "--set", "body=Hi")
    assert "No [[tasks.allow]] rule lets the owner" in membrane(*mail).out
    assert "bob is not one of this home's staff" in membrane(*mail, "--as", "bob").out
    assert membrane("users", "add", "ann", "--role", "reviewer").status == 0
    assert membrane(*mail, "--as", "ann", "--json").lines[0]["status"] == "completed"
    assert membrane(*mail, "--as", "the owner").status == membrane(*mail, "--email", "a@example.com").status == 2


def test_json_lines_run_on_the_real_client_and_replay_the_same(membrane, small_shop, monkeypatch):
    lines = [
        {"id": 1, "text": "mail bob saying hello"},
        {"id": 2, "text": "how many users are there?"},
        {"id": 3, "text": "show the salaries"},
        {"id": 4, "text": "onboard Sam, sam@example.com"},
        {"id": 5, "text": "sing"},
        {"id": 6, "text": "onboard Sam"},
        {"id": 7, "text": "mail nobody saying hello"},
        {"id": 8, "skill": "query_user", "values": {"user": 1}},
        {"id": 9, "text": "as somebody else", "user": "ann"},
    ]
    (small_shop.folder / "in.jsonl").write_text("\n".join(map(json.dumps, lines)))
    with Accounts() as api, ScriptedOpenAI() as model:
        equip(small_shop, api)
        wire = {"OPENAI_BASE_URL": model.url, "OPENAI_API_KEY": "unused", "MEMBRANE_MODEL": "scripted"}
        for name, value in (small_shop.environ | wire).items():
            monkeypatch.setenv(name, value)
        model.reply(fills("send_email", to="bob", body="Hello"))
        model.reply(fills("query_database", sql="SELECT count(*) FROM users"))
        for _ in range(2):
            model.reply(fills("query_database", sql="SELECT * FROM salaries"))
        model.reply(fills("user_onboarding", name="Sam", email="sam@example.com"))
        model.reply(fills("unknown"))
        model.reply(fills("user_onboarding", name="Sam"))
        model.reply(fills("send_email", to="nobody", body="Hello"))
        ran = membrane("run", "tasks", "in.jsonl", "--json")
        assert (ran.status, "line 9" in ran.err) == (1, True)
        assert [line["reason"] for line in ran.lines] == [
            *("done", "looked_up", "refused_look_up", "irreversible"),
            *("unknown_intent", "missing_slot", "bad_address", "looked_up"),
        ]
        assert membrane("inbox", "answer", "6", "--set", "email=sam@example.org").status == 0
        assert membrane("inbox", "approve", "6", "--json").lines[0]["status"] == "completed"
        assert "count(*)" in membrane("show", "2").out

        replayed = membrane("replay", "--check")
        assert (replayed.status, replayed.err.strip()) == (0, "Decisions: 9. Changed: 0. Not replayed: 0.")
        assert (len(model.requests), len(api.calls), len(small_shop.outbox())) == (8, 1, 2)


def test_values_are_taken_as_a_program_writes_them(membrane, small_shop):
    values = [{"to": "Ada <ada@example.com>", "subject": None, "body": 42}, {"to": ["ada@example.com"]}]
    lines = [json.dumps({"id": n, "skill": "send_email", "values": each}) for n, each in enumerate(values)]
    (small_shop.folder / "in.jsonl").write_text("\r\n".join(lines), encoding="utf-8-sig")
    ran = membrane("run", "tasks", "in.jsonl")
    assert (ran.status, "'to' must be text, a number, true or false" in ran.err) == (1, True)
    assert [(mail["To"], mail.get_content().strip()) for mail in small_shop.outbox()] == [("ada@example.com", "42")]


def test_a_card_says_in_words_what_a_look_up_found(membrane, small_shop):
    with Accounts() as api:
        equip(small_shop, api)
    mail = ("run", "tasks", "--skill", "send_email", "--set", "body=Hi", "--autonomy", "review")
    membrane(*mail, "--set", "to=Bob", "--id", "1")
    assert "query_user: id: 2, name: Bob, email: bob@example.com\n" in membrane("show", "1").out
    assert "exactly one user" in " ".join(membrane(*mail, "--set", "to=Kim").out.split())
