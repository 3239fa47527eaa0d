"""A loop's turns. They are rows and not state, so that what was spent survives a crash or a fork."""

from sqlalchemy import insert, select, update

from membrane.checkpoints.session import Rows
from membrane.checkpoints.tables import turns, what_if_calls
from membrane.state.loop import Move, Turn
from membrane.state.verdict import Verdict


class Turns(Rows):
    def of(self, case: str) -> list[Turn]:
        query = select(turns.c.body).where(turns.c.case == case).order_by(turns.c.number)
        return [Turn(**body) for body in self._sql.scalars(query)]

    def begin(self, case: str, number: int, turn: Turn) -> bool:
        """False if another run of the case has taken this one. The case must be locked."""
        if self._sql.scalar(select(turns.c.number).where(turns.c.case == case, turns.c.number >= number).limit(1)):
            return False
        self._sql.execute(insert(turns), {"case": case, "number": number, "body": turn.plain()})
        return True

    def count_what_if(self, graph: str, said: Move | Verdict) -> None:
        used = said.model_dump(include={"model", "input_tokens", "output_tokens"})
        self._sql.execute(insert(what_if_calls), {"graph": graph, "at": self._now, **used})

    def finish(self, case: str, number: int, turn: Turn) -> None:
        self._sql.execute(update(turns).where(turns.c.case == case, turns.c.number == number).values(body=turn.plain()))
