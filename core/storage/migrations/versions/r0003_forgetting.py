"""Ended console sessions, the age of a deleted item, and no sample of users' ids in PostgreSQL's statistics."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.create_table(
        "ended_sessions",
        sa.Column("token", sa.Text, primary_key=True),
        sa.Column("expires_at", sa.Double, nullable=False),
    )
    op.add_column("items", sa.Column("deleted_at", sa.Double))
    if op.get_bind().dialect.name == "postgresql":
        # An erased id would stay there. The unique index tells the planner all that it needs.
        op.execute("ALTER TABLE users ALTER COLUMN id SET STATISTICS 0")
