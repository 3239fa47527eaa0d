"""Loads a graph, or a user's tools, by a name such as "file.py:function" or "package.module:function"."""

import inspect
import sys
import traceback
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from importlib import import_module
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path

from membrane.errors import ConfigError, MembraneError
from membrane.state.base import digest


def load(target: str, folder: Path) -> tuple[Callable[..., object], str]:
    """The function that builds it, and a digest of its module's source, which stands for its policy."""
    where, _, function = target.rpartition(":")
    with explained(target):
        if where.endswith(".py"):
            spec = spec_from_file_location(f"membrane_graph_{digest(str(folder / where))}", folder / where)
            assert spec and spec.loader
            module = sys.modules[spec.name] = module_from_spec(spec)
            spec.loader.exec_module(module)
        else:
            module = import_module(where)
        return getattr(module, function), digest(inspect.getsource(module))


def include(targets: Iterable[str], folder: Path, kit: object) -> list[str]:
    """Lets each of a user's functions declare its tools on `kit`. Returns the digests of their sources."""
    loaded = {target: load(target, folder) for target in targets}
    for target, (declare, _) in loaded.items():
        with explained(target):
            declare(kit)
    return [source for _, source in loaded.values()]


@contextmanager
def explained(target: str) -> Iterator[None]:
    try:
        yield
    except MembraneError:
        raise
    except Exception as error:
        source = Path(target.rpartition(":")[0]).name
        lines = [f.lineno for f in traceback.extract_tb(error.__traceback__) if f.filename.endswith(source)]
        place = f", line {lines[-1]}," if lines else ""
        raise ConfigError(f"The graph {target}{place} can't be built. {type(error).__name__}: {error}") from error
