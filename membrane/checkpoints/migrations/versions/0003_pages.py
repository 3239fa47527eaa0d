"""The returns page counts its hits."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"

SERIAL = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    op.create_table(
        "membrane_hits",
        sa.Column("seq", SERIAL, primary_key=True),
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("expires_at", sa.DateTime(timezone=True), nullable=False),
    )
    op.create_index("membrane_hits_by_key", "membrane_hits", ["key", "expires_at"])
    op.create_index("membrane_hits_by_expiry", "membrane_hits", ["expires_at"])
