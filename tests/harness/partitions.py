"""Brokers and partitions at the wire level: addresses, leaders, Produce and Fetch."""

from collections.abc import Iterable
from typing import Any

from . import records
from .lab import Lab, Topic
from .waiting import until
from .wire import Address, Connection, Message


def addresses(lab: Lab) -> dict[int, Address]:
    """Each broker's advertised address. Behind dogear, none is on a port of the cluster's own."""
    brokers = lab.connect().call("Metadata", 12, Topics=[])["Brokers"]
    if lab.front is not lab.kafka:
        real = {lab.kafka.address(node)[1] for node in lab.kafka.nodes}
        assert not real & {one["Port"] for one in brokers}, f"Metadata reveals the cluster: {brokers}"
    return {one["NodeId"]: Address(one["Host"], one["Port"]) for one in brokers}


def check_endpoints(lab: Lab, endpoints: Iterable[Message], key: str = "NodeId") -> list[int]:
    """Asserts that each endpoint is its broker's advertised address, and gives the broker ids."""
    advertised, given = addresses(lab), [(one[key], Address(one["Host"], one["Port"])) for one in endpoints]
    assert all(advertised[node] == address for node, address in given), f"{given} against {advertised} in Metadata"
    return [node for node, _ in given]


def broker(lab: Lab, node: int) -> Connection:
    return lab.open(addresses(lab)[node])


def partition_state(connection: Connection, topic: Topic, partition: int = 0) -> Message:
    partitions = connection.call("Metadata", 12, Topics=[{"Name": topic.name}])["Topics"][0]["Partitions"]
    return dict(next(one for one in partitions if one["PartitionIndex"] == partition))


def leader(lab: Lab, topic: Topic, partition: int = 0) -> Connection:
    """A connection to the partition's leader, once it serves the partition."""
    connection = broker(lab, partition_state(lab.connect(), topic, partition)["LeaderId"])
    until(lambda: end_offset(connection, topic, partition) >= 0, "the leader to take over", 20)
    return connection


def end_offset(connection: Connection, topic: Topic, partition: int = 0) -> int:
    wanted = [{"Name": topic.name, "Partitions": [{"PartitionIndex": partition, "Timestamp": -1}]}]
    reply = connection.call("ListOffsets", 7, ReplicaId=-1, Topics=wanted)
    return int(reply["Topics"][0]["Partitions"][0]["Offset"])


def reassign(lab: Lab, topic: Topic, node: int, partition: int = 0) -> None:
    """Makes `node` the partition's only replica, and waits until every broker knows."""
    wanted = [{"Name": topic.name, "Partitions": [{"PartitionIndex": partition, "Replicas": [node]}]}]
    reply = lab.connect().call("AlterPartitionReassignments", 0, Topics=wanted)
    assert reply["Responses"][0]["Partitions"][0]["ErrorCode"] == 0, reply
    brokers = [broker(lab, one) for one in lab.kafka.nodes]
    until(lambda: all(partition_state(one, topic, partition)["ReplicaNodes"] == [node] for one in brokers), "the move")
    leader(lab, topic, partition)


def produce(topic: Topic, batch: bytes, partition: int = 0, acks: int = -1) -> Message:
    """The fields of any version of Produce."""
    data = {"Name": topic.name, "TopicId": topic.id, "PartitionData": [{"Index": partition, "Records": batch}]}
    return {"Acks": acks, "TimeoutMs": 10000, "TopicData": [data]}


def fetch(topic: Topic, partitions: Iterable[int] = (0,), **each: Any) -> Message:
    """The fields of any version of Fetch."""
    wanted = [{"Partition": index, "PartitionMaxBytes": 32 << 20, **each} for index in partitions]
    return {"Topics": [{"Topic": topic.name, "TopicId": topic.id, "Partitions": wanted}]}


def produced(reply: Message) -> Message:
    return dict(reply["Responses"][0]["PartitionResponses"][0])


def fetched(reply: Message, partition: int = 0) -> Message:
    return dict(next(one for one in reply["Responses"][0]["Partitions"] if one["PartitionIndex"] == partition))


def append(lab: Lab, topic: Topic, count: int, partitions: Iterable[int] = (0,), **timed: int) -> None:
    """Appends `count` records to each partition, through the lab's front. A record's value is "partition/offset"."""
    for partition in partitions:
        with leader(lab, topic, partition) as connection:
            first = end_offset(connection, topic, partition)
            batch = records.batch([f"{partition}/{first + index}".encode() for index in range(count)], **timed)
            reply = produced(connection.call("Produce", 9, **produce(topic, batch, partition)))
            assert (reply["ErrorCode"], reply["BaseOffset"]) == (0, first), reply


def delete_records(lab: Lab, topic: Topic, before: int, partition: int = 0) -> None:
    """Moves the start of the partition's log."""
    wanted = [{"Name": topic.name, "Partitions": [{"PartitionIndex": partition, "Offset": before}]}]
    with leader(lab, topic, partition) as connection:
        reply = connection.call("DeleteRecords", 2, Topics=wanted, TimeoutMs=10_000)
    assert reply["Topics"][0]["Partitions"][0]["LowWatermark"] == before, reply
