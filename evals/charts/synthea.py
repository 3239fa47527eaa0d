"""The rules over a FHIR export: what is refused, what is found, and a sample to read."""

import random
import time
from collections import Counter

from evals.charts.review import review
from membrane.errors import InputError
from membrane.intake.chart_review.records import records
from membrane.state.chart_review.chart import Known


def report(folder, sample, seed):
    started, cases, refused, found = time.process_time(), 0, [], {}
    for entry in records([folder]):
        try:
            form = entry.read()
        except InputError as error:
            refused.append(f"{entry.place}: {error}")
            continue
        cases += 1
        for finding in review(form["text"], Known.model_validate(form.get("known", {}))):
            found.setdefault((finding.rule, finding.severity), []).append((entry.place, finding))
    print(f"{cases} cases, {len(refused)} refused, {time.process_time() - started:.0f} s of CPU.", *refused, sep="\n")
    print("\n| Rule | Severity | Findings | Records |\n| --- | --- | --- | --- |")
    for (rule, severity), items in sorted(found.items()):
        print(f"| `{rule}` | {severity} | {len(items)} | {len({place for place, _ in items})} |")
    for (rule, _), items in sorted(found.items()):
        print(f"\n## {rule}\n")
        for message, count in Counter(finding.message for _, finding in items).most_common(5):
            print(f"{count} × {message}")
        for place, finding in random.Random(seed).sample(items, min(sample, len(items))):
            print(f"- {place}: {finding.message} {[quote.text for quote in finding.quotes]}")
