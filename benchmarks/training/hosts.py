"""A Dask cluster whose scheduler and one-thread workers are processes, started by Dask's own commands.

Each has its own working and temporary folder. They talk over loopback or, as separate hosts, from network
namespaces that are joined by a bridge and reach nothing else.
"""

import contextlib
import ctypes
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

_NETWORK = "10.77.0"


class Host(NamedTuple):
    address: str = "127.0.0.1"
    prefix: tuple[str, ...] = ()  # of a command that is to run there


@contextlib.contextmanager
def separate_hosts(count, gigabits):
    """A host for this process and the scheduler, and then `count` more. It needs root, and Linux's iproute2.

    Each of those has a link that carries so many gigabits a second each way.
    """
    hub, *names = (f"embeddings-{os.getpid()}-{number}" for number in range(1 + count))
    shaping = f"root tbf rate {gigabits}gbit burst 1mb latency 100ms"
    with contextlib.ExitStack() as stack:
        for name in (hub, *names):
            _run(f"ip netns add {name}")
            stack.callback(_run, f"ip netns delete {name}")
            _run(f"ip -n {name} link set lo up")
        _run(
            f"ip -n {hub} link add switch up type bridge",
            f"ip -n {hub} address add {_NETWORK}.1/24 dev switch",
        )
        for number, name in enumerate(names, 2):
            _run(
                f"ip -n {hub} link add port{number} master switch up type veth peer name wire netns {name}",
                f"ip -n {name} address add {_NETWORK}.{number}/24 dev wire",
                f"ip -n {name} link set dev wire up",
                f"tc -n {name} qdisc add dev wire {shaping}",
                f"tc -n {hub} qdisc add dev port{number} {shaping}",
            )
        stack.callback(_enter, stack.enter_context(open("/proc/self/ns/net")))
        _enter(stack.enter_context(open(f"/run/netns/{hub}")))
        others = (Host(f"{_NETWORK}.{n}", ("ip", "netns", "exec", name)) for n, name in enumerate(names, 2))
        yield [Host(f"{_NETWORK}.1"), *others]


def _run(*commands):
    for command in commands:
        subprocess.run(command.split(), check=True)


def _enter(namespace):
    """For this thread, and the threads and processes that it starts."""
    if ctypes.CDLL(None, use_errno=True).setns(namespace.fileno(), 0):
        raise OSError(ctypes.get_errno(), "Cannot enter a network namespace")


@contextlib.contextmanager
def cluster_on(hub, hosts):
    """A client, with the scheduler on `hub` and a worker on each of the hosts."""
    from dask.distributed import Client

    with contextlib.ExitStack() as stack:

        def start(host, *command):
            folder = stack.enter_context(tempfile.TemporaryDirectory())
            places = ["--host", host.address, "--dashboard-address", "127.0.0.1:0", "--no-dashboard"]
            process = subprocess.Popen(
                [*host.prefix, sys.executable, "-m", "dask", *command, *places],
                cwd=folder,
                env=os.environ | {"TMPDIR": folder, "DASK_DISTRIBUTED__WORKER__PROFILE__ENABLED": "False"},
                stderr=subprocess.DEVNULL,
            )
            stack.callback(process.wait)
            stack.callback(process.kill)
            return Path(folder)

        note = start(hub, "scheduler", "--port", "0", "--scheduler-file", "address.json") / "address.json"
        deadline = time.monotonic() + 60
        while not (note.exists() and note.read_text().endswith("}")) and time.monotonic() < deadline:
            time.sleep(0.1)
        address = json.loads(note.read_text())["address"]
        for host in hosts:
            start(host, "worker", address, "--nthreads", "1", "--no-nanny", "--memory-limit", "0")
        client = stack.enter_context(Client(address, set_as_default=False))
        client.wait_for_workers(len(hosts), timeout=60)
        yield client
