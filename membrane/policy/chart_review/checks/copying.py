"""Running notes that repeat an earlier one. A summary may repeat the history, so only running notes are compared."""

import re
from collections.abc import Iterator
from itertools import pairwise

from membrane.policy.chart_review.checks.record import Fault, Record
from membrane.policy.chart_review.checks.words import weight
from membrane.state.chart_review.chart import Document, Span

_CLAUSE = re.compile(r"[^\W_](?:(?! and )[^,.;。\n]|\.(?=[0-9]))*")
_LEAST = 100  # Letters. Less than this is the same stock phrase twice.
_PASSAGE = 300  # So long a passage counts even in a note that is mostly new.
_SHARE = 0.7


def faults(record: Record) -> Iterator[Fault]:
    # Clauses are remembered in pairs, so that a passage is found by one look-up for each of its clauses.
    seen: dict[tuple[str, str], tuple[int, int]] = {}
    for document in record.documents:
        if not record.kind(document).daily:
            continue
        clauses = _clauses(record, document)
        pairs = [((a[0], b[0]), (a[1], b[2])) for a, b in pairwise(clauses)]
        runs: list[tuple[Span, Span]] = []
        copied = set()
        for index, (words, (start, end)) in enumerate(pairs):
            if source := seen.get(words):
                here, there = Span(start=start, end=end), Span(start=source[0], end=source[1])
                if index in copied and runs[-1][0].start < there.start < runs[-1][0].end:
                    earlier, own = runs.pop()
                    here, there = Span(start=own.start, end=end), Span(start=earlier.start, end=there.end)
                runs.append((there, here))
                copied |= {index, index + 1}
        amount = sum(weight(clauses[index][0]) for index in copied)
        if amount >= _LEAST:
            longest = max(runs, key=lambda run: run[1].end - run[1].start)
            share = amount / sum(weight(clause[0]) for clause in clauses)
            if share >= _SHARE or weight(record.said(longest[1])) >= _PASSAGE:
                yield Fault("copied_forward", longest, {"share": f"{share:.0%}"})
        seen |= dict(pairs)


def _clauses(record: Record, document: Document) -> list[tuple[str, int, int]]:
    matches = _CLAUSE.finditer(record.folded, document.title.end if document.title else document.start, document.end)
    return [(" ".join(match[0].split()), *match.span()) for match in matches if not record.field_at(match.start())]
