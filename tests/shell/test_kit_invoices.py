"""What only the built-in graphs once had, in the guide's second example."""

import shutil
import sqlite3
from contextlib import closing
from datetime import timedelta
from itertools import count
from pathlib import Path

import pytest

from membrane import ConfigError, DecisionError, Desk

EXAMPLE = Path(__file__).parents[2] / "examples/invoices/invoices.py"
CLAY, GLAZE = "billing@clay.example", "accounts@glaze.example"
IDS = count()


def register(shop, *changes):
    source = EXAMPLE.read_text()
    for old, new in zip(changes[::2], changes[1::2], strict=True):
        assert old in source
        source = source.replace(old, new)
    (shop.folder / "invoices.py").write_text(source)
    shop.configure(graphs={"invoices": "invoices.py:build"})


@pytest.fixture
def shop(shop):
    register(shop)
    return shop


def said(number="A-17", amount="80.00"):
    values = {"number": number, "amount": amount}
    return values | {"missing_fields": [name for name, value in values.items() if value is None]}


def send(desk, model, number="A-17", amount="80.00", sender=CLAY):
    model.replies.append(said(number, amount))
    text = f"Please pay invoice {number}, for ${amount}."
    return desk.submit("invoices", {"id": f"i-{next(IDS)}", "email": sender, "text": text})


def transfers(shop):
    if not (shop.folder / "bank.db").exists():
        return []
    with closing(sqlite3.connect(shop.folder / "bank.db")) as db:
        return db.execute("SELECT supplier, number, amount FROM transfers").fetchall()


def test_it_waits_for_the_delivery_and_then_pays_and_replies(shop, desk, model):
    case = send(desk, model)
    assert (case.status, case.extra, transfers(shop), shop.outbox()) == ("waiting", {"invoice": "A-17"}, [], [])
    with pytest.raises(DecisionError, match="delivery"):
        desk.confirm(case.id, "return")
    assert desk.confirm(case.id, "delivery").status == "completed"
    (mail,) = shop.outbox()
    assert (transfers(shop), mail["To"]) == ([(CLAY, "A-17", "80.00")], CLAY)
    assert "We have paid invoice A-17." in mail.get_content()


def test_a_delivery_that_misses_its_deadline_goes_to_a_person_and_may_still_come(shop, desk, model):
    case = send(desk, model)
    shop.later = timedelta(days=13)
    assert desk.sweep() == []
    shop.later = timedelta(days=15)
    assert [(late.status, late.reason) for late in desk.sweep()] == [("needs_review", "overdue")]
    assert (desk.confirm(case.id).status, len(transfers(shop))) == ("completed", 1)


def test_one_invoice_is_paid_once_whichever_case_asks(shop, desk, model):
    first, racing, other = send(desk, model), send(desk, model, "a-17"), send(desk, model, sender=GLAZE)
    assert [desk.confirm(case.id).status for case in (first, racing, other)] == [
        "completed",
        "needs_review",
        "completed",
    ]
    late = send(desk, model)
    assert (late.status, late.reason, first.id in late.detail) == ("needs_review", "done_already", True)
    assert [supplier for supplier, *_ in transfers(shop)] == [CLAY, GLAZE]


def test_the_limit_and_the_cap_bring_in_a_person(shop, desk, model):
    assert send(desk, model, "A-1", "100.01").reason == "over_auto_limit"
    for number in ("A-2", "A-3"):
        assert desk.confirm(send(desk, model, number, "100").id).status == "completed"
    capped = send(desk, model, "A-4", "51")
    assert (capped.status, len(transfers(shop))) == ("needs_approval", 2)


def test_a_missing_field_is_asked_for_and_the_answer_carries_the_case_on(shop, desk, model):
    model.replies += [said(amount=None), said()]
    case = desk.submit("invoices", shop.mail(CLAY, "Please pay invoice A-17."))
    (question,) = shop.outbox()
    assert (case.status, "the invoice's amount." in question.get_content()) == ("needs_info", True)
    again = desk.submit("invoices", shop.mail(CLAY, "It is 80.00.", answers=question["Message-ID"].strip("<>")))
    assert (again.id, again.status, str(again.amount)) == (case.id, "waiting", "80.00")


def test_a_value_that_is_not_in_the_request_goes_to_a_person_who_can_give_it(shop, desk, model):
    model.replies.append(said(amount="900"))
    case = desk.submit("invoices", {"email": CLAY, "text": "Please pay invoice A-17, for 90."})
    assert (case.status, case.reason) == ("needs_review", "bad_evidence")
    with pytest.raises(DecisionError, match="number"):
        desk.answer(case.id, amount="90")
    assert desk.confirm(desk.approve(desk.answer(case.id, number="A-17", amount="90").id).id).status == "completed"
    assert transfers(shop) == [(CLAY, "A-17", "90")]


def test_a_reviewer_edits_a_field_and_code_makes_the_new_proposal(shop, desk, model):
    case = send(desk, model, amount="800")
    for refused in ({"amount": "-1"}, {"supplier": GLAZE}):
        with pytest.raises(DecisionError):
            desk.edit(case.id, **refused)
    edited = desk.edit(case.id, amount="780.50")
    assert (edited.status, str(edited.amount), edited.digest != case.digest) == ("needs_approval", "780.50", True)
    with pytest.raises(DecisionError):
        desk.approve(case.id, digest=case.digest)


