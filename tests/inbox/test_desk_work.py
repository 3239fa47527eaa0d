"""Search, batches, payouts and examples, without a browser."""

import re

import pytest

from evals.peers.models import an_ask, reading
from tests.inbox.test_pages import listed


def test_search_finds_later_mails_amounts_notes_and_accents_in_any_tab_but_no_key(shop, desk, model, visit, submit):
    model.replies += [reading(an_ask(confidence="low"))] * 2
    order, paid, ann = shop.sell(), submit(reason="wrong_item", text="Für Müller, café crème."), visit()
    case = desk.submit("refund", shop.mail(order.email, "It broke.", id="first@example.com"))
    assert listed(ann, "/?q=zeppelin") == []
    desk.submit("refund", shop.mail(order.email, "It was the zeppelin mug.", answers="first@example.com"))
    ann.decide(case, "note", memo="Rang Øystein.")
    for words, found in [("ZEPP", [case]), ("øystein", [case]), ("muller cafe", [paid]), ("55,00", [paid])]:
        assert listed(ann, f"/?view=returns&q={words}") == [each.id for each in found], words
    for words in ("clause", "suggestions", "sku", '"', "*", "a'b:*|", "NEAR(a b)"):
        assert listed(ann, f"/?q={words}") == [], words


def test_cards_that_wait_for_other_reasons_are_not_alike(shop, desk, model, visit):
    unreceived = reading(an_ask(clause="not_received"))
    model.replies += [unreceived] * 3
    for verified in (True, True, False):
        desk.submit("refund", shop.mail(shop.sell().email, "Nothing came.", verified=verified))
    page = visit().get("/").text
    one, two, forged = re.findall(r'data-like="(\w+)"', page)
    assert one == two != forged and "verified" in page


def test_finance_exports_what_it_saw_and_marks_it_paid(shop, desk, visit, submit):
    first, second, ann = submit(reason="wrong_item"), submit(reason="wrong_item"), visit("fin", "reviewer")
    form, late = ann.fields("/payouts"), submit(reason="wrong_item")
    for _ in range(2):
        ann.post("/payouts/export", data=form)
    assert {row.case: row.batch for row in desk.payouts()} == {first.id: 1, second.id: 1, late.id: None}
    file, again = (ann.post("/payouts/1/file", data=form).text for _ in range(2))
    assert (file.count("55.00"), "reprint" in file.lower(), "reprint" in again.lower()) == (2, False, True)
    ann.post("/payouts/1/failed", data=form | {"row": desk.payouts(batch=1)[1].effect})
    ann.post("/payouts/1/paid", data=form)
    assert [desk.case(c.id).status for c in (first, second, late)] == ["refunded", "needs_review", "refund_pending"]


def test_publish_takes_only_the_examples_that_were_on_the_page(shop, desk, model, visit):
    def corrected(*texts):
        order = shop.sell()
        for n, text in enumerate(texts):
            model.replies.append(reading(an_ask(sentences=[*range(1, n + 2)], confidence="low")))
            thread = {"answers" if n else "id": f"{order.number[1:]}@example.com"}
            case = desk.submit("refund", shop.mail(order.email, text, **thread))
        desk.approve(desk.answer(case.id, clause="wrong_item").id)

    corrected("The mug is off.", "I mean that it is blue.")
    form = (ann := visit()).fields("/examples")
    corrected("Unseen words.")
    ann.post("/examples/publish", data=form)
    page = ann.get("/examples").text
    assert (page.count("live since"), page.count("not published"), "that it is blue" in page) == (1, 1, True)


@pytest.mark.parametrize("shop", ["sqlite"], indirect=True)
def test_a_verdict_counts_once_however_often_its_case_is_tried_again(shop, desk, model, visit):
    model.replies.append(reading(an_ask(confidence="low")))
    case = desk.submit("refund", shop.mail(shop.sell().email, "It broke."))
    for _ in range(2):
        desk.retry(case.id)
    assert "1 of 1" in visit().get("/dashboard").text and "3 of 3" not in visit().get("/dashboard").text


@pytest.mark.parametrize("shop", ["sqlite"], indirect=True)
def test_a_colleagues_case_is_not_the_next_one_and_a_closed_case_can_be_reopened(desk, visit, submit):
    first, second, third = submit(), submit(), submit()
    ann = visit()
    visit("bob").decide(second, "take")
    assert third.id in ann.decide(first, "dismiss").headers["location"]
    ann.decide(first, "reopen")
    assert first.id in [case.id for case in desk.inbox()]
