"""Writes reviews into the home's `reports/`. A report is drawn from its case's rows, never from graph state."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from membrane.checkpoints.database import Database
from membrane.errors import Outage
from membrane.reports.chart_review import reviews
from membrane.state.base import Json, digest
from membrane.state.case import Case
from membrane.tools.files import write_whole
from membrane.tools.tiers import Tool

WRITE_REPORT = "write_report"

_FOLDER = "reports"


def page_of(case: str) -> str:
    return f"{_FOLDER}/{case}.html"


@dataclass(frozen=True)
class ReviewReports:
    home: Path
    db: Database

    def tool(self) -> Tool:
        return Tool(
            name=WRITE_REPORT, tier=1, run=lambda case: self.write(case.id), scope=lambda case: True, rewrites=True
        )

    def write(self, case: str) -> None:
        with self.db.read() as tx:
            review = reviews.review_of(tx.cases.get(case).public(), tx.requests.of(case)[0].text)
        self._save(case, review, reviews.page(review))

    def sum_up(self, cases: Sequence[Case]) -> str:
        """Writes the summary of a batch, and any report that has gone missing. Says where they are."""
        reviewed = [case for case in cases if case.result]
        summary = reviews.summary_of(cases)
        name = f"batch-{digest(sorted(case.id for case in cases))[:12]}"
        try:
            for case in reviewed:
                if not (self.home / page_of(case.id)).exists():
                    self.write(case.id)
            if len(cases) == 1:
                return f"Open it in a browser: {self.home / page_of(cases[0].id)}" if reviewed else ""
            self._save(name, summary, reviews.summary_page(summary))
        except Outage as error:
            return str(error)
        return f"The summary by rule, which links to each record's report, is {self.home / page_of(name)}"

    def _save(self, name: str, data: Json, page: str) -> None:
        path = self.home / page_of(name)
        try:
            path.parent.mkdir(mode=0o700, exist_ok=True)
            write_whole(path.with_suffix(".json"), json.dumps(data, ensure_ascii=False, indent=2) + "\n")
            write_whole(path, page)
        except OSError as error:
            raise Outage(f"The home's {_FOLDER}/ can't be written: {error.strerror}.") from None
