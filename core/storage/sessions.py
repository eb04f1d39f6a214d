"""Console sessions that were ended before their time, so that a copy of the cookie opens no process."""

import time

from sqlalchemy import bindparam, select

from likewise.core.storage.database import Database
from likewise.core.storage.statements import Statement
from likewise.core.storage.tables import ended_sessions

_ENDED = Statement(select(ended_sessions.c.token).where(ended_sessions.c.token == bindparam("token", "")))


def has_ended(database: Database, token: str) -> bool:
    return bool(database.query(_ENDED, token=token))


def end_session(database: Database, token: str, lifetime: float) -> None:
    now, ended = time.time(), ended_sessions.c
    with database.write() as connection:
        connection.execute(ended_sessions.delete().where((ended.token == token) | (ended.expires_at < now)))
        connection.execute(ended_sessions.insert().values(token=token, expires_at=now + lifetime))
