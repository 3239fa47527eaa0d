"""An order's story: all that has been asked about it, and what has become of each request."""

from collections import Counter
from collections.abc import Iterable
from datetime import date, datetime
from typing import Literal

from pydantic import Field

from membrane.state.base import Frozen, Text, omitted_if_default
from membrane.state.money import Money
from membrane.state.proposal import IN_A_PARCEL
from membrane.state.refund.arguments import Whence
from membrane.state.refund.rules import Adjustment

Stage = Literal[
    "asked",  # Nobody has decided it yet.
    "awaited",  # It is granted, and waits for the goods to come back.
    "approved",  # It is granted, and is on the payout list, is a job, or is about to be done.
    "in_trouble",  # It has failed, or may have, and a person has it.
    "settled",
    "declined",
    "called_off",  # It was given up, stopped, taken back, or has lapsed.
    "closed",  # With no decision that the customer was told of.
]
# Why something that was granted is called off. Staff may also have given up on it.
STOPPED, TAKEN_BACK, CHANGED, LAPSED, DAMAGED = "stopped", "taken_back", "changed", "lapsed", "came_damaged"
INCOMPLETE = "came_incomplete"
SET_ASIDE = (DAMAGED, INCOMPLETE)  # A reviewer decides those goods, in a case of their own.
PASSED_ON = "passed_on"  # After a restore, the return goes on in another case.
DECIDED_ELSEWHERE = (*SET_ASIDE, PASSED_ON)
CANCELLATION, ADDRESS, WITHDRAWAL, MESSAGE = "cancellation", "address", "withdrawal", "message"
TRACKING, LABEL = "tracking", "label"  # Kinds of event, on a case that awaits a return.


class Entry(Frozen):
    """One request about the order or, once that is granted, one thing that it is to give."""

    case: str
    action: str = ""  # Its name in the case's proposal. Empty until that is granted.
    what: str  # A remedy, a cancellation, an address, a withdrawal, or else a message.
    stage: Stage
    asked_at: datetime
    clause: str = ""
    units: dict[Text, int] = Field(default_factory=dict)  # By the goods' key: see `Order.goods_keys`.
    money: Money | None = None
    with_shipping: bool = False
    adjustments: tuple[Adjustment, ...] = omitted_if_default(())
    wanted: Text = ""  # For an exchange, or else the new address.
    words: Text = ""  # The customer's, if it is a message.
    why: str = ""  # For a stage that has several causes, such as "lapsed".
    counts: bool = True  # False for an undecided mail that anybody may have sent.
    in_the_ledger: bool = False
    needs_the_goods: bool = False  # It is for a return, whether or not that has come.
    goods: Whence = ""
    by_a_person: bool = False  # Staff have set its terms, or have refused, dismissed or stopped it.
    has_a_set_amount: bool = omitted_if_default(False)  # Staff have set it, as for goods that came damaged.
    may_stop: bool = False
    held_by: tuple[str, ...] = ()  # The cases with the customer's later words, which nobody has read yet.
    answers: str | None = None  # The case whose request the customer has, in part, settled by this one.
    last_day: date | None = None  # On which the goods may be sent.
    tracking: Text = ""
    has_label: bool = False

    @property
    def ref(self) -> str:
        return f"{self.case}:{self.action}"

    @property
    def is_open(self) -> bool:
        return self.stage in ("asked", "awaited", "approved", "in_trouble")

    @property
    def is_only_words(self) -> bool:
        return self.what == MESSAGE and not self.units

    @property
    def stands(self) -> bool:
        return self.is_open or self.stage == "settled"

    @property
    def code(self) -> str:
        return return_code(self.case)


class Story(Frozen):
    entries: tuple[Entry, ...] = ()  # Newest first.
    was_told: bool = False  # The customer has lately been told how things stand.

    def entry(self, ref: str) -> Entry | None:
        return next((entry for entry in self.entries if entry.ref == ref), None)

    def successor(self, ref: str) -> str:
        """The rest of a return gets a new name when its parcel comes. This is that name, while it waits to be given."""
        parts = [
            e.ref for e in self.entries if e.ref.startswith(f"{ref}{IN_A_PARCEL}") and e.is_open and not e.in_the_ledger
        ]
        return parts[0] if len(parts) == 1 and not self.entry(ref) else ref

    def without(self, refs: Iterable[str]) -> "Story":
        left_out = set(refs)
        return self.model_copy(update={"entries": tuple(e for e in self.entries if e.ref not in left_out)})


def units_of(entries: Iterable[Entry]) -> Counter[str]:
    return sum((Counter(entry.units) for entry in entries), Counter[str]())


def return_code(case: str) -> str:
    """What the customer puts in the parcel. It is the start of the case's id, and so names the case in a command."""
    return case[:6].upper()
