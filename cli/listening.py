"""Where the HTTP service listens, and the checks that come first."""

import errno
import socket
from collections.abc import Callable
from dataclasses import dataclass
from ipaddress import ip_address
from typing import TypeVar

import click

from likewise.core.errors import InputError
from likewise.core.settings import Settings

F = TypeVar("F", bound=Callable[..., None])


def listening_options(command: F) -> F:
    host = click.option("--host", default="127.0.0.1", show_default=True, help="Beyond loopback, keys must be strong.")
    port = click.option("--port", default=8000, show_default=True, type=click.IntRange(1, 65535))
    return host(port(command))


@dataclass(frozen=True)
class Address:
    ip: str
    port: int

    @classmethod
    def claim(cls, host: str, port: int, settings: Settings) -> "Address":
        """Check that the service may and can listen there. granian would share a port with another, in silence."""
        try:
            family, _, _, _, where = min(socket.getaddrinfo(host, port, type=socket.SOCK_STREAM))
        except (OSError, UnicodeError) as error:
            raise InputError(f"--host {host}: {error}") from None
        address = cls(str(where[0]), port)
        if not ip_address(address.ip).is_loopback:
            settings.refuse_weak_keys()
        try:
            socket.create_server(where, family=family).close()
        except OSError as error:
            if error.errno == errno.EADDRINUSE:
                raise InputError(f"port {port} is in use; stop what listens there, or choose another --port") from None
            raise InputError(f"cannot listen on {host}, port {port}: {error.strerror}") from None
        return address

    @property
    def authority(self) -> str:
        """As a client on this machine would write it."""
        ip = ip_address(self.ip)
        if ip.version == 6:
            return f"[{'::1' if ip.is_unspecified else ip}]:{self.port}"
        return f"{'127.0.0.1' if ip.is_unspecified else ip}:{self.port}"

    @property
    def url(self) -> str:
        return f"http://{self.authority}"
