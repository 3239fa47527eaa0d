from datetime import timedelta

import psycopg
import pytest

from evals.peers.models import an_ask, reading
from membrane import DecisionError
from membrane.operations.retention import forget, prune

ADA, WORDS = "ada@example.com", "Grandmother's heirloom"


def stored(shop):
    """Every byte that the home keeps, apart from the shop's own export."""
    files = [path for path in shop.folder.rglob("*") if path.is_file() and path.name != "orders.csv"]
    data = b"".join(path.read_bytes() for path in files)
    if url := shop.environ.get("MEMBRANE_DATABASE_URL"):
        with psycopg.connect(url) as db:
            for (table,) in db.execute("SELECT tablename FROM pg_tables WHERE schemaname = 'public'").fetchall():
                data += repr(db.execute(f"SELECT * FROM {table}").fetchall()).encode()
    return data


def test_forgetting_leaves_no_word_or_address_and_still_stops_a_second_payment(shop, stripe, model):
    shop.use_stripe(stripe)
    order, other = shop.sell(ADA), shop.sell()
    mail = shop.mail(ADA, f"{WORDS} broke.", subject=WORDS, id=f"1-{ADA}", verified=False)
    model.replies.append(reading(an_ask(sentences=[1, 2])))
    with shop.open(model=model) as desk:
        kept = desk.submit("refund", shop.form(other))
        case = desk.submit("refund", mail)
        with pytest.raises(DecisionError, match="First settle or dismiss"):
            forget(desk._services, ADA)
        desk.edit(case.id, clause="wrong_item", items={"MUG": 2}, reply=f"Sorry about {WORDS}.")
        desk.approve(case.id)
        desk.graph("refund").invoke({"case": case.id}, {"configurable": {"thread_id": "a notebook's"}})
        assert b"heirloom" in stored(shop)

        assert forget(desk._services, ADA) == 1
        assert b"heirloom" not in stored(shop) and ADA.encode() not in stored(shop)
        assert desk.card(kept.id).requests[0].sender == other.email

        assert desk.submit("refund", mail).id == case.id
        shop.export()
        assert desk.submit("refund", shop.form(order, items=[{"sku": "MUG"}])).reason == "units_taken"
        assert stripe.refunded(order.payment) == [2000]

        stripe.settle(order.payment, "failed")
        shop.later += timedelta(days=1)
        desk.sweep()
        assert desk.case(case.id).reason == "refund_failed"


def test_pruning_drops_only_old_closed_cases_checkpoints(shop, desk):
    forms = [shop.form(shop.sell(), reason=reason) for reason in ("customer_damage", "not_received")]
    cases = [desk.submit("refund", form) for form in forms]
    assert prune(desk._services, days=30) == 0
    shop.later += timedelta(days=31)
    assert [prune(desk._services, days=30) for _ in range(2)] == [1, 0]
    threads = [desk.graph("refund").get_state({"configurable": {"thread_id": case.id}}).values for case in cases]
    assert [bool(thread) for thread in threads] == [False, True]
    assert desk.submit("refund", forms[0]) == cases[0] and len(shop.outbox()) == 1
