"""Measures the embedded judge on three public sets of intents, as `membrane eval judge` would.

    python -m evals.intents FOLDER [hint3] [banking77] [clinc150]

FOLDER holds the files as their authors publish them:

    hint3/curekart_train.csv, curekart_test.csv    github.com/hellohaptik/HINT3, dataset/v1
    banking77/train.csv, test.csv                  github.com/PolyAI-LDN/task-specific-datasets
    clinc150/data_full.json                        github.com/clinc/oos-eval

These are test figures. Choose no setting by them.
"""

import argparse
import csv
import json
import time
from pathlib import Path

from membrane.operations.evaluation.figures import Figures, measure
from membrane.operations.evaluation.judging import Embedded
from membrane.operations.evaluation.keywords import Keywords
from membrane.operations.evaluation.labelled import Row

Split = tuple[list[Row], list[Row], str | None]


def hint3(folder: Path) -> Split:
    return _csv(folder / "curekart_train.csv"), _csv(folder / "curekart_test.csv"), "NO_NODES_DETECTED"


def banking77(folder: Path) -> Split:
    return _csv(folder / "train.csv"), _csv(folder / "test.csv"), None


def clinc150(folder: Path) -> Split:
    parts = json.loads((folder / "data_full.json").read_text("utf-8"))
    train, test = ([Row(*row) for row in parts[name] + parts[f"oos_{name}"]] for name in ("train", "test"))
    return train, test, "oos"


SETS = {read.__name__: read for read in (hint3, banking77, clinc150)}


def _csv(path: Path) -> list[Row]:
    with path.open(encoding="utf-8", newline="") as file:
        return [Row(text.strip(), label) for text, label in list(csv.reader(file))[1:]]


def report(figures: Figures, cpu: float) -> None:
    print(f"  {figures.name}\n    accuracy {figures.accuracy}")
    if step := figures.best_step:
        print(f"    under {figures.threshold} is out of scope: {figures.out_of_scope} caught")
        print(f"    in scope, first choice {figures.in_scope}")
        print(f"    at the best step of 0.1 ({step.threshold}) {step.accuracy}")
    for each in figures.coverage:
        print(f"    aiming at {each.target:.0%}: coverage {each.coverage}, precision {each.precision}")
    print(f"    {figures.seconds_to_learn:.1f} s to learn, {figures.seconds_per_row * 1000:.1f} ms a row", end=", ")
    print(f"{cpu:.0f} s of CPU in all", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("sets", nargs="*", help="by default, all three")
    given = parser.parse_args()
    if strange := set(given.sets) - SETS.keys():
        parser.error(f"There is no set {min(strange)!r}.")
    try:
        splits = {name: SETS[name](given.folder / name) for name in given.sets or SETS}
    except OSError as error:
        parser.error(f"{error.filename} can't be read: {error.strerror}.")
    for name, (train, test, unknown) in splits.items():
        print(f"{name}: {len(train):,} training rows, {len(test):,} test rows")
        for learner in (Embedded({}), Keywords()):
            started = time.process_time()
            figures, _ = measure(learner, train, test, unknown)
            report(figures, time.process_time() - started)


if __name__ == "__main__":
    main()
