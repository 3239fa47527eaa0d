from datetime import date
from typing import get_args

import pytest
from babel.dates import format_date
from babel.numbers import format_currency

from membrane.locales import LOCALES
from membrane.state.money import Money
from membrane.state.refund.rules import Language


@pytest.mark.parametrize("language", get_args(Language))
def test_euros_and_dates_are_written_as_babel_writes_them(language):
    locale = LOCALES[language]
    for minor in (5, 1050, 123_456_700):
        amount = Money(minor=minor, currency="EUR").amount
        assert locale.money(amount, "EUR") == format_currency(amount, "EUR", locale=language)
    for day in (date(2026, month, day) for month in range(1, 13) for day in (1, 8, 28)):
        assert locale.long_date(day) == format_date(day, "long", locale=language)


@pytest.mark.parametrize(("currency", "written"), [("USD", "12,34 US$"), ("JPY", "1.234 ¥"), ("KWD", "1,234 KWD")])
def test_another_currency_keeps_its_decimals_and_says_which_it_is(currency, written):
    assert LOCALES["de"].money(Money(minor=1234, currency=currency).amount, currency) == written.replace(" ", "\xa0")
