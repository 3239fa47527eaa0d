from datetime import timedelta
from decimal import Decimal

from langchain_core.messages import AIMessage

from evals.peers.models import an_ask, reading
from membrane.reports.metrics import measure


def said(**changes):
    call = {"name": "Reading", "args": reading(an_ask(**changes)), "id": "1"}
    return AIMessage(
        "", tool_calls=[call], usage_metadata={"input_tokens": 300, "output_tokens": 50, "total_tokens": 350}
    )


def test_each_rate_is_counted_with_its_denominator(shop, stripe, model):
    shop.use_stripe(stripe)
    shop.configure(models={"prices": {"ScriptedModel": {"input": 1, "output": 10}}})
    orders = [shop.sell() for _ in range(4)]
    model.replies += [said(), said(sentences=[]), said(confidence="low")]
    with shop.open(model=model) as desk:
        for order in orders[:3]:
            desk.submit("refund", shop.mail(order.email, "It broke."))
        stripe.fail_next_refund(400, work=False)
        desk.submit("refund", shop.form(orders[3]))
        desk.submit("refund", shop.mail("away@example.com", "Away.", Auto_Submitted="auto-replied"))
        shop.later += timedelta(hours=5)
        with desk._db.read() as tx:
            found = measure(tx, desk._services.settings, days=30)
            unpriced = measure(
                tx,
                desk._services.settings.model_copy(update={"models": type(desk._services.settings.models)()}),
                days=30,
            )
    assert list(map(str, found.rates().values())) == [
        "25% (1 of 4)",
        "75% (3 of 4)",
        "33% (1 of 3)",
        "33% (1 of 3)",
        "100% (3 of 3)",
    ]
    assert (str(found.tool_failures["stripe"]), found.queue_ages["4 to 24 h"]) == ("50% (1 of 2)", 3)
    assert found.steps == {11: 1}
    assert (found.cost, unpriced.for_each_completed) == (Decimal("0.0024"), "1,050 tokens (1,050 over 1 cases)")
