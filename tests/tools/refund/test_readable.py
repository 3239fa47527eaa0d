import pytest

from membrane.tools.refund.readable import readable

ROWS = "Sizes – Size: M; Chest: 96–101 cm.\n\nSizes – Size: L."


@pytest.mark.parametrize(
    ("page", "text"),
    [
        ("## Sizes\n| Size | Chest |\n| --- | --- |\n| **M** | 96–101 cm |\n| L | |", f"Sizes\n\n{ROWS}"),
        ("Size | Chest\n\nM | 96 cm", "Size: M; Chest: 96 cm."),
        (
            "- See [our *guide*](https://shop.example/g) or [this](/faq).",
            "See our guide (https://shop.example/g) or this.",
        ),
        ("Wash at 30°\nand dry flat: 2 * 3 < 7.", "Wash at 30° and dry flat: 2 * 3 < 7."),
    ],
)
def test_a_page_is_quoted_as_plain_sentences(page, text):
    assert readable(page) == text
