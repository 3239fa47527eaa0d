"""Authentication for a production server, by the inbox's users and their API tokens. What isn't allowed is refused.

This only limits what can be seen and started. Whether an answer counts is decided at the gate, from the rows.
"""

import asyncio
from typing import Any

from langgraph_sdk import Auth

from membrane.server import services
from membrane.state.user import User

auth = Auth()


def _bearer(token: str) -> User | None:
    with services().db.read() as tx:
        return tx.users.bearer(token, "api")


@auth.authenticate
async def authenticate(headers: dict[Any, Any]) -> Auth.types.MinimalUserDict:
    names = (b"authorization", "authorization", b"x-api-key", "x-api-key")  # Agent Inbox and the SDK send the latter.
    given = next(filter(None, map(headers.get, names)), "")
    token = (given.decode("latin-1") if isinstance(given, bytes) else given).removeprefix("Bearer ")
    user = await asyncio.to_thread(_bearer, token)
    if user is None:
        raise Auth.exceptions.HTTPException(
            401, "Send a token from `membrane users token`, as a Bearer token or x-api-key."
        )
    return {"identity": user.name, "permissions": [user.role]}


@auth.on
async def authorise(ctx: Auth.types.AuthContext, value: Any) -> Any:
    role, reads = next(iter(ctx.permissions), ""), ctx.action in ("read", "search")
    if ctx.resource == "assistants":
        return reads
    if ctx.resource != "threads":
        return False
    if role == "intake":
        return _own_threads_only(ctx, value)
    return role == "admin" or reads or (role == "reviewer" and ctx.action != "delete")


def _own_threads_only(ctx: Auth.types.AuthContext, value: Any) -> Any:
    """The shop's site sends requests and reads how they went. It can't resume, edit or rerun anything."""
    mine = {"sent_by": ctx.user.identity}
    if ctx.action in ("create", "create_run"):
        if ctx.action == "create_run" and not _is_a_request(value):
            return False
        if value.get("metadata") is None:
            value["metadata"] = {}
        value["metadata"].update(mine)
        return mine
    return mine if ctx.action in ("read", "search") else False


def _is_a_request(value: dict[str, Any]) -> bool:
    """A run with no input carries on from a checkpoint. `method` is a command of Aegra's streaming protocol."""
    run = value.get("kwargs") or value  # Aegra doesn't nest it.
    return bool(run.get("input")) and not run.get("command") and "method" not in value
