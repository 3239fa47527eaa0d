"""python -m evals.faults.guards [MACHINE]: each state machine must pass, and must fail with any one guard taken out."""

import logging
import sys
from contextlib import ExitStack
from dataclasses import replace
from unittest.mock import patch

from evals.faults.agent_guards import OF_AN_AGENT
from evals.faults.agents import Agents
from evals.faults.machine import Desk
from evals.faults.readings import Readings
from evals.faults.search import RUNS, search
from evals.faults.stories import Stories
from membrane.checkpoints.ledger import Ledger
from membrane.checkpoints.review import Review
from membrane.nodes import sealing as shell
from membrane.nodes import take
from membrane.policy.refund import answering, asks, lanes, parcels
from membrane.state.base import Reason
from membrane.state.proposal import EffectState, Receipt
from membrane.state.refund.asks import Ask, Asks
from membrane.state.refund.claims import Claim
from membrane.state.refund.order import order_key
from membrane.tools.executor import Executor
from membrane.tools.refund.sequels import TakingBack
from membrane.tools.refund.stripe import StripePayer
from membrane.tools.refund.tools import RefundTools

_approve, _check, _compose = Review.approve, asks.check, lanes.compose


def _believe(verdict, requests, view, policy):
    claim = Claim(source="chat", clause="wrong_item", items=[{"sku": "MUG"}])
    return Asks(asks=[Ask(kind="remedy", order=order_key(order.number), claim=claim) for order in view.orders[:1]])


def _to_the_sender(parts, letters, **rest):
    return _compose([replace(part, to=letters.requests[0].sender) for part in parts], letters, **rest)


def _all_that_can_be_done(*args):
    read = _check(*args)
    asks = tuple(ask for ask in read.asks if not ask.left) or read.asks
    return read.model_copy(update={"asks": asks, "flags": ()})


GUARDS = {
    "The seal on graph state": [
        patch.object(shell, "seal", lambda *_: ""),
        patch.object(take, "seal", lambda *_: ""),
    ],
    "The check of a verdict": [patch.object(asks, "check", _believe)],
    "The sender must own the order": [
        patch(f"membrane.tools.refund.{module}.owner_of", lambda order, _: "sender" if order else "nobody")
        for module in ("tools", "lanes")
    ],
    "The standing rule": [patch("membrane.tools.authority.standing_objections", lambda *_, **__: [])],
    "An approval names its digest": [
        patch.object(Review, "approve", lambda self: _approve(replace(self, digest=None)))
    ],
    "The facts are read again": [patch.object(Executor, "_changed_fact", lambda *_: None)],
    "The ledger's reservations": [patch.object(Ledger, "exceeded", lambda *_: [])],
    "The ledger is asked first": [patch("membrane.tools.executor.is_due", lambda action, *_: not action.reports)],
    "The marker is looked for": [patch.object(StripePayer, "find", lambda *_: None)],
    "Order details go to the order's address": [
        patch.object(lanes, "compose", _to_the_sender),
        patch("membrane.tools.refund.tools.may_write", lambda *_: True),
    ],
}


OF_THE_LANES = {
    "No mail is acted on in part": [patch.object(asks, "check", _all_that_can_be_done)],
    "Goods that are sent anew take their units": [
        patch("membrane.tools.refund.tools._is_of", lambda _, effect: "variants" not in effect.action.args),
        patch.object(Ledger, "exceeded", lambda *_: []),
    ],
    "Only what hasn't been shipped is cancelled": [
        patch("membrane.policy.refund.decide._uncancellable", lambda _: None)
    ],
}
OF_A_STORY = {
    "A later word holds what is not done": [patch("membrane.checkpoints.refund.stories.unread_words", lambda *_: [])],
    "An answer settles only what it names": [patch.object(answering, "is_settled", lambda *_, **__: True)],
    "A take-back calls its request off": [
        patch.object(TakingBack, "send", lambda *_: Receipt(state=EffectState.SUCCEEDED))
    ],
    "A parcel pays only for what it holds": [
        patch.object(parcels, "matched", lambda _, deeds, *lots, order: [parcels.every_unit(deeds), {}])
    ],
    "A granted return is not proposed anew": [
        patch.object(RefundTools, "_renew", lambda *_: Reason(code="facts_changed", text="The order has changed."))
    ],
    "A broken promise gets a letter": [patch("membrane.aftercare.stopping.called_off_letter", lambda *_, **__: None)],
    "The page reads the ledger": [patch("membrane.policy.refund.story._stage_of", lambda *_: ("settled", ""))],
}
MACHINES = {
    Desk: (GUARDS, RUNS),
    Readings: (OF_THE_LANES, RUNS // 3),
    Stories: (OF_A_STORY, RUNS // 3),
    Agents: (OF_AN_AGENT, RUNS),
}


def first_violation(machine=Desk, *, without=None, runs=None):
    guards, most = MACHINES[machine]
    with ExitStack() as removed:
        for guard in guards[without] if without else ():
            removed.enter_context(guard)
        return search(machine, runs or most)


def main():
    logging.disable()
    print("| Machine | Guard removed | Runs | Caught as |\n| --- | --- | --- | --- |")
    failed = False
    chosen = [each for each in MACHINES if each.__name__ in sys.argv[1:] or not sys.argv[1:]]
    for machine, guard in [(each, guard) for each in chosen for guard in [None, *MACHINES[each][0]]]:
        violation, runs = first_violation(machine, without=guard)
        print(f"| {machine.__name__} | {guard or 'None'} | {runs} | {violation or 'Nothing'} |", flush=True)
        if violation and not guard:
            raise violation
        failed |= bool(guard and not violation)
    sys.exit(failed)


if __name__ == "__main__":
    main()
