import pytest

from evals.peers.models import ScriptedOpenAI

POSTAGE = """[[refund.rules]]
name = "Return postage"
when = { clause = "changed_mind", remedy = "refund" }
fee = { USD = "4.00" }"""
PAGE = "# Returns\n\nYou have **45 days**. We take $4 off for postage. Members never pay. We ship within 2 days."


@pytest.fixture
def drafted(small_shop):
    entries = [([2], "[refund.clauses.changed_mind]\nwindow_days = 45"), ([3], POSTAGE), ([5], 'autonomy = "shadow"')]
    gaps = [{"sentence": 4, "why": "No order says who is a member."}]
    (page := small_shop.folder / "returns.md").write_text(PAGE)
    with ScriptedOpenAI() as model:
        model.reply({"entries": [{"sentences": cited, "toml": toml} for cited, toml in entries], "cannot_say": gaps})
        small_shop.environ |= {"MEMBRANE_MODEL": "scripted", "OPENAI_API_KEY": "x", "OPENAI_BASE_URL": model.url}
        return small_shop.sell(), small_shop.run("policy", "draft", page), model.requests


def said(run):
    return " ".join((run.stdout + run.stderr).split())


def test_a_draft_shows_what_it_covers_and_changes_nothing_until_it_is_adopted(small_shop, drafted):
    order, run, (request,) = drafted
    for words in (
        "Refund of 46.00 USD",
        "Members never pay.” No order says",
        "may not set autonomy",
        "Nothing has changed",
    ):
        assert words in said(run)
    assert ("MUG (Mug)" in str(request), order.email in str(request)) == (True, False)
    assert "postage" not in said(small_shop.run("policy"))

    assert small_shop.run("policy", "draft", "--adopt").returncode == 0
    assert "From your policy: “We take $4 off for postage.”" in said(small_shop.run("policy"))
    asked = ["--order", order.number, "--reason", "Changed mind", "--item", "POT", "--on", "2026-04-16"]
    assert "26.00 USD (Return postage -4.00 USD)" in said(tried := small_shop.run("policy", *asked))
    assert "The last day to ask is 2026-04-16" in said(tried)


@pytest.mark.parametrize(
    ("arguments", "why"),
    [
        (["draft", "membrane.toml"], "no such file"),
        (["draft", "--adopt"], "Name your policy page"),
        (["--order", "77"], "There is no order 77"),
        (["--order", "1001", "--reason", "whim"], "no clause 'whim'"),
        (["--reason", "changed_mind"], "with --order"),
    ],
)
def test_a_wrong_call_says_why(small_shop, arguments, why):
    small_shop.sell()
    run = small_shop.run("policy", *arguments)
    assert (run.returncode > 0, why in said(run), "Traceback" in said(run)) == (True, True, False)
