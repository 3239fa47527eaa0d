"""Files of records become requests. A request's id says when a record needs a new review."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Self, cast

from membrane.intake.chart_review.records import records
from membrane.intake.chart_review.rule_packs import SHIPPED, load_packs
from membrane.intake.files import Entry
from membrane.policy.chart_review.checks.rules import check
from membrane.policy.chart_review.checks.structure import structure
from membrane.state.base import Json, digest
from membrane.state.chart_review.chart import Known, RulePack
from membrane.tools.connectors import Connectors

log = logging.getLogger(__name__)

_WITHHELD = (
    "Only the rules are applied, since the model is not on this machine. "
    'To let it read records, set allow_remote_model = ["chart_review"] under [privacy].'
)


@dataclass(frozen=True)
class RecordFiles:
    """A record is a new case if its text, its model or what the rules find in it has changed.

    So an edit to a rule pack brings back only the records that it bears on, and the rest keep people's decisions.
    """

    packs: Sequence[RulePack]
    encoding: str
    model: str | None  # The one that may read records.
    withheld: bool  # There is one, and it may not.

    @classmethod
    def of(cls, home: Connectors, *, withholds_model: bool) -> Self:
        settings, models, shipped = (
            home.settings.chart_review,
            home.settings.models,
            {path.stem: path for path in SHIPPED},
        )
        packs = load_packs([shipped.get(name) or home.folder / name for name in settings.packs])
        named = home.environ.get("MEMBRANE_MODEL") or models.strong or models.small
        withheld = bool(named) and withholds_model
        return cls(packs, settings.encoding, None if withheld else named, withheld)

    @property
    def rules(self) -> str:
        return digest([self.model, *(pack.plain() for pack in self.packs)])

    def __call__(self, paths: Sequence[Path]) -> Iterator[Entry]:
        if self.withheld:
            log.warning(_WITHHELD)
        return (Entry(entry.place, partial(self._named, entry)) for entry in records(paths, self.encoding))

    def _named(self, entry: Entry) -> Json:
        form = cast(Json, entry.read())
        name = form.get("id") or Path(form["source"]).name
        return {**form, "id": f"{name[:150]}@{digest([form, self.model, self._found(form)])[:12]}"}

    def _found(self, form: Json) -> list[Json]:
        text, known = form["text"], Known(**form.get("known", {}))
        try:
            found = check(text, structure(text, known, self.packs), known, self.packs)
            return [finding.model_dump(mode="json", include={"rule", "severity", "quotes"}) for finding in found]
        except Exception:  # The graph will fail in the same way, on this one case, and say so there.
            return [pack.plain() for pack in self.packs]
