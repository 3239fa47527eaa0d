"""What a case has spent on models. A turn is counted before its call, so that a crash gives nothing back."""

from decimal import Decimal

from membrane.errors import ConfigError, Outage
from membrane.nodes.run import Run
from membrane.state.base import Reason
from membrane.state.loop import Move, Turn
from membrane.state.settings import Budget
from membrane.state.verdict import Verdict

OVERTAKEN = Reason(code="overtaken", text="Another run of this case is at work.")


class Meter:
    """A run that stores nothing keeps its own turns in the state, on top of the stored ones."""

    def __init__(self, run: Run, budget: Budget) -> None:
        self._run, self.budget = run, budget
        with run.shell.db.read() as tx:
            self.turns = tx.turns.of(run.case.id)
        self._stored = len(self.turns)
        if not run.is_live:
            self.turns += [Turn(**turn) for turn in {**run.state, **run.update}.get("imagined") or ()]

    @property
    def spent(self) -> list[Turn]:
        """Those of the current budget."""
        return [turn for turn in self.turns if turn.grant == self._run.case.budgets]

    def begin(self, about: str = "") -> int:
        """The turn's number."""
        self.turns.append(turn := Turn(grant=self._run.case.budgets, about=about))
        begun: list[bool] = []
        self._run.store(lambda tx, case: begun.append(tx.turns.begin(case.id, len(self.turns), turn)))
        if self._run.is_live and begun != [True]:
            raise Outage(OVERTAKEN.text)
        return len(self.turns)

    def finish(self, number: int, said: Move | Verdict | None, **outcome: object) -> None:
        """With nothing `said`, the model was down."""
        used = {"tokens": said.input_tokens + said.output_tokens, "cost": self._cost(said)} if said else {}
        turn = self.turns[number - 1].model_copy(update={"reached": said is not None, **used, **outcome})
        self.turns[number - 1] = turn
        self._run.store(lambda tx, case: tx.turns.finish(case.id, number, turn))
        if not self._run.is_live:
            self._run.update["imagined"] = [turn.plain() for turn in self.turns[self._stored :]]

    def _cost(self, said: Move | Verdict) -> Decimal:
        if self.budget.cost is None:
            return Decimal(0)
        if (price := self._run.shell.settings.models.prices.get(said.model)) is None:
            raise ConfigError(f"A budget's cost needs a price for {said.model} under [models.prices].")
        return (price.input * said.input_tokens + price.output * said.output_tokens) / 10**6
