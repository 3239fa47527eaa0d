"""What the commands print. Whoever wrote a text, it reaches the terminal as text."""

import json
import logging
import re
import sys
from collections.abc import Iterable, Sequence
from itertools import islice
from typing import TYPE_CHECKING

from rich import box
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from membrane.policy.chart_review.review.tally import by_severity
from membrane.reports.chart_review.findings import findings_of, record_name
from membrane.reports.results import rows_of, text_of
from membrane.state.case import IN_THE_INBOX, Case, Status
from membrane.state.tool_calls import TOOL_CALLS

if TYPE_CHECKING:
    from membrane.reports.cards import Card

# Control characters, and those that turn the direction of writing round.
_ACTIVE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_COLOURS = {
    Status.REFUNDED: "green",
    Status.REFUND_PENDING: "cyan",
    Status.DENIED: "red",
    Status.CALLED_OFF: "dim",
    Status.IGNORED: "dim",
}
_ROWS_AT_ONCE = 1000
_UNBOUNDED = 10_000  # Columns, for a pipe or a file, where a wrapped row would defeat grep.


def safe(text: str) -> str:
    return _ACTIVE.sub(lambda match: ascii(match[0])[1:-1], text.replace("\r\n", "\n"))


def say(text: str = "", style: str = "") -> None:
    Console(soft_wrap=True).print(Text(safe(text), style))


def warn(text: str) -> None:
    print(safe(text), file=sys.stderr)


class Log(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        warn(self.format(record))


def table(headings: Sequence[str], rows: Iterable[Sequence[str | Text]]) -> None:
    """The first column is never cut or wrapped, since it is there to be copied."""
    console = Console(width=None if sys.stdout.isatty() else _UNBOUNDED)
    rows = iter(rows)
    while page := list(islice(rows, _ROWS_AT_ONCE)):
        columns = [Column(Text(safe(heading)), no_wrap=not at, overflow="fold") for at, heading in enumerate(headings)]
        grid = Table(*columns, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=0)
        for row in page:
            grid.add_row(*(cell if isinstance(cell, Text) else Text(safe(cell)) for cell in row))
        console.print(grid)


def print_cases(cases: Iterable[Case], *, as_json: bool, or_else: str = "") -> None:
    if as_json:
        for case in cases:
            print(json.dumps(case.line()))
        return
    listed = list(cases)
    if listed and all(case.findings is not None for case in listed):
        table(("Case", "Record", "Status", "High", "Medium", "Low", "Why"), map(_review, listed))
    else:
        are_calls = {case.graph == TOOL_CALLS for case in listed}
        about = "Tool" if are_calls == {True} else "Order or tool" if True in are_calls else "Order"
        rows = ((c.id, _short(c.request), subject(c), status(c), amount(c), _why(c)) for c in listed)
        table(("Case", "Request", about, "Status", "Amount", "Why"), rows)
    if or_else and not listed:
        say(or_else)


def print_filtered(cards: Sequence["Card"], *, as_json: bool) -> None:
    mails = [(card.case, card.requests[0]) for card in cards]
    if as_json:
        for case, mail in mails:
            print(json.dumps(case.line() | mail.model_dump(include={"sender", "subject", "text"})))
    elif mails:
        rows = ((c.id, mail.sender, mail.subject, " ".join(mail.text.split())[:300], c.detail) for c, mail in mails)
        table(("Case", "From", "Subject", "Words", "Why"), rows)
    else:
        say("No filtered mail waits to be seen.")


def print_decided(case: Case, *, as_json: bool) -> None:
    print_cases([case], as_json=as_json)
    if not as_json:
        say(f"\n{case.detail}")
        print_result(case)


def print_outcomes(cases: Sequence[Case]) -> None:
    """Staff wait for their answer here, as they get no mail."""
    for case in cases:
        answered = case.result is not None and case.findings is None  # Findings are too many to print for a batch.
        if answered or case.status in (Status.DENIED, Status.NEEDS_INFO) or len(cases) == 1:
            say(f"\n{case.id}: {case.detail}")
            print_result(case)
        if case.reason == "missing_slot":
            say(f"Answer with: membrane inbox answer {case.id} --set NAME=VALUE")


def print_result(case: Case) -> None:
    for finding in findings_of(case):
        judged = f" [{finding.decision} by {finding.by}]" if finding.decision else ""
        say(f"\n{finding.id}. {finding.severity}, {finding.rule}{judged}: {finding.message}", "bold")
        for quote in finding.quotes:
            say(f"   > {' '.join(quote.split())}")
        say(f"   {finding.suggestion}")
    if case.findings and case.status in IN_THE_INBOX:
        say(f"\nTo judge them: membrane inbox answer {case.id} --set 1=confirm|dismiss --set 2.severity=low")
    if case.result is None:
        return
    say()
    if rows := rows_of(case.result):
        table(rows[0], rows[1:])
    if text := text_of(case.result):
        say(text)


def subject(case: Case) -> str:
    return (case.clause if case.graph == TOOL_CALLS else case.order) or ""


def status(case: Case) -> Text:
    return Text(case.status, "yellow" if case.status in IN_THE_INBOX else _COLOURS.get(case.status, ""))


def amount(case: Case) -> str:
    return f"{case.amount} {case.currency}" if case.amount is not None else ""


def _review(case: Case) -> list[str | Text]:
    findings = findings_of(case)
    waiting = ", ".join(dict.fromkeys(finding.rule for finding in findings if finding.waits))
    counts = [str(count or "") for count in by_severity(findings).values()]
    return [
        case.id,
        record_name(case),
        status(case),
        *counts,
        waiting if case.reason == "high_severity" else case.reason,
    ]


def _why(case: Case) -> str:
    if case.suggestions and not case.clause and case.status is Status.NEEDS_REVIEW:
        return f"{' or '.join(case.suggestions)}?"
    return case.clause if case.clause and case.reason in ("eligible", "pending", "awaiting_return") else case.reason


def _short(text: str) -> str:
    return text if len(text) <= 20 else f"{text[:19]}…"
