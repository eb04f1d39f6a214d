"""One trainer leads. All that it writes goes through its lease, so one that has lost it can change nothing."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from sqlalchemy import Connection, select, update

from likewise.core.errors import LikewiseError
from likewise.core.storage.database import Database
from likewise.core.storage.training_tables import clock, lease

LEASE_SECONDS = 8.0


class LeaseLostError(LikewiseError):
    """Another trainer leads now."""


def leader(connection: Connection) -> str | None:
    holder: str | None = connection.scalar(select(lease.c.holder).where(lease.c.expires > clock(connection)))
    return holder


@dataclass(frozen=True)
class Lease:
    database: Database
    token: int
    service: str
    """Names of this service's folders in the model store start with it."""

    @classmethod
    def acquire(cls, database: Database, holder: str) -> "Lease | None":
        """None while another's lease runs."""
        with database.read() as connection:
            if leader(connection):
                return None
        with database.write() as connection:
            now = clock(connection)
            taking = update(lease).values(token=lease.c.token + 1, holder=holder, expires=now + LEASE_SECONDS)
            row = connection.execute(taking.where(lease.c.expires <= now).returning(lease)).first()
        return cls(database, row.token, row.service) if row else None

    @contextmanager
    def write(self) -> Iterator[Connection]:
        """A transaction that renews the lease. One that ran out still counts, unless another trainer has taken it."""
        with self.database.write() as connection:
            renewal = update(lease).where(lease.c.token == self.token).values(expires=clock(connection) + LEASE_SECONDS)
            if not connection.execute(renewal).rowcount:
                raise LeaseLostError("another trainer has taken over")
            yield connection

    def renew(self) -> None:
        with self.write():
            pass

    def release(self) -> None:
        with self.write() as connection:
            connection.execute(update(lease).values(token=self.token + 1, holder=None, expires=0))
