import json
from datetime import timedelta

import pytest
from lxml import html

from evals.peers.models import ScriptedOpenAI, an_ask, reading
from evals.shop import ARRIVED, SHIPPED
from membrane.judges.embedded.minilm import ModelUnavailable

MUG = [{"sku": "MUG", "quantity": 1}]


@pytest.fixture
def shop(small_shop):
    return small_shop


@pytest.fixture
def backtest(membrane, shop, tmp_path):
    def backtest(*requests, options=("--json",)):
        folder = tmp_path / "old"
        folder.mkdir(exist_ok=True)
        for at, request in enumerate(requests):
            mail = isinstance(request, bytes)
            (folder / f"{at}.{'eml' if mail else 'json'}").write_bytes(
                request if mail else json.dumps(request).encode()
            )
        result = membrane("backtest", folder, "--orders", "orders.csv", "--html", tmp_path / "page.html", *options)
        result.page = html.parse(tmp_path / "page.html").getroot() if result.status < 2 else None
        return result

    return backtest


@pytest.fixture
def openai(monkeypatch, shop):
    with ScriptedOpenAI() as server:
        monkeypatch.setenv("OPENAI_API_KEY", "sk-secret")
        monkeypatch.setenv("OPENAI_BASE_URL", f"{server.url}/v1")
        shop.configure(models={"small": "tiny", "retries": 0})
        yield server


def refunded(shop, amount, **columns):
    status = "refunded" if amount == "55.00" else "partially_refunded"
    return shop.sell(**{"Refunded Amount": amount, "Financial Status": status}, **columns)


def after(days):
    return (SHIPPED + timedelta(days=days)).isoformat()


def columns(result, *names):
    return [tuple(line[name] for name in names) for line in result.lines]


def words(element):
    return " ".join(element.text_content().split())


def test_each_order_is_decided_as_it_was_before_staff_refunded_it(backtest, shop):
    refunded(shop, "7.00")
    result = backtest(
        shop.form(refunded(shop, "55.00")),
        shop.form(refunded(shop, "10.01"), items=MUG),
        shop.form(shop.sell(), reason="customer_damage"),
        shop.form(refunded(shop, "20.00")),
        shop.form(shop.sell(), reason="not_received"),
        shop.form(refunded(shop, "5.00"), reason="customer_damage", text="I dropped it."),
        shop.form(refunded(shop, "30.00"), reason="no_such_clause"),
    )
    assert columns(result, "amount", "staff_refunded", "finding", "agrees", "alone") == [
        ("55.00", "55.00", "same_refund", True, True),
        ("10.00", "10.01", "same_refund", True, True),
        (None, None, "neither_refunds", True, True),
        ("55.00", "20.00", "other_amount", False, True),
        ("55.00", None, "only_membrane", False, False),
        (None, "5.00", "only_staff", False, True),
        (None, "30.00", None, None, False),
    ]
    agreement, alone, unlike = map(words, result.page.xpath("//dl//dd"))
    assert agreement.startswith("50% 3 of 6 orders") and "3 of 6 orders" in result.err
    assert alone == "71% 5 of 7 cases Refunding 120.00 USD"
    assert unlike == "2 of those 5, refunding 55.00 USD Beyond what staff refunded: 35.00 USD"
    cards = [words(card) for card in result.page.xpath("//article")]
    assert [card.split()[1] for card in cards] == ["#1005", "#1007", "#1006"]
    assert "2 of 2 × Mug (MUG): 20.00 USD" in cards[0] and "Shipping: 5.00 USD" in cards[0]
    assert "I dropped it." in cards[1] and "customer_damage is not refundable" in cards[1]
    assert "1 refunded order (7.00 USD)" in words(result.page) and "1 such order (30.00 USD)" in words(result.page)
    assert (result.status, len(result.page.xpath("//circle"))) == (0, 5)


def test_a_window_counts_to_each_requests_own_arrival(backtest, shop):
    result = backtest(*(shop.form(shop.sell(), received_at=after(days)) for days in (31, 30, -1)))
    assert columns(result, "reason") == [("not_shipped",), ("eligible",), ("outside_window",)]


def test_an_order_that_was_placed_later_is_not_one_that_could_be_meant(backtest, shop):
    first = refunded(shop, "55.00")
    shop.sell(first.email, **{"Created at": after(20), "Fulfilled at": after(21)})
    assert columns(backtest(shop.form(first, order=None)), "order", "agrees") == [(first.number, True)]


def test_several_requests_for_an_order_are_decided_in_turn_and_compared_once(backtest, shop):
    order = refunded(shop, "20.00")
    forms = [shop.form(order, items=MUG, received_at=after(days)) for days in (9, 7, 5)]
    result = backtest(*forms, forms[2])
    assert columns(result, "request", "reason", "held", "finding") == [
        ("r-3", "eligible", None, "same_refund"),
        ("r-2", "eligible", "earlier_refund", "same_refund"),
        ("r-1", "units_taken", None, "same_refund"),
    ]
    assert "1 of 1 order " in result.err and "so for 1 order." in words(result.page)


