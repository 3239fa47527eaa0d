"""Who may let a proposal run. Everything is denied unless a rule here allows it."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

from membrane.policy.arrival import seems_automated
from membrane.state.base import Reason, digest
from membrane.state.case import Autonomy, CaseRow, Event
from membrane.state.money import Money
from membrane.state.proposal import Action, Proposal, Quorum, Use
from membrane.state.settings import Amounts, Limits
from membrane.state.user import NAMELESS, User

APPROVAL = "approval"  # The kind of event for one person's part of a quorum.

_STRICTEST_FIRST: tuple[Autonomy, ...] = ("shadow", "review", "earned", "auto")


def stricter(one: Autonomy, other: Autonomy) -> Autonomy:
    return min(one, other, key=_STRICTEST_FIRST.index)


def standing_objections(
    proposal: Proposal,
    *,
    level: Autonomy,
    holds: Sequence[Reason],
    irreversible: Iterable[tuple[Action, Limits | None]],
    caps_passed: Iterable[Reason],
    unearned: Reason | None = None,
) -> list[Reason]:
    """Every reason why the operator's standing rule can't grant `proposal`. With none, it may run alone."""
    objections = [*proposal.holds]
    objections += _over_limits(irreversible)
    objections += caps_passed
    objections += seems_automated(holds) if proposal.only_asks else holds
    if level == "shadow" or (level == "review" and not proposal.only_asks):
        objections.append(Reason(code=f"{level}_mode", text=f"The desk runs at the {level} level."))
    if level == "earned" and unearned and not proposal.only_asks:
        objections.append(unearned)
    return objections


def _over_limits(irreversible: Iterable[tuple[Action, Limits | None]]) -> Iterator[Reason]:
    """Actions that share their limits count together, so that no sum passes by being split."""
    sums: Counter[tuple[int, str]] = Counter()
    for action, limits in irreversible:
        if limits is None or (value := action.money or action.worth) is None or value.minor < 0:
            yield Reason(code="irreversible", text=f"Only a person may grant this: {action.text}.")
            continue
        sums[id(limits), value.currency] += value.minor
        money = Money(minor=sums[id(limits), value.currency], currency=value.currency)
        limit = _limit(limits.auto_limit, money.currency)
        if limit is None:
            yield Reason(code="no_auto_limit", text=f"No {limits.key} is set for {money.currency}.")
        elif money.minor > limit:
            most = Money(minor=limit, currency=money.currency)
            yield Reason(code="over_auto_limit", text=f"{money} is above the {limits.key} of {most}.")


def money_caps(limits: Limits, money: Money, *, customer: str, now: datetime, zone: ZoneInfo) -> list[Use]:
    """The caps that `money` counts toward. What people grant counts too, though no cap stops it."""
    currency, quantity = money.currency, max(money.minor, 0)  # Nothing can make room under a cap.
    return [
        Use(
            resource=f"paid:{currency}",
            quantity=quantity,
            limit=_limit(limits.daily_limit, currency),
            since=now.astimezone(zone).replace(hour=0, minute=0, second=0, microsecond=0, fold=0),
            excess=Reason(code="over_daily_limit", text=f"Today's {currency} would pass the daily_limit."),
        ),
        Use(
            resource=paid_to(customer, currency),
            quantity=quantity,
            limit=_limit(limits.customer_limit, currency),
            since=now - timedelta(days=limits.customer_limit_days),
            excess=Reason(code="over_customer_limit", text="This customer would pass the customer_limit."),
        ),
    ]


def paid_to(customer: str, currency: str) -> str:
    return f"paid:{currency}:{digest(customer)}"


def mails_to(address: str) -> str:
    return f"mail:{digest(address)}"


def reply_cap(address: str, *, most: int, now: datetime) -> Use:
    """Ends a mail loop with a machine that doesn't admit to being one."""
    return Use(
        resource=mails_to(address),
        quantity=1,
        limit=most,
        since=now - timedelta(days=1),
        excess=Reason(code="too_many_replies", text=f"This address has had {most} replies in 24 hours."),
    )


def reviewer_objection(name: str, reviewer: User | None, money: Money | None) -> Reason | None:
    if reviewer is None or not reviewer.may_decide:
        return Reason(code="not_a_reviewer", text=f"{name} is not a reviewer.")
    if money and reviewer.limit is not None and abs(money.minor) > (_limit(reviewer.limit, money.currency) or 0):
        return Reason(code="over_reviewer_limit", text=f"{money} is above {name}'s limit.")
    return None


def approvals_of(case: CaseRow, events: Iterable[Event]) -> list[Event]:
    """Those that its current proposal has had, if it needs a quorum."""
    return [event for event in events if event.kind == APPROVAL and event.data["proposal"] == case.proposal]


def approver_objection(name: str, quorum: Quorum, earlier: Iterable[Event]) -> Reason | None:
    """Why this person's approval can't count toward the quorum."""
    person = name.strip().lower()
    if person == NAMELESS:
        return Reason(code="nameless", text='An approval of this must have a name. Add "by" to the answer.')
    if person == quorum.but:
        return Reason(code="own_request", text=f"{name} asked for this, so somebody else must approve it.")
    if quorum.among and person not in quorum.among:
        return Reason(code="not_an_approver", text=f"Only these may approve it: {', '.join(quorum.among)}.")
    if any(approval.data["by"].strip().lower() == person for approval in earlier):
        return Reason(code="approved_already", text=f"{name} has approved it already. It needs somebody else too.")
    return None


def _limit(amounts: Amounts, currency: str) -> int | None:
    return Money.of(amounts[currency], currency).minor if currency in amounts else None
