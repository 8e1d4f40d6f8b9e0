"""The broker that would coordinate a local group comes and goes."""

import pytest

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
