"""python -m evals.faults [WORDS]: every row, or those whose title has WORDS. Fails if Membrane shows a flaw."""

import argparse
import sys
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from itertools import product

from evals.faults.contenders import CONTENDERS, Guarded, Membrane
from evals.faults.matrix import PROVIDERS, ROWS, jobs, play, table
from evals.peers.postgres import Postgres


def main():
    parser, names = argparse.ArgumentParser(description=__doc__), [each.__name__ for each in CONTENDERS]
    parser.add_argument("words", nargs="*")
    parser.add_argument("--contenders", nargs="+", choices=names, default=names)
    parser.add_argument("--providers", nargs="+", choices=PROVIDERS, default=list(PROVIDERS))
    options = parser.parse_args()
    rows = [row for row in ROWS if " ".join(options.words).lower() in row.title.lower()]
    if not rows:
        sys.exit("No row has those words in its title.")
    results = defaultdict(list)

    unplayed = []

    def lane(database, providers):
        with Postgres(durable=True) if database == "postgres" else nullcontext() as postgres:
            for row, contender, provider in jobs(rows, database):
                if provider not in {*providers} & {*options.providers} or contender.__name__ not in options.contenders:
                    continue
                name = f"{row.title} [{contender.title}, {database}, {provider}]"
                try:
                    trials = play(row, contender, provider, postgres)
                except Exception as error:
                    unplayed.append(name)
                    print(f"{name} could not be played: {error!r}", file=sys.stderr)
                    continue
                results[row.title, contender, provider].extend(trials)
                flaws = ", ".join(set().union(*trials))
                print(f"{name}: {sum(map(bool, trials))}/{len(trials)} {flaws}", file=sys.stderr)

    with ThreadPoolExecutor(4) as threads:
        lanes = product(["sqlite", "postgres"], [("strict",), ("localstripe", "shopify", "woocommerce")])
        for running in [threads.submit(lane, *each) for each in lanes]:
            running.result()
    print(table(rows, results))
    ours = [flaws for (_, contender, _), trials in results.items() if contender is Membrane for flaws in trials]
    print(f"\nMembrane: {sum(map(bool, ours))} flawed in {len(ours):,} trials.")
    apply = {row.title for row in rows if not row.needs_a_look}
    guarded = [f for (title, who, _), trials in results.items() if who is Guarded and title in apply for f in trials]
    print(f"The middleware, in the rows that apply: {sum(map(bool, guarded))} flawed in {len(guarded):,} trials.")
    sys.exit(f"Not played: {'; '.join(unplayed)}" if unplayed else any(ours + guarded))


if __name__ == "__main__":
    main()
