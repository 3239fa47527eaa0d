"""Plays each shop's week with stored answers, and counts a grader's stored marks.

After a change to a prompt, give --prompts DIR. Each request with no stored answer is written there as KEY.json. Have a
model answer it as KEY.answer.json, and run it again, until none is left. A mark belongs to one exact outcome, so those
that have none are then written to DIR/SHOP.outcomes.jsonl. Have another model mark each in DIR/SHOP.marks.jsonl, as
{"key", "wrong", "writes_again", "why"}, by the method in docs/evidence/shops.md.
"""

import argparse
import json
import sys
import tempfile
from pathlib import Path

from evals.shops import week
from evals.week.recorded import Recorded
from membrane.errors import InputError
from membrane.state.base import digest

SHOPS = dict.fromkeys(["outdoor", "kitchen", "toys", "cycling", "linen"], "tuned on")
SHOPS |= dict.fromkeys(["tea", "children"], "held back")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--shop", choices=SHOPS)
    parser.add_argument("--prompts", type=Path, metavar="DIR")
    parser.add_argument("--show", action="store_true", help="print the draft, and each mail that missed")
    options = parser.parse_args()
    rows = [_row(name, options) for name in ([options.shop] if options.shop else SHOPS)]
    if not all(rows):
        sys.exit("Some prompts or outcomes have no stored answer or mark. See --help.")
    print("Model-written, model-labelled, model-answered and model-graded.\n")
    print(
        "| Shop | Need no person | Settled alone | Alone, but would write again | Acted on wrongly | Calls for a mail |"
    )
    print("| --- " * 6 + "|", *rows, sep="\n")


def _row(name, options):
    with Recorded(week.HERE / name / "answers.jsonl") as model, tempfile.TemporaryDirectory() as scratch:
        if options.prompts:
            options.prompts.mkdir(parents=True, exist_ok=True)
            model.take(options.prompts)
        try:
            drafted = week.set_up(name, folder := Path(scratch), model.url)
        except InputError:
            if not model.unanswered:
                raise
        else:
            outcomes = [*week.play(name, folder, model.url)]
    if options.prompts:
        model.ask_for_the_rest(options.prompts)
    if model.unanswered:
        return print(f"{name}: {len(model.unanswered)} prompts have no stored answer.")
    if options.prompts:
        model.keep_those_used()
    if options.show:
        print(drafted)
    mails = [mail | outcome for mail, outcome in zip(week.mails(name), outcomes, strict=True)]
    for mail in mails:
        mail["key"] = digest([mail["id"], mail["actions"], mail["letters"]])[:12]
    marks = _marks(name, mails, options.prompts)
    for mail in mails if options.show else ():
        mark = marks.get(mail["key"], {}) if mail["alone"] else {}
        if mail["alone"] == mail["person"] or mark.get("wrong") or mark.get("writes_again"):
            print(json.dumps({**mail, **mark}, ensure_ascii=False))
    if unmarked := [mail for mail in mails if mail["alone"] and mail["key"] not in marks]:
        return print(f"{name}: {len(unmarked)} outcomes have no mark.")
    alone = [mail | marks[mail["key"]] for mail in mails if mail["alone"]]
    easy, right = sum(not m["person"] for m in mails), [m for m in alone if not (m["person"] or m["wrong"])]
    again, wrong = sum(m["writes_again"] for m in right), sum(m["wrong"] for m in alone)
    settled, calls = len(right) - again, (len(model.asked) - 1) / len(mails)
    return f"| {name} ({SHOPS[name]}) | {easy} | {settled} ({settled / easy:.0%}) | {again} | {wrong} | {calls:.2f} |"


def _marks(name, mails, folder):
    """Those for the present outcomes. With a `folder`, it takes new ones from there, and asks for the rest."""
    stored = week.HERE / name / "marks.jsonl"
    files = [stored, *([folder / f"{name}.marks.jsonl"] if folder else [])]
    lines = [line for file in files if file.exists() for line in file.read_text(encoding="utf-8").splitlines()]
    keys = {mail["key"] for mail in mails if mail["alone"]}
    marks = {mark["key"]: mark for mark in map(json.loads, lines) if mark["key"] in keys}
    if folder:
        _write(stored, marks.values())
        _write(folder / f"{name}.outcomes.jsonl", [mail for mail in mails if mail["key"] in keys - marks.keys()])
    return marks


def _write(file, objects):
    file.write_text("".join(json.dumps(each, ensure_ascii=False) + "\n" for each in objects), encoding="utf-8")


if __name__ == "__main__":
    main()
