"""Kafka's tools see dogear's groups, and the cluster itself does not."""

import pytest

from harness import system
from harness.partitions import partition_state
from harness.waiting import until_equal
from matrix import every_cluster

CONSUMER_GROUPS = "org.apache.kafka.tools.consumer.group.ConsumerGroupCommand"


def describe_with_tool(work):
    """The rows of `kafka-consumer-groups --describe`, by column heading."""
    arguments = ("--bootstrap-server", work.lab.front.bootstrap, "--describe", "--group", work.group)
    lines = [line.split() for line in work.lab.kafka.tool(CONSUMER_GROUPS, *arguments).splitlines()]
    [headings] = [words for words in lines if words[:1] == ["GROUP"]]
    return [dict(zip(headings, words, strict=True)) for words in lines if words[:1] == [work.group]]


@every_cluster
def test_kafka_consumer_groups_shows_members_offsets_and_lag(workload):
    work = workload(2)
    kcat, java = work.kcat("kcat"), work.java("java", limit=3)
    work.settle(kcat, java)
    work.append(10)
    [current], [lagging] = kcat.partitions, java.partitions
    until_equal(work.committed, {current: 10, lagging: 3})

    ids = {one["ClientId"]: one["MemberId"] for one in work.describe()["Members"]}
    columns = ("PARTITION", "CURRENT-OFFSET", "LOG-END-OFFSET", "LAG", "CONSUMER-ID", "HOST")
    assert {row["CLIENT-ID"]: [row[column] for column in columns] for row in describe_with_tool(work)} == {
        "kcat": [str(current), "10", "10", "0", ids["kcat"], "/127.0.0.1"],
        "java": [str(lagging), "3", "10", "7", ids["java"], "/127.0.0.1"],
    }


@pytest.mark.cluster("single", pytest.param("three", marks=pytest.mark.full))
def test_kafka_consumer_groups_shows_a_group_of_both_protocols(workload):
    work = workload(2)
    new, old = work.java("new", protocol="consumer"), work.java("old", limit=3)
    work.settle(new, old)
    work.lab.coordinated_here(work.group)
    work.append(10)
    [current], [lagging] = new.partitions, old.partitions
    until_equal(work.committed, {current: 10, lagging: 3})
    shown = {row["CLIENT-ID"]: (row["PARTITION"], row["LAG"]) for row in describe_with_tool(work)}
    assert shown == {"new": (str(current), "0"), "old": (str(lagging), "7")}


@every_cluster
def test_the_cluster_holds_nothing_of_the_group_and_no_client_reaches_a_broker(workload, lab, direct, kafka, dogear):
    work = workload(6)
    members = work.kcat("kcat"), work.java("java")
    work.settle(*members)
    work.append(2)
    work.wait_for_commits(2)

    assert work.describe(direct)["Members"] == []
    assert work.committed(direct) == {}
    ours = {dogear.address(node).port for node in (None, *kafka.nodes)}
    for member in members:
        leaders = {partition_state(lab.connect(), work.topic, number)["LeaderId"] for number in member.partitions}
        assert {dogear.address(node).port for node in leaders} <= system.peer_ports(member.pid) <= ours
