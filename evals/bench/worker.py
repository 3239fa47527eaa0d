"""Another process with a desk on a shop's home and database. It ends when this one does."""

import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from membrane import Desk


class Worker:
    def __init__(self, shop, threads):
        self._command = [sys.executable, "-m", __name__, str(threads)]
        self._environ = shop.process_environ()

    def __enter__(self):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self._process = subprocess.Popen(self._command, cwd=Path(__file__).parents[2], env=self._environ, **pipes)
        return self

    def __exit__(self, *_):
        self._process.communicate()

    def submit(self, requests):
        """Returns once every one of them has come to rest."""
        pickle.dump(requests, self._process.stdin)
        self._process.stdin.flush()
        assert self._process.stdout.readline() == b"done\n", "A worker failed."


if __name__ == "__main__":
    with Desk.open() as desk, ThreadPoolExecutor(int(sys.argv[1])) as threads:
        while sys.stdin.buffer.peek():
            list(threads.map(partial(desk.submit, "refund"), pickle.load(sys.stdin.buffer)))
            print("done", flush=True)
