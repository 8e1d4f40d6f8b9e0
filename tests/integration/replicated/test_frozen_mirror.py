"""An instance is frozen while its mirror is writing, and wakes long after another has taken over."""

import itertools
import struct
import threading
import time
from contextlib import closing, suppress

import confluent_kafka
import pytest

from harness.groups import committing
from harness.sides import Side
from harness.waiting import until

GROUPS = 30
PARTITIONS = 1010  # The mirror sends the last ten when the first thousand have been answered.
LAST = struct.pack(">i", PARTITIONS - 1)


def steps_backwards(kafka, prefix):
    """In the cluster's __consumer_offsets, of those groups' last partition; and how many writes there were."""
    latest, backwards, writes = {}, 0, 0
    settings = {"bootstrap.servers": kafka.bootstrap, "group.id": "reader", "enable.partition.eof": True}
    with closing(confluent_kafka.Consumer(settings | {"enable.auto.commit": False})) as reader:
        reader.assign([confluent_kafka.TopicPartition("__consumer_offsets", number, -2) for number in range(4)])
        ended = set()
        while len(ended) < 4:
            record = reader.poll(30)
            if record.error():
                ended.add(record.partition())
            elif record.key()[4:].startswith(prefix.encode()) and record.key().endswith(LAST) and record.value():
                [offset] = struct.unpack_from(">q", record.value(), 2)
                backwards += offset < latest.get(record.key(), 0)
                latest[record.key()], writes = offset, writes + 1
    return backwards, writes


@pytest.mark.full
def test_the_clusters_copy_never_goes_backwards(plan, kafka, direct):
    deployment = plan(partitions=2, mirror_interval="1s").start()
    frozen, survivor = deployment.instances
    topic, prefix = direct.topic(partitions=PARTITIONS), direct.name("group")
    groups = [f"{prefix}-{number}" for number in range(GROUPS)]
    closing_down, rounds = threading.Event(), [0]

    def keep_committing():
        while not closing_down.is_set():
            with suppress(OSError), deployment.connect(survivor) as connection:
                for group in itertools.takewhile(lambda _: not closing_down.is_set(), groups):
                    topics = [committing(topic, dict.fromkeys(range(PARTITIONS), rounds[0] + 1))]
                    connection.call("OffsetCommit", 9, GroupId=group, Topics=topics)
                rounds[0] += 1

    def wait_for_copies():
        wanted = rounds[0] + 1
        for group in groups[::3]:
            copy = Side(direct, group, topic)
            until(
                lambda copy=copy: copy.offsets(named=False).get(PARTITIONS - 1, 0) >= wanted, "the copy to move on", 120
            )

    def writes_are_under_way():
        """Then some have reached the broker, and others are still to leave."""
        before = end_of_offsets()
        time.sleep(0.002)
        return end_of_offsets() != before

    def end_of_offsets():
        wanted = [{"PartitionIndex": number, "Timestamp": -1} for number in range(4)]
        reply = broker.call(
            "ListOffsets", 7, ReplicaId=-1, Topics=[{"Name": "__consumer_offsets", "Partitions": wanted}]
        )
        return sum(one["Offset"] for one in reply["Topics"][0]["Partitions"])

    broker, committer = direct.connect(), threading.Thread(target=keep_committing)
    committer.start()
    try:
        for _ in range(3):
            deployment.settle()
            wait_for_copies()
            until(writes_are_under_way, "the mirror to write")
            frozen.freeze()
            until(lambda: survivor.metric("dogear_log_partitions") == 2, "the failover")
            wait_for_copies()
            frozen.thaw()
        deployment.settle()
        wait_for_copies()
    finally:
        closing_down.set()
        committer.join()
    backwards, writes = steps_backwards(kafka, prefix)
    assert backwards == 0 and writes > 3 * GROUPS
