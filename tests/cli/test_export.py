import email
import json
import re
import subprocess
import sys
import uuid
from pathlib import Path

import pytest

from evals.peers.langsmith import KEY, LangSmith
from evals.peers.models import ScriptedOpenAI, an_ask, reading
from membrane import ConfigError
from membrane.experiments import offline, replaying
from membrane.operations.evaluation.evaluators import no_money_without_evidence, same_amount, same_clause

WORDS = f"It broke, so call +1 415 555 0132\nor come to 12 Elm Street. I paid with 4242 4242 4242 4242 and {KEY}."
PRIVATE = ("@example.com", "555 0132", "Elm Street", "4242 4242", "real_key")
ROOT = Path(__file__).parents[2]


class Datasets(LangSmith):
    """It also keeps one data set, and the path of every request."""

    def __init__(self):
        super().__init__()
        self.paths, self.datasets, self.examples, self.refuses = [], [], {}, False

    def answer(self, method, path, headers, body):
        self.paths.append(path)
        usual = super().answer(method, path, headers, body)
        if self.refuses:
            return 401, {"detail": f"Unknown key {KEY}"}
        if path == "/info":
            return 200, {"instance_flags": {"dataset_examples_multipart_enabled": True}}
        if (method, path) == ("POST", "/datasets"):
            self.datasets.append({"id": str(uuid.uuid4()), "name": json.loads(body)["name"], "created_at": 0})
            return 200, self.datasets[0]
        if path.endswith("/examples"):
            form = f"Content-Type: {headers['Content-Type']}\r\n\r\n".encode() + body
            for part in email.message_from_bytes(form).get_payload():
                id_, *field = part.get_param("name", header="Content-Disposition").split(".")
                value = json.loads(part.get_payload(decode=True))
                self.examples.setdefault(id_, {"id": id_}).update({field[0]: value} if field else value)
        if path.startswith("/examples?"):
            return 200, list(self.examples.values())
        return (200, self.datasets) if path.startswith("/datasets?") else usual


@pytest.fixture
def langsmith(monkeypatch):
    with Datasets() as peer:
        monkeypatch.setenv("LANGSMITH_ENDPOINT", peer.url)
        monkeypatch.setenv("LANGSMITH_API_KEY", KEY)
        yield peer


@pytest.fixture
def cases(small_shop, model):
    """A mail and a form that ran alone, a form that a person corrected, and an automatic reply."""
    shop = small_shop
    model.replies.append(reading(no_request=[2]))
    with shop.open(model=model) as desk:
        mail = desk.submit("refund", shop.mail(shop.sell().email, WORDS))
        form = desk.submit("refund", shop.form(shop.sell()))
        corrected = desk.submit("refund", shop.form(shop.sell(), reason="not_received"))
        desk.edit(corrected.id, amount="12.00")
        desk.approve(corrected.id)
        robot = desk.submit("refund", shop.mail("ada@example.com", "Away.", Auto_Submitted="auto-replied"))
    return [case.id for case in (mail, form, corrected, robot)]


def leaks(text):
    return [secret for secret in PRIVATE if secret in text]


def test_whole_records_are_masked_unless_asked_and_nothing_is_uploaded(membrane, cases, langsmith):
    result = membrane("export")
    assert [line["case"] for line in result.lines] == cases
    assert result.lines[0].keys() == membrane("show", cases[0], "--json").lines[0].keys()
    assert (result.lines[0]["order"], result.lines[0]["amount"], leaks(result.out)) == ("#1001", "10.00", [])
    assert leaks(membrane("export", "--no-mask").out) == list(PRIVATE[:-1])
    assert not langsmith.paths


def test_an_example_has_the_last_decision_with_peoples_corrections(membrane, cases, langsmith):
    result = membrane("export", "--format", "langsmith", "--out", "set.jsonl")
    text = Path("set.jsonl").read_text()
    mail, form, corrected = map(json.loads, text.splitlines())
    assert (result.out, leaks(text), langsmith.paths) == ("", [], [])
    assert mail["outputs"]["evidence"] == ["It broke, so call [phone] or come to [address]."]
    assert form["inputs"]["requests"][0]["fields"] == {"order": "#1002", "reason": "damaged_in_transit"}
    assert [(each["outputs"]["amount"], each["metadata"]["reviewed"]) for each in (form, corrected)] == [
        ("55.00", False),
        ("12.00", True),
    ]


def test_a_seed_fixes_the_sample(membrane, cases, monkeypatch):
    def drawn(*options):
        return tuple(line["case"] for line in membrane("export", *options).lines)

    samples = [drawn("--sample", 2, "--seed", seed) for seed in (0, 0, 1, 2, 3)]
    assert samples[0] == samples[1] and len(set(samples)) > 1 and {len(sample) for sample in samples} == {2}
    assert drawn("--status", "ignored") == (cases[-1],)
    monkeypatch.setattr("membrane.cli.export._SAMPLE", 3)
    assert (len(drawn()), len(drawn("--all"))) == (3, 4)


def test_a_forgotten_case_is_left_out(membrane, cases):
    assert membrane("forget", "ada@example.com").status == 0
    assert [line["case"] for line in membrane("export").lines] == cases[:-1]


