"""Long-term memory as a LangGraph store. A namespace is a graph and an owner.

LangGraph's own stores search only with pgvector or an SQLite extension, so the vectors are compared here.
"""

import asyncio
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any
from urllib.parse import unquote

from langgraph.store.base import BaseStore, GetOp, Item, ListNamespacesOp, Op, PutOp, Result, SearchItem, SearchOp

from membrane.checkpoints.database import Database
from membrane.errors import InputError
from membrane.state.base import Json, storable
from membrane.state.memory import Memory


def namespace(graph: str, owner: str) -> tuple[str, str]:
    """A label may hold no full stop."""
    return graph, owner.replace("%", "%25").replace(".", "%2E")


class MemoryStore(BaseStore):
    """Gets, searches, lists and deletes. It refuses to put, since only the executor writes."""

    def __init__(self, db: Database, embed: Callable[[Sequence[str]], Any]) -> None:
        self.db = db
        self._embed = embed

    def batch(self, ops: Iterable[Op]) -> list[Result]:
        return [self._do(op) for op in ops]

    async def abatch(self, ops: Iterable[Op]) -> list[Result]:
        return await asyncio.to_thread(self.batch, list(ops))

    def nearest(self, query: str, **scope: str | None) -> list[tuple[Memory, float]]:
        """Each entry with its cosine, best first."""
        if not (entries := self._entries(**scope)):
            return []
        wanted = self._embed([storable(query)])[0]  # First, since it raises if the embedded extra is missing.
        scores = self._vectors(entries, scope) @ wanted
        return [(entries[at], float(scores[at])) for at in (-scores).argsort(kind="stable")]

    def _do(self, op: Op) -> Result:
        if isinstance(op, SearchOp):
            return self._search(op)[op.offset : op.offset + op.limit]
        if isinstance(op, ListNamespacesOp):
            return self._namespaces(op)[op.offset : op.offset + op.limit]
        if isinstance(op, PutOp) and op.value is not None:
            raise InputError("Only the executor writes to memory. Propose the `remember` action.")
        found = self._entries(**_scope(op.namespace), id=op.key) if len(op.namespace) == 2 else []
        if isinstance(op, GetOp):
            return Item(**_item(found[0])) if found else None
        with self.db.write() as tx:
            for entry in found:
                tx.memory.remove(entry.id)
        return None

    def _entries(self, **equal: str | None) -> list[Memory]:
        with self.db.read() as tx:
            return tx.memory.where(**equal)

    def _search(self, op: SearchOp) -> list[SearchItem]:
        wanted, scope = op.filter or {}, _scope(op.namespace_prefix)
        if any(isinstance(value, dict) for value in wanted.values()):
            raise InputError("A filter on memory can only test for equality.")
        found = self.nearest(op.query, **scope) if op.query else [(entry, None) for entry in self._entries(**scope)]
        items = [SearchItem(**_item(entry), score=score) for entry, score in found]
        return [item for item in items if wanted.items() <= item.value.items() and len(op.namespace_prefix) <= 2]

    def _vectors(self, entries: Sequence[Memory], scope: Mapping[str, str | None]) -> Any:
        import numpy as np

        with self.db.read() as tx:
            known = tx.memory.vectors(**scope)
        if missing := {entry.id: entry.text for entry in entries if entry.id not in known}:
            vectors = self._embed(list(missing.values()))
            new = {entry: vector.astype("<f4").tobytes() for entry, vector in zip(missing, vectors, strict=True)}
            with self.db.write() as tx:
                tx.memory.index(new)
            known |= new
        return np.array([np.frombuffer(known[entry.id], "<f4") for entry in entries])

    def _namespaces(self, op: ListNamespacesOp) -> list[tuple[str, ...]]:
        with self.db.read() as tx:
            found = [namespace(*scope) for scope in tx.memory.scopes()]
        for kind, path in op.match_conditions or ():
            step = 1 if kind == "prefix" else -1
            found = [
                labels
                for labels in found
                if len(path) <= 2 and all(a in ("*", b) for a, b in zip(path[::step], labels[::step], strict=False))
            ]
        return list(dict.fromkeys(labels[: op.max_depth] for labels in found))


def _scope(prefix: tuple[str, ...]) -> dict[str, str]:
    return dict(zip(("graph", "owner"), map(unquote, prefix), strict=False))


def _item(entry: Memory) -> Json:
    value = entry.model_dump(include={"text", "label", "case", "by"})
    times = {"created_at": entry.created_at, "updated_at": entry.created_at}
    return {"namespace": namespace(entry.graph, entry.owner), "key": entry.id, "value": value, **times}
