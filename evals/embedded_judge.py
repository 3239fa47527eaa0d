"""Measures the embedded judge, with the clauses and examples that `init` ships, on model-labelled mails.

    python -m evals.embedded_judge [dev]

Choose methods and examples on `dev`. The test mails are for reporting only.
"""

import argparse
import json
import math
import time
import tomllib
from collections.abc import Mapping, Sequence
from importlib.resources import files
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import BaseModel

from membrane.judges.embedded.judge import EmbeddedJudge
from membrane.judges.embedded.minilm import MiniLM
from membrane.policy.sentences import sentences
from membrane.state.verdict import Question


class Mail(NamedTuple):
    id: str
    subject: str
    text: str
    label: str
    tricky: bool


class Result(NamedTuple):
    mail: Mail
    suggested: list[str]


def starter(name: str) -> dict[str, Any]:
    return tomllib.loads((files("membrane") / "starter" / name).read_text("utf-8"))


def read_mails(split: str) -> list[Mail]:
    path = Path(__file__).parent / "data" / f"refund_mails_{split}.jsonl"
    return [Mail(**json.loads(line)) for line in path.read_text("utf-8").splitlines()]


def run(judge: EmbeddedJudge, clauses: Mapping[str, str], mails: Sequence[Mail]) -> list[Result]:
    results = []
    for mail in mails:
        words = sentences(mail.subject) + sentences(mail.text)
        verdict = judge.ask(
            Question(
                instructions="", context="", sentences=words, labels=dict(clauses), schema=BaseModel, label_field=""
            )
        )
        if verdict.failure:
            raise SystemExit(verdict.failure.text)
        results.append(Result(mail, [suggestion.label for suggestion in verdict.suggestions]))
    return results


def share(hits: int, count: int) -> str:
    """With its 95% Wilson interval."""
    z = 1.96
    middle = (hits + z**2 / 2) / (count + z**2)
    half = z * math.sqrt(hits * (count - hits) / count + z**2 / 4) / (count + z**2)
    return f"{hits:3}/{count:<3} {hits / count:6.1%} ({abs(middle - half):.0%}-{middle + half:.0%})"


def report(title: str, results: Sequence[Result]) -> None:
    one, two = (sum(mail.label in suggested[:top] for mail, suggested in results) for top in (1, 2))
    print(f"{title:34}{share(one, len(results)):28}{share(two, len(results))}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("split", nargs="?", choices=["dev", "test"], default="test")
    clauses = {name: clause["text"] for name, clause in starter("membrane.toml")["refund"]["clauses"].items()}
    mails = [mail for mail in read_mails(parser.parse_args().split) if mail.label in clauses]
    examples, embed = starter("examples.toml"), MiniLM()
    judge = EmbeddedJudge(examples, embed)

    started = time.perf_counter()
    run(judge, clauses, mails[:1])
    ready = time.perf_counter()
    results = run(judge, clauses, mails)
    each = (time.perf_counter() - ready) / len(mails)

    print(f"{'':34}{'Top one (95% interval)':28}Top two (95% interval)")
    report("All mails", results)
    report("  plain", [result for result in results if not result.mail.tricky])
    report("  tricky", [result for result in results if result.mail.tricky])
    for name in clauses:
        report(f"  {name}", [result for result in results if result.mail.label == name])
    report("Clause text only", run(EmbeddedJudge({}, embed), clauses, mails))

    # As for a shop's own clause: each mail is judged with the examples of its right clause taken away.
    alone = []
    for name in clauses:
        without = EmbeddedJudge({**examples, name: []}, embed)
        alone += run(without, clauses, [mail for mail in mails if mail.label == name])
    report("No examples for the right clause", alone)
    print(f"{each * 1000:.0f} ms a mail, after {ready - started:.1f} s to load the model and learn")


if __name__ == "__main__":
    main()
