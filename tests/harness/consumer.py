"""What every real consumer offers a test, whichever client it is."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import IO, Literal

from .waiting import until

Record = tuple[int, int]  # Partition and offset.

# Makes both clients notice changes and reconnect quickly, and keeps members through a restart of dogear.
QUICK = {
    "auto.commit.interval.ms": 200,
    "reconnect.backoff.ms": 50,
    "reconnect.backoff.max.ms": 200,
}
_PROTOCOLS: dict[str, dict[str, object]] = {
    "classic": {"heartbeat.interval.ms": 200, "session.timeout.ms": 30_000},
    "consumer": {"group.protocol": "consumer"},  # The coordinator sets the pace.
}


@dataclass(frozen=True)
class Trouble:
    """What the handler does with one record: seeks back to it, ends the process, or waits until it is released."""

    kind: Literal["retry", "crash", "block"]
    partition: int
    offset: int


@dataclass(frozen=True)
class Options:
    bootstrap: str
    group: str
    topic: str
    name: str
    protocol: Literal["classic", "consumer"] = "classic"
    rebalancing: Literal["eager", "cooperative"] = "eager"
    reset: Literal["earliest", "latest"] = "earliest"
    instance: str | None = None
    limit: int | None = None  # How many records to take. Without a limit, it takes all that come.
    auto_commit: bool = True
    trouble: Trouble | None = None  # For a Program, and for Java if it is no crash.
    settings: Mapping[str, object] = field(default_factory=dict)  # Further client properties.

    def properties(self) -> dict[str, object]:
        """Those that Java and librdkafka spell alike."""
        own = {
            "client.id": self.name,
            "auto.offset.reset": self.reset,
            "enable.auto.commit": str(self.auto_commit).lower(),
        }
        static = {"group.instance.id": self.instance} if self.instance else {}
        return {**QUICK, **_PROTOCOLS[self.protocol], **own, **static, **self.settings}


class Consumer(ABC):
    """A running member. Its attributes follow what the client reports, from another thread."""

    def __init__(self, options: Options) -> None:
        self.options = options
        self.records: list[Record] = []
        self.partitions: frozenset[int] = frozenset()
        self.rebalances: list[tuple[str, frozenset[int]]] = []  # Each "assigned" and "revoked".
        self.failures: list[str] = []

    @property
    @abstractmethod
    def pid(self) -> int: ...

    @abstractmethod
    def close(self) -> None:
        """Commits if that is automatic, and leaves the group."""

    def revoked(self, since: int = 0) -> set[int]:
        """The partitions taken from it, from that entry of `rebalances` on."""
        return {number for change, numbers in self.rebalances[since:] if change == "revoked" for number in numbers}

    def wait_for_records(self, count: int) -> list[Record]:
        """All records so far, once there are at least that many."""
        until(lambda: self.failures or len(self.records) >= count, f"{self.options.name} to read {count} records")
        assert not self.failures, self.failures
        return list(self.records)

    def _received(self, partition: str, offset: str, value: str) -> None:
        if value != f"{partition}/{offset}":
            self.failures.append(f"offset {offset} of partition {partition} holds {value!r}")
        self.records.append((int(partition), int(offset)))

    def _rebalanced(self, change: str, numbers: Iterable[str]) -> None:
        changed = frozenset(map(int, numbers))
        self.rebalances.append((change, changed))
        self.partitions = self.partitions | changed if change == "assigned" else self.partitions - changed


def follow(stream: IO[str] | None, handle: Callable[[str], None]) -> threading.Thread:
    """Passes each line of a child's output to `handle`, on a thread that ends with the output."""

    def read() -> None:
        assert stream
        with stream:
            for line in stream:
                handle(line.rstrip("\n"))

    thread = threading.Thread(target=read, daemon=True)
    thread.start()
    return thread
