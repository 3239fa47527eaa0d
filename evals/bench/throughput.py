"""Mails a second with a slow model, many at once against one at a time. Each rate is a median, and they take turns.

In one process, the threads share one desk, or one agent. Two processes have a desk each on the same home and database,
with half the threads and half the mails. Their rate is held against the same one mail at a time, in one process.
"""

import statistics
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from evals.bench.contenders import AGENT, MEMBRANE
from evals.bench.sides import in_turns
from evals.bench.speed import MODEL_SECONDS, seconds
from evals.bench.table import Row
from evals.bench.worker import Worker

AT_ONCE = 16

_WAVES = 4  # Cases for each thread in a turn, so that the ragged start and end weigh little.


def throughput(bench):
    rounds, waves = bench.scaled(3, least=1), bench.scaled(_WAVES, least=1)

    def in_threads(side, count):
        list(threads.map(side.submit, side.take(count)))

    def in_processes(count):
        halves = [[ask.request for ask in ours.take(count // 2)] for _ in range(2)]
        list(threads.map(Worker.submit, (first, second), halves))

    crowds = AT_ONCE * (1 + rounds * waves)
    with (
        bench.side(MEMBRANE, rounds * waves + 2 * crowds) as ours,
        bench.side(AGENT, rounds * waves + crowds) as theirs,
        Worker(ours.shop, AT_ONCE // 2) as first,
        Worker(ours.shop, AT_ONCE // 2) as second,
        bench.peers.slow_model(MODEL_SECONDS),
        ThreadPoolExecutor(AT_ONCE) as threads,
    ):
        together = [partial(in_threads, ours), partial(in_threads, theirs), in_processes]
        for work in together:
            work(AT_ONCE)  # Opens each thread's connections, and warms up the workers.
        turns = [(ours.run, waves), (theirs.run, waves), *((work, waves * AT_ONCE) for work in together)]
        rates = in_turns(turns, rounds, lambda turn: turn[1] / seconds(*turn))
    one, their_one, many, their_many, split = map(statistics.median, rates)
    yield _row(f"mails a second, {AT_ONCE} at once against one", many, one, 6, 3, _against(their_many, their_one))
    yield _row("… in two processes", split, one, 10, 4.5)


def _row(measure, many, one, goal, limit, baseline=""):
    return Row(measure, _against(many, one), baseline, many / one, goal, limit, more_is_better=True)


def _against(many, one):
    return f"{many:.1f} against {one:.2f}"
