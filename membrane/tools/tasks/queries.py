"""The two skills that read the configured database."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from pydantic import Field
from pydantic_core import to_jsonable_python
from sqlalchemy import text

from membrane import extras
from membrane.policy.tasks.skills import QUERY_USER, Sql
from membrane.state.base import Frozen, Json, Reason, canonical, storable
from membrane.state.case import CaseRow
from membrane.state.fields import Typed
from membrane.state.tasks.skills import TaskDatabase
from membrane.tools.shop_database import BadQuery, ShopDatabase, TooSlow
from membrane.tools.tiers import MOST_KEPT, Declined, Tool

QUERY_DATABASE = "query_database"
WANTING = {
    QUERY_USER: "Set user_query under [tasks.database].",
    QUERY_DATABASE: "Set tables under [tasks.database].",
}


class OneUser(Frozen):
    user: Typed = Field(min_length=1, max_length=320, description="their name, address or id")


class Query(Frozen):
    sql: Sql = Field(min_length=1)


@dataclass(frozen=True)
class Queries:
    rules: TaskDatabase
    database: Callable[[], ShopDatabase]

    def all(self) -> Iterator[Tool]:
        if self.rules.user_query:
            described = "Look up one user's account."
            yield Tool(name=QUERY_USER, tier=0, run=self._user, scope=_any, description=described, parameters=OneUser)
        if self.rules.tables:
            extras.require("sql", "[tasks.database] tables")
            tables = ", ".join(f"{name}({', '.join(columns)})" for name, columns in self.rules.tables.items())
            described = f"Answer a question from the database, with one {self.database().dialect} SELECT on {tables}."
            yield Tool(name=QUERY_DATABASE, tier=0, run=self._ask, scope=_any, description=described, parameters=Query)

    def _user(self, case: CaseRow, user: str) -> Json:
        query = text(self.rules.user_query or "")
        return self._table(*self.database().select(query, {"user": user}, "[tasks.database] user_query"))

    def _ask(self, case: CaseRow, sql: str) -> Json:
        from membrane.policy.tasks import sql as sql_rules

        statement = sql_rules.checked(sql, self.rules, self.database().dialect)
        if isinstance(statement, Reason):
            raise Declined(f"The SQL check did not pass it. {statement.text}")
        try:
            return self._table(*self.database().select(statement, {}, "the query"))
        except TooSlow:
            raise Declined(f"The query took more than {self.rules.timeout:g} seconds.") from None
        except BadQuery as error:
            raise Declined(f"The database did not take the query: {error.cause}.") from None

    def _table(self, header: Sequence[str], rows: Sequence[Sequence[object]]) -> Json:
        names = [f"{name}_{at}" if name in header[: at - 1] else name for at, name in enumerate(header, 1)]
        kept = [dict(zip(names, row, strict=True)) for row in rows[: self.rules.max_rows]]
        plain = storable(to_jsonable_python(kept, bytes_mode="hex", inf_nan_mode="null", fallback=str))
        if len(canonical(plain)) > MOST_KEPT:
            raise Declined(f"The result is over {MOST_KEPT:,} bytes. Ask for less.")
        return {"rows": plain, "more": len(rows) > len(kept)}


def _any(case: CaseRow, /, **arguments: object) -> bool:
    """The tasks graph adds the requester's permission to every skill."""
    return True
