"""Each question gives the settings that its answers come to, or nothing if it was left for later."""

import os
import re
import shlex
from contextlib import suppress
from pathlib import Path

import typer

from membrane.cli.output import say
from membrane.judges.providers import PROVIDERS, split
from membrane.settings import Settings
from membrane.state.base import Json

# The IMAP server, the SMTP server, and who says whether a sender is genuine.
_HOSTED = {
    "microsoft": ("outlook.office365.com", "smtp.office365.com", "microsoft365"),
    "google": ("imap.gmail.com", "smtp.gmail.com", "mx.google.com"),
}
earlier: dict[str, str] = {}  # What was typed for each question of this part, in case it is asked again.


def shop(settings: Settings) -> Json:
    named = {"name": _text("Its name")}
    named["email"] = _like(r"[^@\s]+@[^@\s]+\.\w+", "The address that customers write to", "help@shop.example")
    named["timezone"] = _text("Its time zone, such as Europe/Berlin", str(settings.shop.timezone))
    policy, was = settings.refund, next(iter(settings.refund.auto_limit), "USD")
    currency = _like("[A-Za-z]{3}", "Its currency", "EUR", was).upper()

    def in_its_currency(amounts: Json) -> Json:
        is_new = was in amounts and currency not in amounts
        return {was: None, currency: f"{amounts[was]:.0f}"} if is_new else {}

    kinds = ("auto_limit", "daily_limit", "customer_limit")
    limits: Json = {name: in_its_currency(getattr(policy, name)) for name in kinds}
    limits["remedy_limits"] = {name: in_its_currency(amounts) for name, amounts in policy.remedy_limits.items()}
    return {"shop": named, "refund": limits}


def return_address(settings: Settings) -> Json:
    question, known = "Where are goods returned to? (Enter leaves it for later)", settings.refund.return_address or ""
    address = typer.prompt(question, known, show_default=bool(known)).strip()
    return {"refund": {"return_address": address}} if address and address != known else {}


def orders(settings: Settings) -> Json:
    match one_of(
        "Are they read from an export file, or live from the store", "file", "shopify", "woocommerce", "later"
    ):
        case "file":
            file = path("The file, as CSV or Excel (Enter leaves it for later)")
            return {"orders": {"file": str(file)}, "shopify": None, "woocommerce": None} if file else {}
        case "shopify":
            say("This needs an app in your store. The manual's guide to Shopify says how to make one.")
            store = _text("The store, as in my-shop.myshopify.com").lower().removeprefix("https://").rstrip("/")
            client = _text("The app's client id")
            _secret("SHOPIFY_CLIENT_SECRET", "Its secret")
            shopify = {"store": store if "." in store else f"{store}.myshopify.com", "client_id": client}
            return {"shopify": shopify, "woocommerce": None, "orders": {"file": None}}
        case "woocommerce":
            say("This needs a key with the permission Read/Write, from WooCommerce > Settings > Advanced > REST API.")
            url = re.sub(
                r"/(wp-admin|wp-json)\b.*", "", _text("The shop's address, as in https://shop.example")
            ).rstrip("/")
            _secret("WOOCOMMERCE_CONSUMER_KEY", "The consumer key")
            _secret("WOOCOMMERCE_CONSUMER_SECRET", "Its secret")
            woocommerce = {"url": url if "://" in url else f"https://{url}"}
            return {"woocommerce": woocommerce, "shopify": None, "orders": {"file": None}}
    return {}


