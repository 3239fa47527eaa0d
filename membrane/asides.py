"""Mails to a requester that are part of no proposal: the acknowledgement, and a message from staff."""

import logging
from datetime import timedelta

from membrane.bootstrap import Services
from membrane.checkpoints.database import Transaction
from membrane.checkpoints.review import Review
from membrane.errors import ConfigError, DecisionError, Outage, Parked
from membrane.policy.arrival import is_reopening
from membrane.state.base import digest, storable
from membrane.state.case import AT_THE_GATE, CaseRow
from membrane.state.proposal import EffectState

log = logging.getLogger(__name__)

ACKNOWLEDGEMENT = "acknowledgement"
_STILL_NEWS = timedelta(days=1)
_LONGEST = 10_000


def acknowledge(services: Services, case: CaseRow) -> None:
    """Tells whoever waits for a person so. The operator's setting is the grant."""
    if not (services.settings.mail.acknowledge and case.status in AT_THE_GATE and "@" in case.sender):
        return
    try:
        definition = services.definition(case.graph)
        if not definition.write:
            return
        executor, mail = definition.harness.executor, definition.write(definition.file(case), ACKNOWLEDGEMENT, None)

        def is_due(tx: Transaction, now: CaseRow) -> bool:
            # Once a case has been decided, its own mails tell the requester how things stand.
            granted = any(grant and not proposal.only_asks for proposal, grant in tx.proposals.of(now.id))
            reopened = is_reopening(now.referral)
            capped = tx.ledger.passed(executor.authority.tool(mail).caps(now, mail, tx.now))
            return now.status in AT_THE_GATE and not (
                granted or now.answer or reopened or capped or services.home.broken
            )

        executor.send_aside(case.id, mail, is_due)
    except Parked:
        pass
    except (ConfigError, Outage) as error:
        log.warning("Case %s has not been acknowledged yet. %s", case.id, error)


def unacknowledged(services: Services) -> list[CaseRow]:
    if not services.settings.mail.acknowledge:
        return []
    with services.db.read() as tx:
        return tx.waiting.without_effect(ACKNOWLEDGEMENT, since=tx.now - _STILL_NEWS)


def send_message(services: Services, review: Review, case: CaseRow, words: str) -> None:
    """The same words go to a case's requester once."""
    definition, words = services.definition(case.graph), storable(words).strip()
    if not 0 < len(words) <= _LONGEST:
        raise DecisionError(f"Write the message, in at most {_LONGEST:,} characters.")
    if not (definition.write and "@" in case.sender):
        raise DecisionError(f"Case {case.id} has no address to write to.")
    mail = definition.write(definition.file(case), f"message {digest(words)[:6]}", words)
    try:
        sent = definition.harness.executor.send_aside(case.id, mail, review.allows_a_message)
    except Outage as error:
        raise DecisionError(f"Nothing was sent. {error}") from None
    if sent and sent.state is not EffectState.SUCCEEDED:
        verb = "was refused" if sent.state is EffectState.FAILED else "may or may not have been sent"
        raise DecisionError(f"That message {verb}. {sent.detail}")
