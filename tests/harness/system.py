"""Child processes and loopback ports, as Linux sees them."""

import contextlib
import os
import random
import re
import resource
import socket
import subprocess
from collections import deque
from pathlib import Path
from typing import Any

HOST = os.environ.get("DOGEAR_TEST_HOST", "127.0.0.1")  # machines.py sets it, for a network namespace of its own.
_handed_out: deque[int] = deque(maxlen=1500)


def free_ports(count: int = 1) -> int:
    """The first of `count` consecutive free ports, below the ephemeral range and not given lately."""
    # Test processes that run side by side each have a part of the range.
    worker = int(os.environ.get("PYTEST_XDIST_WORKER", "gw0").removeprefix("gw"))
    part = 22_000 // int(os.environ.get("PYTEST_XDIST_WORKER_COUNT", "1"))
    lowest = 10_000 + worker * part
    while True:
        first = random.SystemRandom().randrange(lowest, lowest + part - count)
        ports = range(first, first + count)
        if set(ports).isdisjoint(_handed_out) and all(map(_is_free, ports)):
            _handed_out.extend(ports)
            return first


def _is_free(port: int) -> bool:
    with socket.socket() as probe:
        try:
            probe.bind((HOST, port))
        except OSError:
            return False
    return True


def spawn(*command: object, **options: Any) -> subprocess.Popen[str]:
    """Starts a child that Ctrl-C does not reach, and that dies with the calling thread however that ends."""
    tied = ["setpriv", "--pdeathsig", "KILL", *map(str, command)]
    return subprocess.Popen(tied, text=True, start_new_session=True, **options)


def kill(process: subprocess.Popen[str]) -> None:
    process.kill()
    process.wait()


def peer_ports(pid: int) -> set[int]:
    """The remote ports of the process's TCP sockets."""
    sockets = set()
    for descriptor in Path(f"/proc/{pid}/fd").iterdir():
        with contextlib.suppress(FileNotFoundError):
            sockets.add(os.readlink(descriptor))
    rows = [line.split() for table in Path(f"/proc/{pid}/net").glob("tcp*") for line in table.read_text().splitlines()]
    return {int(row[2].rpartition(":")[2], 16) for row in rows if f"socket:[{row[9]}]" in sockets} - {0}


def is_busy(pid: int, thread: str) -> bool:
    """Whether a thread of that name runs, or waits for a core or the disk."""
    for stat in Path(f"/proc/{pid}/task").glob("*/stat"):
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            if re.search(rf"\({thread}\) [RD]", stat.read_text()):
                return True
    return False


def _memory(pid: int, field: str) -> int:
    [kibibytes] = re.findall(field + r":\s*(\d+)", Path(f"/proc/{pid}/status").read_text())
    return int(kibibytes) << 10


def peak_memory(pid: int) -> int:
    """The most bytes that the process has ever had resident."""
    return _memory(pid, "VmHWM")


def resident_memory(pid: int) -> int:
    return _memory(pid, "VmRSS")


def cpu_seconds(pid: int) -> float:
    user, kernel = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(kernel)) / os.sysconf("SC_CLK_TCK")


def allow_all_descriptors() -> int:
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    return most
