"""Closed-loop load from a native generator, with the servers' CPU time."""

import struct
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from harness import system
from harness.dogear import CHECKOUT
from harness.wire import Address, Connection, Message, framed

COUNTER = 0x0102030405060708  # Stands for "the number of this request" in an int64 field.
WARM_UP_S, RUN_S, RUNS = 20, 3, 3


@dataclass(frozen=True)
class Exchange:
    """One request, and the reply that every repeat of it must get, byte for byte."""

    address: Address
    request: bytes
    reply: bytes
    decoded: Message


@dataclass(frozen=True)
class Result:
    replies: int
    seconds: float
    p50_us: float
    p99_us: float
    sent_on_first: int
    cpu_seconds: float

    @property
    def rate(self) -> float:
        return self.replies / self.seconds

    @property
    def cpu_us(self) -> float:
        return self.cpu_seconds / self.replies * 1e6


def exchange(connection: Connection, api: str, version: int, **fields: Any) -> Exchange:
    request = connection.frame(api, version, **fields)
    connection.socket.sendall(request)
    reply = connection.read_frame()
    return Exchange(connection.address, request, framed(reply), connection.parse(reply))


def run(plan: Sequence[Exchange], depth: int, seconds: float, pids: Sequence[int] = ()) -> Result:
    """One connection for each exchange, each with `depth` requests in flight."""
    mark, blobs = struct.pack(">q", COUNTER), []
    for one in plan:
        places = [at for at in range(len(one.request)) if one.request.startswith(mark, at)]
        blobs += [str(one.address).encode(), one.request, one.reply, struct.pack(f"{len(places)}i", *places)]
    text = b"".join(struct.pack("I", len(blob)) + blob for blob in blobs)
    command = [str(CHECKOUT / "build/release/bench_load"), str(depth), str(seconds)]
    before = sum(map(system.cpu_seconds, pids))
    done = subprocess.run(command, input=text, stdout=subprocess.PIPE, check=True)
    cpu = sum(map(system.cpu_seconds, pids)) - before
    replies, took, p50, p99, sent = done.stdout.split()
    return Result(int(replies), float(took), float(p50), float(p99), int(sent), cpu)


def typical(plan: Sequence[Exchange], depth: int, pids: Sequence[int] = ()) -> Result:
    """The run with the median rate."""
    return sorted((run(plan, depth, RUN_S, pids) for _ in range(RUNS)), key=lambda one: one.rate)[RUNS // 2]
