"""python -m evals.faults.mistakes: `routine.py` must find nothing here, and with each kind of move alone must find
a fault in the first release. That is taken from git's history.
"""

import io
import logging
import os
import subprocess
import sys
import tarfile
import tempfile
from functools import partial
from pathlib import Path

from evals.faults.routine import MOVES, Routine
from evals.faults.search import search

ROOT = Path(__file__).parents[2]
RELEASE = "5a0d35af42b67aa61bbd9bfc37ee5018088c1082"


def report(release, title, moves):
    violation, runs = search(partial(Routine, moves))
    print(f"| {release} | {title} | {runs} | {violation or 'Nothing'} |", flush=True)
    return violation


def main():
    logging.disable()
    if sys.argv[1:] == ["--released"]:
        sys.exit(not all([report(RELEASE[:7], move, [move]) for move in MOVES]))  # noqa: C419 (each has its row)
    print("| Code | Moves | Runs | Caught as |\n| --- | --- | --- | --- |")
    if violation := report("This", "All", MOVES):
        raise violation
    archive = subprocess.run(["git", "archive", RELEASE, "membrane"], cwd=ROOT, check=True, stdout=subprocess.PIPE)
    with tempfile.TemporaryDirectory() as folder, tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
        files.extractall(folder, filter="data")
        command = [sys.executable, "-m", "evals.faults.mistakes", "--released"]  # Its own folder is searched first.
        sys.exit(subprocess.run(command, cwd=folder, env=os.environ | {"PYTHONPATH": str(ROOT)}).returncode)


if __name__ == "__main__":
    main()
