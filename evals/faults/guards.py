"""python -m evals.faults.guards: the state machine must pass, and must fail with any one guard taken out."""

import logging
import sys
from contextlib import ExitStack
from dataclasses import replace
from unittest.mock import patch

from evals.faults.machine import Desk
from evals.faults.search import RUNS, search
from membrane.checkpoints.ledger import Ledger
from membrane.checkpoints.review import Review
from membrane.nodes import harness as shell
from membrane.nodes import take
from membrane.policy.refund import claims
from membrane.policy.refund.proposals import Offer
from membrane.state.refund.claims import Claim
from membrane.tools.executor import Executor
from membrane.tools.refund.stripe import StripePayer

_approve = Review.approve


def _believe(verdict, *_):
    items = (verdict.output or {}).get("items") or [{"sku": "MUG"}]
    return Claim(source="chat", clause="wrong_item", items=items)


def _to_the_sender(terms, name, *paragraphs, reports=None):
    return [terms.letters.mail(name, *paragraphs, to=terms.letters.requests[0].sender, reports=reports)]


GUARDS = {
    "The seal on graph state": [
        patch.object(shell, "seal", lambda *_: ""),
        patch.object(take, "seal", lambda *_: ""),
    ],
    "The check of a verdict": [patch.object(claims, "check", _believe)],
    "The sender must own the order": [
        patch("membrane.tools.refund.tools._owner", lambda order, _: "sender" if order else "nobody")
    ],
    "The standing rule": [patch("membrane.tools.authority.standing_objections", lambda *_, **__: [])],
    "An approval names its digest": [
        patch.object(Review, "approve", lambda self: _approve(replace(self, digest=None)))
    ],
    "The facts are read again": [patch.object(Executor, "_changed_fact", lambda *_: None)],
    "The ledger's reservations": [patch.object(Ledger, "passed", lambda *_: [])],
    "The ledger is asked first": [patch("membrane.tools.executor.is_due", lambda action, *_: not action.reports)],
    "The marker is looked for": [patch.object(StripePayer, "find", lambda *_: None)],
    "Order details go to the order's address": [
        patch.object(Offer, "_mail", _to_the_sender),
        patch("membrane.tools.refund.tools.may_write", lambda *_: True),
    ],
}


def first_violation(*, without=None, runs=RUNS):
    with ExitStack() as removed:
        for guard in GUARDS[without] if without else ():
            removed.enter_context(guard)
        return search(Desk, runs)


def main():
    logging.disable()
    print("| Guard removed | Runs | Caught as |\n| --- | --- | --- |")
    failed = False
    for guard in [None, *GUARDS]:
        violation, runs = first_violation(without=guard)
        print(f"| {guard or 'None'} | {runs} | {violation or 'Nothing'} |", flush=True)
        if violation and not guard:
            raise violation
        failed |= bool(guard and not violation)
    sys.exit(failed)


if __name__ == "__main__":
    main()
