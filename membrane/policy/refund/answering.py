"""A request on the returns page may answer a mail or a withdrawal. It settles the units that it names, and no more."""

import re
from collections import Counter
from collections.abc import Sequence

from membrane.policy.arrival import may_be_superseded, only_a_number
from membrane.policy.refund.choices import units_asked, units_in
from membrane.policy.refund.numbers import mentions
from membrane.policy.refund.story import CaseRecord
from membrane.state.proposal import UNDONE
from membrane.state.refund.asks import Asks
from membrane.state.refund.order import Order, serial

# In a mail that no model has read: a question, or a further point.
_SOMETHING_ELSE = re.compile(
    r"\?|\b(also|too|another|besides|secondly|ps|auch|außerdem|aussi|également|también|además|anche|inoltre|ook)\b",
    re.IGNORECASE,
)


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


def is_settled(
    record: CaseRecord, read: Asks | None, order: Order, named: Counter[str], *, by_a_withdrawal: bool
) -> bool:
    """Whether those units are all that the case asks about. `read` is a model's reading of it, if there is one."""
    first, *later = record.requests
    numbers = {serial(number) for request in record.requests for number in mentions(request).marked}
    if numbers - {serial(order.number)} and (read is None or len(numbers) > 1):
        return False
    if not all(map(only_a_number, later)):
        return False
    if extent := first.fields.get("withdrawal"):
        withdrawn = units_in((), order) if extent == "whole" else _goods_named_in(_items_of(first.text, order), order)
        return bool(withdrawn) and withdrawn <= named and (by_a_withdrawal or extent == "whole")
    if read is None or (len(read.asks) == 1 and not read.asks[0].claim):
        said = f"{first.subject}\n{first.text}"
        says_more = _SOMETHING_ELSE.search(said) or _goods_named_in(said, order).keys() - named.keys()
        return units_asked(first.fields, order) <= named and not (says_more and read is None)
    claims = [ask.claim for ask in read.asks if ask.claim and serial(ask.order) == serial(order.number)]
    asked = sum((units_in(claim.items, order) for claim in claims), Counter[str]())
    return len(claims) == len(read.asks) and asked <= named


def _has_invited(record: CaseRecord, order: Order) -> bool:
    mails = [effect.action.args for effect in record.sent if effect.state not in UNDONE]
    return any(args.get("to") == order.email and order.number in args.get("links", ()) for args in mails)


def _items_of(withdrawal: str, order: Order) -> str:
    return withdrawal.partition(order.number.lstrip("#"))[2].split("\n")[0]


def _goods_named_in(text: str, order: Order) -> Counter[str]:
    """Every unit of each product that shares a word with it. Too many only leave the case to a person."""
    said = set(re.findall(r"\w{3,}", text.casefold()))
    whole, names = units_in((), order), order.goods_names
    words = {key: re.findall(r"\w{3,}", f"{key} {names[key]}".casefold()) for key in whole}
    return Counter(
        {key: count for key, count in whole.items() if any(w.startswith(n) for w in said for n in words[key])}
    )