def test_the_daily_cap_counts_the_days_on_which_requests_arrived(backtest, shop):
    shop.configure(autonomy="review", refund={"daily_limit": {"USD": "100.00"}})
    result = backtest(*(shop.form(shop.sell(), received_at=after(days)) for days in (5, 5, 6)))
    assert columns(result, "alone", "held") == [(True, None), (False, "over_daily_limit"), (True, None)]


def test_the_chat_model_reads_mail_and_a_reply_answers_its_question(backtest, shop, openai):
    order = refunded(shop, "10.00")
    shop.sell(order.email)
    openai.reply(reading(an_ask(items=[], missing=["order"])))
    openai.reply(reading(an_ask(sentences=[1, 2], order=order.number)))
    result = backtest(
        shop.mail(order.email, "A mug arrived broken.", id="first@example.com"),
        shop.mail("support@shop.example", "Which order?", answers="first@example.com", to=order.email),
        shop.mail(order.email, f"It is order {order.number}.", answers="first@example.com"),
    )
    assert columns(result, "outcome", "finding", "alone") == [
        ("refunded", "same_refund", True),
        ("ignored", None, False),
    ]
    assert len(openai.requests) == 2 and "the model tiny" in words(result.page)


def test_a_model_that_is_down_is_no_disagreement(backtest, shop, openai):
    result = backtest(*(shop.mail(refunded(shop, "55.00").email, "It broke.") for _ in range(5)))
    assert (result.status, set(columns(result, "reason", "finding"))) == (1, {("outage", None)})
    assert "5 cases could not be decided" in result.err and "nothing to compare" in words(result.page)


def test_it_says_what_the_lack_of_a_chat_model_and_of_verified_senders_means(backtest, shop, monkeypatch):
    def missing(texts):
        raise ModelUnavailable("Gone.")

    monkeypatch.setattr("membrane.judges.embedded.minilm.MiniLM", lambda: missing)
    shop.configure(forms={"signed_in": False})
    result = backtest(shop.mail(shop.sell().email, "It broke."), shop.form(shop.sell()), options=())
    for caution in ("No chat model is set, so 1 case", "1 decision could not run alone", "shows no refund at all"):
        assert caution in result.err and caution in words(result.page)


def test_no_service_is_reached_and_the_home_is_left_as_it_was(backtest, shop, stripe, smtp, monkeypatch):
    shop.use_stripe(stripe)
    shop.use_smtp(smtp)
    form = shop.form(shop.sell())
    heard = []
    monkeypatch.setattr(stripe, "handle", lambda *request: heard.append(request))
    for name in ("MEMBRANE_SERVER_URL", "LANGSMITH_ENDPOINT"):
        monkeypatch.setenv(name, stripe.url)
    monkeypatch.setenv("LANGSMITH_TRACING", "true")
    monkeypatch.setenv("MEMBRANE_DATABASE_URL", "not a database")
    before = {path: path.stat().st_mtime_ns for path in shop.folder.rglob("*")}
    assert columns(backtest(form), "outcome", "alone") == [("refunded", True)]
    assert {path: path.stat().st_mtime_ns for path in shop.folder.rglob("*")} == before
    assert not heard and not smtp.mails


def test_the_page_fetches_nothing_and_a_customers_words_stay_text(backtest, shop):
    text = '</blockquote><script>alert(1)</script><img src="x.png">\x1b[2J'
    result = backtest(shop.form(shop.sell(), text=text, id="<b>"), options=())
    assert not result.page.xpath("//script | //link | //*[@src] | //*[@href and not(starts-with(@href, '#'))]")
    assert "<script>alert(1)</script>" in words(result.page) and "Form <b>" in words(result.page)
    assert "url(" not in result.page.find(".//style").text and "\x1b" not in result.out


def test_a_request_with_no_date_is_refused_and_the_rest_still_count(backtest, shop):
    order = shop.sell()
    undated = b"".join(line for line in shop.mail(order.email, "Broke.").splitlines(True) if b"Date:" not in line)
    result = backtest(shop.form(order, received_at=None), undated, shop.form(order, received_at=ARRIVED.isoformat()))
    assert (result.status, len(result.lines)) == (1, 1)
    assert "no received_at" in result.err and "no readable Date" in result.err
    assert "2 inputs could not be read" in words(result.page)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (("--orders", "gone.csv"), "gone.csv can't be read"),
        (("--html", "orders.csv"), "is one of the input files"),
        (("--html", "nowhere/page.html"), "can't be written"),
        (("gone.mbox",), "There is no file or folder gone.mbox"),
    ],
)
def test_a_wrong_call_names_its_cause(backtest, shop, options, cause):
    result = backtest(shop.form(shop.sell()), options=options)
    assert (result.status, cause in result.err) == (2, True)


def test_with_no_request_to_go_by_the_page_says_so(backtest, shop):
    shop.sell()
    result = backtest()
    assert (result.status, result.out, "nothing to compare" in words(result.page)) == (1, "", True)
