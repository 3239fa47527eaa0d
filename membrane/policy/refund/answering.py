"""A request on the returns page may answer a mail or a withdrawal. It settles the units that it names, and no more."""

import re
from collections import Counter
from collections.abc import Sequence

from membrane.policy.arrival import may_be_superseded, only_a_number
from membrane.policy.refund.numbers import mentions
from membrane.policy.refund.story import CaseRecord
from membrane.policy.refund.units import units_asked, units_in
from membrane.state.proposal import UNDONE
from membrane.state.refund.asks import Asks
from membrane.state.refund.order import Order, serial


def to_answer(records: Sequence[CaseRecord], order: Order, *, invited_by: str) -> CaseRecord | None:
    """The undecided case that has invited the order's customer to the page, whichever link they have come by.

    Another sender's is answered only through its own link, since the customer may know nothing of it.
    """
    waiting = [
        record
        for record in records
        if may_be_superseded(record.case, acted=record.is_granted)
        and not record.requests[0].supersedes
        and _has_invited(record, order)
        and (record.case.sender == order.email or record.case.id == invited_by)
    ]
    return next((record for record in waiting if record.case.id == invited_by), waiting[0] if waiting else None)


def is_unread(record: CaseRecord, read: Asks | None) -> bool:
    """Whether it has words of which no claim was made, so that only their writer knows all that they ask."""
    has_claims = read is not None and (len(read.asks) > 1 or any(ask.claim for ask in read.asks))
    return not (has_claims or record.requests[0].fields.get("withdrawal") or record.requests[0].fields.get("reason"))


def is_settled(
    record: CaseRecord,
    read: Asks | None,
    order: Order,
    named: Counter[str],
    *,
    by_a_withdrawal: bool,
    is_said_to_be_all: bool,
) -> bool:
    """Whether those units are all that the case asks about. `read` is a model's reading of it, if there is one."""
    first, *later = record.requests
    numbers = {serial(number) for request in record.requests for number in mentions(request).marked}
    if numbers - {serial(order.number)} and (read is None or len(numbers) > 1):
        return False
    if not all(map(only_a_number, later)):
        return False
    if extent := first.fields.get("withdrawal"):
        withdrawn = units_in((), order) if extent == "whole" else _goods_named_in(first.text, order)
        return bool(withdrawn) and withdrawn <= named and (by_a_withdrawal or extent == "whole")
    if is_unread(record, read):
        return is_said_to_be_all
    if read is None:
        return units_asked(first.fields, order) <= named
    claims = [ask.claim for ask in read.asks if ask.claim and serial(ask.order) == serial(order.number)]
    asked = sum((units_in(claim.items, order) for claim in claims), Counter[str]())
    return len(claims) == len(read.asks) and asked <= named


def _has_invited(record: CaseRecord, order: Order) -> bool:
    mails = [effect.action.args for effect in record.sent if effect.state not in UNDONE]
    return any(args.get("to") == order.email and order.number in args.get("links", ()) for args in mails)


def _goods_named_in(statement: str, order: Order) -> Counter[str]:
    """Every unit of each product that shares a word with it. Too many only leave the withdrawal to a person."""
    said = set(re.findall(r"\w{3,}", statement.partition(order.number.lstrip("#"))[2].split("\n")[0].casefold()))
    whole, names = units_in((), order), order.goods_names
    words = {key: re.findall(r"\w{3,}", f"{key} {names[key]}".casefold()) for key in whole}
    return Counter(
        {key: count for key, count in whole.items() if any(w.startswith(n) for w in said for n in words[key])}
    )