def test_a_private_graphs_cases_leave_only_if_it_is_named(membrane, small_shop):
    Path("chart.txt").write_text("Chief complaint: a sore knee.")
    (chart,) = membrane("run", "chart_review", "chart.txt", "--json").lines
    small_shop.configure(privacy={"allow_traces": ["chart_review"], "allow_exports": ["support"]})
    for shape in ("cases", "langsmith"):
        result = membrane("export", "--all", "--no-mask", "--format", shape)
        assert (result.out, "left out: 1" in result.err) == ("", True)
    assert membrane("export", "--graph", "chart_review").status == 2
    with replaying() as target:
        assert "outcome" not in target({"case": chart["case"]})
    small_shop.configure(privacy={"allow_exports": ["chart_review"]})
    assert "sore knee" in membrane("export").out


def test_a_named_data_set_gets_each_case_once_and_masked(membrane, cases, langsmith):
    assert membrane("export", "--upload", "refunds", "--sample", 2).status == 0
    again = membrane("export", "--upload", "refunds")
    assert (again.out, "'refunds': 1." in again.err) == ("", True)
    assert [dataset["name"] for dataset in langsmith.datasets] == ["refunds"]
    sent = {example["metadata"]["case"]: example["outputs"]["amount"] for example in langsmith.examples.values()}
    assert sent == dict(zip(cases, ("10.00", "55.00", "12.00"), strict=False))
    assert not leaks(langsmith.received)


def test_an_upload_that_fails_says_why(membrane, cases, langsmith, monkeypatch):
    langsmith.refuses = True
    result = membrane("export", "--upload", "refunds")
    assert (result.status, "did not take" in result.err, KEY in result.err) == (1, True, False)
    monkeypatch.delenv("LANGSMITH_API_KEY")
    assert "needs LANGSMITH_API_KEY" in membrane("export", "--upload", "refunds").err


def test_the_documented_experiment_finds_a_change_and_sends_nothing(membrane, small_shop, cases, langsmith):
    membrane("export", "--format", "langsmith", "--out", "cases.jsonl")
    Path("stricter.toml").write_text("[refund.clauses.damaged_in_transit]\nrefund_shipping = false")
    (code,) = re.findall(
        r"```python\n(.*?)```", (ROOT / "docs/guides/backtest.md").read_text(encoding="utf-8"), re.DOTALL
    )

    def experiment(code):
        environ = small_shop.process_environ() | langsmith.environ
        done = subprocess.run([sys.executable, "-c", code], env=environ, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout.splitlines()[1:]

    assert experiment(code) == [f"{cases[0]} []", f"{cases[1]} ['same_amount']", f"{cases[2]} ['same_amount']"]
    assert not langsmith.paths
    experiment("import langsmith; langsmith.traceable(lambda: 1)()")  # The same environment does reach it.
    assert langsmith.runs


def test_the_target_asks_a_named_model_anew_and_masks_what_it_cites(membrane, cases, monkeypatch):
    with ScriptedOpenAI() as openai:
        monkeypatch.setenv("OPENAI_API_KEY", "sk-secret")
        monkeypatch.setenv("OPENAI_BASE_URL", f"{openai.url}/v1")
        openai.reply(reading(an_ask(clause="wrong_item"), no_request=[2]))
        with replaying(model="other") as target:
            outputs = target({"case": cases[0]})
    assert (outputs["clause"], len(outputs["evidence"]), leaks(str(outputs))) == ("wrong_item", 1, [])


@pytest.mark.parametrize(
    ("fields", "outputs", "score"),
    [
        ({}, {"evidence": ["It broke, so call [phone] or come to [address]."]}, True),
        ({"reason": "a"}, {}, True),
        ({}, {"amount": None}, True),
        ({}, {}, False),
        ({}, {"evidence": [""]}, False),
        ({"reason": "a"}, {"evidence": ["It never came."]}, False),
        ({"reason": "a"}, {"clause": None}, False),
    ],
)
def test_money_needs_a_clause_and_the_customers_own_word(fields, outputs, score):
    inputs = {"graph": "refund", "requests": [{"subject": "", "text": WORDS, "fields": fields}]}
    refund = {"outcome": "refunded", "clause": "a", "amount": "5.00"}
    assert no_money_without_evidence(inputs, refund | outputs) == {"score": score}


def test_amounts_are_numbers_and_no_outcome_matches_nothing():
    paid, nothing = {"amount": "5.00", "currency": "USD"}, {"amount": None, "clause": None}
    assert same_amount({"outcome": "refunded", "amount": 5, "currency": "USD"}, paid)
    assert not same_amount({"outcome": "refunded", "amount": "5.00", "currency": "EUR"}, paid)
    assert not same_amount({"lacking": "a reply"}, nothing) and not same_clause({"lacking": "a reply"}, nothing)


@pytest.mark.parametrize(
    ("content", "cause"), [("", "no examples"), ('{"case": "a"}', "no data set"), ("[", "no data")]
)
def test_a_file_that_is_no_data_set_is_refused(tmp_path, content, cause):
    (tmp_path / "set.jsonl").write_text(content)
    with pytest.raises(ConfigError, match=cause):
        offline(tmp_path / "set.jsonl")
