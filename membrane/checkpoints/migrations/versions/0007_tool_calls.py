"""For knowing an agent's call by its conversation and requester, and for keeping its result out of its history."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"

_CLOSED = ("refunded", "denied", "completed", "ignored", "shadow")
_JSON = sa.JSON(none_as_null=True)
_cases = sa.table("membrane_cases", *map(sa.column, ("id", "graph", "status", "request_id")))
_requests = sa.table("membrane_requests", sa.column("seq"), sa.column("case"), sa.column("body", _JSON))
_events = sa.table("membrane_events", *map(sa.column, ("seq", "case", "kind", "text")), sa.column("data", _JSON))
_effects = sa.table("membrane_effects", *map(sa.column, ("case", "state", "detail")), sa.column("result", _JSON))


def upgrade() -> None:
    calls = op.create_table(
        "membrane_tool_calls",
        sa.Column("case", sa.Text(), sa.ForeignKey("membrane_cases.id"), primary_key=True),
        sa.Column("identity", sa.Text(), unique=True),
        sa.Column("slot", sa.Text(), nullable=False),
        sa.Column("whose", sa.Text(), nullable=False),
        sa.Column("thread", sa.Text(), nullable=False),
        sa.Column("message", sa.Text(), nullable=False),
        sa.Column("origin", sa.JSON(), nullable=False),
        sa.Column("kept", _JSON),
        sa.Column("result", _JSON),
        sa.Column("expires_at", sa.DateTime(timezone=True)),
        sa.Column("told", sa.Text()),
        sa.Column("reported", sa.Text()),
        sa.Column("is_open", sa.Boolean(), nullable=False),
        sa.Column("is_watched", sa.Boolean(), nullable=False),
    )
    op.create_index("membrane_tool_calls_open", "membrane_tool_calls", ["thread", "is_open"])
    op.create_index("membrane_tool_calls_by_message", "membrane_tool_calls", ["thread", "message"])
    op.create_index("membrane_tool_calls_watched", "membrane_tool_calls", ["is_watched"])
    op.create_index("membrane_tool_calls_expiring", "membrane_tool_calls", ["expires_at"])
    sql = op.get_bind()
    for case in sql.execute(sa.select(_cases).where(_cases.c.graph == "tool_calls")).all():
        sql.execute(sa.insert(calls), _row(sql, case))


def _row(sql: sa.Connection, case: sa.Row[Any]) -> dict[str, Any]:
    """It also takes the call's result out of its events and its effect."""
    first = sa.select(_requests.c.body).where(_requests.c.case == case.id).order_by(_requests.c.seq).limit(1)
    arguments = (sql.scalar(first) or {}).get("fields", {}).get("arguments", {})
    done = (_effects.c.case == case.id, _effects.c.result.is_not(None), _effects.c.state == "succeeded")
    result = next(filter(None, sql.scalars(sa.select(_effects.c.result).where(*done)).all()), None)
    if result:
        sql.execute(sa.update(_effects).where(*done).values(result=None, detail=""))
    thread = ""
    for event in sql.execute(sa.select(_events).where(_events.c.case == case.id).order_by(_events.c.seq)).all():
        text, data = event.text, dict(event.data)
        if event.kind == "asked":
            thread = str(data.get("thread") or "")
        elif event.kind == "guard":
            data["arguments"] = arguments
        elif event.kind == "call" and data.get("value"):
            result, data["value"] = data["value"], {}
        elif event.kind == "effect" and data.get("result"):
            text, data = text.removesuffix(data["detail"].strip()).strip(), data | {"result": None, "detail": ""}
        if data != event.data:
            sql.execute(sa.update(_events).where(_events.c.seq == event.seq).values(text=text, data=data))
    is_open = case.status not in _CLOSED
    known = {"case": case.id, "thread": thread, "origin": {"call": case.request_id}, "result": result}
    unknown: dict[str, Any] = {"slot": "", "whose": "", "message": "", "kept": {} if is_open else None}
    return known | unknown | {"is_open": is_open, "is_watched": is_open}
