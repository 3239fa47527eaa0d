"""What is done with one case, whoever asks: taking its request in, running it, and storing a person's decision."""

import logging
import re
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING

from membrane import notices
from membrane.bootstrap import Services
from membrane.checkpoints import arrivals
from membrane.checkpoints.review import Review
from membrane.errors import ConfigError, DecisionError, InputError, MembraneError, Outage, Unforeseeable
from membrane.policy.progress import ON_HOLD
from membrane.state.base import Json, Reason
from membrane.state.case import UNDECIDED, Answer, CaseRow, Status
from membrane.state.request import Request
from membrane.state.user import NAME
from membrane.tools.authority import PRECONDITION

if TYPE_CHECKING:
    from membrane.runtime.what_if import Foreseen

log = logging.getLogger(__name__)

_RECENT = 20  # Of a sender's cases.


def prepare(services: Services, graph: str) -> str | None:
    """Raises what would stop every request. Returns the source that a new case reads."""
    definition = services.definition(graph)
    if not services.server_url:
        definition.judge("small")
    return definition.source()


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
        request = read_mail(services, graph, given)
    return arrivals.admit(services.db, graph, request, level_setting=services.level_setting, source=source)


def read_mail(services: Services, graph: str, mail: bytes) -> Request:
    """Mail that looks automated is taken to be so, unless it may be a person's and its sender is known here."""
    from membrane.intake.mail import read_shops_mail

    request = read_shops_mail(mail, services.settings, services.db.now())
    if not request.may_be_a_persons:
        return request
    with services.db.read() as tx:
        is_known = any(case.status is not Status.IGNORED for case in tx.cases.of_sender(request.sender, most=_RECENT))
    knows = services.declared(graph).knows
    try:
        is_known = is_known or bool(knows and knows(services.connectors, request))
    except Outage:  # Then nobody can say that it isn't a customer's.
        is_known = True
    return request.model_copy(update={"may_be_a_persons": is_known})


def take_in(
    services: Services, graph: str, request: Request, *, referral: Reason | None = None, linked_to: str | None = None
) -> CaseRow:
    """Stores a request that has been read already. With a `referral`, it goes straight to a person."""
    how = {"source": prepare(services, graph), "referral": referral, "linked_to": linked_to}
    return arrivals.admit(services.db, graph, request, level_setting=services.level_setting, **how)


def run(services: Services, case: str) -> CaseRow:
    """Runs the case until it rests, and then those of its sender's cases that were waiting for that."""
    row = _run(services, case)
    with services.db.read() as tx:
        others = tx.cases.dealing_with(row.sender, most=_RECENT, only_open=True) if "@" in row.sender else []
    for other in others:
        if other.id != row.id and other.reason.code == ON_HOLD:
            _run(services, other.id)
    return row


def _run(services: Services, case: str) -> CaseRow:
    """It then tells the requester and the staff if the case waits for a person."""
    from membrane.runtime import runner

    def drive(row: CaseRow) -> None:
        services.driver(row.graph)(row)  # A graph that can't be built sets back only its own cases.

    row = runner.run(services.db, case, drive, retries=services.settings.sweep.retries, here=not services.server_url)
    notices.acknowledge(services, row)
    services.announce(row)
    if child := row.about.get("child"):
        run(services, child)
    return row


def decide(services: Services, review: Review, decision: Callable[[Review], str | None]) -> CaseRow:
    """Stores a person's decision, and runs the case. A decision may name another case to go on with."""
    if (graph := _row(services, review.case).graph) in services.graphs:
        services.definition(graph)  # A missing key is reported before the decision is stored.
    return run(services, decision(review) or review.case)


def amend(services: Services, review: Review, changes: Json) -> CaseRow:
    """Checks and previews a person's new terms, stores them, and runs the case."""
    if not changes:
        raise DecisionError("Say what to set, such as the clause, items, amount or reply.")
    case = _row(services, review.case)
    definition = services.definition(case.graph)
    editor, file = definition.editor, definition.file(case)
    # Items, such as findings, may still be judged once their case needs nobody.
    itemised = case.status is Status.COMPLETED and any(control.kind == "item" for control in editor.offered(file))
    statuses = {Status.COMPLETED} if itemised else UNDECIDED
    review.check(*statuses)
    terms = editor.amend(file, changes)
    if not itemised:
        with suppress(Unforeseeable, Outage, InputError):  # Then the real run will say what is wrong.
            foresee(services, case, Answer(by=review.by, reviewer=review.reviewer, fields=terms))
    review.amend(terms, statuses)
    return run(services, case.id)


def foresee(services: Services, case: CaseRow, answer: Answer) -> "Foreseen":
    """What the graph would make of that answer. Raises `DecisionError` if the executor would refuse the result."""
    with services.db.read() as tx:
        supposed, requests = tx.cases.as_decided_anew(case, answer=answer), tx.requests.of(case.id)
    try:
        foreseen = services.foresee(supposed, requests)
    except MembraneError:
        raise
    except Exception as error:  # A user's own step may raise anything.
        log.debug("Case %s raised in a preview.", case.id, exc_info=error)
        raise Unforeseeable(f"A step of the graph failed with {type(error).__name__}.") from None
    if foreseen.case.reason == PRECONDITION:
        raise DecisionError(foreseen.case.detail)
    return foreseen


def _row(services: Services, case: str) -> CaseRow:
    with services.db.read() as tx:
        return tx.cases.get(case)
