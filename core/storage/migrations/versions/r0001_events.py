"""Events, users, items and traffic."""

import secrets
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def _required(kind: Any, *names: str) -> list[sa.Column[Any]]:
    return [sa.Column(name, kind, nullable=False) for name in names]


def _key(name: str, kind: Any = sa.Integer) -> sa.Column[Any]:
    return sa.Column(name, kind, primary_key=True, autoincrement=False)


def upgrade() -> None:
    big = ("epoch", "catalogue_revision", "catalogue_floor", "accepted", "arrivals")
    small = ("next_user", "next_item", "erasures", "unscrubbed")
    state = op.create_table(
        "state",
        _key("token", sa.Text),
        sa.Column("active_version", sa.Integer),
        *_required(sa.BigInteger, *big),
        *_required(sa.Boolean, "synced"),
        *_required(sa.Integer, *small),
        sa.Column("scale_low", sa.Double),
        sa.Column("scale_high", sa.Double),
    )
    op.bulk_insert(state, [{"token": secrets.token_hex(20), "synced": False, **dict.fromkeys(big + small, 0)}])

    op.create_table(
        "users",
        _key("key"),
        *_required(sa.Text, "id"),
        *_required(sa.BigInteger, "revision", "written"),
        *_required(sa.Double, "latest"),
    )
    op.create_index("users_by_id", "users", ["id"], unique=True)
    op.create_table("erased_users", _key("key"), *_required(sa.Integer, "erasure"), *_required(sa.Double, "erased_at"))
    op.create_index("erased_users_by_erasure", "erased_users", ["erasure"])

    op.create_table(
        "items",
        _key("key"),
        *_required(sa.Text, "id"),
        sa.Column("revision", sa.BigInteger),
        sa.Column("record", sa.Text),
        sa.Column("group_id", sa.Text),
        *_required(sa.Boolean, "absent", "deleted"),
    )
    op.create_index("items_by_id", "items", ["id"], unique=True)
    op.create_index("items_by_revision", "items", ["revision"])
    op.create_index("items_by_group", "items", ["group_id"])

    op.create_table("event_types", _key("key", sa.SmallInteger), *_required(sa.Text, "name"))
    op.create_table(
        "events",
        *_required(sa.Integer, "user_key", "item_key"),
        *_required(sa.SmallInteger, "type_key"),
        *_required(sa.Text, "id"),
        *_required(sa.Double, "time"),
        *_required(sa.Integer, "import_id"),
        *_required(sa.Double, "value"),
        *_required(sa.BigInteger, "arrival"),
        sa.Column("hour", sa.Integer),
        sa.Column("basket", sa.Text),
        sa.Column("request_id", sa.Text),
        sa.PrimaryKeyConstraint("user_key", "item_key", "type_key", "id", "time", "import_id"),
        sqlite_with_rowid=False,
    )
    op.create_index("events_by_item", "events", [sa.text("(user_key / 1024)"), "item_key"])
    for name, given in {"id": "id <> ''", "hour": "hour IS NOT NULL", "request_id": "request_id IS NOT NULL"}.items():
        op.create_index(
            f"events_by_{name}", "events", [name], sqlite_where=sa.text(given), postgresql_where=sa.text(given)
        )

    op.create_table(
        "imports",
        _key("id"),
        *_required(sa.Text, "source", "state"),
        *_required(sa.BigInteger, "accepted"),
        *_required(sa.Double, "touched_at"),
    )
    op.create_index("imports_by_state", "imports", ["state"])
    op.create_table(
        "idempotency_keys",
        _key("key_digest", sa.Text),
        *_required(sa.Text, "body_digest"),
        *_required(sa.Double, "created_at"),
    )

    op.create_table(
        "arms",
        _key("id", sa.Text),
        *_required(sa.Text, "model"),
        sa.Column("version", sa.Text),
        sa.Column("placement", sa.Text),
        *_required(sa.Boolean, "split"),
    )
    op.create_table(
        "traffic",
        _key("minute"),
        _key("arm_id", sa.Text),
        *_required(sa.BigInteger, "lists", "cache_hits", "fallbacks"),
    )
    op.create_table("tallies", _key("minute"), _key("name", sa.Text), *_required(sa.BigInteger, "count"))
