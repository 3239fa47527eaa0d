"""What the shop promises about delivery: `[delivery]`. All of its days are working days."""

from datetime import date, time
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from membrane.state.base import Frozen, Text
from membrane.state.refund.rules import AnyOf, ClauseId, Country

Weekday = Literal["mon", "tue", "wed", "thu", "fri", "sat", "sun"]
_Day = Annotated[Weekday, BeforeValidator(lambda day: day.strip().lower()[:3] if isinstance(day, str) else day)]
_Days = Annotated[int, Field(ge=0, le=365)]


def _has_holidays(place: str) -> str:
    from holidays import country_holidays

    country, _, region = place.upper().partition("-")
    try:
        country_holidays(country, subdiv=region or None)
    except NotImplementedError:
        raise ValueError(f"no holidays are known for {place!r}. Write a country's code, as in US or GB-SCT") from None
    return place.upper()


class Transit(Frozen):
    """How long a parcel takes. Of those that fit an order, the last counts."""

    method: AnyOf[Text] = ()  # `*` matches anything.
    country: AnyOf[Country] = ()
    postcode: AnyOf[Text] = ()
    days: _Days
    guaranteed: bool = False
    # Each of these takes the place of the shop's usual one.
    dispatch_days: _Days | None = None
    cutoff: time | None = None
    lost_after_days: _Days | None = None


class PreOrder(Frozen):
    """Goods that leave later than the rest: on a day, or once they have been made."""

    sku: AnyOf[Text] = ()
    tag: AnyOf[Text] = ()
    ships: date | None = None
    dispatch_days: _Days | None = None

    @model_validator(mode="after")
    def _says_what_and_when(self) -> Self:
        if not (self.sku or self.tag) or (self.ships is None) == (self.dispatch_days is None):
            raise ValueError("give a sku or a tag, and either ships or dispatch_days")
        return self


class Closure(Frozen):
    first: date
    last: date


class Delivery(Frozen):
    dispatch_days: _Days | None = None
    cutoff: time | None = None  # A later order counts from the next working day.
    working_days: tuple[_Day, ...] = Field(default=("mon", "tue", "wed", "thu", "fri"), min_length=1)
    holidays: Annotated[str, AfterValidator(_has_holidays)] | None = None
    closed: tuple[Closure, ...] = ()  # Nothing leaves then, though parcels still travel.
    lost_after_days: _Days | None = None  # After the day on which it was due.
    lost_clause: ClauseId = "not_received"
    times: tuple[Transit, ...] = ()
    preorders: tuple[PreOrder, ...] = ()
    ships_together: bool = False  # Goods in stock wait for those of their order.

    @model_validator(mode="after")
    def _closes_for_a_while(self) -> Self:
        if any(not 0 <= (each.last - each.first).days <= 366 for each in self.closed):
            raise ValueError("a closure's last day must be on or after its first, and within a year of it")
        return self
