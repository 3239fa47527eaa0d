"""A backtest as one HTML page, with no script and nothing to fetch. Every value is escaped."""

import math
from collections import Counter, defaultdict
from decimal import ROUND_HALF_UP, ROUND_UP, Decimal
from typing import NamedTuple

from membrane.reports.refund.backtest import BacktestReport, Comparison, Mismatch, Trial, count, worth
from membrane.reports.templating import templates_of
from membrane.settings import Settings
from membrane.state.case import Status
from membrane.state.money import Money

FINDINGS = {
    Mismatch.SAME_REFUND: "Both refund the same",
    Mismatch.NEITHER_REFUNDS: "Neither refunds",
    Mismatch.OTHER_AMOUNT: "Another amount",
    Mismatch.ONLY_MEMBRANE: "Only Membrane refunds",
    Mismatch.ONLY_STAFF: "Only staff refunded",
}
WAYS = {
    "agreeing": "Alone, and as staff did",
    "disagreeing": "Alone, and not as staff did",
    "approval": "Waits for approval",
    "person": "Left to a person",
    "question": "The customer is asked",
}
_TICKS = 4


class Dot(NamedTuple):
    x: float  # From 0 to 1.
    y: float
    order: Comparison


class Scatter(NamedTuple):
    currency: str
    ticks: list[tuple[float, str]]
    dots: list[Dot]
    left_out: list[str]  # The other currencies.


def page(report: BacktestReport, settings: Settings) -> str:
    ways: dict[str, list[Trial]] = {way: [] for way in WAYS}
    for trial in report.trials:
        ways[_way(trial, report)].append(trial)
    clauses: defaultdict[str, Counter[Mismatch]] = defaultdict(Counter)
    for order in report.orders.values():
        clauses[next(trial.case.clause or "" for trial in order.trials if trial.decided)][order.finding] += 1
    waiting = [(way, t.held.code if t.held else t.case.reason) for way in ("approval", "person") for t in ways[way]]
    arrivals = [request.received_at for trial in report.trials for request in trial.requests]
    return _templates.get_template("backtest.html").render(
        report=report,
        settings=settings,
        period=arrivals and (min(arrivals), max(arrivals)),
        findings=Counter(order.finding for order in report.orders.values()),
        clauses=sorted(clauses.items(), key=lambda item: -item[1].total()),
        ways=ways,
        sizes={way: len(trials) for way, trials in ways.items()},
        waiting=Counter(waiting).most_common(),
        scatter=_scatter(report),
    )


def _way(trial: Trial, report: BacktestReport) -> str:
    if trial.alone:
        return "agreeing" if report.orders[trial.key].agrees else "disagreeing"
    if trial.decided:
        return "approval"
    return "question" if trial.case.status is Status.NEEDS_INFO else "person"


def _scatter(report: BacktestReport) -> Scatter | None:
    """Of the commonest currency. Both axes are square roots, or one large refund would crowd the rest into a corner."""
    by_currency = defaultdict(list)
    for order in report.orders.values():
        if money := order.proposed or order.refunded:
            by_currency[money.currency].append(order)
    if not by_currency:
        return None
    currency, orders = max(by_currency.items(), key=lambda item: len(item[1]))
    top = float(_round(max(_amount(money) for o in orders for money in (o.proposed, o.refunded)), ROUND_UP))
    marks = {_round(top * (at / _TICKS) ** 2, ROUND_HALF_UP) for at in range(_TICKS + 1)}
    dots = [
        Dot(math.sqrt(_amount(order.refunded) / top), math.sqrt(_amount(order.proposed) / top), order)
        for order in sorted(orders, key=lambda order: not order.agrees)
    ]
    ticks = [(math.sqrt(float(mark) / top), _short(mark)) for mark in sorted(marks)]
    return Scatter(currency, ticks, dots, sorted(by_currency.keys() - {currency}))


def _percent(share: float) -> str:
    """Nearly all is not all."""
    return ">99%" if 0.99 < share < 1 else "<1%" if 0 < share < 0.01 else f"{share:.0%}"


def _amount(money: Money | None) -> float:
    return float(money.amount) if money else 0


def _round(number: float, how: str) -> Decimal:
    """To one significant digit."""
    exact = Decimal(str(number))
    return exact.quantize(Decimal(1).scaleb(exact.adjusted()), how)


def _short(mark: Decimal) -> str:
    size, unit = next((each for each in ((10**9, "bn"), (10**6, "m"), (1000, "k")) if mark >= each[0]), (1, ""))
    return f"{float(mark) / size:g}{unit}"


_templates = templates_of("membrane.reports")
_templates.globals |= {"FINDINGS": FINDINGS, "WAYS": WAYS, "count": count}
_templates.filters |= {
    "worth": worth,
    "number": "{:,}".format,
    "percent": _percent,
    "words": lambda code: str(code).replace("_", " "),
}
