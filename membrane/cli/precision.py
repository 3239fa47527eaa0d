"""How often reviewers upheld each rule's findings."""

import json

from membrane.cli.options import AsJson, HomeOption
from membrane.cli.output import say, table
from membrane.desk import Desk
from membrane.policy.chart_review.review.tally import Tally, tally
from membrane.reports.chart_review.findings import findings_of


def precision(as_json: AsJson = False, home: HomeOption = None) -> None:
    """Show, for each rule and prompt of chart review, the share of its judged findings that reviewers upheld."""
    with Desk.open(home) as desk:
        rows = tally(map(findings_of, desk.cases()))
    if as_json:
        for row in rows:
            print(json.dumps(row.plain()))
    elif rows:
        table(("Rule", "Prompt", "Findings", "Confirmed", "Edited", "Dismissed", "Precision"), map(_cells, rows))
    else:
        say("No findings yet. They come from `membrane run chart_review`.")


def _cells(row: Tally) -> list[str]:
    counts = (row.findings, row.confirmed, row.edited, row.dismissed)
    return [row.rule, row.prompt or "", *map(str, counts), "" if row.precision is None else f"{row.precision:.0%}"]
