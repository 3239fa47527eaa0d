"""Shows where a case's time, bytes, tokens and statements go, on Postgres with the instant model.

    python -m evals.bench.profile cpu [--cases N] [--save FILE]    the slowest functions, on every thread
    python -m evals.bench.profile bytes [--cases N]                stored bytes by table
    python -m evals.bench.profile bodies                           what the model is sent for one mail
    python -m evals.bench.profile statements [--cases N]           the SQL for the paid form with the most, in order

For anything else:

    with Bench.open() as bench, bench.side(MEMBRANE, 100) as side:
        side.run(100)
"""

import argparse
import cProfile
import itertools
import pstats
import sys
import threading
import time

from evals.bench.contenders import MEMBRANE, NAMES
from evals.bench.sides import Bench
from evals.bench.statements import COMMIT, FORMS, longest
from evals.bench.storage import by_table


def cpu(bench, side, options):
    """LangGraph saves checkpoints on threads of its own, which before Python 3.12 need a profiler each."""
    profiles = []

    def start(*_):
        profiles.append(profile := cProfile.Profile(time.thread_time if per_thread else time.process_time))
        profile.enable()

    if per_thread := sys.version_info < (3, 12):
        threading.setprofile(start)
    start()
    side.run(options.cases)
    threading.setprofile(None)
    stats = pstats.Stats(*profiles)
    stats.sort_stats("cumulative").print_stats(60)
    if options.save:
        stats.dump_stats(options.save)


def stored(bench, side, options):
    loose, compact = by_table(side, options.cases)
    print("| Table | Bytes for a case | Before compacting |\n| --- | --- | --- |")
    for name in sorted(filter(loose.get, compact), key=compact.get, reverse=True):
        print(f"| {name} | {compact[name]:,.0f} | {loose[name]:,.0f} |")
    print(f"| all | {sum(compact.values()):,.0f} | {sum(loose.values()):,.0f} |")


def bodies(bench, side, options):
    for exchange in bench.peers.exchanges(side.run):
        print(exchange["body"])


def statements(bench, side, options):
    numbers = itertools.count(1)
    for statement in longest(side, options.cases):
        print(f"{'' if statement == COMMIT else next(numbers):>3} {statement}")


def main():
    views = {"cpu": cpu, "bytes": stored, "bodies": bodies, "statements": statements}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("view", choices=views)
    parser.add_argument("--side", choices=NAMES, default=MEMBRANE)
    parser.add_argument("--cases", type=int, help=f"by default 100 mails, or {FORMS} forms")
    parser.add_argument("--save", metavar="FILE", help="for pstats")
    options = parser.parse_args()
    on_forms = options.view == "statements"
    options.cases = options.cases or (FORMS if on_forms else 100)
    mails, forms = (0, options.cases) if on_forms else (options.cases, 0)
    with Bench.open() as bench, bench.side(options.side, mails, forms) as side:
        views[options.view](bench, side, options)


if __name__ == "__main__":
    main()
