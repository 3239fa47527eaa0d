import pytest

from membrane.errors import Outage, Parked
from membrane.policy.refund import pricing
from membrane.tools.breaker import Breaker


def test_one_cases_exception_leaves_it_with_a_person_and_the_next_runs(shop, desk, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(pricing, "share", lambda *_: 1 / 0)
        broken = desk.submit("refund", shop.form(shop.sell()))
    assert (broken.status, "ZeroDivisionError" in broken.detail) == ("needs_review", True)
    assert desk.submit("refund", shop.form(shop.sell())).status == "refund_pending"
    assert desk.retry(broken.id).status == "refund_pending"


def test_a_dead_provider_parks_cases_without_using_up_their_retries(small_shop, stripe):
    small_shop.use_stripe(stripe)
    small_shop.configure(sweep={"retries": 1})
    forms = [small_shop.form(small_shop.sell()) for _ in range(6)]
    stripe.down = True
    with small_shop.open() as desk:
        for form in forms:
            desk.submit("refund", form)
        assert {case.status for _ in range(3) for case in desk.sweep()} == {"running"}
    assert stripe.calls == 9  # Three cases tried three times each. Then the breaker opened.
    stripe.down = False
    with small_shop.open() as desk:
        assert [case.status for case in desk.sweep()] == ["refunded"] * 6


def test_an_open_breaker_tries_again_after_its_rest():
    now = [0]
    breaker = Breaker("It", clock=lambda: now[0])

    def down():
        raise Outage("down")

    for _ in range(3):
        with pytest.raises(Outage, match=r"^down$"):
            breaker.call(down)
    with pytest.raises(Parked):
        breaker.call(lambda: "up")
    now[0] = 30
    assert breaker.call(lambda: "up") == "up"
