"""Statements that are compiled once and run on the driver's connection, where SQLAlchemy's work per call would show."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from pydantic_core import to_json
from sqlalchemy import BigInteger, ClauseElement, ColumnElement, Connection, Table, bindparam, cast, make_url, select
from sqlalchemy.dialects import sqlite
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.compiler import SQLCompiler
from sqlalchemy.sql.functions import FunctionElement


class Statement:
    """Parameters are `bindparam`s, given by name. Rows are the driver's plain tuples."""

    def __init__(self, clause: ClauseElement) -> None:
        self.clause = clause
        self._compiled: dict[bool, tuple[str, Sequence[str], Mapping[str, Any]]] = {}

    def _compile(self, is_sqlite: bool) -> tuple[str, Sequence[str], Mapping[str, Any]]:
        if is_sqlite not in self._compiled:
            dialect = sqlite.dialect() if is_sqlite else _postgres_dialect()
            compiled = self.clause.compile(dialect=dialect)
            assert isinstance(compiled, SQLCompiler)
            self._compiled[is_sqlite] = compiled.string, compiled.positiontup or (), compiled.params or {}
        return self._compiled[is_sqlite]

    def bound(self, is_sqlite: bool, values: Mapping[str, Any]) -> tuple[str, list[Any]]:
        sql, names, constants = self._compile(is_sqlite)
        return sql, [values[name] if name in values else constants[name] for name in names]

    def run(self, connection: Connection, **values: Any) -> Any:
        """The driver's cursor."""
        return _driver(connection).execute(*self.bound(is_sqlite(connection), values))

    def run_many(self, connection: Connection, rows: Iterable[Sequence[Any]]) -> None:
        """Each row has the parameters in the order in which the SQL names them."""
        _driver(connection).cursor().executemany(self._compile(is_sqlite(connection))[0], rows)


def _postgres_dialect() -> Any:
    kind: Any = make_url("postgresql+psycopg://").get_dialect()
    return kind(paramstyle="format")


def whole(name: str) -> ColumnElement[int]:
    """A parameter that is a whole number. Left to guess, PostgreSQL would be told 32 bits."""
    return bindparam(name, None, BigInteger)


def is_sqlite(connection: Connection) -> bool:
    return connection.dialect.name == "sqlite"


def _driver(connection: Connection) -> Any:
    return connection.connection.driver_connection


def insert_rows(connection: Connection, table: Table, columns: Iterable[str], rows: Iterable[Sequence[Any]]) -> None:
    names = [f'"{name}"' for name in columns]
    target = f"{table.name} ({', '.join(names)})"
    if is_sqlite(connection):
        _driver(connection).executemany(f"INSERT INTO {target} VALUES ({', '.join('?' * len(names))})", rows)
        return
    with _driver(connection).cursor().copy(f"COPY {target} FROM STDIN") as copy:
        for row in rows:
            copy.write_row(row)


class _Elements(FunctionElement[Any]):
    inherit_cache = True


@compiles(_Elements)
def _compile_elements(element: _Elements, compiler: SQLCompiler, **options: Any) -> str:
    values = compiler.process(element.clauses, **options)
    return f"json_each({values})" if compiler.dialect.name == "sqlite" else f"json_array_elements_text({values}::json)"


def element_of(name: str) -> ColumnElement[Any]:
    """The column of a table made of one parameter, however long: give it `listed(values)`."""
    return _Elements(bindparam(name, None)).table_valued("value").c.value


def among(column: ColumnElement[Any], name: str) -> ColumnElement[bool]:
    return column.in_(select(cast(element_of(name), column.type)))


def listed(values: Iterable[Any]) -> str:
    return to_json(list(values)).decode()


class _Joined(FunctionElement[str]):
    inherit_cache = True


@compiles(_Joined)
def _compile_joined(element: _Joined, compiler: SQLCompiler, **options: Any) -> str:
    value = compiler.process(element.clauses, **options)
    return f"group_concat({value})" if compiler.dialect.name == "sqlite" else f"string_agg(({value})::text, ',')"


def joined(numbers: ColumnElement[Any]) -> ColumnElement[str]:
    """An aggregate: the column's values with commas between them."""
    return _Joined(numbers)
