from evals.peers.models import ScriptedOpenAI, an_ask, reading


def test_a_mail_is_judged_approved_in_another_process_refunded_and_answered(shop, localstripe, smtp):
    shop.use_stripe(localstripe)
    shop.use_smtp(smtp)
    order = shop.sell()
    with ScriptedOpenAI() as openai:
        openai.reply(reading(an_ask(sentences=[1, 2])))
        shop.environ |= {"MEMBRANE_MODEL": "m", "OPENAI_API_KEY": "unused", "OPENAI_BASE_URL": f"{openai.url}/v1"}
        mail = shop.mail(order.email, "One mug came in pieces.", subject=f"Order {order.number}", id="m@example.com")
        with shop.open(autonomy="review") as desk:
            case = desk.submit("refund", mail)
    assert (case.status, localstripe.refunded(order.payment), smtp.mails) == ("needs_approval", [], [])

    (approved,) = shop.command("inbox", "approve", case.id, "--by", "ann")

    assert (approved["status"], localstripe.refunded(order.payment)) == ("refunded", [1000])
    (reply,) = smtp.mails
    assert (reply["To"], reply["In-Reply-To"], reply["Auto-Submitted"]) == (
        order.email,
        "<m@example.com>",
        "auto-replied",
    )
    assert "We have refunded 10.00 USD" in reply.get_content()
