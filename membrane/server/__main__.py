"""`python -m membrane.server [OPTIONS]` is `langgraph dev [OPTIONS]` with every graph of the home."""

import json
import os
import sys

from membrane import extras
from membrane.bootstrap import Services
from membrane.errors import MembraneError
from membrane.private import make_private


def main() -> None:
    extras.require("studio", "LangGraph's development server")
    with Services.open(None) as services:
        for name in services.graphs:
            services.definition(name)  # The server would bury a mistake in its log.
        home, graphs = services.home, {name: f"membrane.server.graphs:{name}" for name in services.graphs}

    folder = home.storage / "server"  # It keeps its threads where it starts, and they belong to this home.
    make_private(folder)
    (folder / "langgraph.json").write_text(json.dumps({"dependencies": ["."], "graphs": graphs}), encoding="utf-8")
    os.chdir(folder)
    quiet = {"LANGGRAPH_CLI_NO_ANALYTICS": "1", "LANGGRAPH_NO_VERSION_CHECK": "1"}
    command = [sys.executable, "-m", "langgraph_cli", "dev", "--no-reload", *sys.argv[1:]]
    os.execve(sys.executable, command, {**quiet, **os.environ, "MEMBRANE_HOME": str(home.folder)})


if __name__ == "__main__":
    try:
        main()
    except MembraneError as error:
        sys.exit(str(error))
