"""Clients that commit and read back while instances fail, and check every answer."""

import itertools
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from time import monotonic

from .groups import committing, error_codes, fetching
from .lab import COORDINATOR_NOT_READY, Topic
from .waiting import until
from .wire import Address, Connection

_BACKOFF = 0.05  # Java's, before it connects again.


@dataclass
class Committer:
    """The only writer of one partition of one group."""

    group: str
    partition: int
    address: Address
    acknowledged: int = 0
    sent: int = 0
    waits: list[tuple[float, float]] = field(
        default_factory=list
    )  # From the first attempt at a request to its success.
    failures: int = 0


class Committers:
    """Each has a connection and a thread, and pauses after each answer."""

    def __init__(self, topic: Topic, committers: list[Committer], pause: float = 0.05) -> None:
        self.all, self._topic, self._pause = committers, topic, pause
        self._closing = threading.Event()
        self._pool = ThreadPoolExecutor(len(committers))
        self._running = [self._pool.submit(self._run, one) for one in committers]

    def wait_for_progress(self) -> None:
        """Until each has had a commit acknowledged that it sent from now on."""
        sent = [one.sent for one in self.all]

        def done() -> bool:
            self._check()
            return all(one.acknowledged > before for one, before in zip(self.all, sent, strict=True))

        until(done, "a commit of every client", 60)

    def longest_wait(self, since: float) -> float:
        return max(ended - began for one in self.all for began, ended in list(one.waits) if ended > since)

    def close(self) -> None:
        self._closing.set()
        self._pool.shutdown()
        self._check()

    def _check(self) -> None:
        for client in self._running:
            if client.done() and (error := client.exception()):
                raise RuntimeError("a client has failed") from error

    def _run(self, one: Committer) -> None:
        began = monotonic()
        while not self._closing.is_set():
            with suppress(OSError), Connection(one.address) as connection:
                for request in itertools.cycle((self._read_back, self._commit)):
                    if not request(connection, one):
                        break
                    one.waits.append((began, monotonic()))
                    if self._closing.wait(self._pause):
                        return
                    began = monotonic()
            one.failures += 1
            self._closing.wait(_BACKOFF)

    def _read_back(self, connection: Connection, one: Committer) -> bool:
        wanted = [{"GroupId": one.group, "Topics": [fetching(self._topic, [one.partition])]}]
        [reply] = connection.call("OffsetFetch", 9, Groups=wanted)["Groups"]
        if reply["ErrorCode"] in COORDINATOR_NOT_READY:
            return False
        found = reply["Topics"][0]["Partitions"][0]["CommittedOffset"]
        assert not one.acknowledged or one.acknowledged <= found <= one.sent, (
            f"{one.group} has {found}, after {one.acknowledged} was acknowledged and {one.sent} sent"
        )
        return True

    def _commit(self, connection: Connection, one: Committer) -> bool:
        one.sent += 1
        topics = [committing(self._topic, {one.partition: one.sent})]
        [code] = error_codes(connection.call("OffsetCommit", 9, GroupId=one.group, Topics=topics))
        if code in COORDINATOR_NOT_READY:
            return False
        assert code == 0, code
        one.acknowledged = one.sent
        return True


def groups_on_each(prefix: str, partitions: int) -> list[str]:
    """One for each partition of the log, in some order: Kafka's hash goes up by one with a name's last letter."""
    return [prefix + chr(ord("a") + number) for number in range(partitions)]
