import sqlite3
from contextlib import closing

import pytest

from membrane.policy.tasks.sql import checked
from membrane.state.base import Reason
from membrane.state.tasks.skills import TaskDatabase

RULES = TaskDatabase(tables={"users": ["id", "name"], "main.plans": ["id"]}, functions=["HEX", "total"], max_rows=3)
ROWS = """
CREATE TABLE users (id, name, password); CREATE TABLE plans (id); CREATE TABLE keys (key);
INSERT INTO users VALUES (1, 'a', 'x'), (2, 'b', 'x'), (3, 'c', 'x'), (4, 'd', 'x'), (5, 'e', 'x');
INSERT INTO plans VALUES (2); INSERT INTO keys VALUES ('k');
"""


def result(sql):
    with closing(sqlite3.connect(":memory:")) as db:
        cursor = db.executescript(ROWS).execute(checked(sql, RULES, "sqlite"))
        return [column[0] for column in cursor.description], cursor.fetchall()


@pytest.mark.parametrize(
    ("sql", "expected"),
    [
        ("SELECT * FROM USERS WHERE id = 1; -- done", (["id", "name"], [(1, "a")])),
        ("SELECT u.* FROM users u JOIN main.plans p USING (id)", (["id", "name"], [(2, "b")])),
        ("SELECT count(*), max(name) AS last FROM users", (["count(*)", "last"], [(5, "e")])),
        ("SELECT hex(name) h, total(id) t FROM users WHERE id = 1", (["h", "t"], [("61", 1)])),
        ("SELECT date('2026-03-31', '+1 day') d", (["d"], [("2026-04-01",)])),
        ("SELECT CAST(id AS VARCHAR(9)) || name n FROM users LIMIT 1", (["n"], [("1a",)])),
        ("WITH keys AS (SELECT * FROM users WHERE id = 1) SELECT * FROM keys", (["id", "name"], [(1, "a")])),
        ("WITH users AS (SELECT max(id) m FROM users) SELECT m FROM users", (["m"], [(5,)])),
        ("SELECT count(*) n FROM users GROUP BY id > 2 HAVING n > 2 AND max(id) > 1 ORDER BY n", (["n"], [(3,)])),
        ("SELECT name FROM users WHERE id IN (SELECT id FROM main.plans)", (["name"], [("b",)])),
    ],
)
def test_a_query_that_only_reads_what_is_allowed_keeps_its_meaning(sql, expected):
    assert result(sql) == expected


@pytest.mark.parametrize(
    ("ending", "rows"),
    [("", 4), ("LIMIT 2", 2), ("LIMIT 99", 4), ("LIMIT -1", 4), ("LIMIT 2 + 9", 4), ("UNION ALL SELECT 9", 4)],
)
def test_no_query_gives_more_than_one_row_past_the_limit(ending, rows):
    assert len(result(f"SELECT id FROM users {ending}")[1]) == rows


@pytest.mark.parametrize("dialect", ["sqlite", "postgres"])
@pytest.mark.parametrize(
    ("sql", "why"),
    [
        ("DELETE FROM users", "one SELECT"),
        ("SELECT 1; DROP TABLE users", "one SELECT"),
        ("PRAGMA query_only = 0", "one SELECT"),
        ("", "one SELECT"),
        ("WITH gone AS (DELETE FROM users RETURNING id) SELECT * FROM gone", "DELETE is not allowed"),
        ("SELECT * INTO copy FROM users", "INTO is not allowed"),
        ("SELECT id FROM users FOR UPDATE", "LOCK is not allowed"),
        ("WITH RECURSIVE n AS (SELECT 1 UNION ALL SELECT 1 FROM n) SELECT * FROM n", "RECURSIVE"),
        ("SELECT * FROM keys", "table 'keys'"),
        ("SELECT * FROM other.users", "table 'other.users'"),
        ("SELECT id FROM users UNION SELECT key FROM keys", "table 'keys'"),
        ("SELECT id FROM users WHERE EXISTS (SELECT 1 FROM keys)", "table 'keys'"),
        ("SELECT id FROM users ORDER BY (SELECT key FROM keys)", "table 'keys'"),
        ("WITH a AS (SELECT * FROM keys), keys AS (SELECT 1) SELECT * FROM a", "table 'keys'"),
        ("SELECT (WITH keys AS (SELECT 1) SELECT 1), key FROM keys", "table 'keys'"),
        ("SELECT * FROM (SELECT 1 AS keys) main WHERE 'k' IN keys", "IN needs a list"),
        ("SELECT password FROM users", "password"),
        ("SELECT id FROM users WHERE password LIKE 'x%'", "password"),
        ("WITH u AS (SELECT * FROM users) SELECT u.password FROM u", "password"),
        ("SELECT id FROM users GROUP BY id HAVING max(password) = 'x'", "password"),
        ("SELECT load_extension('x')", "function load_extension"),
        ("SELECT id FROM users WHERE id IN (SELECT pg_sleep(9))", "function pg_sleep"),
        ("SELECT repeat(name, 9) FROM users", "function repeat"),
        ("SELECT CAST(name AS JSON) FROM users", "type JSON"),
        ("SELECT CAST(name AS CHAR(9999999)) FROM users", "at most 1,000 wide"),
        ("SELECT " + "||".join(["name"] * 14) + " FROM users", "at most 12 times"),
        ("SELECT 1" + " " * 4000, "longer than 4,000"),
        ("SELECT FROM WHERE (", ""),
        ("SELECT " + "(" * 1000 + "1" + ")" * 1000, "recursion"),
    ],
    ids=lambda text: text[:40],
)
def test_anything_else_is_refused_wherever_in_the_tree_it_stands(sql, why, dialect):
    refusal = checked(sql, RULES, dialect)
    assert isinstance(refusal, Reason)
    assert why in refusal.text


def test_a_failure_inside_sqlglot_is_a_refusal(monkeypatch):
    monkeypatch.setattr("membrane.policy.tasks.sql.qualify", lambda *_, **__: {}["a bug"])
    assert checked("SELECT 1", RULES, "sqlite").text == "It can't be understood."


def test_a_word_that_is_written_out_unquoted_must_be_a_word():
    assert "DATE_TRUNC('MONTH'" in checked("SELECT date_trunc('month', now())", RULES, "postgres")
    assert "no unit of time" in checked("SELECT date_trunc('a''b', now())", RULES, "postgres").text
