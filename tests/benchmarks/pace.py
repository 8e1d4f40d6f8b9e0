"""Open-loop load: members that repeat their requests on a schedule, as clients do."""

import heapq
import random
import selectors
import struct
import time
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import TypeVar

from benchmarks import load
from harness import system
from harness.wire import Connection

T = TypeVar("T")
_MARK = struct.pack(">q", load.COUNTER)
_PATIENCE_S = 60


@dataclass
class Routine:
    """A request that is repeated. In place of load.COUNTER, each repeat has a number higher than the last."""

    connection: Connection
    exchange: load.Exchange
    period: float
    timed: bool = False
    sent: int = 0


@dataclass
class _Line:
    connection: Connection
    awaited: deque[tuple[Routine, float]] = field(default_factory=deque)
    unread: bytes = b""


@dataclass(frozen=True)
class Window:
    cpu_percent: list[float]  # Of one core, for each process.
    latencies_us: list[float]  # Of the timed requests, sorted.


class Pace:
    """Each routine starts at a random point of its period. Every reply is compared byte for byte.

    The schedule runs on from one call to the next, so the servers see no pause. Routines may share connections.
    """

    def __init__(self, routines: Sequence[Routine], haste: float = 1) -> None:
        self._routines, self._haste = routines, haste
        self._lines = {one.connection: _Line(one.connection) for one in routines}
        self._selector = selectors.DefaultSelector()
        for line in self._lines.values():
            self._selector.register(line.connection.socket, selectors.EVENT_READ, line)
        self._latencies_us: list[float] = []
        chance, now = random.Random(1), time.monotonic()
        self._due = sorted((now + chance.uniform(0, one.period / haste), index) for index, one in enumerate(routines))

    def keep(self, seconds: float) -> None:
        end = time.monotonic() + seconds
        while (now := time.monotonic()) < end:
            when, index = self._due[0]
            if when <= now:
                routine = self._routines[index]
                heapq.heapreplace(self._due, (when + routine.period / self._haste, index))
                self._send(routine)
            self._receive(min(self._due[0][0], end) - now)

    def keep_during(self, work: Callable[[], T]) -> T:
        with ThreadPoolExecutor(1) as pool:
            result = pool.submit(work)
            while not result.done():
                self.keep(0.1)
            return result.result()

    def measure(self, seconds: float, pids: Sequence[int]) -> Window:
        self._latencies_us = []
        before = [system.cpu_seconds(pid) for pid in pids]
        self.keep(seconds)
        cpu = [(system.cpu_seconds(pid) - then) / seconds * 100 for pid, then in zip(pids, before, strict=True)]
        # A server or a generator that lags has done less than the work that the figures stand for.
        oldest = min([self._due[0][0], *(line.awaited[0][1] for line in self._lines.values() if line.awaited)])
        assert time.monotonic() - oldest < 2, "the pace was not kept"
        return Window(cpu, sorted(self._latencies_us))

    def finish(self) -> None:
        """Reads the last replies, after which the connections are free for other requests."""
        deadline = time.monotonic() + _PATIENCE_S
        while any(line.awaited for line in self._lines.values()):
            assert time.monotonic() < deadline, "replies are missing"
            self._receive(0.1)
        self._selector.close()

    def _send(self, routine: Routine) -> None:
        routine.sent += 1
        request = routine.exchange.request.replace(_MARK, struct.pack(">q", routine.sent))
        self._lines[routine.connection].awaited.append((routine, time.monotonic()))
        routine.connection.socket.sendall(request)

    def _receive(self, timeout: float) -> None:
        for key, _ in self._selector.select(timeout):
            line: _Line = key.data
            chunk, now = line.connection.socket.recv(1 << 16), time.monotonic()
            assert chunk, "a connection was closed"
            line.unread += chunk
            while line.awaited and len(line.unread) >= len(expected := line.awaited[0][0].exchange.reply):
                assert line.unread.startswith(expected), f"{line.unread[:100]!r} came in place of {expected!r}"
                line.unread = line.unread[len(expected) :]
                routine, sent = line.awaited.popleft()
                if routine.timed:
                    self._latencies_us.append((now - sent) * 1e6)
