"""CSV files with a `text` and a `label` column, as people really save them."""

import csv
import io
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import webencodings  # type: ignore[import-untyped]

from membrane.errors import ConfigError
from membrane.state.base import storable
from membrane.tools.refund.exports.header import word

_COLUMNS = ("text", "label")
_MAX_BYTES = 10**8
_LINES_SEARCHED = 50


class Row(NamedTuple):
    text: str
    label: str


def read_labelled(path: Path, *, gaps: bool = False) -> list[Row]:
    """Blank rows are left out. With `gaps`, a row may lack its text or its label."""
    rows = []
    for line, row in _rows(path, list(io.StringIO(_read(path), newline=""))):
        if not gaps and not all(row):
            raise ConfigError(f"{path}, line {line} has no {'label' if row.text else 'text'}. Fill it in or delete it.")
        rows.append(row)
    if not rows:
        raise ConfigError(f"{path} has no rows under its header.")
    return rows


def _read(path: Path) -> str:
    try:
        with path.open("rb") as file:
            content = file.read(_MAX_BYTES + 1)
        if len(content) > _MAX_BYTES:
            raise ConfigError(f"{path} is over {_MAX_BYTES // 10**6} MB. Take a sample of it.")
        return str(storable(webencodings.decode(content, "utf-8", "strict")[0]))
    except UnicodeError:
        raise ConfigError(f'{path} is not UTF-8 text. Save it as "CSV UTF-8".') from None
    except OSError as error:
        raise ConfigError(f"{path} can't be read: {error.strerror or error}.") from None


def _rows(path: Path, lines: list[str]) -> Iterator[tuple[int, Row]]:
    above, separator, headings = _header(path, lines)
    if twice := [name for name in _COLUMNS if headings.count(name) > 1]:
        raise ConfigError(f"{path} has two columns called {twice[0]!r}. Rename or delete one.")
    text, label = map(headings.index, _COLUMNS)
    width = max(at for at, heading in enumerate(headings) if heading) + 1
    reader = csv.reader(lines[above:], delimiter=separator, skipinitialspace=True, strict=True)
    line = above + 1
    try:
        for cells in reader:
            if "".join(cells[width:]).strip():
                raise ConfigError(
                    f"{path}, line {line} has more cells than the header has names. "
                    f"Put quotation marks round a text that holds {separator!r}, or name the extra column."
                )
            cells += [""] * width
            row = Row(cells[text].strip(), " ".join(cells[label].split()))
            if any(row) and tuple(map(word, row)) != _COLUMNS:  # Files that were joined repeat their header.
                yield line, row
            line = above + reader.line_num + 1
    except csv.Error as error:
        raise ConfigError(f"{path}, line {line}: {error}. Is a quotation mark unpaired?") from None


def _header(path: Path, lines: list[str]) -> tuple[int, str, list[str]]:
    """How many lines stand above it, its separator, and its headings."""
    for above, line in enumerate(islice(lines, _LINES_SEARCHED)):
        for separator in ",;\t|":
            cells = next(csv.reader([line[: csv.field_size_limit()]], delimiter=separator, skipinitialspace=True))
            if set(headings := [word(cell) for cell in cells]) >= set(_COLUMNS):
                return above, separator, headings
    first = next((line.strip() for line in lines if line.strip()), None)
    if first is None:
        raise ConfigError(f"{path} is empty.")
    raise ConfigError(f"{path} needs a header with the columns 'text' and 'label'. It starts with {first[:80]!r}.")
