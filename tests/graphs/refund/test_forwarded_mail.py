"""Mail that reaches us, or the customer, through somebody else's server."""

import email.policy
import textwrap

import pytest

from evals.peers.models import reading
from membrane import InputError

ADA = "ada@example.com"


@pytest.mark.parametrize(
    ("form", "headers"),
    [
        ("mailer@shopify.com", {}),
        ("support@shop.example", {}),
        ("noreply@shop.example", {"Auto_Submitted": "auto-generated"}),
        ("no-reply@crm.host.example", {"Precedence": "bulk"}),
        ("wordpress@shop.example", {}),
        ("post@named.example", {"List_Unsubscribe": "<mailto:stop@named.example>"}),
    ],
)
def test_a_contact_forms_mail_is_the_customers_unverified_request(small_shop, model, form, headers):
    small_shop.configure(mail={"form_senders": ["post@named.example"]})
    order = small_shop.sell(ADA)
    model.replies.append(reading())
    with small_shop.open(model=model) as desk:
        case = desk.submit("refund", small_shop.mail(form, "A mug broke.", Reply_To=f"Ada <{ADA}>", **headers))
        assert (case.order, case.reason) == (order.number, "unverified_sender")
        desk.approve(case.id)
        other = desk.submit("refund", small_shop.mail(form, f"Order {order.number}.", Reply_To="eve@example.net"))
    assert (other.reason, [mail["To"] for mail in small_shop.outbox()]) == ("other_customer", [ADA])


@pytest.mark.parametrize(
    ("sender", "headers"),
    [
        ("noreply@bank.example", {}),
        ("noreply@bank.example", {"Reply_To": "help@bank.example"}),
        ("noreply@news.example", {"Reply_To": ADA, "List_Id": "<news.example>"}),
        ("support@shop.example", {"Reply_To": ADA, "Auto_Submitted": "auto-replied"}),
        ("support@shop.example", {"Reply_To": ADA, "subject": "[Kiln]: New order #1001"}),
        ("wordpress@shop.example", {"Reply_To": ADA, "subject": "[Kiln]: You've got a new order: #1001"}),
        ("mailer@shopify.com", {"Reply_To": ADA, "subject": "[Kiln] Order #1001 placed by Ada Lovelace"}),
        ("mailer-daemon@shop.example", {"Reply_To": ADA}),
    ],
)
def test_other_automatic_mail_is_still_ignored(small_shop, sender, headers):
    small_shop.sell(ADA)
    with small_shop.open() as desk:
        assert desk.submit("refund", small_shop.mail(sender, "Hello.", **headers)).status == "ignored"


def test_a_persons_own_reply_to_does_not_make_them_somebody_else(small_shop):
    small_shop.sell(ADA)
    with small_shop.open() as desk:
        case = desk.submit("refund", small_shop.mail("eve@example.net", "Order 1001 broke.", Reply_To=ADA))
    assert case.reason == "other_customer"


def test_a_known_form_that_names_nobody_is_never_answered(small_shop):
    small_shop.sell()
    with small_shop.open() as desk, pytest.raises(InputError, match="Reply-To"):
        desk.submit("refund", small_shop.mail("mailer@shopify.com", "It broke."))


@pytest.mark.parametrize("kept", ["References", "Subject"])
def test_an_answer_finds_its_case_although_a_relay_replaced_our_message_id(shop, desk, kept):
    order, _ = shop.sell(ADA), shop.sell(ADA)
    case = desk.submit("refund", shop.form(order, order=None))
    (question,) = shop.outbox()
    subject = f"AW: {question['Subject']}" if kept == "Subject" else "Re: another subject"
    thread = {"References": f"{question['References']} <0100@relay.example>"} if kept == "References" else {}

    def answer(text, sender=ADA):
        return desk.submit("refund", shop.mail(sender, text, subject=subject, answers="0100@relay.example", **thread))

    assert answer(f"Order {order.number}", "eve@example.net").id != case.id
    assert answer(f"Order {order.number}").id == answer("Thanks!").id == case.id
    assert desk.case(case.id).status == "refund_pending"


def test_gmails_daily_limit_is_an_outage(small_shop, smtp):
    small_shop.use_smtp(smtp)
    smtp.refusal = "550 5.4.5 Daily user sending limit exceeded."
    with small_shop.open() as desk:
        assert desk.submit("refund", small_shop.form(small_shop.sell())).reason == "outage"
        smtp.refusal = None
        assert ([case.status for case in desk.sweep()], len(smtp.mails)) == (["refund_pending"], 1)


@pytest.mark.parametrize(
    ("text", "header", "status"),
    [
        ("Paczka nie dotarła.", {"Precedence": "bulk"}, "needs_review"),
        ("I was charged twice.", {"List_Unsubscribe": "<mailto:off@relay.example>"}, "needs_review"),
        ("Our spring range is here. Unsubscribe at any time.", {"Precedence": "bulk"}, "ignored"),
        (
            "New glazes! Questions? Have you seen them? Why am I receiving this? Manage my preferences.",
            {"Precedence": "bulk"},
            "ignored",
        ),
        ("We have received only one of the two mugs.", {"Auto_Submitted": "auto-replied"}, "needs_review"),
        ("We have received your message.", {"Auto_Submitted": "auto-replied"}, "ignored"),
    ],
)
def test_a_header_counts_only_if_the_words_agree(small_shop, text, header, status):
    small_shop.sell()
    with small_shop.open() as desk:
        sender = "offers@elsewhere.example" if "Precedence" in header else "ada@elsewhere.example"
        case = desk.submit("support", small_shop.mail(sender, text, **header))
    assert (case.status, small_shop.outbox()) == (status, [])


