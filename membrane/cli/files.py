"""The files that commands write."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from membrane.errors import ConfigError
from membrane.private import for_its_owner


def check_writable(path: Path, inputs: Iterable[Path]) -> None:
    """Says so now, rather than after a model has been paid for its answers."""
    try:
        if not path.exists():
            path.touch()
            path.resolve().unlink()
        elif any(_is_read(path, each) for each in inputs if each.exists()):
            raise ConfigError(f"{path} is one of the input files. Give the output another name.")
        else:
            path.open("a").close()
    except OSError as error:
        raise ConfigError(f"{path} can't be written: {error.strerror}.") from None


def _is_read(path: Path, given: Path) -> bool:
    """A page in a folder of inputs is an earlier report."""
    return path.samefile(given) or (path.suffix != ".html" and path.resolve().is_relative_to(given.resolve()))


@contextmanager
def writing(path: Path) -> Iterator[TextIO]:
    """A new file is for its owner alone, since it may hold customers' words."""
    try:
        with open(path, "w", encoding="utf-8", newline="", opener=for_its_owner) as file:
            yield file
    except OSError as error:
        raise ConfigError(f"{path} can't be written: {error.strerror}.") from None
