"""A throwaway Postgres cluster."""

import itertools
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import psycopg

from evals.peers import NotInstalled, free_port


class Postgres:
    def __init__(self, *, durable=False):
        found = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
        if not found:
            raise NotInstalled("Postgres is not installed: apt install postgresql, or brew install postgresql.")
        self._bin = Path(found).resolve().parent
        self._user = "nobody" if os.geteuid() == 0 else None  # Postgres refuses to run as root.
        self._durable = durable
        self._names = itertools.count(1)
        self.port = free_port()

    def __enter__(self):
        self._data = tempfile.mkdtemp(prefix="membrane-postgres-")
        if self._user:
            shutil.chown(self._data, self._user)
        self._run("initdb", "--username=membrane", "--auth=trust", "--encoding=UTF8", "--no-locale", "--no-sync")
        self.start()
        return self

    def __exit__(self, *_):
        self.crash()
        shutil.rmtree(self._data)

    def start(self):
        options = f"-p {self.port} -h 127.0.0.1 -k '' -c max_connections=300 -c fsync={self._durable}"
        self._run("pg_ctl", "start", "--wait", "--log", f"{self._data}/log", "--options", options)

    def crash(self):
        self._run("pg_ctl", "stop", "--mode=immediate")

    def database(self, options=""):
        """The URL of a new, empty database."""
        name = f"shop{next(self._names)}"
        with psycopg.connect(self._url("postgres"), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name} {options}")
        return self._url(name)

    def drop(self, url):
        with psycopg.connect(self._url("postgres"), autocommit=True) as connection:
            connection.execute(f"DROP DATABASE {url.rpartition('/')[2]} WITH (FORCE)")

    def _url(self, name):
        return f"postgresql://membrane@127.0.0.1:{self.port}/{name}"

    def _run(self, program, *args):
        command = [self._bin / program, "--pgdata", self._data, *args]
        subprocess.run(command, user=self._user, cwd=self._data, check=True, stdout=subprocess.DEVNULL)
