"""Time and CPU time, from a mail's bytes to its refund and reply. The sides take turns throughout.

Time is a median. CPU time is a total, so that garbage collection counts, over every thread of this process. The model
and Stripe are in another process. Postgres's own CPU time is not held to the goal, and is shown added on.
"""

import statistics
import time
from contextlib import suppress
from pathlib import Path

import psutil

from evals.bench.contenders import (
    AGENT,
    AGENT_AT_EXIT,
    DBOS_AGENT,
    LEAN,
    MEMBRANE,
    MEMBRANE_AT_EXIT,
    OUR_GUARD,
    REFUND_AGENT,
    REVIEWED_AGENT,
    REVIEWED_MEMBRANE,
    REVIEWED_REFUND_AGENT,
    STOCK_GUARD,
)
from evals.bench.sides import in_turns
from evals.bench.table import versus, versus_each

MODEL_SECONDS = 0.5

_BLOCK = 10  # Cases in a turn. Another process's CPU time is known only to 10 ms.
_MS = "{:.1f} ms"


def seconds(work, *args):
    started = time.perf_counter()
    work(*args)
    return time.perf_counter() - started


def latency(bench):
    count = bench.scaled(21)
    with bench.sides(count) as sides, bench.peers.slow_model(MODEL_SECONDS):
        taken = in_turns(sides, count, lambda side: 1000 * seconds(side.run))
    yield from versus_each("time for a mail, 500 ms model", map(statistics.median, taken), "{:,.0f} ms", 0.30, 0.42)


def cpu(bench):
    compared = (MEMBRANE, AGENT, REFUND_AGENT, LEAN)
    own, whole = _cpu_for_a_mail(bench, *compared, MEMBRANE_AT_EXIT, AGENT_AT_EXIT)
    yield from versus_each("CPU time for a mail, instant model", map(own.get, compared), _MS, 1.5, 2.2)
    yield versus("… with Postgres's own", whole[MEMBRANE], whole[AGENT], _MS)
    yield versus('CPU time for a mail, `durability = "exit"`', own[MEMBRANE_AT_EXIT], own[AGENT], _MS, 1.1, 1.9)
    yield versus('… against the agent at `"exit"`', own[MEMBRANE_AT_EXIT], own[AGENT_AT_EXIT], _MS)


def approved(bench):
    own, whole = _cpu_for_a_mail(bench, REVIEWED_MEMBRANE, REVIEWED_AGENT, REVIEWED_REFUND_AGENT, DBOS_AGENT)
    measure = "CPU time for an approved mail, against the reviewed agent"
    yield versus(measure, own[REVIEWED_MEMBRANE], own[REVIEWED_AGENT], _MS, 1.4, 2.1)
    yield versus("… with Postgres's own", whole[REVIEWED_MEMBRANE], whole[REVIEWED_AGENT], _MS)
    for name in (REVIEWED_REFUND_AGENT, DBOS_AGENT):
        yield versus(f"… against the {name}", own[REVIEWED_MEMBRANE], own[name], _MS)


def guarded(bench):
    own, whole = _cpu_for_a_mail(bench, OUR_GUARD, STOCK_GUARD)
    yield versus(
        "CPU time for an agent's approved call, against the stock middleware",
        own[OUR_GUARD],
        own[STOCK_GUARD],
        _MS,
        1.3,
        1.3,
    )
    yield versus("… with Postgres's own", whole[OUR_GUARD], whole[STOCK_GUARD], _MS)


def _cpu_for_a_mail(bench, *names):
    """Each side's milliseconds: this process's, and then with Postgres's added."""
    rounds = bench.scaled(15)
    server = psutil.Process(int(Path(bench.postgres._data, "postmaster.pid").read_text().split()[0]))

    def block(side):
        theirs, own = _cpu_of(server), time.process_time()
        side.run(_BLOCK)
        own = time.process_time() - own
        return own, own + _cpu_of(server) - theirs

    with bench.sides(rounds * _BLOCK, names=names) as sides:
        taken = dict(zip(names, in_turns(sides, rounds, block), strict=True))
    return [{name: 1000 * statistics.mean(turn[n] for turn in taken[name]) / _BLOCK for name in names} for n in (0, 1)]


def _cpu_of(server):
    """With its children, running or ended."""
    total = 0
    for process in [server, *server.children()]:
        with suppress(psutil.NoSuchProcess):
            total += sum(process.cpu_times()[:4])
    return total
