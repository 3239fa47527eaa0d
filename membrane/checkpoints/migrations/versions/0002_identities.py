"""Effects get a sequence, a wait a deadline and a priority, and an order is known by its number without leading zeros.

The rules are spelt out here, so that this stays the same whatever becomes of the code.
"""

import hashlib
import json
import re
from collections import Counter
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

SERIAL = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    op.add_column("membrane_effects", sa.Column("seq", sa.Integer(), nullable=False, server_default="0"))
    op.add_column("membrane_orders", sa.Column("serial", sa.Text(), nullable=False, server_default=""))
    op.add_column("membrane_proposals", sa.Column("first_digest", sa.Text(), nullable=True))
    op.add_column("membrane_cases", sa.Column("due_at", sa.DateTime(timezone=True), nullable=True))
    op.add_column("membrane_cases", sa.Column("priority", sa.Integer(), nullable=False, server_default="1"))
    op.drop_index("membrane_cases_queue", "membrane_cases")
    op.create_index("membrane_cases_queue", "membrane_cases", ["waits_for", "priority", "waiting_since", "seq"])
    op.create_table(
        "membrane_earlier_orders",
        sa.Column("seq", SERIAL, primary_key=True),
        sa.Column("serial", sa.Text(), nullable=False),
        sa.Column("source", sa.Text(), nullable=False),
        sa.Column("email", sa.Text(), nullable=False),
        sa.Column("body", sa.Text(), nullable=False),
    )
    op.create_index("membrane_earlier_orders_by_serial", "membrane_earlier_orders", ["serial"])
    sql = op.get_bind()
    _number_effects(sql)
    _give_orders_serials(sql)
    op.create_index("membrane_orders_by_serial", "membrane_orders", ["serial"])
    _rename_reservations(sql)


def _number_effects(sql: sa.Connection) -> None:
    """In the order of their first events. A case that was forgotten has none, and goes by the clock."""
    effects, events = _table("effects", "id", "case", "seq", "created_at", "attempt"), _table("events", "seq", "kind")
    told = sa.select(sa.column("data", sa.JSON)).select_from(events).where(events.c.kind == "effect")
    place: dict[str, int] = {}
    for data in sql.scalars(told.order_by(events.c.seq)):
        place.setdefault(data["effect"], len(place))
    rows = sql.execute(sa.select(effects.c.id, effects.c.case).order_by(effects.c.created_at, effects.c.attempt)).all()
    counts: Counter[str] = Counter()
    numbers = []
    for effect, case in sorted(rows, key=lambda row: place.get(row.id, -1)):
        counts[case] += 1
        numbers.append({"effect": effect, "seq": counts[case]})
    if numbers:
        sql.execute(sa.update(effects).where(effects.c.id == sa.bindparam("effect")), numbers)


def _give_orders_serials(sql: sa.Connection) -> None:
    orders = _table("orders", "key", "serial")
    sql.execute(sa.update(orders).values(serial=orders.c.key))
    keys = sql.scalars(sa.select(orders.c.key).distinct()).all()
    if padded := [{"old": key, "serial": _serial(key)} for key in keys if _serial(key) != key]:
        sql.execute(sa.update(orders).where(orders.c.key == sa.bindparam("old")), padded)


def _rename_reservations(sql: sa.Connection) -> None:
    """Those that are held, and those that a proposal has yet to make."""
    reservations = _table("reservations", "resource")
    named = sa.select(reservations.c.resource).where(reservations.c.resource.like("order:%")).distinct()
    for old in sql.scalars(named).all():
        if _renamed(old) != old:
            sql.execute(sa.update(reservations).where(reservations.c.resource == old).values(resource=_renamed(old)))

    effects = _table("effects", "id", json="action")
    for row in sql.execute(sa.select(effects).where(_may_be_padded(effects.c.action))).all():
        sql.execute(sa.update(effects).where(effects.c.id == row.id).values(action=_with_new_names(row.action)))

    proposals = _table("proposals", "case", "number", "first_digest", json="body")
    for row in sql.execute(sa.select(proposals).where(_may_be_padded(proposals.c.body))).all():
        body = {**row.body, "actions": [_with_new_names(action) for action in row.body["actions"]]}
        this = (proposals.c.case == row.case, proposals.c.number == row.number)
        sql.execute(sa.update(proposals).where(*this).values(body=body, first_digest=_digest(row.body)))


def _may_be_padded(column: sa.ColumnClause[Any]) -> sa.ColumnElement[bool]:
    text = sa.cast(column, sa.Text)
    return sa.or_(text.like('%"order:0%'), text.like("%.0:money%"))


def _with_new_names(action: dict[str, Any]) -> dict[str, Any]:
    return {**action, "uses": [{**use, "resource": _renamed(use["resource"])} for use in action["uses"]]}


def _renamed(resource: str) -> str:
    return re.sub(r"^order:([^:]+):", lambda match: f"order:{_serial(match[1])}:", resource)


def _serial(key: str) -> str:
    return re.sub(r"^0*([0-9]+)(\.0)?$", r"\1", key)


def _digest(body: object) -> str:
    return hashlib.sha256(json.dumps(body, sort_keys=True, separators=(",", ":")).encode()).hexdigest()[:32]


def _table(name: str, *columns: str, json: str | None = None) -> sa.TableClause:
    return sa.table(f"membrane_{name}", *map(sa.column, columns), *([sa.column(json, sa.JSON)] if json else []))
