"""python -m evals.medec FILE.csv: MEDEC's notes through the chart_review graph, in a throwaway home.

The model is that of MEMBRANE_MODEL, or of --home's [models]. With none, it measures the rules alone.
The notes are public, so a remote model may read them. MEDEC is by Ben Abacha and others, under CC BY 4.0:
https://github.com/abachaa/MEDEC
"""

import argparse
import csv
import math
import os
import random
import re
import sys
import tempfile
import tomllib
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from evals.shop import Shop
from membrane.errors import MembraneError
from membrane.judges.providers import for_models
from membrane.nodes.chart_review.semantic import DOWN
from membrane.policy.quotes import locate

COLUMNS = ("Text ID", "Text", "Error Flag", "Error Sentence")


def notes(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        reader = csv.DictReader(file)
        if missing := [name for name in COLUMNS if name not in (reader.fieldnames or ())]:
            raise ValueError(f"It is no MEDEC file: it has no column {missing[0]!r}.")
        return [row for row in reader if (row["Text"] or "").strip()]


def score(row, case):
    """A note is flagged if it has any finding. It is located if the first quote of the first is in its error."""
    faulty, findings = float(row["Error Flag"]) == 1, case.findings or []
    error = locate(row["Error Sentence"], row["Text"]) if faulty else None
    start, end = findings[0]["offsets"][0] if findings else (0, 0)
    located = bool(error and start < error[1] and error[0] < end)
    coverage = case.result or {}
    return Counter(
        {
            "notes": 1,
            "faulty": faulty,
            "flag right": faulty == bool(findings),
            "sentence right": located if faulty else not findings,
            "faulty, flagged": faulty and bool(findings),
            "faulty, located": located,
            "clean, flagged": not faulty and bool(findings),
            "dropped": coverage.get("dropped", 0),
            "withdrawn": coverage.get("withdrawn", 0),
            **{f"Findings of `{rule}`": n for rule, n in Counter(found["rule"] for found in findings).items()},
            **{f"“{gap[:100]}”": 1 for gap in coverage.get("gaps", ())},
        }
    )


def review(desk, row):
    case = desk.submit("chart_review", {"id": row["Text ID"], "text": row["Text"]})
    if case.reason in ("outage", "error") or DOWN in (case.result or {}).get("gaps", ()):
        # To go on would give the rules' score under the model's name.
        raise MembraneError(f"Stopped at {row['Text ID']}. {case.detail}")
    return score(row, case)


def measure(rows, environ, models, jobs):
    with tempfile.TemporaryDirectory() as folder:
        shop = Shop(Path(folder))
        shop.environ = environ
        shop.configure(models=models, privacy={"allow_remote_model": ["chart_review"]})
        with shop.open() as desk, ThreadPoolExecutor(jobs) as threads:
            return sum(threads.map(partial(review, desk), rows), Counter())


def share(count, of):
    """With its 95% Wilson interval."""
    if not of:
        return "none"
    z, rate = 1.96, count / of
    middle, spread = rate + z * z / (2 * of), z * math.sqrt(rate * (1 - rate) / of + z * z / (4 * of * of))
    low, high = (abs(middle + sign * spread) / (1 + z * z / of) for sign in (-1, 1))
    return f"{count} of {of}, {rate:.1%} ({low:.1%} to {high:.1%})"


def table(totals):
    every, faulty = totals["notes"], totals["faulty"]
    rows = {
        "Error flag right": share(totals["flag right"], every),
        "Always flagging would get": share(faulty, every),
        "Error sentence right": share(totals["sentence right"], every),
        "Faulty notes flagged": share(totals["faulty, flagged"], faulty),
        "Faulty notes with the error located": share(totals["faulty, located"], faulty),
        "Clean notes flagged": share(totals["clean, flagged"], every - faulty),
        "Findings dropped for their quotes": totals["dropped"],
        "Findings withdrawn in the self-check": totals["withdrawn"],
        **{name: count for name, count in sorted(totals.items()) if re.match("Findings of|“", name)},
    }
    return "\n".join(["| Measure | Result |", "| --- | --- |", *(f"| {name} | {n} |" for name, n in rows.items())])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    parser.add_argument("--home", type=Path, help="take [models] from this home's membrane.toml")
    parser.add_argument("--sample", type=int, help="only this many notes, drawn with --seed")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--max-tokens", type=int, help="of each reply")
    parser.add_argument("--timeout", type=float, help="seconds for each reply")
    parser.add_argument("--jobs", type=int, default=1, help="notes to review at once")
    args = parser.parse_args()
    environ = for_models(os.environ)
    try:
        rows = notes(args.file)
        rows = random.Random(args.seed).sample(rows, min(args.sample, len(rows))) if args.sample else rows
        models = tomllib.loads((args.home / "membrane.toml").read_text("utf-8-sig")) if args.home else {}
        limits = {name: value for name in ("max_tokens", "timeout") if (value := getattr(args, name))}
        models = models.get("models", {}) | limits
        totals = measure(rows, environ, models, args.jobs)
    except (OSError, ValueError, MembraneError) as error:
        sys.exit(str(error))
    print(f"Model: {environ.get('MEMBRANE_MODEL') or models.get('strong') or models.get('small') or 'none'}\n")
    print(table(totals))


if __name__ == "__main__":
    main()
