import json
import subprocess
import sys
from pathlib import Path

import pytest

from membrane.bootstrap import Services

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize(
    ("name", "module"),
    [
        ("langgraph.json", "membrane.server.graphs"),
        ("langgraph.production.json", "membrane.server.graphs"),
        ("aegra.json", "./membrane/server/graphs.py"),
    ],
)
def test_each_configuration_serves_every_built_in_graph(small_shop, name, module):
    with Services.open(small_shop.folder, environ={}) as services:
        assert json.loads((ROOT / name).read_text())["graphs"] == {
            graph: f"{module}:{graph}" for graph in services.graphs
        }


def test_the_launcher_says_what_is_wrong_with_the_home(small_shop):
    (small_shop.folder / "membrane.toml").unlink()
    command = [sys.executable, "-m", "membrane.server", "--no-browser"]
    done = subprocess.run(command, env=small_shop.process_environ(), capture_output=True, text=True)
    assert (done.returncode, "membrane init" in done.stderr, "Traceback" in done.stderr) == (1, True, False)
