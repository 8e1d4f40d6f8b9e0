"""The replicated log's topic, as the cluster shows it."""

from contextlib import closing

import confluent_kafka

from harness import partitions
from harness.lab import Topic
from harness.waiting import until

TOPIC_RESOURCE = 2
FIRST_PIECE = 5
EARLIEST, LATEST = -2, -1
SAFE = {"cleanup.policy": "delete", "retention.ms": "-1", "retention.bytes": "-1"}


def create(kafka, name, count, replicas=1, settings=None):
    configs = [{"Name": key, "Value": value} for key, value in (SAFE | (settings or {})).items()]
    wanted = {"Name": name, "NumPartitions": count, "ReplicationFactor": replicas, "Configs": configs}
    with kafka.connect() as broker:
        [created] = broker.call("CreateTopics", 7, Topics=[wanted], timeoutMs=30_000)["Topics"]
    assert created["ErrorCode"] == 0, created
    until(lambda: replica_counts(kafka, name), f"topic {name}")


def grow(kafka, name, count):
    with kafka.connect() as broker:
        wanted = [{"Name": name, "Count": count, "Assignments": None}]
        [result] = broker.call("CreatePartitions", 2, Topics=wanted, TimeoutMs=30_000)["Results"]
    assert result["ErrorCode"] == 0, result
    until(lambda: len(ends(kafka, name)) == count and min(ends(kafka, name)) >= 0, "the new partitions")


def ends(kafka, name):
    """The next offset of each partition, on a cluster of one broker."""
    wanted = [{"PartitionIndex": index, "Timestamp": LATEST} for index in range(len(replica_counts(kafka, name)))]
    with kafka.connect() as broker:
        [topic] = broker.call("ListOffsets", 7, ReplicaId=-1, Topics=[{"Name": name, "Partitions": wanted}])["Topics"]
    return [one["Offset"] for one in sorted(topic["Partitions"], key=lambda one: one["PartitionIndex"])]


def replica_counts(kafka, name):
    """Of each partition."""
    with kafka.connect() as broker:
        [topic] = broker.call("Metadata", 9, Topics=[{"Name": name}], AllowAutoTopicCreation=False)["Topics"]
    return [len(one["ReplicaNodes"]) for one in topic["Partitions"]]


def settings(kafka, name):
    resource = {"ResourceType": TOPIC_RESOURCE, "ResourceName": name, "ConfigurationKeys": None}
    with kafka.connect() as broker:
        [result] = broker.call("DescribeConfigs", 4, Resources=[resource])["Results"]
    return {one["Name"]: one["Value"] for one in result["Configs"]}


def change(kafka, name, key, value):
    resource = {"ResourceType": TOPIC_RESOURCE, "ResourceName": name, "Configs": [{"Name": key, "Value": value}]}
    with kafka.connect() as broker:
        [response] = broker.call("IncrementalAlterConfigs", 1, Resources=[resource])["Responses"]
    assert response["ErrorCode"] == 0, response


def first_kind(kafka, name):
    """Of the first record of partition 0."""
    settings = {"bootstrap.servers": kafka.bootstrap, "group.id": "reader", "enable.auto.commit": False}
    with closing(confluent_kafka.Consumer(settings)) as reader:
        reader.assign([confluent_kafka.TopicPartition(name, 0, EARLIEST)])
        return reader.poll(30).value()[1]


def size(kafka, name, partition=0):
    """The bytes that a new owner of the partition would read, on a cluster of one broker."""
    topic = Topic(name, bytes(16))
    wanted = [{"Name": name, "Partitions": [{"PartitionIndex": partition, "Timestamp": EARLIEST}]}]
    with kafka.connect() as broker:

        def attempt():
            first = broker.call("ListOffsets", 7, ReplicaId=-1, Topics=wanted)["Topics"][0]["Partitions"][0]["Offset"]
            reply = broker.call("Fetch", 12, **partitions.fetch(topic, [partition], FetchOffset=first))
            return len(partitions.fetched(reply, partition)["Records"] or b"")

        return until(attempt, "the partition's records")
