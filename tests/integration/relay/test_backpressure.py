"""dogear's memory follows neither the size of a frame nor a slow peer's backlog."""

import functools
import random

import pytest

from harness import records, system
from harness.groups import Group, committing
from harness.partitions import fetch, leader

PARTITIONS = range(48)

pytestmark = pytest.mark.release_build


@functools.cache
def batch():
    return records.batch([random.Random(1).randbytes(900_000)])


def filling(topic):
    """A Produce of 43 MB."""
    data = [{"Index": index, "Records": batch()} for index in PARTITIONS]
    return {"Acks": 1, "TimeoutMs": 30_000, "TopicData": [{"Name": topic.name, "PartitionData": data}]}


def produce_errors(reply):
    return {one["ErrorCode"] for one in reply["Responses"][0]["PartitionResponses"]}


@pytest.fixture
def topic(lab):
    topic = lab.topic(partitions=len(PARTITIONS))
    for index in PARTITIONS:
        leader(lab, topic, index).close()
    return topic


@pytest.fixture
def growth(dogear, topic):
    """Gives how far dogear's peak memory has risen during the test."""
    before = system.peak_memory(dogear.pid)
    return lambda: system.peak_memory(dogear.pid) - before


def test_large_frames_are_never_held_whole(lab, topic, growth):
    connection = leader(lab, topic)
    assert produce_errors(connection.call("Produce", 9, **filling(topic))) == {0}
    partitions = connection.call("Fetch", 12, **fetch(topic, PARTITIONS))["Responses"][0]["Partitions"]
    assert [one["Records"] == batch() for one in partitions] == [True] * len(PARTITIONS)
    assert growth() < len(PARTITIONS) * len(batch()) / 4


def test_fetches_that_a_client_does_not_read_wait_in_the_broker(lab, topic, growth):
    stalled, busy = leader(lab, topic), leader(lab, topic)
    assert produce_errors(busy.call("Produce", 9, **filling(topic))) == {0}

    def read_all(connection):
        return sum(len(connection.read_frame()) for _ in range(8))

    for connection in (stalled, busy):
        for _ in range(8):
            connection.send("Fetch", 12, **fetch(topic, PARTITIONS))
    in_flight = read_all(busy)  # Meanwhile, the broker could have answered the stalled client as fully.
    assert in_flight > 8 * len(PARTITIONS) * len(batch())
    assert read_all(stalled) == in_flight
    assert growth() < in_flight / 20


def test_produces_that_the_broker_does_not_read_wait_in_the_client(lab, topic, growth):
    connection = leader(lab, topic)
    frames = [connection.frame("Fetch", 12, MaxWaitMs=1500, MinBytes=1, **fetch(topic))]  # The broker reads no further.
    frames += [connection.frame("Produce", 9, **filling(topic)) for _ in range(3)]
    for frame in frames:
        connection.socket.sendall(frame)
    connection.receive()
    assert [produce_errors(connection.receive()) for _ in range(3)] == [{0}] * 3
    assert growth() < sum(map(len, frames)) / 10


def test_local_replies_that_a_client_does_not_read_do_not_pile_up(lab, topic, growth):
    group, requests = Group(lab), 2000
    group.commit(committing(topic, dict.fromkeys(PARTITIONS, 1), "m" * 4000))
    stalled = lab.coordinator(group.id)
    frame = stalled.frame("OffsetFetch", 7, GroupId=group.id, Topics=None)
    stalled.socket.sendall(frame * requests)
    in_flight = 0
    for _ in range(requests):  # Meanwhile, dogear could have answered the stalled client as fully.
        group.connection.socket.sendall(frame)
        in_flight += len(group.connection.read_frame())
    assert in_flight > requests * len(PARTITIONS) * 4000
    assert sum(len(stalled.read_frame()) for _ in range(requests)) == in_flight
    assert growth() < in_flight / 4
