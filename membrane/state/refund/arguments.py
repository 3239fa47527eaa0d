"""The arguments of the desk's actions. They are stored as JSON, in proposals and in the ledger."""

from typing import Literal, Self

from pydantic import Field

from membrane.state.base import Frozen, Json, digest, omitted_if_default
from membrane.state.proposal import Action
from membrane.state.refund.asks import NewAddress
from membrane.state.refund.remedies import Remedy
from membrane.state.refund.rules import Adjustment, bonus_in


class OrderArgs(Frozen, extra="ignore"):
    """What every action but a mail has. Each field has a default, since erasing a case blanks some."""

    order: str = ""  # Its number. Empty for a job that is about the customer's account.
    customer: str = ""
    payment: str = ""  # The order's payment reference.

    @classmethod
    def of(cls, action: Action) -> Self:
        return cls.kept_in(action.args)

    @classmethod
    def kept_in(cls, stored: Json) -> Self:
        return cls.model_validate({name: value for name, value in stored.items() if value != ""})


Whence = Literal["", "came", "shelf"]  # The shop has its goods: they came for it, or had come for an earlier request.


class RemedyArgs(OrderArgs):
    """Of a refund, or of any other remedy."""

    remedy: Remedy = omitted_if_default("refund")
    units: tuple[int, ...] = ()  # For each of the order's lines, in their order then,
    lines: dict[str, int] = Field(default_factory=dict)  # and by each line's key.
    shipping: bool = False  # Whether that goes back too.
    outside: int = 0  # What had gone back by other hands when it was proposed.
    priced: bool = True  # The amount is what those cost, and not a share or a person's sum.
    tenders: tuple[str, ...] = omitted_if_default(())  # The means of payment, if finance has to mind them.
    # The store's ids for the goods to send, with their counts.
    variants: tuple[tuple[str, int], ...] = omitted_if_default(())
    clause: str = omitted_if_default("")  # Of one that awaits a return, whose goods may have to be judged anew.
    goods: Whence = omitted_if_default("")  # Of one that awaits no return.
    wanted: str = omitted_if_default("")  # For an exchange.
    prices: tuple[int, ...] = omitted_if_default(())  # Once a parcel has split it: what each line's units come to.
    adjustments: tuple[Adjustment, ...] = omitted_if_default(())  # They are part of its money, and not of `prices`.
    together: tuple[tuple[int, ...], ...] = omitted_if_default(())  # Lines whose goods must come in one parcel.
    label_fee: Adjustment | None = omitted_if_default(None)  # It joins the adjustments once a label is attached.
    gift: bool = omitted_if_default(False)  # Its `customer` was given the goods, and has not bought them.
    restock: bool = omitted_if_default(False)  # Its goods go back into the store's stock, if they come back sound.
    recorded_in: str = omitted_if_default("")  # The store that is told of it, once finance has paid it.
    store_mails: bool = omitted_if_default(False)  # The store tells the customer once it is paid.

    @property
    def adjusted_by(self) -> int:
        return sum(each.amount for each in self.adjustments)

    @property
    def bonus(self) -> int:
        return bonus_in(self.adjustments)


def payout_id(case: str, action: str) -> str:
    """The same whenever that refund is listed: in a reprint, after a bounce, or by a restored database."""
    return f"{case}-{digest(action)[:4]}"


def out_of_the_order(action: Action) -> int:
    """How much of what was paid a remedy gives back. A bonus is the shop's own money."""
    return action.money.minor - RemedyArgs.of(action).bonus if action.money else 0


class SequelArgs(OrderArgs):
    """Of an action on one of the customer's earlier requests."""

    case: str = ""
    action: str = ""  # Empty if that case has not been decided.
    tracking: str = omitted_if_default("")
    is_replaced: bool = omitted_if_default(False)  # By what the acting case gives.


class ChangeArgs(OrderArgs):
    """Of a cancellation, or of a new address."""

    voids: bool = omitted_if_default(False)  # The payment was never taken, so nothing is refunded.
    address: NewAddress | str = omitted_if_default("")  # As a person typed it, or else in its parts.
