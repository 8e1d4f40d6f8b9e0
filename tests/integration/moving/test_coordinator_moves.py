"""The broker that would coordinate a local group comes and goes."""

import pytest

from harness import partitions
from harness.lab import Topic
from harness.waiting import until, until_equal
from harness.workload import span


def coordinator(direct, group):
    return direct.connect().call("FindCoordinator", 3, Key=group)["NodeId"]


def group_on(direct, node):
    def attempt():
        direct.connect().call("ElectLeaders", 2, TopicPartitions=None)  # Earlier tests may have moved them all away.
        return coordinator(direct, name := direct.name("group")) == node and name

    return until(attempt, f"a group that broker {node} coordinates")


@pytest.mark.cluster("changing")
def test_members_reconnect_without_a_rebalance_and_the_mirror_follows(workload, kafka, direct, admin):
    work = workload(2)
    work.group = group_on(direct, 2)
    members = work.java("java"), work.kcat("kcat")
    work.settle(*members)
    rebalances = [list(member.rebalances) for member in members]

    kafka.stop(2)
    try:
        until_equal(lambda: coordinator(direct, work.group), 1)
        work.append(2)
        work.wait_for_commits(2)
    finally:
        kafka.start()
    group_on(direct, 2)
    work.append(2)
    until_equal(lambda: work.committed(direct), {0: 4, 1: 4})
    assert [member.rebalances for member in members] == rebalances
    assert sorted(members[0].records + members[1].records) == span(0, 4, work.partitions)
    assert admin.status()["conflicts_raised"] == 0


@pytest.mark.cluster("changing")
def test_a_group_without_a_coordinator_does_not_stop_the_mirror_for_others(new_group, kafka, direct, admin):
    """The simulation checks that it does not delay them either."""
    direct.coordinator("any")  # A fresh cluster first has to create its offsets topic.
    log = Topic("__consumer_offsets", b"")
    states = [partitions.partition_state(direct.connect(), log, index) for index in range(4)]

    def assign(replicas):
        wanted = [{"PartitionIndex": one["PartitionIndex"], "Replicas": replicas(one)} for one in states]
        direct.connect().call("AlterPartitionReassignments", 0, Topics=[{"Name": log.name, "Partitions": wanted}])
        until(lambda: not direct.connect().call("ListPartitionReassignments", 0, Topics=None)["Topics"], "the move")

    assign(lambda one: [1 + one["PartitionIndex"] % 2])
    healthy, orphan = (new_group(id=group_on(direct, node)) for node in (1, 2))
    for group in (healthy, orphan):
        group.mirror({0: 1})
    kafka.stop(2)
    try:
        until(lambda: admin.describe(orphan.id)["mirror_error"], "the mirror to miss the coordinator")
        for offset in (2, 3):
            healthy.mirror({0: offset})
        assert admin.status()["mirror"]["groups_failing"] == 1
    finally:
        kafka.start()
        assign(lambda one: one["ReplicaNodes"])
    orphan.mirror({0: 2})
