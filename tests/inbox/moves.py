"""What a reviewer does on a card, in a browser."""

from playwright.sync_api import expect

expect.set_options(timeout=15_000)


def way(page, name):
    page.get_by_role("group", name="What to do").get_by_role("button", name=name).click()
    expect(page.get_by_role("button", name=name, pressed=True)).to_be_visible()


def grant(page, label):
    """Presses the main button once it reads `label`. Returns the letters that stood open beside it."""
    expect(page.locator("#outcome .primary")).to_have_text(label)
    expect(page.locator("#outcome .primary")).to_be_enabled()
    shown = [tidy(text) for text in page.locator("#outcome .letter[open] .words").all_inner_texts()]
    with page.expect_navigation():
        page.locator("#outcome .primary").click()
    return shown


def tidy(text):
    return " ".join(text.split())
