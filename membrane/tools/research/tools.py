"""Each stage's tools. They take the folder and the workspace from the case, never from an argument."""

import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import timedelta
from functools import lru_cache
from pathlib import Path

from pydantic import create_model

from membrane.errors import ConfigError, InputError, Outage
from membrane.judges.embedded.minilm import Embed
from membrane.state.base import Json, storable
from membrane.state.case import CaseRow
from membrane.state.proposal import Effect, EffectState, Receipt
from membrane.tools.connectors import Connectors
from membrane.tools.documents import fingerprint, texts_of
from membrane.tools.files import write_whole
from membrane.tools.library import Library
from membrane.tools.research.workspace import Workspace
from membrane.tools.tiers import EffectTool, Tool

LIST_SOURCES, SEARCH_SOURCES, READ_SOURCE = "list_sources", "search_sources", "read_source"
WRITE_NOTE, READ_NOTE = "write_note", "read_note"
SAVE_DRAFT = "save_draft"

_LISTED = 30
_NAMED = 10  # Of the files that were not read for one reason.


def source_name(home: Connectors) -> str:
    """It names the folder as it is now, so that the same question about changed files is a new request."""
    if not (named := home.paths.get("sources") or home.settings.research.sources):
        raise ConfigError('There are no documents to read. Give --sources DIR, or sources = "…" under [research].')
    folder = home.folder / Path(named).expanduser()
    return f"{folder.relative_to(home.folder) if folder.is_relative_to(home.folder) else folder}#{fingerprint(folder)}"


def users_searches(declared: Mapping[str, Tool | EffectTool]) -> list[str]:
    for name, tool in declared.items():
        if not (isinstance(tool, Tool) and tool.parameters and "query" in tool.parameters.model_fields):
            raise ConfigError(f"The research tool {name} must be declared with kit.tool, and take a `query`.")
    return list(declared)


def as_a_search(tool: Tool | EffectTool) -> Tool | None:
    """A tool that needs only one text takes it as its `query`, whatever it calls that."""
    fields = tool.parameters.model_fields if tool.parameters else {}
    needed = [name for name, field in fields.items() if field.is_required()]
    if not (isinstance(tool, Tool) and len(needed) == 1 and fields[needed[0]].annotation is str):
        return None

    def run(case: CaseRow, query: str) -> object:
        return tool.run(case, **{needed[0]: query})

    described = f"The query is its {needed[0]}. {tool.description}" if needed != ["query"] else tool.description
    return replace(tool, run=run, description=described, parameters=create_model("Search", query=(str, ...)))


def discard_notes(home: Connectors, case: str) -> None:
    Workspace(home.home.storage, case).discard()


def research_tools(home: Path, storage: Path, embed: Embed) -> list[Tool | EffectTool]:
    indexed = lru_cache(maxsize=2)(lambda folder, fingerprint: Library(folder, embed))

    def folder_of(case: CaseRow) -> Path:
        return home / (case.source or "").rpartition("#")[0]

    def library(case: CaseRow) -> Library:
        return indexed(folder_of(case), fingerprint(folder_of(case)))

    def read_source(case: CaseRow, source: str) -> str | None:
        """A file's text as it is now, or one page of a PDF. None if there is no such file."""
        path = folder_of(case) / re.sub(r", page \d+$", "", source)
        with suppress(InputError, ValueError):
            return next((storable(text) for name, text in texts_of(path, folder_of(case)) if name == source), None)
        return None

    def list_sources(case: CaseRow) -> Json:
        found = library(case)
        unread = [f"Not read: {_some(names)}. {why}" for why, names in found.skipped.items()]
        return {"files": len(found.read), **storable({"read": found.read[:_LISTED], "unread": unread})}

    def search(case: CaseRow, query: str) -> list[Json]:
        return [passage.plain() for passage in library(case).search(query)]

    def write_note(case: CaseRow, name: str, text: str) -> None:
        Workspace(storage, case.id).write(name, text)

    def read_note(case: CaseRow, name: str) -> str:
        return Workspace(storage, case.id).read(name)

    def theirs(case: CaseRow, /, **arguments: object) -> bool:
        return True

    return [
        Tool(name=LIST_SOURCES, tier=0, run=list_sources, scope=theirs),
        Tool(name=SEARCH_SOURCES, tier=0, run=search, scope=theirs, description="Search the folder of documents."),
        Tool(name=READ_SOURCE, tier=0, run=read_source, scope=theirs),
        Tool(name=WRITE_NOTE, tier=1, run=write_note, scope=theirs, rewrites=True),
        Tool(name=READ_NOTE, tier=0, run=read_note, scope=theirs),
        EffectTool(name=SAVE_DRAFT, tier=2, provider=_Drafts(home / "drafts"), precondition=lambda *_: True),
    ]


def _some(names: list[str]) -> str:
    return ", ".join(names[:_NAMED]) + f" and {len(names) - _NAMED:,} more" * (len(names) > _NAMED)


@dataclass
class _Drafts:
    folder: Path
    timeout: timedelta = timedelta(0)
    key_lifetime: timedelta = timedelta.max  # One name is one file.
    polled: bool = False

    def send(self, effect: Effect) -> Receipt:
        path = self.folder / f"{effect.case}.md"
        try:
            self.folder.mkdir(exist_ok=True)
            write_whole(path, effect.action.args["body"])
        except OSError as error:
            raise Outage(f"{self.folder} can't be written: {error.strerror}.") from None
        return Receipt(state=EffectState.SUCCEEDED, reference=path.name, detail=f"Saved as drafts/{path.name}.")

    def find(self, effect: Effect) -> None:
        """Writing it again does no harm."""
