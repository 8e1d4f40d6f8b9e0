"""confluent-kafka's consumer, as a member of a group. It polls on a thread of the test's own process."""

import os
import threading
from contextlib import closing
from typing import Any

import confluent_kafka

from .consumer import Consumer, Options

_STRATEGIES = {"eager": "range", "cooperative": "cooperative-sticky"}


class ConfluentConsumer(Consumer):
    """It takes no limit."""

    def __init__(self, options: Options) -> None:
        super().__init__(options)
        assert options.limit is None and options.trouble is None
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    @property
    def pid(self) -> int:
        return os.getpid()

    def close(self) -> None:
        self._closing.set()
        self._thread.join(60)
        assert not self._thread.is_alive(), f"{self.options.name} does not close"

    def _run(self) -> None:
        options = self.options
        own: dict[str, Any] = {"bootstrap.servers": options.bootstrap, "group.id": options.group}
        own |= {"fetch.wait.max.ms": 100}
        if options.protocol == "classic":
            own["partition.assignment.strategy"] = _STRATEGIES[options.rebalancing]
        with closing(confluent_kafka.Consumer(options.properties() | own)) as client:
            client.subscribe(
                [options.topic],
                on_assign=lambda _, given: self._rebalanced("assigned", [str(one.partition) for one in given]),
                on_revoke=lambda _, taken: self._rebalanced("revoked", [str(one.partition) for one in taken]),
            )
            while not self._closing.is_set():
                if (message := client.poll(0.03)) is None:
                    continue
                if error := message.error():
                    self.failures.append(str(error))
                else:
                    self._received(str(message.partition()), str(message.offset()), (message.value() or b"").decode())
