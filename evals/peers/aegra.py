"""Aegra, an open LangGraph server, serving this checkout's `aegra.json` on one shop."""

import os
import shutil
import signal
import subprocess
from contextlib import suppress
from pathlib import Path

from evals.peers import NotInstalled, free_port, wait_for

ROOT = Path(__file__).parents[2]


def install(requirements):
    """The Python of a virtual environment with Aegra and this checkout. It is kept until the pins change."""
    folder, constraints = ROOT / ".venv/aegra", ROOT / "constraints.txt"
    python, stamp = folder / "bin/python", folder / "installed"
    pins = requirements.read_text() + constraints.read_text()
    if not stamp.exists() or stamp.read_text() != pins:
        base = shutil.which(os.environ.get("AEGRA_PYTHON") or "python3.12")
        check = "import sys; sys.exit(sys.version_info < (3, 12))"
        if not base or subprocess.run([base, "-c", check], capture_output=True).returncode:
            raise NotInstalled("Aegra needs Python 3.12. Put python3.12 on PATH, or its path in AEGRA_PYTHON.")
        print(f"Installing Aegra into {folder.relative_to(ROOT)}. The first time takes a few minutes.", flush=True)
        subprocess.run([base, "-m", "venv", "--clear", folder], check=True)
        pip = [python, "-m", "pip", "install", "--quiet", "--disable-pip-version-check"]
        membrane = f"{ROOT}[embedded,postgres,stripe]"
        subprocess.run([*pip, "-c", constraints, "-r", requirements, "-e", membrane], check=True)
        stamp.write_text(pins)
    return python


class Aegra:
    """One instance. Those with the same `database` and `redis` share their threads and their queue of runs."""

    def __init__(self, python, shop, *, database, redis, **environ):
        self.port = free_port()
        self.log = shop.folder / f"aegra-{self.port}.log"
        self._folder = shop.folder
        self._command = [python, "-m", "uvicorn", "aegra_api.main:app", "--host", "127.0.0.1", "--port", str(self.port)]
        self._environ = shop.process_environ() | {
            "AEGRA_CONFIG": str(ROOT / "aegra.json"),
            "DATABASE_URL": database,
            "REDIS_URL": redis,
            "REDIS_BROKER_ENABLED": "true",
            "LOG_LEVEL": "WARNING",
            "OTEL_TARGETS": "",
            **environ,
        }

    def __enter__(self):
        with self.log.open("w") as log:
            self._process = subprocess.Popen(
                self._command, cwd=self._folder, env=self._environ, stdout=log, stderr=log, start_new_session=True
            )
        try:
            wait_for(self.port, self._process)
        except BaseException as error:
            self.kill()
            error.add_note(self.log.read_text()[-3000:])
            raise
        return self

    def __exit__(self, *_):
        self.kill()

    def kill(self):
        if self._process.poll() is None:
            with suppress(ProcessLookupError):
                os.killpg(self._process.pid, signal.SIGKILL)
        self._process.wait()
