from membrane.state.base import Frozen, Json
from membrane.state.graph import State
from membrane.state.proposal import Fact


class Task(Frozen):
    """A registered name, with values that have passed `validate`."""

    skill: str
    values: Json  # Each skill has slots of its own.
    missing: tuple[str, ...]
    facts: tuple[Fact, ...]


class TasksState(State):
    task: Task | None = None
    failed: str | None = None  # The model's first answer and why it did not pass, for its one retry,
    retrying: bool | None = None  # which is next.
