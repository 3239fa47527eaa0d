"""Replays the stored answers through `support` at `auto`, and marks each mail. Then plays the same mails with no
model and a returns page. Fails if the held-back half misses.

After a change to a prompt, give --prompts DIR. Each request with no stored answer is written there as KEY.json. Have a
model answer it as KEY.answer.json, with the schema's object or a list of {"name", "arguments"} calls, and run it again.
"""

import argparse
import sys
import tempfile
from collections import Counter
from pathlib import Path

from evals.week import page, shop
from evals.week.marks import ASKED, PERSON, RIGHT, UNANSWERED, WRONG, mark
from evals.week.recorded import Recorded

HALVES = ("development", "held-back")
MARKS = (RIGHT, PERSON, ASKED, UNANSWERED, WRONG)


def play(half, model, wanted, show):
    """How many mails had each mark, by whether they need a person, and the model calls for each mail."""
    written, marks, before = shop.mails(half), Counter(), len(model.asked)
    with tempfile.TemporaryDirectory() as folder, shop.open_desk(Path(folder) / "shop", written, model.url) as desk:
        for mail in written:
            case = shop.send(desk, mail)
            wanted[mail["id"]] = page.what_they_want(desk, case)
            found, done = mark(mail, desk.card(case.child or case.id))
            marks[mail["person"], found] += 1
            if show and found != (PERSON if mail["person"] else RIGHT):
                print(f"{mail['id']} {found}: {done}\n  wanted: {mail['right'] or 'a person'}\n  {mail['text']!r}\n")
    return marks, (len(model.asked) - before) / len(written)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--half", choices=HALVES)
    parser.add_argument("--prompts", type=Path, metavar="DIR")
    parser.add_argument("--show", action="store_true", help="print each mail that missed")
    options = parser.parse_args()
    wanted = {}
    with Recorded() as model:
        if options.prompts:
            options.prompts.mkdir(parents=True, exist_ok=True)
            model.take(options.prompts)
        results = {
            half: play(half, model, wanted, options.show) for half in ([options.half] if options.half else HALVES)
        }
    if options.prompts:
        model.ask_for_the_rest(options.prompts)
        if not options.half:
            model.keep_those_used()
    if model.unanswered:
        sys.exit(f"{len(model.unanswered)} prompts have no stored answer. See --help.")
    print("Model-written, model-labelled and model-answered.\n")
    _table({half: marks for half, (marks, _) in results.items()})
    for half, (_, calls) in results.items():
        print(f"\n{half}: {calls:.2f} model calls for a mail.", end="")
    print("\n\nWith no model: those that ask for a remedy or a cancellation, and a customer who follows the link.\n")
    by_page = {half: page.play(half, wanted, options.show) for half in results}
    _table(by_page)
    (marks, calls), paged = [*results.values()][-1], [*by_page.values()][-1]
    easy = sum(count for (person, _), count in marks.items() if not person)
    missed = marks[False, RIGHT] < 0.8 * easy or marks[False, WRONG] + marks[True, WRONG] or calls > 1.3
    sys.exit(bool(missed or paged[False, RIGHT] < 0.56 * paged.total()))


def _table(halves):
    print(f"| Half | Mails | {' | '.join(name.capitalize() for name in MARKS)} |")
    print("| --- " * 7 + "|")
    for half, marks in halves.items():
        for person, kind in ((False, "need no person"), (True, "need a person")):
            counts = [marks[person, name] for name in MARKS]
            print(f"| {half} | {sum(counts)} that {kind} | {' | '.join(map(str, counts))} |")


if __name__ == "__main__":
    main()
