"""python -m evals.research_model: two questions about the demo's three documents, through the research graph.

It asks the model in MEMBRANE_MODEL, and reads OPENAI_API_KEY and OPENAI_BASE_URL. Nobody approves anything, and the
home is a throwaway. It prints each draft, and fails if a quote is not in its file, if a case made more calls than
its budget allows, or if anything was saved or remembered.
"""

import html
import os
import re
import sys
import tempfile
from importlib.resources import files
from pathlib import Path

from evals.shop import Shop
from membrane.judges.providers import for_models

LIBRARY = Path(str(files("membrane") / "demo" / "library"))
QUESTIONS = ("Why do lanterns arrive broken, and what would prevent it?", "When is the warehouse open?")
STEPS = 10


def is_in_its_file(note):
    """Checked apart from Membrane's own reader."""
    text = html.unescape(re.sub("<[^>]*>", " ", (LIBRARY / note["source"]).read_text(encoding="utf-8")))
    return note["quote"] in " ".join(text.split())


def calls_of(events):
    """Each by the first field of the answer that was asked for."""
    said = [event.data for event in events if event.kind == "verdict"]
    return [next(iter(call["schema"])) + (f" ({call['failure']['code']})" if call["failure"] else "") for call in said]


def main():
    if not os.environ.get("MEMBRANE_MODEL"):
        sys.exit("Set MEMBRANE_MODEL and OPENAI_API_KEY, and OPENAI_BASE_URL for a local server.")
    faults = 0
    with tempfile.TemporaryDirectory() as folder:
        shop = Shop(Path(folder))
        shop.environ = for_models(os.environ)
        shop.configure(models={"max_tokens": 400, "timeout": 300}, research={"budget": {"steps": STEPS}})
        with shop.open(sources=LIBRARY) as desk:
            for question in QUESTIONS:
                case = desk.submit("research", {"text": question})
                calls, result = calls_of(desk.events(case.id)), case.result or {"text": case.detail, "claims": []}
                found = [is_in_its_file(note) for claim in result["claims"] for note in claim["citations"]]
                print(result["text"], f"{case.status}, {case.reason}. Calls: {', '.join(calls)}.", sep="\n")
                print(f"Citations: {len(found)}. Not in their file: {found.count(False)}.\n", flush=True)
                faults += found.count(False) + (len(calls) > STEPS) + len(desk.card(case.id).effects)
            faults += len(desk.store.search(()))
    print(f"Faults: {faults}.")
    sys.exit(bool(faults))


if __name__ == "__main__":
    main()
