"""Mails to a requester that are part of no proposal: the acknowledgement, and a message from staff."""

import logging
from datetime import timedelta
from functools import partial

from membrane.bootstrap import Services
from membrane.checkpoints.database import Transaction
from membrane.checkpoints.review import Review
from membrane.errors import ConfigError, DecisionError, Outage, Parked
from membrane.policy.arrival import is_reopening, seems_automated
from membrane.policy.letters import ACKNOWLEDGEMENT
from membrane.state.base import digest, storable
from membrane.state.case import AT_THE_GATE, CaseRow
from membrane.state.proposal import Action, EffectState

log = logging.getLogger(__name__)

_STILL_NEWS = timedelta(days=1)
_A_SECOND_CLICK = timedelta(seconds=10)
_LONGEST = 10_000


def acknowledge(services: Services, case: CaseRow) -> bool:
    """Tells whoever waits for a person so. The operator's settings are the grant. False if it must be tried again."""
    if not (_is_on(services) and case.status in AT_THE_GATE and "@" in case.sender) or seems_automated(case.holds):
        return True
    try:
        definition = services.definition(case.graph)
        executor = definition.executor

        def is_due(mail: Action, tx: Transaction, now: CaseRow) -> bool:
            # Once a case has been decided, its own mails tell the requester how things stand.
            granted = any(grant and not proposal.only_asks for proposal, grant in tx.proposals.of(now.id))
            capped = tx.ledger.exceeded(executor.authority.tool(mail).caps(now, mail, tx.now))
            unchanged = now.status in AT_THE_GATE and now.revision == case.revision
            was_dealt_with = granted or now.answer or is_reopening(now.referral) or tx.lost.doubts(now.id)
            return unchanged and not (was_dealt_with or capped)

        if services.home.broken:
            return False
        mails = list(definition.acknowledge(definition.file(case))) if definition.acknowledge else []
        if mails and executor.forestalled and executor.forestalled(case.model_copy(update={"holds": ()})):
            return True
        for mail in mails:
            executor.send_notice(case.id, mail, partial(is_due, mail))
    except Parked:
        return False
    except (ConfigError, Outage) as error:
        log.warning("Case %s has not been acknowledged yet. %s", case.id, error)
        return False
    return True


def catch_up(services: Services) -> None:
    """Acknowledges what a crash or an outage has left untold. This process looks at each case until that works."""
    if not _is_on(services):
        return
    with services.db.read() as tx:
        recent = tx.waiting.without_effect(ACKNOWLEDGEMENT, since=tx.now - _STILL_NEWS)
    done = services.connectors.once("acknowledged", set[tuple[str, int]])
    done &= {(case.id, case.revision) for case in recent}
    done |= {(c.id, c.revision) for c in recent if (c.id, c.revision) not in done and acknowledge(services, c)}


def _is_on(services: Services) -> bool:
    return bool(services.settings.mail.acknowledge or services.settings.portal)


def send_message(services: Services, review: Review, case: CaseRow, words: str) -> None:
    """The same words again within seconds are taken for a second click, and go only once."""
    definition, words = services.definition(case.graph), storable(words).strip()
    if not 0 < len(words) <= _LONGEST:
        raise DecisionError(f"Write the message, in at most {_LONGEST:,} characters.")
    if not (definition.write and "@" in case.sender):
        raise DecisionError(f"Case {case.id} has no address to write to.")
    name = f"message {digest(words)[:6]}"
    with services.db.read() as tx:
        same = [effect for effect in tx.ledger.of(case.id) if effect.action.name.startswith(name)]
        earlier = {effect.action.name for effect in same if tx.now - effect.created_at > _A_SECOND_CLICK}
    mail = definition.write(definition.file(case), f"{name} {len(earlier) + 1}" if earlier else name, words)
    try:
        sent = definition.executor.send_notice(case.id, mail, review.allows_a_message)
    except Outage as error:
        raise DecisionError(f"Nothing was sent. {error}") from None
    if sent and sent.state is not EffectState.SUCCEEDED:
        verb = "was refused" if sent.state is EffectState.FAILED else "may or may not have been sent"
        raise DecisionError(f"That message {verb}. {sent.detail}")
