"""What a case has spent on models. A turn is counted before its call, so that a crash gives nothing back."""

from decimal import Decimal

from pydantic import TypeAdapter

from membrane.errors import ConfigError, Outage
from membrane.nodes.step_context import StepContext
from membrane.state.base import Reason
from membrane.state.loop import Move, Turn
from membrane.state.settings import Budget
from membrane.state.verdict import Verdict

OVERTAKEN = Reason(code="overtaken", text="Another run of this case is at work.")
_TURNS = TypeAdapter(list[Turn])


class Meter:
    """A run that stores nothing keeps its own turns in the state, on top of the stored ones."""

    def __init__(self, step: StepContext, budget: Budget) -> None:
        self._step, self.budget = step, budget
        with step.definition.db.read() as tx:
            self.turns = tx.turns.of(step.case.id)
        self._stored = len(self.turns)
        if not step.is_live:
            self.turns += _TURNS.validate_python({**step.state, **step.update}.get("imagined") or [])

    @property
    def spent(self) -> list[Turn]:
        """Those of the current budget."""
        return [turn for turn in self.turns if turn.grant == self._step.case.budgets]

    def begin(self, about: str = "") -> int:
        """The turn's number."""
        self.turns.append(turn := Turn(grant=self._step.case.budgets, about=about))
        begun: list[bool] = []
        self._step.store(lambda tx, case: begun.append(tx.turns.begin(case.id, len(self.turns), turn)))
        if self._step.is_live and begun != [True]:
            raise Outage(OVERTAKEN.text)
        return len(self.turns)

    def finish(self, number: int, said: Move | Verdict | None, **outcome: object) -> None:
        """With nothing `said`, the model was down."""
        used = {"tokens": said.input_tokens + said.output_tokens, "cost": self._cost(said)} if said else {}
        turn = self.turns[number - 1].model_copy(update={"reached": said is not None, **used, **outcome})
        self.turns[number - 1] = turn
        self._step.store(lambda tx, case: tx.turns.finish(case.id, number, turn))
        if not self._step.is_live:
            self._step.update["imagined"] = [turn.plain() for turn in self.turns[self._stored :]]

    def _cost(self, said: Move | Verdict) -> Decimal:
        if self.budget.cost is None:
            return Decimal(0)
        if (price := self._step.definition.settings.models.prices.get(said.model)) is None:
            raise ConfigError(f"A budget's cost needs a price for {said.model} under [models.prices].")
        return (price.input * said.input_tokens + price.output * said.output_tokens) / 10**6
