"""The peak memory of a process and all that it started. Linux only."""

import re
from contextlib import suppress
from pathlib import Path
from threading import Event, Thread

import psutil

_TICK, _TICKS_PER_SURVEY = 0.02, 25


def family(pid: int) -> list[psutil.Process]:
    process = psutil.Process(pid)
    return [process, *process.children(recursive=True)]


def high_water(pid: int) -> int:
    """The most bytes that one process has held. `ru_maxrss` would include those of the parent that forked it."""
    found = re.search(r"VmHWM:\s+(\d+) kB", Path(f"/proc/{pid}/status").read_text())
    return 1024 * int(found[1]) if found else 0


class PeakMemory:
    """Watches while its context lasts. Pages that the processes share count once."""

    def __init__(self, pid: int) -> None:
        self.bytes = 0
        self._pid, self._done = pid, Event()
        self._thread = Thread(target=self._watch, daemon=True)

    def __enter__(self) -> "PeakMemory":
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._done.set()
        self._thread.join()

    def _watch(self) -> None:
        ticks = 0
        while not self._done.is_set():
            with suppress(psutil.Error, OSError):  # a process has just ended
                self.bytes = max(self.bytes, high_water(self._pid))
                if ticks % _TICKS_PER_SURVEY == 0 and len(processes := family(self._pid)) > 1:
                    self.bytes = max(self.bytes, sum(process.memory_full_info().pss for process in processes))
            ticks += 1
            self._done.wait(_TICK)
