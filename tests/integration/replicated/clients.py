"""Clients that run on threads while things fail, and record what they see in a history."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from time import monotonic

from confluent_kafka import Consumer, KafkaException, TopicPartition
from history import NOTHING, Event

from harness.consumer import Options
from harness.groups import fetching

PAUSE = 0.05


class Clients:
    def __init__(self, deployment, topic, partitions, history):
        self._deployment, self._topic, self._partitions, self._history = deployment, topic, partitions, history
        self._closing = threading.Event()
        self._pool = ThreadPoolExecutor(32)
        self._running = []

    def consume(self, group, protocol):
        self._running.append(self._pool.submit(self._consume, group, protocol))

    def watch(self, instance, groups):
        self._running.append(self._pool.submit(self._watch, instance, groups))

    def check(self):
        """Raises what ended a client."""
        for client in self._running:
            if client.done():
                client.result()

    def close(self):
        self._closing.set()
        self._pool.shutdown()
        self.check()

    def _consume(self, group, protocol):
        """A real member, through the balancer. It reads each offset back before it commits over it."""
        options = Options(self._deployment.bootstrap, group, self._topic.name, "consumer", protocol, auto_commit=False)
        own = {"bootstrap.servers": options.bootstrap, "group.id": group, "fetch.wait.max.ms": 100}
        with closing(Consumer(options.properties() | own)) as consumer:
            consumer.subscribe([self._topic.name])
            ends = {}
            while not self._closing.is_set():
                records = [one for one in consumer.consume(100, 2 * PAUSE) if not one.error()]
                ends |= {one.partition(): one.offset() + 1 for one in records}
                for partition, end in list(ends.items()):
                    with suppress(KafkaException):
                        self._commit(consumer, (group, partition), end)
                        del ends[partition]

    def _commit(self, consumer, key, offset):
        wanted = [TopicPartition(self._topic.name, key[1], offset)]
        began = monotonic()
        [found] = consumer.committed(wanted, 30)
        if found.error:
            raise KafkaException(found.error)
        self._history.reads.append(Event(key, max(found.offset, NOTHING), began, monotonic()))
        began = monotonic()
        self._history.attempts.append(Event(key, offset, began, began))
        [done] = consumer.commit(offsets=wanted, asynchronous=False)
        if done.error:
            raise KafkaException(done.error)
        self._history.commits.append(Event(key, offset, began, monotonic()))

    def _watch(self, instance, groups):
        """Reads straight from one instance. While that is frozen, a request waits there for it to thaw."""
        while not self._closing.wait(PAUSE):
            with suppress(OSError), self._deployment.connect(instance) as connection:
                while not self._closing.wait(PAUSE):
                    for group in groups:
                        self._read(connection, group)

    def _read(self, connection, group):
        began = monotonic()
        wanted = [{"GroupId": group, "Topics": [fetching(self._topic, range(self._partitions))]}]
        [reply] = connection.call("OffsetFetch", 9, Groups=wanted)["Groups"]
        ended = monotonic()
        self._history.reads.extend(
            Event((group, one["PartitionIndex"]), one["CommittedOffset"], began, ended)
            for topic in reply["Topics"]
            for one in topic["Partitions"]
            if not reply["ErrorCode"] and not one["ErrorCode"]
        )
