import uuid
from pathlib import Path


def write_whole(path: Path, text: str) -> None:
    """Whoever reads it sees all of it or none. A link at `path` is replaced, and not written through."""
    draft = path.with_name(f".{uuid.uuid4().hex}")
    draft.write_text(text, encoding="utf-8", newline="")
    draft.replace(path)
