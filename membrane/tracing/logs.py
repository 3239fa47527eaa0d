"""With MEMBRANE_LOG=json, each event and warning is one masked line of JSON on standard error."""

import json
import logging
import sys
from collections.abc import Mapping
from datetime import UTC, datetime

from membrane.checkpoints.row_cache import UnsavedEvent
from membrane.tracing.masks import Mask

_log = logging.getLogger("membrane")


class JsonLines(logging.Handler):
    def __init__(self, mask: Mask) -> None:
        super().__init__()
        self._mask = mask

    def emit(self, record: logging.LogRecord) -> None:
        named = isinstance(record.args, tuple) and record.args and str(record.msg).startswith("Case %s")
        line = {
            "at": datetime.fromtimestamp(record.created, UTC).isoformat(),
            "level": record.levelname.lower(),
            "case": record.args[0] if named else getattr(record, "case", None),  # type: ignore[index]
            "kind": getattr(record, "kind", record.name),
            "text": self._mask.text(self.format(record)),
        }
        sys.stderr.write(json.dumps(line) + "\n")


def use_json(environ: Mapping[str, str]) -> bool:
    """Switches the process to JSON lines, if `environ` asks for them."""
    wanted = environ.get("MEMBRANE_LOG", "").strip().lower() == "json"
    if wanted and not any(isinstance(handler, JsonLines) for handler in _log.handlers):
        handler = JsonLines(Mask(environ))
        for logger in (_log, logging.getLogger("langsmith")):
            logger.addHandler(handler)
            logger.propagate = False
        _log.setLevel(logging.INFO)
    return wanted


def log_event(note: UnsavedEvent) -> None:
    _log.info("%s", note.text, extra={"case": note.case, "kind": note.kind})