@pytest.mark.parametrize("graph", ["refund", "support"])
@pytest.mark.parametrize("website", ["noreply@formhost.example", "wordpress@shop.example"])
def test_no_question_is_proposed_to_an_address_that_nobody_reads(small_shop, graph, website):
    small_shop.sell(ADA)
    mail = small_shop.mail(website, "Email: jo@work.example\nMessage: My teapot is broken.", subject="New submission")
    with small_shop.open() as desk:
        case = desk.submit(graph, mail)
        assert (case.status, desk.card(case.id).proposal) == ("needs_review", None)
    assert small_shop.outbox() == []


OUTLOOK = "From: My shop <support@shop.example>\nSent: Monday, March 9, 2026 10:00 AM\nTo: Ada\nSubject: Re: Mug\n\n"
GMAIL = "On Mon, 9 Mar 2026 at 10:00, My shop <\nsupport@shop.example> wrote:\n\n"


@pytest.mark.parametrize("remark", ["", "That card is closed."])
@pytest.mark.parametrize(("header", "mark"), [(OUTLOOK, ""), (GMAIL, "> ")])
def test_thanks_above_a_remark_in_our_own_mail_are_more_than_thanks(small_shop, header, mark, remark):
    order = small_shop.sell(ADA)
    with small_shop.open() as desk:
        case, ours = desk.submit("refund", small_shop.form(order)), small_shop.outbox()[-1]
        history = "".join(f"{mark}{line}\n" for line in [*textwrap.wrap(ours.get_content(), 50), remark])
        reply = desk.submit("refund", small_shop.mail(ADA, f"Thanks\n\n{header}{history}", answers=ours["Message-ID"]))
    assert (reply.id == case.id, reply.status) == ((False, "needs_review") if remark else (True, "refund_pending"))


@pytest.mark.parametrize(
    ("sender", "text", "headers"),
    [
        (ADA, "I am away until Monday. Leave it with the neighbour.", {"subject": "Out of office: Order 1001"}),
        (
            ADA,
            "Away until Monday. I was charged twice.",
            {"subject": "Auto-reply: Hi", "Auto_Submitted": "auto-replied"},
        ),
        ("support@shop.example", f"From: {ADA}\n\nA mug came broken.", {"to": "owner@mail.example", "subject": "Mug"}),
        (ADA, "Away. Send it to my office instead.", {"subject": "Auto-reply: Hi", "Auto_Submitted": "auto-replied"}),
        (
            "ann@work.example",
            "It has still not arrived.\nUnsubscribe here.",
            {"List_Unsubscribe": "<mailto:a@b.example>"},
        ),
        ("wordpress@shop.example", "Note: cancel this one.", {"subject": "[Kiln]: New order #1001", "Reply_To": ADA}),
        (ADA, "Away until May. The mug had a chip in it.", {"subject": "Auto-reply: Hi", "X_Autoreply": "yes"}),
        (ADA, "Away until May.", {"subject": "Auto-reply: A mug came broken", "X_Autoreply": "yes"}),
        ("noreply@host.example", "Kubek dotarł rozbity. Proszę o zwrot.", {"subject": "Reklamacja"}),
        ("no-reply@mart.example", "In pieces. Unsubscribe.", {"subject": "Ann sent you a message", "List_Id": "<a.b>"}),
        (
            "ann@lee.example",
            "Only one mug in the box.\nUnsubscribe here.",
            {"List_Unsubscribe": "<mailto:a@b.example>"},
        ),
        (ADA, "Away until May. Hold the delivery until then.", {"subject": "Out of office", "X_Autoreply": "yes"}),
        ("no-reply@pay.example", "A buyer has opened a case.", {"Auto_Submitted": "auto-generated"}),
    ],
)
def test_what_only_looks_like_a_notice_reaches_a_person(small_shop, sender, text, headers):
    small_shop.sell(ADA)
    with small_shop.open() as desk:
        assert desk.submit("refund", small_shop.mail(sender, text, **headers)).id == desk.inbox()[0].id


@pytest.mark.parametrize(("name", "status"), [("scan.pdf", "needs_approval"), ("Invoice-7.pdf", "refund_pending")])
def test_a_file_that_may_be_a_letter_holds_its_mail(small_shop, model, name, status):
    small_shop.sell(ADA)
    mail = email.message_from_bytes(small_shop.mail(ADA, "A mug broke."), policy=email.policy.default)
    mail.add_attachment(b"%PDF-1.4", "application", "pdf", filename=name)
    model.replies.append(reading())
    with small_shop.open(model=model) as desk:
        assert desk.submit("refund", mail.as_bytes()).status == status
