"""A model's SQL, checked as a tree. What runs is written anew from that tree, and never the model's own text.

Each table is replaced by a selection of its allowed columns, so the others are out of reach whatever the query says.
"""

from typing import Any

import sqlglot
from sqlglot import exp
from sqlglot.errors import SqlglotError
from sqlglot.optimizer.normalize_identifiers import normalize_identifiers
from sqlglot.optimizer.qualify import qualify
from sqlglot.optimizer.scope import traverse_scope

from membrane.state.base import Reason
from membrane.state.tasks.skills import TaskDatabase

LONGEST = 4000

# Anything else is refused, such as INTO, FOR UPDATE, a parameter, or a DELETE inside a WITH.
_SYNTAX = """Select Union Except Intersect Subquery With CTE From Join Where Group Having Order Ordered Limit Offset
Distinct Table TableAlias Column Identifier Alias Star Literal Boolean Null Paren Tuple And Or Not EQ NEQ GT GTE LT LTE
Is In Between Like ILike Escape Exists Add Sub Mul Div Mod Neg DPipe Case If Cast DataType DataTypeParam Interval Var
Window WindowSpec Filter NullSafeEQ NullSafeNEQ Any All"""
_FUNCTIONS = """Count Sum Avg Min Max Abs Round Floor Ceil Coalesce Nullif Lower Upper Length Trim Substring Date
Extract CurrentDate CurrentTimestamp TimestampTrunc DateTrunc TimeToStr TsOrDsToTimestamp
AtTimeZone Time GroupConcat RowNumber Rank DenseRank Lag Lead"""
_BY_NAME = ("date", "time", "datetime", "julianday")  # SQLite's, for which sqlglot has no class.
_ALLOWED = {getattr(exp, name) for name in f"{_SYNTAX} {_FUNCTIONS}".split()}
_TYPES = exp.DataType.TEXT_TYPES | exp.DataType.NUMERIC_TYPES | exp.DataType.TEMPORAL_TYPES
_MOST_JOININGS = 12  # Each || can double a value's length.
_WIDEST = 1000  # CHAR(n) pads every value to n characters.


class _Refused(Exception):
    pass


def checked(sql: str, rules: TaskDatabase, dialect: str) -> str | Reason:
    """The statement to run. It gives one row more than `max_rows`, which shows that there were more."""
    try:
        return _rewritten(sql, rules, dialect)
    except (_Refused, SqlglotError) as error:
        why = str(error).partition("\n")[0].partition(" Line")[0][:200].rstrip(".")
    except Exception:  # On a tree that no database would take, sqlglot also raises Python's own errors.
        why = "It can't be understood"
    return Reason(code="refused_query", text=f"{why}.")


def _rewritten(sql: str, rules: TaskDatabase, dialect: str) -> str:
    if len(sql) > LONGEST:
        raise _Refused(f"It is longer than {LONGEST:,} characters")
    statements = [s for s in sqlglot.parse(sql, dialect) if s and not isinstance(s, exp.Semicolon)]
    if len(statements) != 1 or not isinstance(statements[0], exp.Select | exp.SetOperation):
        raise _Refused("It must be one SELECT")
    query: Any = normalize_identifiers(statements[0], dialect=dialect)
    for node in query.walk():
        _check_node(node, rules)
    if len(list(query.find_all(exp.DPipe))) > _MOST_JOININGS:
        raise _Refused(f"It may use || at most {_MOST_JOININGS} times")
    _name_results(query, dialect)
    _confine_tables(query, rules)
    query = qualify(query, dialect=dialect)  # Refuses a column that is in none of those selections.
    known = {alias.alias for alias in query.find_all(exp.Alias)}
    if stray := {column.name for column in query.find_all(exp.Column) if not column.table} - known:
        raise _Refused(f"Column {min(stray)!r} could not be resolved")  # In HAVING. SQLite would take it for text.
    limit = query.args.get("limit")
    if not (limit and limit.expression.is_int and 0 <= limit.expression.to_py() <= rules.max_rows):
        query = query.limit(rules.max_rows + 1)
    return str(query.sql(dialect, comments=False))


def _check_node(node: Any, rules: TaskDatabase) -> None:
    if isinstance(node, exp.Func) and type(node) not in _ALLOWED:
        names = [node.name] if isinstance(node, exp.Anonymous) else node.sql_names()
        if not {name.lower() for name in names} & {*_BY_NAME, *rules.functions}:
            raise _Refused(f"The function {names[0].lower()} is not allowed")
    elif type(node) not in _ALLOWED:
        raise _Refused(f"{node.key.upper()} is not allowed")
    elif isinstance(node, exp.With) and node.args.get("recursive"):
        raise _Refused("RECURSIVE is not allowed")
    elif isinstance(node, exp.DataType) and node.this not in _TYPES:
        raise _Refused(f"The type {node.sql()} is not allowed")
    elif isinstance(node, exp.DataTypeParam) and not (node.this.is_int and node.this.to_py() <= _WIDEST):
        raise _Refused(f"A type may be at most {_WIDEST:,} wide")
    elif isinstance(node, exp.In) and node.args.get("field"):  # SQLite takes that name for a table's.
        raise _Refused("IN needs a list or a SELECT in brackets")
    elif isinstance(node, exp.Var) and not node.name.isalpha():  # It is written out unquoted.
        raise _Refused(f"{node.name!r} is no unit of time")


def _name_results(query: Any, dialect: str) -> None:
    """A heading reads better as count(*) than as _col_0."""
    for result in query.selects:
        if not isinstance(result, exp.Alias | exp.Column | exp.Star):
            result.replace(exp.alias_(result, result.sql(dialect, comments=False)[:60].lower(), quoted=True))


def _confine_tables(query: Any, rules: TaskDatabase) -> None:
    """A WITH's names are changed too, so that none can turn out to mean a real table."""
    allowed = {name.lower(): name for name in rules.tables}
    ctes = {id(cte.this): (cte, f"with_{at}") for at, cte in enumerate(query.find_all(exp.CTE))}
    seen = {id(table): scope for scope in traverse_scope(query) for table in scope.tables}
    for table in list(query.find_all(exp.Table)):
        name = ".".join(part.name for part in table.parts)
        alias = table.args.get("alias") or exp.TableAlias(this=exp.to_identifier(table.name, quoted=True))
        if source := seen[id(table)].cte_sources.get(name):
            table.set("this", exp.to_identifier(ctes[id(source.expression)][1]))
            table.set("alias", alias)
        elif real := allowed.get(name.lower()):
            schema, _, bare = real.rpartition(".")
            columns = [exp.column(column, bare, quoted=True) for column in rules.tables[real]]
            inner = exp.select(*columns).from_(exp.table_(bare, schema or None, quoted=True))
            table.replace(exp.Subquery(this=inner, alias=alias, joins=table.args.get("joins")))
        else:
            raise _Refused(f"The table {name!r} is not allowed")
    for cte, name in ctes.values():
        cte.args["alias"].set("this", exp.to_identifier(name))
