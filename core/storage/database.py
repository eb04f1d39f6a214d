"""The connection to SQLite or PostgreSQL."""

import sqlite3
import threading
import time
from collections import deque
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sqlalchemy import URL, Connection, Engine, create_engine, event, exc, inspect, make_url

from likewise.core.errors import InputError, UnavailableError
from likewise.core.storage.statements import Statement

if TYPE_CHECKING:
    from likewise.core.settings import Settings

SQLITE_FILE = "likewise.db"
LOCK_SECONDS = 15
"""How long a write waits for its turn."""
_MIGRATIONS = Path(__file__).with_name("migrations")
_SQLITE_PRAGMAS = ("synchronous=FULL", "secure_delete=ON", "journal_size_limit=67108864")
_QUERY_SECONDS = 3
_POSTGRES_LOCK = (
    f"SET LOCAL lock_timeout = '{LOCK_SECONDS}s'; SET LOCAL idle_in_transaction_session_timeout = '{LOCK_SECONDS}s';"
    "SELECT pg_advisory_xact_lock(hashtext('likewise'), hashtext(current_schema()))"
)


def database_url(settings: "Settings") -> URL:
    if settings.database_url is None:
        return URL.create("sqlite", database=str(settings.home.absolute() / SQLITE_FILE))
    return parse_url(settings.database_url.get_secret_value())


def is_missing(url: URL) -> bool:
    """Whether opening it would make a new SQLite file."""
    return url.drivername == "sqlite" and not Path(url.database or "").exists()


def parse_url(text: str) -> URL:
    with suppress(exc.ArgumentError, ValueError):
        url = make_url(text)
        if url.get_backend_name() in ("postgres", "postgresql") and "@" not in (url.host or ""):
            return url.set(drivername="postgresql+psycopg")
        if url.drivername == "sqlite" and url.database not in (None, "", ":memory:"):
            return url
    raise InputError(
        "the database URL must be sqlite:///FILE or postgresql://USER:PASSWORD@HOST/NAME, with an @ in it as %40",
        field="database_url",
    )


