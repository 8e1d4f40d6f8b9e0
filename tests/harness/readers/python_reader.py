"""A member of a group in one of three Python clients. harness/programs.py describes its argument and its output."""

import asyncio
import contextlib
import json
import os
import signal
import sys
import threading
import time
from collections.abc import Iterable
from typing import Any

options = json.loads(sys.argv[1])
stopping, released = threading.Event(), threading.Event()


def say(*words: object) -> None:
    os.write(1, (" ".join(map(str, words)) + "\n").encode())


def rebalanced(change: str, partitions: Iterable[Any]) -> None:
    say(change, *(one.partition for one in partitions))


def handle(partition: int, offset: int, value: bytes) -> bool:
    """The application's work on one record. Tells whether it is done, or must be tried again."""
    say("record", partition, offset, value.decode())
    bad = options["trouble"]
    if not bad or (bad["partition"], bad["offset"]) != (partition, offset):
        return True
    if bad["kind"] == "crash":
        os._exit(3)
    if bad["kind"] == "retry":
        time.sleep(0.05)
        return False
    return released.wait()


def snake_case_settings() -> dict[str, Any]:
    """Those that kafka-python and aiokafka spell alike."""
    return {
        "bootstrap_servers": options["bootstrap"].split(","),
        "group_id": options["group"],
        "client_id": options["name"],
        "auto_offset_reset": "earliest",
        "fetch_max_wait_ms": 100,
        "heartbeat_interval_ms": options["heartbeatMs"],
        "session_timeout_ms": options["sessionMs"],
        "max_poll_interval_ms": options["rebalanceMs"],
        "metadata_max_age_ms": options["properties"].get("metadata.max.age.ms", 300_000),
    }


class Reporting:
    def on_partitions_assigned(self, assigned: Iterable[Any]) -> None:
        rebalanced("assigned", assigned)

    def on_partitions_revoked(self, revoked: Iterable[Any]) -> None:
        rebalanced("revoked", revoked)


def librdkafka() -> None:
    from confluent_kafka import Consumer, TopicPartition

    settings = options["properties"] | {"bootstrap.servers": options["bootstrap"], "group.id": options["group"]}
    settings |= {"fetch.wait.max.ms": 100, "enable.auto.offset.store": False}
    if "group.protocol" not in settings:
        strategies = {"eager": "range", "cooperative": "cooperative-sticky"}
        settings["partition.assignment.strategy"] = strategies[options["rebalancing"]]
    client = Consumer(settings)
    client.subscribe(
        [options["topic"]],
        on_assign=lambda _, given: rebalanced("assigned", given),
        on_revoke=lambda _, taken: rebalanced("revoked", taken),
    )
    while not stopping.is_set():
        record: Any = client.poll(0.03)
        if record is None:
            continue
        if record.error():
            print(record.error(), file=sys.stderr)
        elif not handle(record.partition(), record.offset(), record.value()):
            client.seek(TopicPartition(record.topic(), record.partition(), record.offset()))
        else:
            client.store_offsets(record)
    client.close()


def kafka_python() -> None:
    import kafka  # type: ignore[import-untyped]
    from kafka.coordinator.assignors import cooperative_sticky  # type: ignore[import-untyped]

    settings = snake_case_settings() | {"auto_commit_interval_ms": options["properties"]["auto.commit.interval.ms"]}
    if options["rebalancing"] == "cooperative":
        settings["partition_assignment_strategy"] = [cooperative_sticky.CooperativeStickyAssignor]
    client = kafka.KafkaConsumer(**settings)
    client.subscribe([options["topic"]], listener=type("Listener", (Reporting, kafka.ConsumerRebalanceListener), {})())
    # It can lose the assignment from a join that outlasts a poll. So polls are long, and SIGTERM interrupts them.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with contextlib.closing(client), contextlib.suppress(KeyboardInterrupt):
        while True:
            try:
                polled = client.poll(3_600_000, max_records=1)
            except kafka.errors.KafkaConnectionError:  # It lets this out if a broker is down while it finds its group.
                continue
            for partition, [record] in polled.items():
                if not handle(record.partition, record.offset, record.value):
                    client.seek(partition, record.offset)


async def aiokafka() -> None:
    import aiokafka  # type: ignore[import-untyped]

    client = aiokafka.AIOKafkaConsumer(enable_auto_commit=False, **snake_case_settings())
    client.subscribe(
        [options["topic"]], listener=type("Listener", (Reporting, aiokafka.ConsumerRebalanceListener), {})()
    )
    async with client:
        while not stopping.is_set():
            for partition, [record] in (await client.getmany(timeout_ms=100, max_records=1)).items():
                try:
                    if await asyncio.to_thread(handle, record.partition, record.offset, record.value):
                        await client.commit({partition: record.offset + 1})
                        say("committed", record.partition, record.offset + 1)
                    else:
                        client.seek(partition, record.offset)
                except aiokafka.errors.KafkaError as error:
                    print(repr(error), file=sys.stderr)


def await_release() -> None:
    os.read(0, 1)
    released.set()


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, lambda *_: stopping.set())
    threading.Thread(target=await_release, daemon=True).start()
    if options["client"] == "aiokafka":
        asyncio.run(aiokafka())
    else:
        {"librdkafka": librdkafka, "kafka-python": kafka_python}[options["client"]]()
