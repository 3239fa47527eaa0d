import pytest

from membrane.intake.mail.history import own_words
from membrane.intake.mail.unread import _adds_to

ASK = "One mug came broken, please refund it."


@pytest.mark.parametrize(
    ("signature", "is_held"),
    [
        ("Ada Lovelace\n\nAlso, send a new one rather than the money.", True),
        ("Ada\nThe lid of the teapot is loose too", True),
        ("Ada\nNew address: 4 Elm Road, Leeds", True),
        ("Ada\nThe shards injured my son.", True),
        ("Ada Lovelace\nHead of Research and Development\n+44 20 7946 0000", False),
        ("Ada\n\nThis mail is confidential. If it is not for you, delete it at once.", False),
        ('Ada\n\n"The best way out is always through."', False),
    ],
)
def test_a_sentence_there_holds_the_mail_and_is_still_no_evidence(signature, is_held):
    own = own_words(f"{ASK}\n\n-- \n{signature}")
    assert (own.text, own.doubtful) == (ASK, is_held)


def test_one_new_sentence_in_another_version_of_a_long_body_counts():
    body = f"{ASK} It was packed well enough, and the rest of the order is lovely, so I will buy from you again."
    known = set(body.lower().replace(",", "").replace(".", "").split())
    assert not _adds_to(known, body) and _adds_to(known, f"{body} It injured my son.")
