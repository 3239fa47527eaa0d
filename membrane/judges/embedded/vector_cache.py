"""Vectors kept on disk between runs. No erasure reaches them, so never give it a person's words.

The file is a zip with an entry for each text, so every vector has a checksum. It is replaced whole, and if two
processes add to it at once, one's additions are left for a later run.
"""

import logging
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any
from zipfile import ZipFile

import numpy as np
from filelock import FileLock
from numpy.typing import NDArray

from membrane.state.base import digest

Vectors = NDArray[np.floating[Any]]

_MOST = 2000  # About 6 MB. The oldest go first.
_STORED = np.dtype("<f8")

log = logging.getLogger(__name__)


def cached(path: Path, model: str, embed: Callable[[Sequence[str]], Vectors], texts: Sequence[str]) -> Vectors:
    """What `embed` gives for `texts`. It is asked only about those that the file lacks."""
    keys = [digest([model, text]) for text in texts]
    known = _read(path)
    if new := {key: text for key, text in zip(keys, texts, strict=True) if key not in known}:
        known |= zip(new, embed(list(new.values())), strict=True)
        _write(path, dict(list(known.items())[-_MOST:]))
    return np.array([known[key] for key in keys], dtype=np.float64)


def _read(path: Path) -> dict[str, Vectors]:
    try:
        with ZipFile(path) as file:
            return {key: np.frombuffer(file.read(key), _STORED) for key in file.namelist()}
    except Exception as error:  # A damaged zip fails in many ways, which share no narrower base.
        log.debug("No vectors could be read from %s: %s", path, error)
        return {}


def _write(path: Path, vectors: Mapping[str, Vectors]) -> None:
    draft = path.with_suffix(".new")  # One name, under a lock, so that crashes can't pile up drafts.
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(path.with_suffix(".lock"), blocking=False):
            with ZipFile(draft, "w") as file:
                for key, vector in vectors.items():
                    file.writestr(key, vector.astype(_STORED).tobytes())
            draft.replace(path)
    except OSError as error:
        log.debug("The vectors couldn't be kept in %s: %s", path, error)
