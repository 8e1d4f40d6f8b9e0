"""Steady records on every partition, and a group of librdkafka consumers that counts what becomes of them."""

import math
import threading
import time
from collections.abc import Mapping
from contextlib import closing
from dataclasses import dataclass, field
from typing import Any

import confluent_kafka

from harness.waiting import until

_ROUND_S = 0.1
_CALM_S = 6  # Longer than a heartbeat, so that every member has heard of any change.


class Traffic:
    """Ten records a second to each partition. A record's value is the time at which it was sent."""

    def __init__(self, bootstrap: str, topic: str, partitions: int) -> None:
        self.bootstrap, self.topic, self.partitions = bootstrap, topic, partitions
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._closing.set()
        self._thread.join()

    def _run(self) -> None:
        producer = confluent_kafka.Producer({"bootstrap.servers": self.bootstrap})
        while not self._closing.wait(_ROUND_S):
            for partition in range(self.partitions):
                producer.produce(self.topic, repr(time.time()).encode(), partition=partition)
            producer.poll(0)
        producer.flush()


@dataclass
class Tally:
    """What one phase cost. `delays` are from sending to first reading, of the records sent from `start` to `end`."""

    start: float = field(default_factory=time.time)
    end: float = math.inf
    taken: int = 0  # Partitions revoked from members that were not stopping.
    repeats: int = 0
    unread: float = 0  # Seconds from a partition's revocation to the next record read from it, summed.
    delays: list[float] = field(default_factory=list)


@dataclass
class Member:
    thread: threading.Thread | None = None
    stopping: bool = False
    owned: set[int] = field(default_factory=set)


class Service:
    """One group. Each member polls on a thread of its own, with the client's defaults but for `settings`."""

    def __init__(self, traffic: Traffic, group: str, settings: Mapping[str, object], static: bool) -> None:
        self.members: list[Member] = []
        self._traffic, self._static = traffic, static
        self._settings = {"bootstrap.servers": traffic.bootstrap, "group.id": group, **settings}
        self._lock, self._tally = threading.Lock(), Tally()
        self._changed = time.time()
        self._next = [0] * traffic.partitions
        self._last_sent = [0.0] * traffic.partitions
        self._revoked_at: dict[int, float] = {}
        self._faults: list[str] = []

    def start(self, place: int) -> Member:
        settings = self._settings | ({"group.instance.id": f"place-{place}"} if self._static else {})
        member = Member()
        member.thread = threading.Thread(target=self._run, args=(member, settings), daemon=True)
        member.thread.start()
        return member

    def stop(self, member: Member) -> None:
        """Returns once it has committed and closed."""
        assert member.thread
        member.stopping = True
        member.thread.join()

    def count_afresh(self) -> Tally:
        self._tally = Tally()
        return self._tally

    def settle(self) -> None:
        """Waits until the members share all partitions evenly, have kept them for a while, and have caught up."""

        def settled() -> bool:
            shares = [len(member.owned) for member in self.members]
            even = sum(shares) == self._traffic.partitions and max(shares) - min(shares) <= 1
            return even and time.time() > self._changed + _CALM_S and min(self._last_sent) > time.time() - 1

        until(settled, "the group to settle", 120)
        assert not self._faults, self._faults

    def close(self) -> None:
        for member in self.members:
            member.stopping = True
        for member in self.members:
            self.stop(member)

    def _run(self, member: Member, settings: dict[str, Any]) -> None:
        with closing(confluent_kafka.Consumer(settings | {"auto.offset.reset": "earliest"})) as client:
            client.subscribe(
                [self._traffic.topic],
                on_assign=lambda _, given: self._assigned(member, {one.partition for one in given}),
                on_revoke=lambda _, taken: self._revoked(member, {one.partition for one in taken}),
            )
            while not member.stopping:
                record: Any = client.poll(0.1)
                if record is not None and record.error():
                    self._faults.append(str(record.error()))
                elif record is not None:
                    self._read(record.partition(), record.offset(), float(record.value()))

    def _assigned(self, member: Member, partitions: set[int]) -> None:
        member.owned |= partitions
        self._changed = time.time()

    def _revoked(self, member: Member, partitions: set[int]) -> None:
        with self._lock:
            member.owned -= partitions
            self._changed = time.time()
            self._tally.taken += 0 if member.stopping else len(partitions)
            self._revoked_at = dict.fromkeys(partitions, self._changed) | self._revoked_at

    def _read(self, partition: int, offset: int, sent: float) -> None:
        with self._lock:
            tally, now = self._tally, time.time()
            tally.unread += now - self._revoked_at.pop(partition, now)
            if offset < self._next[partition]:
                tally.repeats += 1
                return
            if offset > self._next[partition]:
                self._faults.append(f"partition {partition} lost the records from {self._next[partition]} to {offset}")
            self._next[partition], self._last_sent[partition] = offset + 1, sent
            if tally.start <= sent < tally.end:
                tally.delays.append(now - sent)
