"""The SQL statements that Membrane's own engine sends for one paid form, on Postgres: the most over several forms.

They are all that it executes, with BEGIN and advisory locks. COMMIT is the driver's, and is shown added on. The pool's
pings are not counted, nor is the checkpointer, which has connections of its own.
"""

from sqlalchemy import event
from sqlalchemy.engine.interfaces import ExecuteStyle

from evals.bench.contenders import MEMBRANE
from evals.bench.table import Row

FORMS, GOAL, LIMIT = 20, 55, 67
COMMIT = "COMMIT"


def statements(bench):
    count = bench.scaled(FORMS)
    with bench.side(MEMBRANE, 0, count) as side:
        sent = longest(side, count)
    executed = _executed(sent)
    yield Row("SQL statements for a paid form", str(executed), goal=GOAL, limit=LIMIT, count=executed)
    yield Row("… with each COMMIT", str(len(sent)))


def longest(side, count):
    """Runs that many requests. Gives the statements of the one with the most, in order."""
    return max((_of_next_request(side) for _ in range(count)), key=_executed)


def _executed(sent):
    return len(sent) - sent.count(COMMIT)


def _of_next_request(side):
    sent = []

    def execute(connection, cursor, statement, parameters, context, executemany):
        times = len(parameters) if context.execute_style is ExecuteStyle.EXECUTEMANY else 1
        sent.extend([" ".join(statement.split())] * times)

    listeners = {"before_cursor_execute": execute, "commit": lambda connection: sent.append(COMMIT)}
    for name, listener in listeners.items():
        event.listen(side.db.engine, name, listener)
    side.run()
    for name, listener in listeners.items():
        event.remove(side.db.engine, name, listener)
    assert sent, "No statement was seen, so the count is not of the engine that Membrane uses."
    return sent
