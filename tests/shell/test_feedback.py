import pytest

from evals.peers.models import reading

WORDS = "The glaze is a different shade from the picture."


@pytest.fixture
def correct(shop, model):
    def correct(desk, words, clause):
        case = desk.submit("refund", shop.mail(shop.sell().email, words, verified=False))
        desk.answer(case.id, clause=clause)
        return desk.approve(case.id, by="ann")

    return correct


def change(desk, method, *args):
    with desk._db.write() as tx:
        return getattr(tx.examples, method)(*args)


def test_a_correction_reaches_the_judge_only_once_published_and_never_another_reply(shop, desk, model, correct):
    model.replies += [reading()] * 5
    corrected = correct(desk, WORDS, "wrong_item")
    correct(desk, "It is in pieces.", "damaged_in_transit")
    (example,) = change(desk, "all")
    assert (example.text, example.label, example.case, example.by) == (WORDS, "wrong_item", corrected.id, "ann")

    def ask():
        case = desk.submit("refund", shop.mail(shop.sell().email, "A mug broke."))
        return WORDS in model.prompts[-1], desk.card(case.id).proposal.track.fingerprint, case

    before = ask()
    change(desk, "publish")
    live = ask()
    change(desk, "remove", example.id)
    after = ask()
    assert (before[0], live[0], after[0]) == (False, True, False)
    assert len({before[1], live[1], after[1]}) == 3
    assert WORDS not in str(desk.events(live[2].id)) + "".join(mail.get_content() for mail in shop.outbox())


def test_the_embedded_judge_learns_a_clause_from_a_correction(shop, correct):
    shop.config["refund"]["clauses"]["rule_7"] = {"text": "See the handbook."}
    shop.configure()
    with shop.open() as desk:

        def first_choice():
            return desk.submit(
                "refund", shop.mail(shop.sell().email, "The parcel smelled of smoke when it arrived.")
            ).suggestions[0]

        assert first_choice() != "rule_7"
        correct(desk, "When the parcel arrived, it smelled of smoke.", "rule_7")
        change(desk, "publish")
        assert first_choice() == "rule_7"
