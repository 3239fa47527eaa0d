import pytest

REQUEST = "Please refund order 1042."
OUTLOOK = "From: Shop <help@shop.example>\nSent: Monday, 30 November 2026 10:15\nTo: Ada\n\nIt has shipped."


@pytest.mark.parametrize(
    "attribution",
    [
        "On Mon, Nov 30, 2026 at 10:15 AM Shop <\nhelp@shop.example> wrote:",
        "Am 30.11.2026 um 10:15 schrieb Shop:",
        "Shop <help@shop.example> schrieb am Mo., 30. Nov. 2026, 10:15:",
        "Le 30 nov. 2026 à 10:15, Shop a écrit\xa0:",
        "El lun, 30 nov 2026 a las 10:15, Shop (<help@shop.example>) escribió:",
        "пн, 30 нояб. 2026 г. в 10:15, Shop <help@shop.example>:",
        "2026年11月30日(月) 10:15 Shop <help@shop.example>:",
    ],
)
@pytest.mark.parametrize("layout", ["{own}\n{old}", "{old}\n{own}"])
def test_a_quote_goes_with_its_attribution(read, attribution, layout):
    request = read(body=layout.format(own=REQUEST, old=f"{attribution}\n\n> It has shipped."))
    assert (request.text, request.cut_short) == (REQUEST, False)
    assert "It has shipped." in request.full_text


@pytest.mark.parametrize(
    "rest",
    [
        OUTLOOK,
        f"-----Original Message-----\n{OUTLOOK}",
        "__________\nVon: Shop\nGesendet: Montag\nBetreff: Versand\n\nUnterwegs.",
        "On Monday, 30 November 2026 at 10:15, Shop <help@shop.example> wrote:\n\nIt has shipped.",
        "-- \nAda, who never asks for refunds",
        "--\nAda Lovelace\n+44 20 7946 0000",
        "Sent from my iPhone",
    ],
)
def test_unmarked_history_and_signatures_go(read, rest):
    request = read(body=f"{REQUEST}\n\n{rest}")
    assert (request.text, request.cut_short) == (REQUEST, False)


def test_inline_answers_are_all_kept(read):
    assert read(body="> Which order?\n1042\n> Why?\nIt leaks.").text == "1042\n\nIt leaks."


@pytest.mark.parametrize(
    "body",
    [
        f"Thanks,\n\n{REQUEST}",
        f"Hello\n--\n{REQUEST}",
        f"Hello\n-- \nAda\nP.S. {REQUEST}",
        f"Hello\n__________\n{REQUEST}",
        f"On 30 November at 10:15 the courier wrote:\nDelivered.\nIt wasn't. {REQUEST}",
        f"It was posted\nFrom: Leeds\nTo: York\n{REQUEST}",
        f"{REQUEST}\n>30 days have passed.",
        f"{REQUEST}\nSent from my office, the parcel should reach you soon.",
    ],
)
def test_the_request_itself_is_never_cut(read, body):
    assert read(body=body).text == body.replace(" \n", "\n")


def test_own_words_just_above_an_attribution_are_kept(read):
    body = "On 2 May it broke\nOn 1 May 2026 at 10:15, Shop <help@shop.example> wrote:\n> Shipped."
    assert read(body=body).text == "On 2 May it broke"


@pytest.mark.parametrize("above", ["", "Hello,", "You sent me this:", "My answers are below."])
def test_words_that_may_be_inside_unmarked_history_are_kept_for_a_person(read, above):
    request = read(body=f"{above}\n\n{OUTLOOK}\n{REQUEST}")
    assert request.text.endswith(REQUEST)
    assert request.cut_short


def test_a_mail_that_is_all_quote_has_no_evidence_and_needs_a_person(read):
    request = read(body=f"> {REQUEST}")
    assert (request.text, request.full_text, request.cut_short) == ("", f"> {REQUEST}", True)


@pytest.mark.parametrize("hint", ["I marked the rest below.", "More in red.", "Weiteres habe ich unten markiert."])
def test_a_hint_at_answers_inside_the_history_holds_the_mail(read, hint):
    assert read(body=f"{REQUEST} {hint}\n\n{OUTLOOK}").cut_short


@pytest.mark.parametrize("below", ["Oh, and the teapot is broken too.", "2 x Mug - the other is blue", ""])
def test_history_without_quote_marks_may_have_been_written_into(read, below):
    request = read(body=f"{REQUEST}\n\n{OUTLOOK}\n\n{below}")
    assert (request.text, request.quotes_unread) == (REQUEST, True)


@pytest.mark.parametrize(
    ("quoted", "is_unread"),
    [
        ("> 2 x Mug   <-- the other one is blue", True),
        ("> Your order is on its way. I ordered green.", True),
        ("> Which order?\n>\n> On Mon, 2 Mar 2026 at 09:00, Ada <ada@example.com> wrote:\n>> Cancel the pot.", True),
        ("> Your order is on its way. View my order at My shop.", False),
        ("> I tuoi prodotti sono in viaggio.", False),
    ],
)
def test_a_remark_in_the_shops_quoted_mail_is_the_customers(read, quoted, is_unread):
    attribution = "On Tue, 3 Mar 2026 at 10:00, My shop <support@shop.example> wrote:"
    assert read(body=f"{REQUEST}\n\n{attribution}\n{quoted}").quotes_unread is is_unread
