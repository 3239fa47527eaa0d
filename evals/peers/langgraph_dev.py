"""`langgraph dev`, offline, on one shop."""

import os
import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

from evals.peers import free_port, wait_for


@contextmanager
def langgraph_dev(shop, config=None, *, keeps_threads=False):
    """Gives its URL. It serves every graph of the shop, or else what `config`, a file of this checkout, says.

    One that `keeps_threads` is given time to save them for the next.
    """
    port = free_port()
    command = [sys.executable, "-m", "membrane.server", "--no-browser", "--port", str(port), "--n-jobs-per-worker", "4"]
    if config:
        command += ["--config", Path(__file__).parents[2] / config]
    with (shop.folder / "server.log").open("w") as log:
        environ = shop.process_environ() | {"LANGSMITH_TRACING": "false"}
        server = subprocess.Popen(command, env=environ, stdout=log, stderr=log, start_new_session=True)
    try:
        wait_for(port, server)
        yield f"http://127.0.0.1:{port}"
        if keeps_threads:
            os.killpg(server.pid, signal.SIGINT)
            server.wait(60)
    finally:
        if server.poll() is None:
            os.killpg(server.pid, signal.SIGKILL)
        server.wait()
