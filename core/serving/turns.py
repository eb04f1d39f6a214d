"""One list at a time in each process.

A list lets go of the GIL hundreds of times: for each kernel, and for each row from SQLite. With other threads waiting,
each time is a switch between threads, and the switches cost several times as much as the list.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from threading import Lock
from time import monotonic

_PATIENCE = 0.03


class Turns:
    """Nobody waits long for one slow request: past the patience, the others go on beside it."""

    def __init__(self) -> None:
        self._lock, self._since = Lock(), 0.0

    @contextmanager
    def take(self) -> Iterator[None]:
        mine = self._lock.acquire(blocking=False)
        while not mine and monotonic() - self._since < _PATIENCE:
            mine = self._lock.acquire(timeout=_PATIENCE)
        if mine:
            self._since = monotonic()
        try:
            yield
        finally:
            if mine:
                self._lock.release()
