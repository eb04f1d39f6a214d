"""Workers and trainers that start in a moment, as forks of a process that has imported this module."""

import multiprocessing
import os
import tempfile
from importlib import import_module
from pathlib import Path

from numba.core.registry import cpu_target

from likewise.cli.main import main
from tests.faults.gates import GATING, Gates

for _name in ("likewise.cli.trainer", "likewise.cli.worker", "likewise.core.models.ials", "psycopg", "s3fs"):
    import_module(_name)
cpu_target.target_context.refresh()

_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload([__name__])


class Forked:
    """`likewise worker` or `likewise trainer` with its gates in place, as a context manager."""

    def __init__(self, role, gates, env):
        self._role, self._gates, self._env = role, gates, env

    def __enter__(self):
        self._folder = tempfile.TemporaryDirectory(prefix="likewise-test-")
        self._log = Path(self._folder.name) / "log"
        self._log.touch()
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()
        self._folder.cleanup()

    def start(self):
        env = self._env | {"LIKEWISE_HOME": self._folder.name}
        self.process = _CONTEXT.Process(target=_run, args=(self._role, self._gates.folder, env, self._log))
        self.process.start()

    def kill(self):
        self.process.kill()
        self.process.join()

    def log(self):
        return self._log.read_text()


def _run(role, gates, env, log):
    os.environ.clear()
    os.environ.update(env)
    with log.open("ab") as file:
        for stream in (1, 2):
            os.dup2(file.fileno(), stream)
    GATING[role](Gates(gates))
    main([role])