def test_a_lost_call_is_sent_again_under_the_same_key(shop, model):
    lost = "        if not (seen := Path(__file__).with_name(key)).exists():\n            seen.touch(), 1 / 0\n"
    register(shop, '        bank("INSERT', lost + '        bank("INSERT')
    with shop.open(model=model) as desk:
        case = desk.confirm(send(desk, model).id)
        assert (case.status, desk.sweep()[0].status, transfers(shop)) == ("running", "running", [])
        shop.later = timedelta(minutes=5)
        assert [swept.status for swept in desk.sweep()] == ["completed"]
    assert len(transfers(shop)) == 1


def test_a_step_can_finish_with_a_result(small_shop, model):
    register(small_shop, "        run.about(invoice=invoice.number)\n", "        return run.finish(invoice)\n")
    with small_shop.open(model=model) as desk:
        case = send(desk, model)
    assert (case.status, case.result) == ("completed", {"number": "A-17", "amount": "80.00"})


@pytest.mark.parametrize("fault", ["1 / 0", "raise SystemExit(3)"])
def test_an_exception_leaves_its_file_and_line_in_the_record(small_shop, model, fault):
    register(small_shop, "run.about(invoice=invoice.number)", fault)
    line = (small_shop.folder / "invoices.py").read_text().splitlines().index(f"        {fault}") + 1
    with small_shop.open(model=model) as desk:
        case = send(desk, model)
        (error,) = [event for event in desk.events(case.id) if event.kind == "error"]
    assert case.status == "needs_review" and all(f"invoices.py, line {line}" in t for t in (case.detail, error.text))


def test_a_field_that_no_model_could_copy_is_refused_when_the_graph_is_built(small_shop):
    register(small_shop, "number: str", "number: list[str]")
    with small_shop.open() as desk, pytest.raises(ConfigError, match=r"Invoice\.number must be text"):
        desk.prepare("invoices")


def test_a_graph_declares_its_privacy_checks_erasure_and_templates(small_shop, model):
    declared = """from membrane.kit import Declare

def erase(home, email, cases):
    (home.folder / "erased.txt").write_text(f"{email} {len(cases)}")

@Declare(
    private=True,
    checks={"bank": lambda home: [("warning", "The bank is a file.")]},
    on_forget=erase,
    keeps=["invoice"],
    templates={"paid": ("Paid: $number.", ["number"])},
)
def build("""
    reply = 'kit.templates["paid"].replace("$number", invoice.number)'
    register(small_shop, "def build(", declared, 'f"We have paid invoice {invoice.number}."', reply)
    (small_shop.folder / "replies.toml").write_text('paid = "Settled: $number."')
    small_shop.sell()
    with small_shop.open(model=model) as desk:
        case = desk.submit("invoices", {"email": CLAY, "text": "Please pay invoice A-17, for 90."})
        assert (case.status, model.prompts) == ("needs_review", [])  # The model may be a remote one.
        desk.confirm(desk.approve(desk.answer(case.id, number="A-17", amount="90").id).id)
    assert "Settled: A-17." in small_shop.outbox()[0].get_content()
    assert "The bank is a file." in small_shop.run("doctor").stdout
    assert "are private" in small_shop.run("export", "--graph", "invoices").stderr
    assert small_shop.run("forget", CLAY).returncode == 0
    assert (small_shop.folder / "erased.txt").read_text() == f"{CLAY} 1"
    with small_shop.open() as desk:
        assert (desk.case(case.id).extra, CLAY in str(desk.events(case.id))) == ({"invoice": "A-17"}, False)


def test_the_guide_shows_the_example_whole_and_its_home_opens(tmp_path):
    assert EXAMPLE.read_text() in (EXAMPLE.parents[2] / "docs/guides/own-graph.md").read_text()
    with Desk.open(shutil.copytree(EXAMPLE.parent, tmp_path / "home"), environ={}) as desk:
        assert "check" in desk.graph("invoices").nodes


def test_a_confirmation_does_not_carry_over_to_another_proposal(shop, desk, model):
    first, second = send(desk, model), send(desk, model, "a-17")
    desk.confirm(first.id)
    assert desk.confirm(second.id).reason == "done_already"
    desk.answer(second.id, number="B-2", amount="80.00")
    assert (desk.approve(second.id).status, len(transfers(shop))) == ("waiting", 1)


@pytest.mark.parametrize("money", ["None", 'Money.of(-invoice.amount, "USD")'])
def test_an_action_with_limits_needs_a_person_unless_it_names_what_it_moves(shop, desk, model, money):
    register(shop, 'Money.of(invoice.amount, "USD")', money, "tier=3", "tier=2")
    assert send(desk, model).status == "needs_approval"


def test_terms_add_to_the_fields_that_the_judge_is_asked_for(shop, desk, model):
    extra = "class Note(BaseModel):\n    note: str = ''\n\n\nclass InvoiceState"
    register(shop, "class InvoiceState", extra, 'drafts=["draft"]', 'drafts=["draft"], terms=Note')
    case = send(desk, model, amount="200.00")
    assert str(desk.edit(case.id, amount="90", note="Agreed by phone.").amount) == "90.00"


def test_a_state_may_not_take_one_of_the_shells_fields(shop, desk):
    register(shop, "    missing: tuple", "    verdict: str = ''\n    missing: tuple")
    with pytest.raises(ConfigError, match="shell's own fields"):
        desk.prepare("invoices")