class Database:
    """Shared by a process's threads. Writes take turns, in both databases, so they need no other locks."""

    def __init__(self, url: URL, impatient: bool = False) -> None:
        """An `impatient` one gives up on a server that has stopped answering. Long work cannot tell, and waits."""
        self.url = url
        self._impatient = impatient
        self._down: str | None = None
        self._probe = threading.Lock()
        self.is_sqlite = url.drivername == "sqlite"
        self._turn = threading.Lock()
        self._idle: deque[Any] = deque()
        self.engine = self._engine(LOCK_SECONDS)
        # SQLite's own wait backs off to a tenth of a second, which would miss the gaps between an import's chunks.
        self._writer = self._engine(0.002) if self.is_sqlite else self.engine
        driver = self.engine.dialect.loaded_dbapi
        self._away = (driver.OperationalError, driver.InterfaceError, driver.InternalError)
        self._damaged = driver.DatabaseError

    @classmethod
    def open(cls, settings: "Settings", impatient: bool = False) -> "Database":
        """Connect, and bring the tables up to date. Any number of processes may do so at once."""
        return cls.at(database_url(settings), impatient)

    @classmethod
    def at(cls, url: URL, impatient: bool = False) -> "Database":
        database = cls(url, impatient)
        database._migrate()
        return database

    def close(self) -> None:
        self._drop_idle()
        self.engine.dispose()
        self._writer.dispose()

    def __enter__(self) -> "Database":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @contextmanager
    def read(self) -> Iterator[Connection]:
        """A transaction that sees the database as it was at one moment."""
        with self.reporting(), self.engine.connect() as connection:
            connection.exec_driver_sql(
                "BEGIN" if self.is_sqlite else "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ READ ONLY"
            )
            yield connection

    @contextmanager
    def read_together(self, count: int) -> Iterator[list[Connection]]:
        """Transactions that all see one moment, for as many threads. Writes wait while they begin."""
        with ExitStack() as stack:
            readers = [stack.enter_context(self.read()) for _ in range(count)]
            with self.write() if count > 1 else nullcontext():
                for reader in readers:  # a transaction's first query fixes what it sees
                    reader.exec_driver_sql("SELECT count(*) FROM alembic_version").all()
            yield readers

    @contextmanager
    def write(self) -> Iterator[Connection]:
        """The only write transaction there is; on disk once the block has ended. Keep it short, and never nest it."""
        if not self._turn.acquire(timeout=LOCK_SECONDS):
            raise UnavailableError("the database is busy with other writes")
        try:
            with self.reporting(), self._writer.begin() as connection:
                if self.is_sqlite:
                    _when_free(connection, "BEGIN IMMEDIATE")
                else:
                    connection.exec_driver_sql(_POSTGRES_LOCK)
                yield connection
        finally:
            self._turn.release()

    def query(self, statement: Statement, **values: Any) -> list[Any]:
        """The rows of one statement, with the least overhead: this is what requests use."""
        sql, parameters = statement.bound(self.is_sqlite, values)
        if (down := self._down) is None:
            try:
                return self._query(sql, parameters)
            except self._damaged:
                self._drop_idle()  # They may date from before a restart of the server.
        # While the database is away one caller at a time finds out whether it is back, and the others do not wait.
        elif not self._probe.acquire(blocking=False):
            raise UnavailableError(down)
        try:
            with self.reporting():
                rows = self._query(sql, parameters)
        except UnavailableError as error:
            self._down = str(error)
            raise
        finally:
            if down is not None:
                self._probe.release()
        self._down = None
        return rows

    def give_way(self) -> None:
        """Between the transactions of long work, so that a waiting write gets its turn."""
        time.sleep(0.005)

    def empty_log(self) -> bool:
        """Move SQLite's write-ahead log into the database and cut it to nothing. An open read prevents it."""
        with self._turn, self.reporting(), self._writer.connect() as connection:
            for _ in range(50):
                if not connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").one()[0]:
                    return True
                self.give_way()
        return False

    def _query(self, sql: str, parameters: list[Any]) -> list[Any]:
        try:
            driver = self._idle.pop()
        except IndexError:
            driver = self._connect()
        try:
            rows: list[Any] = driver.execute(sql, parameters).fetchall()
        except BaseException:
            driver.close()
            raise
        self._idle.append(driver)
        return rows

    def _connect(self) -> Any:
        arguments, options = self.engine.dialect.create_connect_args(self.url)
        if self.is_sqlite:
            return sqlite3.connect(arguments[0], LOCK_SECONDS, check_same_thread=False)
        return self._connect_postgres(_QUERY_SECONDS, autocommit=True, **options)

    def _connect_postgres(self, seconds: float, **options: Any) -> Any:
        from likewise.core.storage.postgres import connect

        return connect(seconds if self._impatient else None, **options)

    def _drop_idle(self) -> None:
        with suppress(IndexError):
            while True:
                self._idle.pop().close()

    @contextmanager
    def reporting(self) -> Iterator[None]:
        """Turn an outage into an UnavailableError that has the cause, but no statement, value or password."""
        try:
            yield
        except Exception as error:
            cause = error.orig if isinstance(error, exc.DBAPIError) else error
            if not (isinstance(cause, (*self._away, exc.TimeoutError)) or type(cause) is self._damaged):
                raise
            reason = str(cause).partition("\n")[0]
            raise UnavailableError(f"the database is unavailable: {reason}") from None

    def _engine(self, busy_seconds: float) -> Engine:
        options: dict[str, Any] = {"hide_parameters": True, "max_overflow": 32}
        if not self.is_sqlite:
            try:
                engine = create_engine(self.url, pool_pre_ping=True, **options)
            except ImportError:
                raise InputError("PostgreSQL needs more packages: pip install 'likewise[cluster]'") from None

            @event.listens_for(engine, "do_connect")
            def connect(_dialect: object, _record: object, _arguments: object, parameters: dict[str, Any]) -> Any:
                return self._connect_postgres(LOCK_SECONDS + 1, **parameters)

            return engine
        engine = create_engine(self.url, connect_args={"isolation_level": None, "timeout": LOCK_SECONDS}, **options)

        @event.listens_for(engine, "connect")
        def configure(driver: sqlite3.Connection, _: object) -> None:
            for pragma in (*_SQLITE_PRAGMAS, f"busy_timeout={busy_seconds * 1000:.0f}"):
                driver.execute(f"PRAGMA {pragma}")
            if busy_seconds < LOCK_SECONDS:
                driver.execute("PRAGMA cache_size=-65536")  # so that a chunk of an import is written once

        return engine

    def _migrate(self) -> None:
        if self.is_sqlite:
            folder = Path(self.url.database or "").parent
            try:
                folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            except OSError as error:
                raise InputError(f"cannot make the data folder {folder}: {error.strerror}", field="home") from None
            with self.reporting(), self.engine.connect() as connection:
                _when_free(connection, "PRAGMA journal_mode=WAL")
        known = sorted(path.name[1:].partition("_")[0] for path in (_MIGRATIONS / "versions").glob("r*.py"))
        with self.read() as connection:
            found = None
            if inspect(connection).has_table("alembic_version"):
                found = connection.exec_driver_sql("SELECT version_num FROM alembic_version").scalar()
        if found == known[-1]:
            return
        if found is not None and found not in known:
            raise InputError(f"the database was written by a later release of Likewise (revision {found}); upgrade")

        from alembic import command, config

        with _MIGRATING, self.write() as connection:
            setup = config.Config(attributes={"connection": connection})
            setup.set_main_option("script_location", str(_MIGRATIONS).replace("%", "%%"))
            command.upgrade(setup, "head")


_MIGRATING = threading.Lock()  # Alembic keeps its context in a module.


def _when_free(connection: Connection, sql: str) -> None:
    driver: Any = connection.connection.driver_connection
    deadline = time.monotonic() + LOCK_SECONDS
    while True:
        try:
            driver.execute(sql).fetchall()
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode & 0xFF != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
            time.sleep(0.0005)
        else:
            return
