import re

import pytest

from membrane.reports.research.outline import outline_of
from tests.graphs.research.stages import BROKE, QUESTION, Stages, answer, objections

MARKUP = "<img src=x>"


@pytest.fixture
def model():
    draft = answer(("Boxes.", 1), (MARKUP, 1), open_questions=[MARKUP])
    return Stages(script={"write": [draft], "critique": [objections(2)], "revise": [draft]})


@pytest.fixture
def shop(small_shop):
    (small_shop.folder / "library").mkdir()
    (small_shop.folder / "library" / f"{MARKUP}.txt").write_text(BROKE)
    small_shop.configure(research={"sources": "library"})
    return small_shop


def test_a_card_shows_each_claim_with_its_quote_and_its_mark_as_text(desk, visit):
    case, visitor = desk.submit("research", {"text": QUESTION}), visit()
    page = visitor.get(f"/cases/{case.id}").text
    assert (page.count(f'<blockquote dir="auto">{BROKE}'), page.count(">unsupported<"), MARKUP in page) == (2, 1, False)
    visitor.decide(case, "approve")
    assert desk.case(case.id).status == "completed"


def test_with_no_model_a_card_shows_the_passages(shop, visit):
    with shop.open() as desk:
        case = desk.submit("research", {"text": QUESTION})
    page = visit().get(f"/cases/{case.id}").text
    assert ("Best passages" in page, f"<p>{BROKE}</p>" in page, MARKUP in page) == (True, True, False)


@pytest.mark.parametrize("result", [None, "text", {"text": "Done."}, {"claims": 3}, {"passages": ["a"], "text": ""}])
def test_any_other_result_is_no_outline(result):
    assert outline_of(result) is None


def test_a_citation_opens_its_source_at_the_quote(shop, desk, visit):
    (shop.folder / "library" / f"{MARKUP}.txt").write_text(f"Before it. {BROKE} After it.")
    case, visitor = desk.submit("research", {"text": QUESTION}), visit()
    link = re.search(r'href="(/cases/\w+/source/[^"]+)"', visitor.get(f"/cases/{case.id}").text)[1]
    assert f'Before it. <mark id="quote">{BROKE}</mark> After it.' in visitor.get(link).text
    assert visitor.get(f"/cases/{case.id}/source/9/0").status_code == 404
