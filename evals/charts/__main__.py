"""Measures chart review's rules, with no model. docs/reference/chart-rules.md has the method and the figures."""

import argparse
from pathlib import Path

from evals.charts import planted, synthea


def main():
    parser = argparse.ArgumentParser(prog="python -m evals.charts", description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)
    export = commands.add_parser("synthea", help="every note of a FHIR export")
    export.add_argument("folder", type=Path, metavar="DIR")
    export.add_argument("--sample", type=int, default=10, help="findings of each rule to print")
    export.add_argument("--seed", type=int, default=1)
    commands.add_parser("planted", help="faults planted in clean records")
    options = parser.parse_args()
    if options.command == "synthea":
        synthea.report(options.folder, options.sample, options.seed)
    else:
        planted.report()


if __name__ == "__main__":
    main()
