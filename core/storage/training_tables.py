"""The tables of trainings, versions and the trainer's lease. Times are Unix seconds by the database's clock."""

from sqlalchemy import JSON, BigInteger, Boolean, Column, Connection, Double, Index, Integer, Table, Text, func, select

from likewise.core.storage.tables import metadata

trainings = Table(
    "trainings",
    metadata,
    Column("id", Integer, primary_key=True, autoincrement=False),
    Column("state", Text, nullable=False),
    Column("trigger", Text, nullable=False),
    Column("cold", Boolean, nullable=False),
    Column("attempts", Integer, nullable=False),
    Column("accepted", BigInteger, nullable=False),  # the state's count of changes when the training began
    Column("created", Double, nullable=False),
    Column("started", Double),
    Column("finished", Double),
    Column("stages", JSON, nullable=False),
    Column("waiting", Text),
    Column("error", Text),
    Column("summary", JSON, nullable=False),
    Column("version", Integer),
    Index("trainings_by_state", "state"),
)

versions = Table(
    "versions",
    metadata,
    Column("id", Integer, primary_key=True, autoincrement=False),
    Column("training", Integer, nullable=False),
    Column("folder", Text, nullable=False),
    Column("created", Double, nullable=False),
    Column("retired", Double),  # when it last stopped being live
    Column("pinned_at", Double),  # set only on a live version that was rolled back to
    Column("rejection", Text),
    Column("description", JSON, nullable=False),
)

# One row. Whoever holds the latest token is the leading trainer.
lease = Table(
    "lease",
    metadata,
    Column("service", Text, primary_key=True),  # tells this database's folders in the model store from another's
    Column("token", BigInteger, nullable=False),
    Column("holder", Text),
    Column("expires", Double, nullable=False),
)


def clock(connection: Connection) -> float:
    """The one clock that all hosts share."""
    sqlite = connection.dialect.name == "sqlite"
    now = "(julianday('now') - 2440587.5) * 86400" if sqlite else "extract(epoch FROM clock_timestamp())"
    return float(connection.exec_driver_sql(f"SELECT {now}").scalar_one())


def next_id(connection: Connection, table: Table) -> int:
    """Never given twice, since writes take turns and the newest row is never removed."""
    return int(connection.scalar(select(func.max(table.c.id))) or 0) + 1


def is_id(number: int) -> bool:
    """A larger number would be an error to the database, not just a row that is absent."""
    return 0 < number < 2**31
