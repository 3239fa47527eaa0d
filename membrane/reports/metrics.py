"""How the desk is doing, counted from its rows. Every rate keeps its denominator."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from datetime import datetime, timedelta
from decimal import Decimal
from typing import Any

from sqlalchemy import ColumnElement, Row, exists, func, select

from membrane.checkpoints.database import Transaction
from membrane.checkpoints.tables import cases, effects, events, what_if_calls
from membrane.checkpoints.waiting import Filter
from membrane.state.base import Frozen
from membrane.state.case import FINISHED, Status
from membrane.state.proposal import UNDONE, EffectState
from membrane.state.settings import ShellSettings

_AGES = {"under 1 h": 1, "1 to 4 h": 4, "4 to 24 h": 24, "1 to 3 days": 72, "over 3 days": float("inf")}


class Rate(Frozen):
    count: int
    of: int

    def __str__(self) -> str:
        return f"{self.count / self.of:.0%} ({self.count:,} of {self.of:,})" if self.of else "none (0 of 0)"


class Metrics(Frozen):
    """Of the cases that arrived in the last `days`, except automated mail. The queue is all that waits now."""

    days: int
    statuses: dict[str, int]
    completion: Rate  # Refunded, denied or completed.
    intervention: Rate  # Needed a person at some point.
    rejection: Rate  # Of checked verdicts, those that the checks threw out.
    unknown_lane: Rate  # Of checked verdicts, those that said unknown or only suggested.
    tool_failures: dict[str, Rate]
    steps: dict[int, int]  # How many completed cases took each number of steps.
    input_tokens: int
    output_tokens: int
    cost: Decimal | None  # None unless every model that was used has a price.
    overdue: Rate  # Of the queue, what is past its SLA and not snoozed.
    queue_ages: dict[str, int]
    oldest_seconds: float

    @property
    def for_each_completed(self) -> str:
        """All that was spent, open cases and what-ifs included, over the cases that are done."""
        done, tokens = self.completion.count, self.input_tokens + self.output_tokens
        if not done:
            return f"none yet ({tokens:,} tokens over 0 cases)"
        if self.cost is None:
            return f"{tokens / done:,.0f} tokens ({tokens:,} over {done:,} cases)"
        return f"{self.cost / done:.5f} ({self.cost:.4f} over {done:,} cases)"

    def rates(self) -> dict[str, Rate]:
        return {
            "Completed": self.completion,
            "Needed a person": self.intervention,
            "Verdicts rejected by the checks": self.rejection,
            "Verdicts in the unknown lane": self.unknown_lane,
            "Queue past its SLA": self.overdue,
        }


def measure(tx: Transaction, settings: ShellSettings, *, days: int, graph: str | None = None) -> Metrics:
    ours = [cases.c.graph == graph] if graph else []
    scope = [*ours, cases.c.created_at >= tx.now - timedelta(days=days)]
    scope += [cases.c.reason["code"].as_string().not_in(["automated", "spam"])]
    tally = _outcomes(tx, scope, of_one_graph=bool(graph))
    statuses: Counter[str] = Counter()
    steps: Counter[int] = Counter()
    for status, _, taken, count in tally:
        statuses[status] += count
        steps[taken] += count * (Status(status) in FINISHED)
    total = statuses.total()
    checks = _checks(tx, scope)
    waits, awake = _waits(tx, ours), _waits(tx, [*ours, *Filter(snoozed=False).tests(tx.now)])
    return Metrics(
        days=days,
        statuses=dict(statuses.most_common()),
        completion=Rate(count=steps.total(), of=total),
        intervention=Rate(count=sum(count for _, intervened, _, count in tally if intervened), of=total),
        rejection=Rate(count=checks["rejected"], of=checks.total()),
        unknown_lane=Rate(count=checks["unknown"], of=checks.total()),
        tool_failures=_tool_failures(tx, scope),
        steps=dict(sorted((+steps).items())),
        overdue=Rate(count=sum(hours > settings.alerts.sla_hours for hours in awake), of=len(waits)),
        queue_ages=dict.fromkeys(_AGES, 0) | Counter(next(a for a in _AGES if hours < _AGES[a]) for hours in waits),
        oldest_seconds=max(waits, default=0) * 3600,
        **_spending(tx, settings, scope, _of_what_ifs(tx, days, graph)),
    )


def _outcomes(tx: Transaction, scope: list[ColumnElement[bool]], *, of_one_graph: bool) -> list[Row[*tuple[Any, ...]]]:
    """A case that was handed over counts once, and stands as its child does."""
    other = cases.alias()
    of_child = select(other).where(other.c.id == cases.c.about["child"].as_string()).with_only_columns
    status, intervened, steps = (
        of_child(other.c[name]).scalar_subquery() for name in ("status", "intervened", "steps")
    )
    is_child = exists().where(other.c.id == cases.c.linked_to, other.c.about["child"].as_string() == cases.c.id)
    return _tally(
        tx,
        func.coalesce(status, cases.c.status),
        cases.c.intervened | func.coalesce(intervened, False),
        cases.c.steps + func.coalesce(steps, 0),
        where=scope if of_one_graph else [*scope, ~is_child],
    )


def _tally(
    tx: Transaction, *columns: ColumnElement[Any], where: list[ColumnElement[bool]]
) -> list[Row[*tuple[Any, ...]]]:
    """Each combination of values, and then its count. Postgres can group by a JSON field only through a subquery."""
    inner = select(*(column.label(f"c{i}") for i, column in enumerate(columns))).where(*where).subquery()
    return list(tx.select(select(*inner.c, func.count()).group_by(*inner.c)))


def _checks(tx: Transaction, scope: list[ColumnElement[bool]]) -> Counter[str]:
    """A case that runs again checks its stored verdict again. That verdict counts once."""
    said = events.alias()
    before = (said.c.case == events.c.case, said.c.kind == "verdict", said.c.seq < events.c.seq)
    verdict = select(func.max(said.c.seq)).where(*before).scalar_subquery()
    each = select(events.c.case, verdict.label("verdict"), events.c.data["outcome"].as_string().label("outcome"))
    once = each.where(*scope, events.c.case == cases.c.id, events.c.kind == "check").distinct().subquery()
    return Counter({row[0]: row[1] for row in _tally(tx, once.c.outcome, where=[])})


def _of_what_ifs(tx: Transaction, days: int, graph: str | None) -> list[Row[*tuple[Any, ...]]]:
    calls = what_if_calls.c
    where = [calls.at >= tx.now - timedelta(days=days), *([calls.graph == graph] if graph else [])]
    return _tally(tx, calls.model, calls.input_tokens, calls.output_tokens, where=where)


def _tool_failures(tx: Transaction, scope: list[ColumnElement[bool]]) -> dict[str, Rate]:
    looks = [*scope, events.c.case == cases.c.id, events.c.kind.in_(["fact", "failure"])]
    acts = [*scope, effects.c.case == cases.c.id]
    calls: Mapping[str, Counter[bool]] = defaultdict(Counter)
    for tool, outcome, count in [
        *_tally(tx, events.c.data["tool"].as_string(), events.c.kind, where=looks),
        *_tally(tx, effects.c.action["tool"].as_string(), effects.c.state, where=acts),
    ]:
        calls[tool][outcome in ("failure", EffectState.UNKNOWN, *UNDONE)] += count
    return {tool: Rate(count=failed[True], of=failed.total()) for tool, failed in sorted(calls.items())}


def _spending(
    tx: Transaction, settings: ShellSettings, scope: list[ColumnElement[bool]], more: list[Any]
) -> dict[str, Any]:
    data, prices = events.c.data, settings.models.prices
    columns = (data["model"].as_string(), data["input_tokens"].as_integer(), data["output_tokens"].as_integer())
    calls = _tally(tx, *columns, where=[*scope, events.c.case == cases.c.id, events.c.kind.in_(["verdict", "move"])])
    used = [(model, read * count, wrote * count) for model, read, wrote, count in (*calls, *more) if read or wrote]
    priced = prices and all(model in prices for model, _, _ in used)
    return {
        "input_tokens": sum(read for _, read, _ in used),
        "output_tokens": sum(wrote for _, _, wrote in used),
        "cost": sum(prices[m].input * read + prices[m].output * wrote for m, read, wrote in used) / Decimal(10**6)
        if priced
        else None,
    }


def _waits(tx: Transaction, ours: list[ColumnElement[bool]]) -> list[float]:
    """In hours."""
    since: list[datetime] = list(
        tx.select(select(cases.c.waiting_since).where(cases.c.waits_for == "person", *ours)).scalars()
    )
    return [(tx.now - moment) / timedelta(hours=1) for moment in since]
