"""How the desk's languages write amounts and dates. Babel knows that too, but is a fifth of a light install."""

from dataclasses import dataclass
from datetime import date
from decimal import Decimal

# Any other currency is written as its code.
_SIGNS = {"EUR": "€", "GBP": "£", "JPY": "¥", "CNY": "CN¥", "INR": "₹", "KRW": "₩", "ILS": "₪", "PHP": "₱", "VND": "₫"}
_SIGNS |= {"USD": "US$", "AUD": "A$", "CAD": "CA$", "NZD": "NZ$", "HKD": "HK$", "TWD": "NT$", "MXN": "MX$", "BRL": "R$"}


def sign_of(currency: str) -> str:
    return _SIGNS.get(currency, currency)


@dataclass(frozen=True, kw_only=True)
class Locale:
    name: str  # Of the language, in itself.
    months: str
    language_names: str  # Of each of the `LOCALES`, in their order.
    date_pattern: str = "{day} {month} {year}"
    money_pattern: str = "{number}\xa0{sign}"
    group_mark: str = "."
    decimal_mark: str = ","

    @property
    def languages(self) -> dict[str, str]:
        return dict(zip(LOCALES, self.language_names.split(), strict=True))

    def long_date(self, day: date) -> str:
        return self.date_pattern.format(day=day.day, month=self.months.split()[day.month - 1], year=day.year)

    def money(self, amount: Decimal, currency: str) -> str:
        """With all the decimals that the amount has."""
        number = f"{amount:,f}".translate({ord(","): self.group_mark, ord("."): self.decimal_mark})
        return self.money_pattern.format(number=number, sign=sign_of(currency))


LOCALES = {
    "en": Locale(
        name="English",
        language_names="English German French Spanish Italian Dutch",
        months="January February March April May June July August September October November December",
        date_pattern="{month} {day}, {year}",
        money_pattern="{sign}{number}",
        group_mark=",",
        decimal_mark=".",
    ),
    "de": Locale(
        name="Deutsch",
        language_names="Englisch Deutsch Französisch Spanisch Italienisch Niederländisch",
        months="Januar Februar März April Mai Juni Juli August September Oktober November Dezember",
        date_pattern="{day}. {month} {year}",
    ),
    "fr": Locale(
        name="français",
        language_names="anglais allemand français espagnol italien néerlandais",
        months="janvier février mars avril mai juin juillet août septembre octobre novembre décembre",
        group_mark="\u202f",
    ),
    "es": Locale(
        name="español",
        language_names="inglés alemán francés español italiano neerlandés",
        months="enero febrero marzo abril mayo junio julio agosto septiembre octubre noviembre diciembre",
        date_pattern="{day} de {month} de {year}",
    ),
    "it": Locale(
        name="italiano",
        language_names="inglese tedesco francese spagnolo italiano olandese",
        months="gennaio febbraio marzo aprile maggio giugno luglio agosto settembre ottobre novembre dicembre",
    ),
    "nl": Locale(
        name="Nederlands",
        language_names="Engels Duits Frans Spaans Italiaans Nederlands",
        months="januari februari maart april mei juni juli augustus september oktober november december",
        money_pattern="{sign}\xa0{number}",
    ),
}
