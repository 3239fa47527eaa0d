from evals.peers import free_port
from evals.peers.models import ScriptedOpenAI, reading
from membrane.home import Home
from membrane.operations.doctor import examine


def findings(shop):
    return list(examine(Home.open(shop.folder, {}), shop.environ, None))


def test_a_sound_home_passes_and_is_left_as_it_was(shop, stripe, smtp, dovecot):
    shop.configure(shop={"email": "support@example.com"})
    shop.use_stripe(stripe)
    shop.use_smtp(smtp)
    dovecot.serve(shop)
    order = shop.sell()
    files = sorted(shop.folder.iterdir())
    with ScriptedOpenAI() as openai:
        openai.reply(reading())
        openai.call("read_order", number="1001")
        shop.environ |= {"MEMBRANE_MODEL": "m", "OPENAI_API_KEY": "unused", "OPENAI_BASE_URL": openai.url}
        first = findings(shop)
    assert [finding.state for finding in first] == ["ok"] * 12
    assert (sorted(shop.folder.iterdir()), smtp.mails, stripe.refunded(order.payment)) == (files, [], [])
    del shop.environ["MEMBRANE_MODEL"]
    assert "creates" in first[2].text and findings(shop)[2] == first[2]


def test_each_broken_part_is_named_with_its_remedy(small_shop, stripe):
    closed = free_port()
    small_shop.use_stripe(stripe)
    small_shop.configure(smtp={"host": "127.0.0.1", "port": closed}, imap={"host": "127.0.0.1", "username": "u"})
    small_shop.environ |= {"STRIPE_API_KEY": "sk_wrong", "MEMBRANE_MODEL": "m"}
    small_shop.environ["MEMBRANE_DATABASE_URL"] = f"postgresql://127.0.0.1:{closed}/shop"
    failed = {finding.part: finding.text for finding in findings(small_shop) if finding.state == "failed"}
    remedies = {"database": "MEMBRANE_DATABASE_URL", "orders": "orders.csv", "model": "OPENAI_API_KEY"}
    remedies |= {"mailbox": "MEMBRANE_IMAP_PASSWORD", "replies": "[smtp]", "payer": "STRIPE_API_KEY"}
    assert failed.keys() == remedies.keys()
    assert all(remedy in failed[part] for part, remedy in remedies.items())
    assert "sk_wrong" not in str(failed)


def test_it_warns_of_a_pause_and_of_orders_that_do_not_add_up(small_shop):
    small_shop.sell(Total="1.00")
    with small_shop.open() as desk:
        desk.pause(by="ann")
    pause, order = (finding.text for finding in findings(small_shop) if finding.state == "warning")
    assert "ann paused" in pause and "#1001: the total of 1.00 USD" in order


def test_a_damaged_file_of_checkpoints_is_named_with_its_remedy(small_shop):
    with small_shop.open() as desk:
        desk.submit("refund", small_shop.form(small_shop.sell()))
    (small_shop.folder / ".membrane/checkpoints.db").write_bytes(b"no database" * 100)
    (failed,) = [finding for finding in findings(small_shop) if finding.state == "failed"]
    assert "checkpoints.db" in failed.text and "delete it" in failed.text
