"""Prints the table of Membrane against its baselines, and exits with 1 if a figure is beyond its limit."""

import argparse
import sys

from evals.bench import scale, speed, startup, statements, storage, throughput, tokens
from evals.bench.sides import Bench
from evals.bench.table import HEAD

MEASURES = {
    "calls": tokens.calls,
    "tokens": tokens.tokens,
    "time": speed.latency,
    "statements": statements.statements,
    "cpu": speed.cpu,
    "approved": speed.approved,
    "guarded": speed.guarded,
    "bytes": storage.stored,
    "throughput": throughput.throughput,
    "stored": scale.stored_cases,
    "memory": scale.memory,
    "imports": scale.imports,
    "help": startup.help_time,
}


def main():
    parser = argparse.ArgumentParser(prog="python -m evals.bench", description=__doc__)
    parser.add_argument("words", nargs="*", metavar="WORD", help=f"any of {', '.join(MEASURES)}; by default all")
    parser.add_argument("--scale", type=float, default=1, help="multiplies the numbers of cases: 0.1 is a quick look")
    options = parser.parse_args()
    if unknown := [word for word in options.words if word not in MEASURES]:
        parser.error(f"there is no measure {unknown[0]!r}. There is: {', '.join(MEASURES)}.")
    regressed = False
    with Bench.open(options.scale) as bench:
        print(HEAD)
        for word in options.words or MEASURES:
            for row in MEASURES[word](bench):
                print(row, flush=True)
                regressed |= row.has_regressed
    if options.scale != 1:
        print(f"\nAt {options.scale:g} of the full size.")
    return int(regressed)


if __name__ == "__main__":
    sys.exit(main())
