"""When an order is due to leave and to arrive, and when it counts as lost, by the shop's promises."""

from collections.abc import Container
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from functools import cached_property
from typing import get_args
from zoneinfo import ZoneInfo

from membrane.policy.refund.clauses import is_in, is_like
from membrane.policy.refund.intangibles import is_a_gift_card
from membrane.state.refund.delivery import Delivery, Transit, Weekday
from membrane.state.refund.order import Line, Order

_UNPROMISED = 5  # Working days. With no promise, an order that has not left by then is overdue all the same.


def travels(line: Line, order: Order) -> bool:
    """Whether it goes in a parcel. Where the source doesn't say, a gift card with no tracking is taken not to."""
    return line.physical and not (is_a_gift_card(line) and not order.tracking.get(line.sku) and not order.shipping)


@dataclass(frozen=True, kw_only=True)
class Outlook:
    """Each date is None if the shop has promised nothing from which it follows."""

    order: Order
    promises: Delivery
    now: datetime
    zone: ZoneInfo

    @property
    def today(self) -> date:
        return self._day(self.now)

    @property
    def unsent(self) -> list[Line]:
        return [line for line in self.order.lines if line.quantity and not (line.shipped and self.order.has_shipped)]

    @property
    def has_a_parcel(self) -> bool:
        return any(line.quantity and travels(line, self.order) for line in self.order.lines)

    @cached_property
    def leaves_by(self) -> date | None:
        """The last of what has yet to leave."""
        return self._dispatch(self.unsent, self._dispatch_days) if self.unsent else None

    @property
    def is_overdue(self) -> bool:
        return self.overdue_since is not None

    @property
    def overdue_since(self) -> date | None:
        """The first day by which something should have left, and has not. What needs no parcel is due at once."""
        days = _UNPROMISED if self._dispatch_days is None else self._dispatch_days
        goods = [line for line in self.unsent if travels(line, self.order)]
        parcels = [goods] if self.promises.ships_together else [[line] for line in goods]
        due = [self._dispatch(lines, days) for lines in parcels]
        due += [self._dispatch([line], 0) for line in self.unsent if line not in goods]
        return min((day for day in due if day and day < self.today), default=None)

    @property
    def has_a_late_part(self) -> bool:
        """Whether some goods have yet to leave, while those that have left should have come by now."""
        if not (self.unsent and self._shipped_on and self._transit) or self.order.delivered_at:
            return False
        return self._after(self._shipped_on, self._transit.days) < self.today

    @cached_property
    def arrives_by(self) -> date | None:
        if self.order.expected_at and not self.unsent and self._day(self.order.expected_at) >= self.today:
            return self._day(self.order.expected_at)
        start = self.leaves_by if self.unsent else self._shipped_on
        return self._after(start, self._transit.days) if start and self._transit and self.has_a_parcel else None

    @cached_property
    def lost_after(self) -> date | None:
        days = self._transit.lost_after_days if self._transit else None
        days = self.promises.lost_after_days if days is None else days
        start = None if self.unsent or self.order.delivered_at else self.arrives_by or self._shipped_on
        return self._after(start, days) if start and days is not None and self.has_a_parcel else None

    @property
    def is_lost(self) -> bool:
        return self.lost_after is not None and self.today > self.lost_after

    @property
    def has_missed_its_guarantee(self) -> bool:
        """A guarantee counts from the order, so it is missed as well if the parcel has left late."""
        if not (self._transit and self._transit.guaranteed) or self.unsent:
            return False
        start = self._dispatch([*self.order.lines], self._dispatch_days) or self._shipped_on
        came = self._day(self.order.delivered_at) if self.order.delivered_at else self.today
        return start is not None and came > self._after(start, self._transit.days)

    @cached_property
    def _transit(self) -> Transit | None:
        order = self.order
        fitting = (
            each
            for each in reversed(self.promises.times)
            if (not each.method or is_like(order.shipping_method, each.method))
            and (not each.country or is_in(order.country, each.country))
            and (not each.postcode or is_like(order.postcode, each.postcode))
        )
        return next(fitting, None)

    @property
    def _dispatch_days(self) -> int | None:
        own = self._transit.dispatch_days if self._transit else None
        return self.promises.dispatch_days if own is None else own

    @property
    def _shipped_on(self) -> date | None:
        return self._day(self.order.fulfilled_at) if self.order.fulfilled_at else None

    def _dispatch(self, lines: list[Line], usual_days: int | None) -> date | None:
        if not self.order.placed_at:
            return None
        placed = self.order.placed_at.astimezone(self.zone)
        cutoff = (self._transit and self._transit.cutoff) or self.promises.cutoff
        start = self._after(placed.date() - timedelta(days=1), 1, at_the_shop=True)
        is_on_a_day_off, days = start != placed.date(), []  # Then the next working day is the first of its wait.
        if cutoff and placed.time() > cutoff and not is_on_a_day_off:
            start = self._after(start, 1, at_the_shop=True)
        for line in lines:
            tags = self.order.tags.get(line.sku, ())
            own = [
                p for p in self.promises.preorders if is_like(line.sku, p.sku) or any(is_like(t, p.tag) for t in tags)
            ]
            wait = own[-1].dispatch_days if own and own[-1].dispatch_days is not None else usual_days
            usual = None if wait is None else self._after(start, max(wait - int(is_on_a_day_off), 0), at_the_shop=True)
            days.append(max(filter(None, [usual, own[-1].ships if own else None]), default=None))
        return max(filter(None, days)) if days and all(days) else None

    def _after(self, day: date, count: int, *, at_the_shop: bool = False) -> date:
        """So many working days later."""
        while count and day < date.max:
            day += timedelta(days=1)
            is_closed = at_the_shop and any(each.first <= day <= each.last for each in self.promises.closed)
            is_worked = get_args(Weekday)[day.weekday()] in self.promises.working_days
            if is_worked and not (is_closed or day in self._holidays):
                count -= 1
        return day

    @cached_property
    def _holidays(self) -> Container[date]:
        if not self.promises.holidays:
            return ()
        from holidays import country_holidays

        country, _, region = self.promises.holidays.partition("-")
        return country_holidays(country, subdiv=region or None)

    def _day(self, moment: datetime) -> date:
        return moment.astimezone(self.zone).date()
