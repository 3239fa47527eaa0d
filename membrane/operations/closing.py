"""Closing a month: its books, how they differ from the providers' own lists, and what was sold in it."""

import re
import time
from collections import Counter
from collections.abc import Iterator
from datetime import UTC, date, datetime, timedelta
from functools import lru_cache
from zoneinfo import ZoneInfo

from membrane.bootstrap import Services
from membrane.checkpoints.refund.books import bookings_between
from membrane.errors import ConfigError, InputError, Outage
from membrane.policy.gaps import has_given
from membrane.policy.refund.history import PAYOUT_LIST, name_of
from membrane.reports.refund.month import Goods, Month
from membrane.state.refund.books import Booking
from membrane.state.refund.order import Order
from membrane.tools.refund import connect
from membrane.tools.refund.payers import CLOCKS_DIFFER, Made, Payer

_SALES_KEPT = 600  # Seconds. It takes every order of the month to count them.


def read_month(services: Services, named: str | None) -> Month:
    """`named` is like 2026-12. With none, it is this month."""
    zone = services.settings.shop.timezone
    first = _first_day(named) if named else services.db.now().astimezone(zone).date().replace(day=1)
    with services.db.read() as tx:
        return Month(first_day=first, zone=zone, bookings=list(bookings_between(tx, *_span(first, zone))))


def differences(services: Services, month: Month) -> Iterator[str]:
    """Each thing that a provider shows and the books don't, or the other way round."""
    start, end = _span(month.first_day, month.zone)
    with services.db.read() as tx:
        lost = [line for line in tx.lost.all() if line.money and has_given(line) and start <= line.at < end]
        lost = [line for line in lost if not tx.lost.is_in_the_ledger(line)]
    for line in lost:
        yield f"The database has lost this, so the report lacks it: {line}."
    paid = [each for each in month.bookings if each.book == "refunds" and each.listed_by]
    try:
        providers = [payer for payer in connect.payers(services.connectors) if payer.name != PAYOUT_LIST]
    except ConfigError as error:
        yield f"No provider could be asked. {error}"
        return
    for name in sorted({each.listed_by for each in paid} - {each.name for each in providers}):
        yield f"{name_of(name)} is no longer set up, so its refunds are not checked."
    for provider in providers:
        try:
            yield from _against(
                services, provider, [each for each in paid if each.listed_by == provider.name], start, end
            )
        except Outage as error:
            yield f"{name_of(provider.name)} could not be asked, so its refunds are not checked. {error}"


def checked_against(services: Services) -> list[str]:
    return [name_of(name) for name in ("stripe", "shopify", "woocommerce") if getattr(services.settings, name)]


def units_sold(services: Services, month: Month) -> Counter[Goods] | None:
    """In the paid orders that were placed in that month. None if the source can't be asked for them."""
    counted = services.connectors.once("units sold", lambda: lru_cache(12)(lambda span, _: _sold(services, *span)))
    try:
        found: Counter[Goods] | None = counted(_span(month.first_day, month.zone), time.monotonic() // _SALES_KEPT)
    except (ConfigError, Outage):
        return None
    return found


def _against(services: Services, provider: Payer, paid: list[Booking], start: datetime, end: datetime) -> Iterator[str]:
    name, zone = name_of(provider.name), services.settings.shop.timezone
    listed = provider.made_since(min([start, *(each.begun_at for each in paid)]) - CLOCKS_DIFFER, by_anybody=True)
    by_marker = {each.effect: each for each in listed}
    for booking in paid:
        what = f"{booking.money} for order {booking.order}, in case {booking.case}"
        if not (theirs := by_marker.get(booking.marker)):
            yield f"{name} does not show the refund of {what}."
        elif theirs.money != booking.money:
            yield f"{name} shows {theirs.money} for the refund of {what}."
    booked = {each.marker for each in paid}
    for made in (each for each in listed if start <= each.at < end and each.effect not in booked):
        whose = f"{'payment' if provider.name == 'stripe' else 'order'} {made.order}"
        what = f"{made.money} for {whose} on {made.at.astimezone(zone):%Y-%m-%d} ({made.reference})"
        yield f"{name} shows a refund of {what}, {_whose(services, made)}."


def _whose(services: Services, made: Made) -> str:
    if not made.effect:
        return "which was not made by this desk"
    with services.db.read() as tx:
        effect = tx.ledger.get(made.effect)
    if effect and effect.state == "succeeded":
        return f"which case {effect.case} had confirmed only after this month"
    return (
        f"which case {effect.case} has as {effect.state}" if effect else "which this desk has not booked in this month"
    )


def _sold(services: Services, start: datetime, end: datetime) -> Counter[Goods] | None:
    home, source = services.connectors, connect.source_name(services.connectors)
    if source == "woocommerce":
        from membrane.tools.refund.woocommerce.orders import sold_between

        return sold_between(connect.woocommerce(home), start, end)
    if not source.startswith("file:"):
        return None
    from membrane.tools.refund.exports import read_export

    sold = Counter[Goods]()
    for order in read_export(
        home.folder / source.removeprefix("file:"), home.settings.orders, home.settings.shop.timezone
    ):
        at = isinstance(order, Order) and order.paid and (order.placed_at or order.fulfilled_at)
        for line in order.lines if at and isinstance(order, Order) and start <= at < end else ():
            sold[line.sku, line.name] += line.quantity
    return sold


def _first_day(named: str) -> date:
    found = re.fullmatch(r"(20[0-9]{2})[-/.](0?[1-9]|1[0-2])", named.strip())
    if not found:
        raise InputError(f"{named!r:.40} is no month. Write it like 2026-12.")
    return date(int(found[1]), int(found[2]), 1)


def _span(first: date, zone: ZoneInfo) -> tuple[datetime, datetime]:
    after = (first + timedelta(days=31)).replace(day=1)
    start, end = (datetime(day.year, day.month, 1, tzinfo=zone).astimezone(UTC) for day in (first, after))
    return start, end
