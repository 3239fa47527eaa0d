"""What the desk would have decided, set against what staff refunded.

An export has one refunded sum for an order, and no date or cause for it. So orders are compared, and not requests.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property

from membrane.reports.shares import Share
from membrane.state.base import Frozen, Json, Reason
from membrane.state.case import Case, Status
from membrane.state.money import Money
from membrane.state.proposal import Change
from membrane.state.refund.order import order_key
from membrane.state.request import Request
from membrane.state.ruling import Outcome

_ROUNDING = 2  # Minor units. Remainders of a discount or a tax can fall on either line.


class Mismatch(StrEnum):
    SAME_REFUND = "same_refund"
    NEITHER_REFUNDS = "neither_refunds"
    OTHER_AMOUNT = "other_amount"
    ONLY_MEMBRANE = "only_membrane"
    ONLY_STAFF = "only_staff"


AGREEMENTS = (Mismatch.SAME_REFUND, Mismatch.NEITHER_REFUNDS)


class Trial(Frozen):
    """One case of a backtest."""

    case: Case
    requests: list[Request]
    decision: Outcome | None  # None if it made no proposal.
    held: Reason | None  # Why a person would have had to approve that at `auto`, caps included.
    evidence: tuple[str, ...]
    priced: tuple[Change, ...]  # What its amount is made of.
    awaits_return: bool

    @property
    def key(self) -> str:
        return order_key(self.case.order or "")

    @property
    def decided(self) -> bool:
        return self.case.status in (Status.REFUNDED, Status.DENIED)

    @property
    def alone(self) -> bool:
        return self.decided and not self.held

    @property
    def money(self) -> Money | None:
        return self.decision.money if self.decision else None

    @property
    def failed(self) -> bool:
        return self.case.reason in ("outage", "error")


@dataclass(frozen=True)
class Comparison:
    """An order for which the desk would have proposed a refund or a denial."""

    trials: Sequence[Trial]
    refunded: Money | None  # By staff.

    @cached_property
    def proposed(self) -> Money | None:
        return next(iter(total(trial.money for trial in self.trials)), None)

    @property
    def gap(self) -> int:
        """Above zero where the desk would have paid more."""
        return _minor(self.proposed) - _minor(self.refunded)

    @property
    def finding(self) -> Mismatch:
        if self.proposed and self.refunded:
            return Mismatch.SAME_REFUND if abs(self.gap) <= _ROUNDING else Mismatch.OTHER_AMOUNT
        if self.proposed:
            return Mismatch.ONLY_MEMBRANE
        return Mismatch.ONLY_STAFF if self.refunded else Mismatch.NEITHER_REFUNDS

    @property
    def agrees(self) -> bool:
        return self.finding in AGREEMENTS

    @property
    def alone(self) -> bool:
        return any(trial.alone for trial in self.trials)

    @property
    def overpaid(self) -> Money | None:
        """What would have gone out with no approval, beyond all that staff refunded."""
        more = sum(_minor(trial.money) for trial in self.trials if trial.alone) - _minor(self.refunded)
        return Money(minor=more, currency=self.proposed.currency) if self.proposed and more > _ROUNDING else None


class BacktestReport:
    def __init__(self, trials: Iterable[Trial], refunded: Mapping[str, Money], *, model: str | None, unread: int):
        """`refunded` is by order's key. `unread` counts the inputs that were refused."""
        self.model, self.unread, self.refunded = model, unread, refunded
        self.everything = list(trials)
        self.trials = [trial for trial in self.everything if trial.case.status is not Status.IGNORED]
        about: defaultdict[str, list[Trial]] = defaultdict(list)
        for trial in self.trials:
            about[trial.key].append(trial)
        decided = {key: own for key, own in about.items() if any(trial.decided for trial in own)}
        self.orders = {key: Comparison(own, refunded.get(key)) for key, own in decided.items()}
        self.unasked = [money for key, money in refunded.items() if key not in about]
        self.undecided = [money for key, money in refunded.items() if key in about and key not in decided]

        self.agreement = Share.among([order.agrees for order in self.orders.values()])
        self.alone = [trial for trial in self.trials if trial.alone]
        self.alone_disagreeing = [trial for trial in self.alone if not self.orders[trial.key].agrees]
        self.overpaid = total(order.overpaid for order in self.orders.values())
        self.failed = [trial for trial in self.trials if trial.failed]

    def disagreements(self) -> list[Comparison]:
        """Those that nobody would have seen come first, and then the largest."""
        differing = (order for order in self.orders.values() if not order.agrees)
        return sorted(differing, key=lambda order: (not order.alone, -abs(order.gap)))

    def cautions(self) -> Iterator[str]:
        """What makes this run's figures say less than they seem to."""
        if self.failed:
            yield f"{count(len(self.failed), 'case')} could not be decided. {self.failed[0].case.detail}"
        if self.unread:
            yield f"{count(self.unread, 'input')} could not be read, and had no part in the figures."
        if texts := sum(trial.case.reason == "no_chat_model" for trial in self.trials):
            yield (
                f"No chat model is set, so {count(texts, 'case')} in free text went to a person and had no decision "
                "to compare. Only forms that name their reason were decided. Set [models] to test the rest."
            )
        if doubted := sum(trial.decided and not trial.requests[0].verified for trial in self.trials):
            yield (
                f"{count(doubted, 'decision')} could not run alone, for want of a verified sender. "
                "That takes [forms] signed_in for a form, and a DMARC pass at [mail] trusted_receiver for a mail."
            )
        if not self.refunded:
            yield "The export shows no refund at all. Was it saved before the refunds, or without their column?"

    def lines(self) -> Iterator[Json]:
        """What `--json` prints."""
        for trial in self.everything:
            case, order = trial.case, self.orders.get(trial.key)
            refunded = self.refunded.get(trial.key)
            fields = case.model_dump(mode="json", include={"request", "order", "clause", "amount", "suggestions"})
            yield {
                "case": case.id,
                **fields,
                "currency": case.currency or (refunded and refunded.currency),
                "outcome": case.status,
                "reason": case.reason,
                "detail": case.detail,
                "alone": trial.alone,
                "held": trial.held and trial.held.code,
                "staff_refunded": refunded and str(refunded.amount),
                "finding": order and order.finding,
                "agrees": order and order.agrees,
            }


def total(sums: Iterable[Money | None]) -> list[Money]:
    """One for each currency."""
    minor: Counter[str] = Counter()
    for money in filter(None, sums):
        minor[money.currency] += money.minor
    return [Money(minor=amount, currency=currency) for currency, amount in sorted(minor.items())]


def worth(sums: Iterable[Money | None]) -> str:
    return " + ".join(f"{money.amount:,} {money.currency}" for money in total(sums)) or "nothing"


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def _minor(money: Money | None) -> int:
    return money.minor if money else 0
