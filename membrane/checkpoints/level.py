"""The level of autonomy that is in force."""

from dataclasses import dataclass

from membrane.checkpoints.database import Database, Transaction
from membrane.checkpoints.home_values import SLIDER
from membrane.policy.permission import stricter
from membrane.state.base import Json
from membrane.state.case import Autonomy

Position = tuple[Autonomy, Json | None]  # The level in `membrane.toml`, and the slider.


@dataclass(frozen=True)
class LevelSetting:
    """Of the slider and `membrane.toml`, the one set last counts. But making the file stricter never raises the level.

    One process's `flag` beats both as they stood at `flagged_over`. It yields to a stricter level set since.
    """

    configured: Autonomy
    flag: Autonomy | None = None
    flagged_over: Position | None = None

    def read(self, tx: Transaction) -> Autonomy:
        _, slider = position = self.position(tx)
        level = slider["level"] if slider and self._holds(slider) else self.configured
        if self.flag is None:
            return level
        return self.flag if self.flagged_over in (None, position) else stricter(self.flag, level)

    def position(self, tx: Transaction) -> Position:
        return self.configured, tx.home_values.switches.get(SLIDER)

    def set(self, tx: Transaction, level: Autonomy, *, by: str) -> None:
        tx.home_values.switch(SLIDER, {"level": level, "over": self.configured, "by": by, "at": tx.now.isoformat()})

    def catch_up(self, db: Database) -> None:
        """Notes a change to the file. Otherwise an old slider would come back when the file is changed back."""
        with db.read() as tx:
            slider = tx.home_values.get(SLIDER)
        if slider and slider["over"] != self.configured:
            with db.write() as tx:
                tx.home_values.replace(
                    SLIDER, slider, slider | {"over": self.configured} if self._holds(slider) else None
                )

    def _holds(self, slider: Json) -> bool:
        tightened = stricter(self.configured, slider["over"]) == self.configured
        below = stricter(self.configured, slider["level"]) != self.configured
        return slider["over"] == self.configured or (tightened and below)
