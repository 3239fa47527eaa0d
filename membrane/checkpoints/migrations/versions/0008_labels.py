"""For a carrier's label, which staff attach to a return."""

import sqlalchemy as sa
from alembic import op

revision = "0008"
down_revision = "0007"


def upgrade() -> None:
    op.create_table(
        "membrane_labels",
        sa.Column("case", sa.Text(), sa.ForeignKey("membrane_cases.id"), primary_key=True),
        sa.Column("content_type", sa.Text(), nullable=False),
        sa.Column("content", sa.LargeBinary(), nullable=False),
    )
