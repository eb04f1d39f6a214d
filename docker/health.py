"""The containers' health check: `health.py api PORT`, `health.py trainer` or `health.py worker`."""

import socket
import sys
from http.client import HTTPConnection


def api(port: str) -> bool:
    connection = HTTPConnection("127.0.0.1", int(port), timeout=8)
    connection.request("GET", "/readyz")
    return connection.getresponse().status == 200


def trainer() -> bool:
    """This one leads, or stands by while another does."""
    from likewise.core.settings import load_settings
    from likewise.core.storage.database import Database
    from likewise.core.storage.trainings import Trainings

    with Database.open(load_settings()) as database:
        return Trainings(database).has_trainer()


def worker() -> bool:
    """A worker of this host has signed in within the last few seconds."""
    from likewise.core.settings import load_settings
    from likewise.worker.fleet import Fleet

    fleet = Fleet.of(load_settings())
    return bool(fleet and any(name.startswith(f"{socket.gethostname()}:") for name in fleet.roll().usable))


if __name__ == "__main__":
    role, *arguments = sys.argv[1:]
    healthy = {"api": api, "trainer": trainer, "worker": worker}[role](*arguments)
    sys.exit(0 if healthy else f"the {role} is not ready")
