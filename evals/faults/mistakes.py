"""python -m evals.faults.mistakes: `routine.py` must find nothing with all of its moves. With one kind of move alone,
it must find a fault once the guard against that move is taken out.
"""

import logging
import sys
from contextlib import ExitStack
from functools import partial
from unittest.mock import ANY, patch

from evals.faults import routine
from evals.faults.routine import Routine
from evals.faults.search import search
from membrane.state.refund.order import serial


def _by_its_spelling(one, other, *, same_source):
    return "same" if one.number == other.number and one.lines == other.lines else "other"


def _by_its_number(one, other, *, same_source):
    return "same" if serial(one.number) == serial(other.number) else "other"


# For each move: its guard, and the patches that take it out. No one guard stands against a clock that jumps.
GUARDS = {
    routine.RESAVED: (
        "An order is known by its details",
        [
            patch("membrane.policy.refund.history.kinship", _by_its_spelling),
            patch("membrane.checkpoints.ledger.Ledger.exceeded", lambda *_: []),
        ],
    ),
    routine.OLDER: (
        "A refund that an export has shown is remembered",
        [patch("membrane.tools.refund.sources.loading.shows_more", lambda *_: False)],
    ),
    routine.COLLEAGUE: (
        "A listed refund's order is read again",
        [patch("membrane.tools.refund.tools.why_not_now", lambda *_: None)],
    ),
    routine.STORES: (
        "An order is not known by its number alone",
        [patch("membrane.policy.refund.history.kinship", _by_its_number)],
    ),
    routine.SETTINGS: ("A running process notices new rules", [patch("membrane.home.Home.latest", lambda home: home)]),
    routine.FORKS: ("The seal on a run's input", [patch("membrane.nodes.take.seal_of_input", lambda given: ANY)]),
    routine.OWN_GRAPH: (
        "A step's own question waits for its answer",
        [patch("langgraph.types.interrupt", lambda question: True)],
    ),
}


def main():
    logging.disable()
    print("| Move | Guard removed | Runs | Caught as |\n| --- | --- | --- | --- |")
    violation, runs = search(Routine)
    print(f"| All | None | {runs} | {violation or 'Nothing'} |", flush=True)
    if violation:
        raise violation
    unnoticed = False
    for move, (guard, patches) in GUARDS.items():
        with ExitStack() as removed:
            for each in patches:
                removed.enter_context(each)
            violation, runs = search(partial(Routine, [move]))
        print(f"| {move} | {guard} | {runs} | {violation or 'Nothing'} |", flush=True)
        unnoticed |= not violation
    sys.exit(unnoticed)


if __name__ == "__main__":
    main()
