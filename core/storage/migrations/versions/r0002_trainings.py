"""Trainings, versions and the trainer's lease."""

import secrets

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.create_table(
        "trainings",
        sa.Column("id", sa.Integer, primary_key=True, autoincrement=False),
        *(sa.Column(name, sa.Text, nullable=False) for name in ("state", "trigger")),
        sa.Column("cold", sa.Boolean, nullable=False),
        sa.Column("attempts", sa.Integer, nullable=False),
        sa.Column("accepted", sa.BigInteger, nullable=False),
        sa.Column("created", sa.Double, nullable=False),
        *(sa.Column(name, sa.Double) for name in ("started", "finished")),
        *(sa.Column(name, sa.JSON, nullable=False) for name in ("stages", "summary")),
        *(sa.Column(name, sa.Text) for name in ("waiting", "error")),
        sa.Column("version", sa.Integer),
    )
    op.create_index("trainings_by_state", "trainings", ["state"])
    op.create_table(
        "versions",
        sa.Column("id", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("training", sa.Integer, nullable=False),
        sa.Column("folder", sa.Text, nullable=False),
        sa.Column("created", sa.Double, nullable=False),
        *(sa.Column(name, sa.Double) for name in ("retired", "pinned_at")),
        sa.Column("rejection", sa.Text),
        sa.Column("description", sa.JSON, nullable=False),
    )
    lease = op.create_table(
        "lease",
        sa.Column("service", sa.Text, primary_key=True),
        sa.Column("token", sa.BigInteger, nullable=False),
        sa.Column("holder", sa.Text),
        sa.Column("expires", sa.Double, nullable=False),
    )
    op.bulk_insert(lease, [{"service": secrets.token_hex(4), "token": 0, "expires": 0}])
