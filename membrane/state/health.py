"""What `membrane doctor` says of one part of a home."""

from collections.abc import Iterable
from typing import Literal

Health = Literal["ok", "warning", "failed"]
Remarks = Iterable[tuple[Health, str]]
