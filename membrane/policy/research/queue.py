"""The task queue. A model suggests, and these functions alone change it."""

import re
from collections.abc import Collection, Sequence
from decimal import Decimal

from membrane.policy.outgoing import OutgoingFilter
from membrane.state.base import Json
from membrane.state.research.notes import Done, Task
from membrane.state.settings import Budget

MOST_NEW = 5  # From one call of the planner.
MOST_WAITING = 30
LONGEST = 300  # Characters of a query.

_FOR_THE_DRAFT = 3  # Calls: to write, to criticise, to revise.
_SHOWN = 10


def for_reading(budget: Budget) -> Budget:
    """The queue stops early enough that a draft can still be written."""
    less = {"steps": budget.steps - _FOR_THE_DRAFT, "tokens": budget.tokens * 3 // 4, "seconds": budget.seconds * 0.75}
    return budget.model_copy(update={**less, "cost": budget.cost and budget.cost * Decimal("0.75")})


def extended(
    queue: Sequence[Task],
    done: Sequence[Done],
    proposed: Sequence[Json],
    tools: Collection[str],
    asked: str,
    outgoing: OutgoingFilter,
) -> list[Task]:
    """With those tasks that are new. A query may leave the machine, so it passes the filter."""
    seen = {_gist(task) for task in (*queue, *(entry.task for entry in done))}
    longer = list(queue)
    for raw in proposed[:MOST_NEW]:
        task = Task(tool=raw["tool"], query=" ".join(raw["query"].split())[:LONGEST])
        fit = task.tool in tools and _gist(task)[1] and not outgoing.objection(task.query, asked)
        if fit and _gist(task) not in seen:
            seen.add(_gist(task))
            longer.append(task)
    return longer[:MOST_WAITING]


def reordered(queue: Sequence[Task], order: Sequence[int]) -> list[Task]:
    """As it was, unless `order` has each task's number exactly once."""
    return [queue[number - 1] for number in order] if sorted(order) == [*range(1, len(queue) + 1)] else list(queue)


def progress(queue: Sequence[Task], done: Sequence[Done]) -> str:
    """For a prompt. It is the same size at step 40 as at step 4."""
    lines = [f"Done: {len(done)} tasks, with {sum(entry.found for entry in done)} notes. The latest:"]
    lines += [f"- {entry.task.query[:LONGEST]} => {entry.gist}" for entry in done[-_SHOWN:]]
    lines += [f"Waiting: {len(queue)} tasks.", *(f"- {task.query[:LONGEST]}" for task in queue[:_SHOWN])]
    return "\n".join(lines)


def file_name(number: int, task: Task) -> str:
    words = re.findall("[a-z0-9]+", task.query.lower())
    return "-".join([f"{number:03}", *words])[:60] + ".json"


def _gist(task: Task) -> tuple[str, frozenset[str]]:
    """The same words in another order or case are the same task."""
    return task.tool, frozenset(re.findall(r"\w+", task.query.casefold()))
