from datetime import UTC, date, time

import pytest

from membrane.policy.refund import drafting, examples
from membrane.policy.refund.drafting import Entry, PolicyDraft
from membrane.policy.refund.plain_words import effects_of, promises_of, terms_of
from membrane.policy.refund.plain_words import tests_of as words_for_tests
from membrane.policy.refund.rules import Rulebook
from membrane.settings import Settings
from membrane.state.refund.delivery import Delivery
from membrane.state.refund.rules import Rule
from membrane.state.refund.settings import RefundPolicy
from tests.policy import samples as s
from tests.policy.refund.test_where_each_ask_goes import CLAUSES

CONFIG = {"shop": {"name": "Shop", "email": "a@shop.example"}, "refund": {"clauses": {"changed_mind": {"text": "No."}}}}
PAGE = ["Return postage is £3,95.", "Coats over £1,000 are final sale.", "We love you."]
POSTAGE = '[[refund.rules]]\nname = "Postage"\nfee = { GBP = "3.95" }'
COATS = '[[refund.rules]]\nname = "Coats"\nwhen = { clause = "worn", value_from = { GBP = 1000 } }\nrefundable = false'


def checked(*entries):
    entries = [Entry(sentences=cited, toml=toml) for cited, toml in entries]
    return drafting.check(PolicyDraft(entries=entries, cannot_say=[]), PAGE, CONFIG)


def test_a_drafted_reply_takes_the_place_of_an_earlier_task():
    config = CONFIG | {"refund": CONFIG["refund"] | {"jobs": {"code": {"text": "A code.", "task": "Refund it."}}}}
    entries = [Entry(sentences=[3], toml=f"[refund.jobs.code]\n{toml}") for toml in ('text = "C."', 'reply = "No."')]
    job = drafting.check(PolicyDraft(entries=entries, cannot_say=[]), PAGE, config).settings.refund.jobs["code"]
    assert (job.task, job.reply) == ("", "No.")


def test_each_rule_keeps_its_sentence_and_may_name_a_clause_that_comes_later():
    draft = checked(([1], POSTAGE), ([2], COATS), ([2], '[refund.clauses.worn]\ntext = "Worn."'))
    assert [(rule.name, rule.source) for rule in draft.settings.refund.rules] == [
        ("Postage", PAGE[0]),
        ("Coats", PAGE[1]),
    ]
    assert (draft.covered, draft.refused) == ({1, 2}, [])


@pytest.mark.parametrize(
    ("cited", "toml", "why"),
    [
        ([9], POSTAGE, "cites no sentence"),
        ([3], POSTAGE, "don't have the figure 3.95"),
        ([1], 'autonomy = "auto"', "may not set autonomy"),
        ([1], '[refund]\nauto_limit = { GBP = "3.95" }', "may not set refund.auto_limit"),
        ([1], POSTAGE.replace("fee", "fees"), "Did you mean"),
        ([2], COATS, "names worn"),
        ([1], "[refund]\nrules = [1]", "refund.rules"),
        ([1], "[[refund", "Expected"),
    ],
)
def test_an_entry_that_fails_a_check_is_left_out(cited, toml, why):
    draft = checked((cited, toml))
    assert (draft.changes, draft.covered, why in draft.refused[0][1]) == ({}, set(), True)


def test_the_model_is_shown_the_present_clauses_and_the_shops_facts():
    context = drafting.question(PAGE, Settings(**CONFIG), ["Tags: sale"]).context
    assert "changed_mind: No. There is no deadline." in context and context.endswith("Tags: sale")


@pytest.mark.parametrize(
    ("rule", "outcome"),
    [
        (
            {"when": {"country": "EU"}, "fee": {"EUR": 4}},
            "Refund of 46.00 EUR (R -4.00 EUR). The last day to ask is 2026-03-19.",
        ),
        ({"when": {"outside": "US", "sku": "A*"}, "fee_percent": 10}, "Refund of"),
        ({"when": {"value_under": {"GBP": 20}}, "fee": {"GBP": 4}}, "Refund of 6.00 GBP (R -4.00 GBP), once the goods"),
        ({"when": {"tag": "sale*"}, "refundable": False}, "Refused. The rule “R” refuses ITEM. Rules: R."),
        ({"when": {"earlier_claims": 3}, "needs_approval": True}, "A person approves it: The rule “R” always"),
        ({"when": {"clause": "cancellation"}, "fee": {"USD": 60}}, "A person decides. Nothing is left"),
        ({"when": {"clause": "scratch"}, "window_days": 3, "fee_percent": 0}, "Refund of 50.00 USD."),
        ({"when": {"clause": "cancellation"}, "fee_percent": 10}, "Refund of 45.00 USD"),
        ({"when": {"clause": "scratch"}, "remedies": "replacement"}, "Replacement. Rules: R."),
    ],
)
def test_each_rule_has_a_worked_example(rule, outcome):
    policy = RefundPolicy(clauses=CLAUSES, rules=[{"name": "R", **rule}])
    ((_, found),) = examples.for_each_rule(policy, date(2026, 3, 2), UTC)
    assert outcome in found


def test_the_policy_in_plain_words():
    sets = {"window_days": 9, "until": date(2027, 1, 2), "keep_percent": 5, "bonus_percent": 10, "free_gift": "keep"}
    rule = Rule(name="R", when={"gift": True, "country": ["GB", "IE"]}, **sets)
    assert words_for_tests(rule.when) == "When the order went to GB or IE, and the claim is by a recipient of a gift:"
    assert effects_of(rule) == (
        "A gift's recipient may claim; they have 9 days; whoever keeps the goods gets 5%; they have at least until "
        "2027-01-02; store credit is 10% more; a free gift may be kept."
    )
    assert effects_of(Rule(name="R", shipping_at_most={"EUR": 5})) == "At most 5.00 EUR of the shipping is refunded."
    assert terms_of(CLAUSES["misuse"]) == "It is refused."
    assert terms_of(CLAUSES["withdrawal"]).endswith("it is only for orders to EU, in place of changed_mind.")


def test_the_promises_in_plain_words():
    times, later = [{"method": "Express", "days": 1, "guaranteed": True}], [{"sku": "A", "dispatch_days": 9}]
    assert promises_of(Delivery(dispatch_days=1, cutoff=time(14), lost_after_days=5, times=times, preorders=later)) == [
        "An order leaves within 1 working day. One that is placed after 14:00 counts from the next.",
        "A parcel by Express takes 1 working day, guaranteed.",
        "Goods with the SKU or tag A leave within 9 working days.",
        "A parcel is lost 5 working days after it was due: not_received.",
    ]
    assert promises_of(Delivery()) == []


def test_an_order_that_no_rule_bears_on():
    book = Rulebook(policy=s.POLICY, order=s.order(), arrived=s.NOW, zone=UTC)
    assert examples.outcome_of(s.claim(), book) == "Refund of 55.00 USD. The last day to ask is 2026-04-01."
