"""A cluster across network namespaces: two API hosts and three worker hosts that share no folder. Needs root.

The namespaces hang on one bridge inside a sixth, the hub. None has a route out or to this machine's network.
"""

import os
import signal
import subprocess
import sys
from contextlib import ExitStack, suppress

import click

from bench.common import ROOT

HUB = "hub"
ADDRESSES = {
    name: f"10.231.0.{number}" for number, name in enumerate((HUB, "api1", "api2", "worker1", "worker2", "worker3"), 1)
}


@click.command()
@click.option("--events", type=click.Path(exists=True, resolve_path=True), help="By default a generated shop.")
@click.option("--models", default="kl-als,subspace,als,ials", show_default=True)
def main(events: str | None, models: str) -> None:
    """Train across the hosts, and account for every byte that a worker downloads."""
    if os.geteuid():
        raise click.ClickException("only root can make network namespaces")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    prefix = f"likewise-{os.getpid()}-"
    with ExitStack() as stack:
        for host in ADDRESSES:
            _ip(f"netns add {prefix}{host}")
            stack.callback(_remove, prefix + host)
            _ip(f"-n {prefix}{host} link set lo up")
        _wire(prefix)
        inside = [sys.executable, "-m", "bench.namespaces_hub", prefix, models, *filter(None, [events])]
        sys.exit(subprocess.run(["ip", "netns", "exec", prefix + HUB, *inside], cwd=ROOT).returncode)


def _wire(prefix: str) -> None:
    hub = f"-n {prefix}{HUB}"
    _ip(f"{hub} link add switch up type bridge")
    _ip(f"{hub} address add {ADDRESSES[HUB]}/24 dev switch")
    for host in ADDRESSES.keys() - {HUB}:
        _ip(f"{hub} link add to-{host} type veth peer name eth0 netns {prefix}{host}")
        _ip(f"{hub} link set to-{host} master switch up")
        _ip(f"-n {prefix}{host} address add {ADDRESSES[host]}/24 dev eth0")
        _ip(f"-n {prefix}{host} link set eth0 up")


def _remove(namespace: str) -> None:
    for process in _ip(f"netns pids {namespace}").split():  # there are some only after an interruption
        with suppress(ProcessLookupError):
            os.kill(int(process), signal.SIGKILL)
    _ip(f"netns delete {namespace}")


def _ip(arguments: str) -> str:
    return subprocess.run(["ip", *arguments.split()], check=True, stdout=subprocess.PIPE, text=True).stdout


if __name__ == "__main__":
    main()
