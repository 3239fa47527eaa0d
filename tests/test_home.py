import pytest

from membrane import ConfigError

SHOP = '[shop]\nname = "A"\nemail = "a@shop.example"\n'


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("membrane.toml", f'autonmy = "auto"\n{SHOP}', "Unknown key autonmy. Did you mean autonomy?"),
        ("membrane.toml", f'{SHOP}[refund.clauses.x]\ntext = "t"\nwindow = 3', "mean refund.clauses.x.window_days"),
        ("membrane.toml", f"{SHOP}[stripe]\napi_bas = 1", "Did you mean stripe.api_base"),
        ("membrane.toml", f'{SHOP}timezone = "Mars/Base"', "shop.timezone"),
        ("membrane.toml", f"{SHOP}[refund]\nauto_limit = {{ JPY = 1.5 }}", "0 decimals of JPY"),
        ("membrane.toml", '[orders]\nfile = "orders.csv"', r"\[shop\] is missing"),
        ("membrane.toml", "autonomy = auto", "not valid TOML.*line 1"),
        ("replies.toml", 'ask_order = "Is it $order?"', r"ask_order must be text that uses only \$shop"),
        ("replies.toml", 'letter = "Hello"', r"must hold \$body"),
        ("replies.toml", 'hello = "Hello"', "there is no reply 'hello'"),
        ("examples.toml", 'wrong_item = "one"', "wrong_item must be a list"),
    ],
)
def test_a_mistake_in_the_home_is_named(small_shop, name, text, message):
    small_shop.sell()
    (small_shop.folder / name).write_text(text)
    with pytest.raises(ConfigError, match=message), small_shop.open() as desk:
        desk.prepare("refund")


def test_a_service_that_is_named_needs_its_key(small_shop):
    small_shop.configure(stripe={})
    with pytest.raises(ConfigError, match="STRIPE_API_KEY"), small_shop.open() as desk:
        desk.prepare("refund")