def mailbox(settings: Settings) -> Json:
    if (host := one_of("Who hosts it", "microsoft", "google", "other", "later")) == "later":
        return {}
    if host == "google":
        say("A Google Group has no mailbox. If the shop's address is one, give the user name of a member.")
    user = _text("Its user name", settings.shop.email)
    imap: Json = {"username": user, "graph": "support"}
    smtp: Json = {"username": user}
    if host == "other":
        imap |= {"host": _text("Its IMAP server"), "port": int(_like(r"\d+", "Its IMAP port", "993", "993"))}
        _secret("MEMBRANE_IMAP_PASSWORD", "The password")
        smtp |= {
            "host": _text("Its SMTP server", imap["host"]),
            "port": int(_like(r"\d+", "Its SMTP port", "587", "587")),
        }
        _secret("MEMBRANE_SMTP_PASSWORD", "The password (Enter takes the same)", os.environ["MEMBRANE_IMAP_PASSWORD"])
        return {"imap": imap, "smtp": smtp, "oauth": None}
    say(f"This needs an app that you register at {host.title()}. The manual's guide to mail says how.")
    oauth = {"provider": host, "client_id": _text("The app's client id")}
    if host == "google":
        _secret("MEMBRANE_OAUTH_CLIENT_SECRET", "Its secret")
    else:
        oauth["tenant"] = _text("Its directory (tenant) id")
        say("An admin must grant the app consent, and sending needs Authenticated SMTP on and security defaults off.")
        say("If the mailbox is shared, sign in as a member who has Full Access and Send As.")
    imap["host"], smtp["host"], receiver = _HOSTED[host]
    imap["port"] = smtp["port"] = None
    trusts = typer.confirm(
        f"Does customers' mail go straight to {host.title()}, with no filter service in front?", True
    )
    return {"imap": imap, "smtp": smtp, "oauth": oauth, "mail": {"trusted_receiver": receiver if trusts else None}}


def model(settings: Settings) -> Json:
    say("A model reads customers' mail: gpt-6-luna, anthropic:claude-haiku-5-5 or ollama:qwen3:8b, for example.")
    if not (name := _text("Its name (Enter leaves the reading to people)", "")):
        return {}
    keys = PROVIDERS[provider := split(name)[0]].keys
    say(f"That is a model of the provider {provider}.")
    if keys and not any(map(os.environ.get, keys)):
        _secret(keys[0], f"Your key at {provider}")
    return {"models": {"small": name}}


def payer(settings: Settings) -> Json:
    if settings.shopify:
        say("Shopify pays the refunds of its own orders.")
        return {"shopify": {}}
    if settings.woocommerce:
        say("WooCommerce pays a refund through its gateway. If that can't, it goes on a list for finance to pay.")
        return {"woocommerce": {}}
    if one_of("Do refunds go on a list for finance to pay, or through Stripe", "list", "stripe") == "list":
        return {}
    _secret("STRIPE_API_KEY", "Stripe's secret key")
    account = _text("If the key is a Connect platform's, the shop's account (else Enter)", "")
    return {"stripe": {"account": account} if account else {}}


def one_of(question: str, *choices: str) -> str:
    """The first is the default, and the start of a word will do."""
    while True:
        said = _text(asked := f"{question} ({', '.join(choices)})", choices[0]).lower()
        if len(meant := [choice for choice in choices if choice.startswith(said)]) == 1:
            return meant[0]
        del earlier[asked]
        say(f"Type one of: {', '.join(choices)}.")


def path(question: str) -> Path | None:
    while said := _text(question, ""):
        spellings = [said]
        with suppress(ValueError):  # A terminal quotes a file that is dropped on it.
            spellings += shlex.split(said)[:1]
        if found := next((each for each in map(os.path.expanduser, spellings) if os.access(each, os.F_OK)), None):
            return Path(found).absolute()
        say(f"There is no file or folder {said}.")
    return None


def _text(question: str, default: str | None = None) -> str:
    """Where Enter means "none", it goes on meaning that."""
    default = "" if default == "" else earlier.get(question, default)
    earlier[question] = str(typer.prompt(question, default, show_default=bool(default))).strip()
    return earlier[question]


def _like(pattern: str, question: str, example: str, default: str | None = None) -> str:
    while not re.fullmatch(pattern, said := _text(question, default)):
        del earlier[question]
        say(f"Type it like {example}.")
    return said


def _secret(variable: str, question: str, default: str | None = None) -> None:
    if os.environ.get(variable):
        say(f"{variable} is set, and will be used.")
    else:
        os.environ[variable] = typer.prompt(question, default, hide_input=True, show_default=False).strip()
