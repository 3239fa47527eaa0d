"""What a mail case leaves in Postgres: the growth of every table, with its indexes and its TOAST, over many cases.

That is Membrane's own tables and its checkpoints, against the agent's checkpoints. The order index is loaded
beforehand. The goal is held on compacted tables (`VACUUM FULL`), which doesn't depend on when autovacuum last came
by. Membrane updates rows and the agent hardly does, so the size before compacting is shown too.
"""

from evals.bench.contenders import AGENT, AGENT_AT_EXIT, LEAN, MEMBRANE, MEMBRANE_AT_EXIT, REFUND_AGENT
from evals.bench.table import versus, versus_each

CASES = 300

_SIZES = "SELECT relname, pg_total_relation_size(relid) FROM pg_stat_user_tables"


def sizes(db, *, compact):
    with db.engine.connect() as connection:
        if compact:
            tables = ", ".join(name for name, _ in connection.exec_driver_sql(_SIZES))
            connection.exec_driver_sql(f"VACUUM FULL {tables}")
        return dict(connection.exec_driver_sql(_SIZES).all())


def by_table(side, count):
    """Runs that many cases. Gives each table's bytes for a case, as they lie and then compacted."""
    before = sizes(side.db, compact=True)
    side.run(count)
    after = [sizes(side.db, compact=compact) for compact in (False, True)]
    return [{name: (size - before[name]) / count for name, size in found.items()} for found in after]


def stored(bench):
    count = bench.scaled(CASES)
    with bench.sides(count, names=(MEMBRANE, AGENT, REFUND_AGENT, LEAN, MEMBRANE_AT_EXIT, AGENT_AT_EXIT)) as sides:
        loose, compact = zip(*([sum(found.values()) for found in by_table(side, count)] for side in sides), strict=True)
    _, agent, _, _, membrane_at_exit, agent_at_exit = compact
    yield from versus_each("stored bytes for a mail", compact[:4], "{:,.0f}", 1.3, 1.7)
    yield versus("… before compacting", *loose[:2], "{:,.0f}")
    yield versus('stored bytes for a mail, `durability = "exit"`', membrane_at_exit, agent, "{:,.0f}", 0.7)
    yield versus('… against the agent at `"exit"`', membrane_at_exit, agent_at_exit, "{:,.0f}")
