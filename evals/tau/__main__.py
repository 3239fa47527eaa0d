"""python -m evals.tau DATA_FOLDER: replays the recorded runs, and prints the figures as Markdown.

docs/evidence/support-figures.md says what the folder must hold.
"""

import argparse
from pathlib import Path

from evals.tau import recordings
from evals.tau.replay import replayer
from evals.tau.report import report


def main():
    parser = argparse.ArgumentParser(prog="python -m evals.tau", description=__doc__)
    parser.add_argument("folder", type=Path, metavar="DATA_FOLDER")
    folder = parser.parse_args().folder
    try:
        runs, policy = list(recordings.read(folder)), (folder / "tau2-retail/policy.md").read_text("utf-8")
    except OSError as error:
        parser.error(f"{error.filename} can't be read. See docs/evidence/support-figures.md.")
    with replayer(policy) as replay:
        print(report([replay(run) for run in runs]))


if __name__ == "__main__":
    main()
