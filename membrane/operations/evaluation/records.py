"""Cases as they leave the home: each as its whole record, or as an example of a LangSmith data set."""

import heapq
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import NamedTuple

from membrane.checkpoints.database import Database, Transaction
from membrane.checkpoints.erasure import ERASED
from membrane.reports.cards import card_of
from membrane.state.base import Json, digest
from membrane.state.case import CaseRow, Event, Status
from membrane.state.proposal import Proposal
from membrane.state.ruling import RULING, Outcome, Ruling

_SAID = {"channel", "verified", "received_at", "subject", "text", "fields"}


class Chosen(NamedTuple):
    cases: list[str]  # In order of arrival.
    of: int
    private: int  # Withheld.


def choose(
    db: Database,
    may_export: Callable[[str], bool],
    *,
    graph: str | None,
    statuses: Collection[Status] | None,
    decided: bool,
    size: int | None,
    seed: int,
) -> Chosen:
    """A case's lot depends only on its id and the seed, so a sample changes little as cases are added."""
    fit, private = [], 0
    for case in db.cases(statuses):
        if graph not in (None, case.graph) or case.referral == ERASED:
            continue
        if not may_export(case.graph):
            private += 1
        elif not decided or _has_a_decision(db, case):
            fit.append(case.id)
    drawn = set(heapq.nsmallest(size or len(fit), fit, key=lambda case: digest([seed, case])))
    return Chosen([case for case in fit if case in drawn], len(fit), private)


def record(tx: Transaction, case: CaseRow) -> Json:
    """What `membrane show --json` prints."""
    card = card_of(tx, case).model_dump(mode="json", exclude={"case"})
    return {**case.public().line(), **card, "events": [event.plain() for event in tx.cases.events(case.id)]}


def example(tx: Transaction, case: CaseRow) -> Json:
    """Its outputs are the case's last decision, with whatever people had corrected by then."""
    events = tx.cases.events(case.id)
    proposal, grant = tx.proposals.current(case) or (None, None)
    decision = rulings(events)[-1].decision
    if case.status is Status.IGNORED:
        decision, proposal = Outcome(outcome=case.status, reason=case.reason.code), None
    requests = [request.model_dump(mode="json", include=_SAID) for request in tx.requests.of(case.id)]
    return {
        "inputs": {"case": case.id, "graph": case.graph, "requests": requests},
        "outputs": outputs(decision, proposal),
        "metadata": {
            "case": case.id,
            "graph": case.graph,
            "status": case.status.value,
            "order": case.about.get("order"),
            "reviewed": bool(case.answer or (grant and grant.kind != "standing") or case.status is Status.IGNORED),
            "model": next((e.data.get("model") for e in reversed(events) if e.kind == "verdict"), None),
        },
    }


def outputs(decision: Outcome, proposal: Proposal | None) -> Json:
    money = decision.money
    return {
        "outcome": decision.outcome.value,
        "reason": decision.reason,
        "clause": decision.label or None,
        "amount": money and str(money.amount),
        "currency": money and money.currency,
        "evidence": list(proposal.evidence) if proposal else [],
    }


def rulings(events: Iterable[Event]) -> Sequence[Ruling]:
    return [Ruling.in_event(event) for event in events if event.kind == RULING]


def _has_a_decision(db: Database, case: CaseRow) -> bool:
    with db.read() as tx:
        return case.status is not Status.RUNNING and tx.cases.last_event(case.id, RULING) is not None
