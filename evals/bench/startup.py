"""The wall time of `membrane --help`, against the least that any Typer program pays to print its help with Rich.

That is Python's start, and the import of `typer`, `rich` and `typer.rich_utils`. Typer imports the last to print any
help, and it brings in the parts of Rich that do so. The baseline builds no command and prints nothing, so all of that
counts against Membrane. Each time is a median, of a new process, after one run that may compile bytecode.
"""

import os
import statistics
import subprocess
import sys
from pathlib import Path

from evals.bench.sides import in_turns
from evals.bench.speed import seconds
from evals.bench.table import versus

_HELP = ["-m", "membrane", "--help"]
_FLOOR = ["-c", "import typer, rich, typer.rich_utils"]


def help_time(bench):
    assert "Usage" in _python(_HELP)
    _python(_FLOOR)
    taken = in_turns([_HELP, _FLOOR], bench.scaled(21), lambda words: 1000 * seconds(_python, words))
    measure = "time for `membrane --help`, against importing Typer and Rich"
    yield versus(measure, *map(statistics.median, taken), "{:,.0f} ms", 2)


def _python(words):
    environ = os.environ | {"PYTHONDONTWRITEBYTECODE": ""}  # An installed package has its bytecode.
    return subprocess.check_output([sys.executable, *words], cwd=Path(__file__).parents[2], env=environ, text=True)
