"""What is done with one case, whoever asks: taking its request in, running it, and storing a person's decision."""

import re
from collections.abc import Callable

from membrane import asides
from membrane.bootstrap import Services
from membrane.checkpoints import arrivals
from membrane.checkpoints.review import Review
from membrane.errors import ConfigError, DecisionError, InputError
from membrane.state.base import Json, Reason
from membrane.state.case import UNDECIDED, CaseRow, Status
from membrane.state.request import Request
from membrane.state.user import NAME


def prepare(services: Services, graph: str) -> str | None:
    """Raises what would stop every request. Returns the source that a new case reads."""
    harness = services.definition(graph).harness
    if not services.server_url:
        harness.judge("small")
    return harness.source()


def admit(services: Services, graph: str, given: object, *, user: str | None = None) -> CaseRow:
    """Stores a form, or a mail's bytes, without running its case. A graph for staff takes it as `user`'s."""
    source, definition = prepare(services, graph), services.definition(graph)
    if user and not definition.staff:
        raise ConfigError(f"The {graph} graph's requests name their own sender, and are not run as a user.")
    if user is not None and not re.fullmatch(NAME, user):
        raise ConfigError(f"{user[:100]!r} is not a user's name.")
    if not isinstance(given, bytes):
        request = definition.read_form(given, user and user.lower())
    elif definition.staff:
        raise InputError(f"The {graph} graph takes no mail, since a mail doesn't prove who wrote it.")
    else:
        from membrane.intake.mail import read_shops_mail

        request = read_shops_mail(given, services.settings, services.db.now())
    return arrivals.admit(services.db, graph, request, dial=services.dial, source=source)


def take_in(services: Services, graph: str, request: Request, *, referral: Reason | None = None) -> CaseRow:
    """Stores a request that has been read already. With a `referral`, it goes straight to a person."""
    source = prepare(services, graph)
    return arrivals.admit(services.db, graph, request, dial=services.dial, source=source, referral=referral)


def run(services: Services, case: str) -> CaseRow:
    from membrane.runtime import runner

    def drive(row: CaseRow) -> None:
        services.driver(row.graph)(row)  # A graph that can't be built sets back only its own cases.

    row = runner.run(services.db, case, drive, retries=services.settings.sweep.retries, here=not services.server_url)
    asides.acknowledge(services, row)
    if child := row.about.get("child"):
        run(services, child)
    return row


def decide(services: Services, review: Review, decision: Callable[[Review], str | None]) -> CaseRow:
    """A decision may name another case to go on with."""
    if (graph := _row(services, review.case).graph) in services.graphs:
        services.definition(graph)  # A missing key is reported before the decision is stored.
    return run(services, decision(review) or review.case)


def amend(services: Services, review: Review, changes: Json) -> CaseRow:
    if not changes:
        raise DecisionError("Say what to set, such as the clause, items, amount or reply.")
    case = _row(services, review.case)
    definition = services.definition(case.graph)
    editor, file = definition.editor, definition.file(case)
    # Items, such as findings, may still be judged once their case needs nobody.
    itemised = case.status is Status.COMPLETED and any(control.kind == "item" for control in editor.offered(file))
    statuses = {Status.COMPLETED} if itemised else UNDECIDED
    review.check(*statuses)
    review.amend(editor.amend(file, changes), statuses)
    return run(services, case.id)


def _row(services: Services, case: str) -> CaseRow:
    with services.db.read() as tx:
        return tx.cases.get(case)
