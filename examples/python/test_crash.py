"""One crash, under each delivery guarantee."""

import subprocess
import sys
import uuid

import copier
import pytest
from confluent_kafka import OFFSET_BEGINNING, Consumer, Producer, TopicPartition


@pytest.mark.parametrize(
    ("guarantee", "expected"),
    [("at-most-once", "abcef"), ("at-least-once", "abccdef"), ("exactly-once", "abcdef")],
)
def test_a_crash_between_two_writes(dogear, new_topic, guarantee, expected):
    group, source, sink = f"copiers-{uuid.uuid4()}", new_topic(), new_topic()
    write(dogear.bootstrap, source, "abcdef")
    job = [guarantee, group, source, sink]

    # The fourth write, of "d", never reaches the broker, and the process dies waiting for it.
    rule = dogear.faults.hold(api="Produce", topic=sink, skip=3, times=1)
    with subprocess.Popen([sys.executable, copier.__file__, dogear.bootstrap, "doomed", *job]) as doomed:
        try:
            rule.wait_fired()
        finally:
            doomed.kill()
    rule.remove(drop=True)
    dogear.group(group).evict("doomed")  # In place of its session timeout.

    subprocess.run([sys.executable, copier.__file__, dogear.bootstrap, "heir", *job], check=True, timeout=60)
    dogear.group(group).wait_no_lag()
    assert read(dogear.bootstrap, sink) == expected


def write(bootstrap, topic, letters):
    producer = Producer({"bootstrap.servers": bootstrap, "enable.idempotence": True})
    for letter in letters:
        producer.produce(topic, letter)
    assert producer.flush(30) == 0


def read(bootstrap, topic):
    """The topic's committed records, up to "f"."""
    letters = ""
    settings = {"bootstrap.servers": bootstrap, "group.id": "reader", "isolation.level": "read_committed"}
    with Consumer(settings) as consumer:
        consumer.assign([TopicPartition(topic, 0, OFFSET_BEGINNING)])
        while not letters.endswith("f") and (record := consumer.poll(30)) is not None:
            letters += record.value().decode()
    return letters
