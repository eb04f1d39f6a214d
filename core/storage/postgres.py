"""Connections to PostgreSQL that notice when it is gone. Only imported where psycopg is installed."""

from typing import Any

import psycopg

_TIMEOUTS = {"connect_timeout": 2, "tcp_user_timeout": 5000, "keepalives_idle": 5}


class _Connection(psycopg.Connection[Any]):
    """A frozen server's kernel keeps the socket alive, so no TCP time-out ends the wait for it."""

    patience: float | None = None

    def wait(self, gen: Any, interval: float = 0.1, timeout: float | None = None) -> Any:
        try:
            return super().wait(gen, interval, timeout or self.patience)
        except psycopg.OperationalError:
            if self.info.transaction_status != psycopg.pq.TransactionStatus.ACTIVE:
                raise  # the server did answer, or hung up
            self.close()
            raise psycopg.OperationalError(f"no answer in {self.patience} seconds") from None


def connect(patience: float | None, **options: Any) -> Any:
    connection = _Connection.connect(**{**_TIMEOUTS, **options})
    connection.patience = patience
    return connection
