"""For the web pages: rate limits, taking and snoozing a case, full-text search, and what what-ifs have cost."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"

SERIAL = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


_ADD = "INSERT INTO membrane_words(rowid, words) VALUES (new.seq, new.words)"
_DROP = "INSERT INTO membrane_words(membrane_words, rowid, words) VALUES ('delete', old.seq, old.words)"
_FULL_TEXT = {
    "sqlite": [
        "CREATE VIRTUAL TABLE membrane_words USING fts5"
        "(words, content='membrane_search', content_rowid='seq', tokenize='ascii', detail='none')",
        f"CREATE TRIGGER membrane_words_add AFTER INSERT ON membrane_search BEGIN {_ADD}; END",
        f"CREATE TRIGGER membrane_words_drop AFTER DELETE ON membrane_search BEGIN {_DROP}; END",
    ],
    "postgresql": [
        "CREATE INDEX membrane_words ON membrane_search"
        " USING gin (array_to_tsvector(string_to_array(words, ' '))) WITH (fastupdate = off)"
    ],
}


def upgrade() -> None:
    op.add_column("membrane_cases", sa.Column("taken_by", sa.Text(), nullable=True))
    op.add_column("membrane_cases", sa.Column("snoozed_until", sa.DateTime(timezone=True), nullable=True))
    op.add_column("membrane_cases", sa.Column("indexed", sa.Boolean(), nullable=False, server_default=sa.false()))
    op.add_column("membrane_tracks", sa.Column("basis", sa.Text(), nullable=True))
    op.create_index("membrane_cases_to_index", "membrane_cases", ["indexed"])
    op.create_index("membrane_cases_snoozed", "membrane_cases", ["snoozed_until"])
    op.create_index("membrane_effects_by_state", "membrane_effects", ["state"])
    op.create_table(
        "membrane_search",
        sa.Column("seq", SERIAL, primary_key=True, autoincrement=False),
        sa.Column("words", sa.Text(), nullable=False),
    )
    for statement in _FULL_TEXT[op.get_bind().dialect.name]:
        op.execute(statement)
    op.create_table(
        "membrane_what_if_calls",
        sa.Column("seq", SERIAL, primary_key=True),
        sa.Column("graph", sa.Text(), nullable=False),
        sa.Column("at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("model", sa.Text(), nullable=False),
        sa.Column("input_tokens", sa.Integer(), nullable=False),
        sa.Column("output_tokens", sa.Integer(), nullable=False),
    )
    op.create_table(
        "membrane_hits",
        sa.Column("seq", SERIAL, primary_key=True),
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("expires_at", sa.DateTime(timezone=True), nullable=False),
    )
    op.create_index("membrane_hits_by_key", "membrane_hits", ["key", "expires_at"])
    op.create_index("membrane_hits_by_expiry", "membrane_hits", ["expires_at"])
