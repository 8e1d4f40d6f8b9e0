"""What was acknowledged survives `kill -9` of dogear."""

import contextlib

import pytest

from harness.groups import Group, Member, committing, error_codes, fetching
from harness.partitions import append
from harness.workload import span
from matrix import each_client, each_rebalancing, every_cluster

FENCED_INSTANCE_ID = 82


@every_cluster
@each_client
def test_a_new_member_resumes_at_exactly_the_last_commit(workload, dogear, client):
    work = workload(1)
    work.append(12)
    for first in (0, 4, 8):
        assert work.take(client, 4) == span(first, first + 4)
        dogear.crash_and_restart()
    assert work.committed() == {0: 12}


@every_cluster
def test_records_read_after_the_last_commit_are_read_again(workload, dogear):
    work = workload(1)
    work.append(10)
    consumer = work.java("ada", auto_commit=False, limit=0)
    consumer.read(4)
    consumer.commit()
    consumer.read(3)
    dogear.crash_and_restart()
    consumer.read(1)
    consumer.close()
    assert work.take("java", 6) == span(4, 10)


@every_cluster
@each_client
@each_rebalancing
def test_a_running_group_carries_on_without_a_rebalance(workload, dogear, client, rebalancing):
    work = workload(2)
    # By default Java 4 forgets its metadata when it can reach no broker, real ones too, and its leader then rejoins.
    settings = {"metadata.recovery.strategy": "none"} if client == "java" else {}
    members = [work.consumer(client, name, rebalancing=rebalancing, settings=settings) for name in ("ada", "bob")]
    work.settle(*members)
    work.append(3)
    for member in members:
        member.wait_for_records(3)
    described, rebalances = work.describe(), [list(member.rebalances) for member in members]

    dogear.crash_and_restart()
    work.append(3)
    work.wait_for_commits(6)  # So the restarted dogear knows both members and their generation.

    assert [member.records for member in members] == [span(0, 6, member.partitions) for member in members]
    assert [member.rebalances for member in members] == rebalances
    after = work.describe()
    assert after["GroupState"] == "Stable"
    assert sorted(after["Members"], key=repr) == sorted(described["Members"], key=repr)


def test_java_with_its_default_recovery_reads_each_record_once_across_an_outage(workload, dogear, direct):
    work = workload(2)
    members = [work.java(name) for name in ("ada", "bob")]
    work.settle(*members)
    work.append(3)
    work.wait_for_commits(3)

    dogear.kill()
    append(direct, work.topic, 3, work.partitions)
    dogear.start()
    work.wait_for_commits(6)
    assert sorted(record for member in members for record in member.records) == span(0, 6, work.partitions)


def restart_under(lab, dogear, group, *members):
    """Crashes dogear, and gives the group and those members new connections."""
    dogear.crash_and_restart()
    for one in (group, *members):
        one.connection = lab.coordinator(group.id)


def test_members_keep_their_generation_assignment_and_instance_id(lab, dogear):
    group = Group(lab)
    ada, bob = Member(group, "ada"), Member(group, "bob", "host")
    group.form(ada, bob)
    assignments = ada.sync(), bob.sync()
    restart_under(lab, dogear, group, ada, bob)
    assert (ada.heartbeat()["ErrorCode"], bob.heartbeat()["ErrorCode"]) == (0, 0)
    assert (ada.sync(), bob.sync()) == assignments

    successor = Member(group, "successor", "host")
    assert successor.join()["GenerationId"] == ada.generation
    restart_under(lab, dogear, group)
    assert [one.heartbeat()["ErrorCode"] for one in (ada, bob, successor)] == [0, FENCED_INSTANCE_ID, 0]


def test_a_member_that_never_returns_after_the_crash_expires(lab, dogear):
    group = Group(lab)
    ada, bob = Member(group, "ada"), Member(group, "bob", session_ms=2000)
    group.form(ada, bob)
    restart_under(lab, dogear, group, ada)
    ada.await_rebalance()
    assert [one["MemberId"] for one in ada.join()["Members"]] == [ada.id]


def test_a_group_that_emptied_stays_empty(lab, dogear):
    group = Group(lab)
    group.form(ada := Member(group, "ada"))
    ada.leave()
    restart_under(lab, dogear, group)
    assert group.describe()["GroupState"] == "Empty"
    assert group.gather(Member(group, "bob"))[0]["GenerationId"] == 3


def test_an_offset_keeps_its_epoch_and_metadata(lab, dogear):
    group, topic = Group(lab), lab.topic()
    group.commit(committing(topic, {1: 42}, "żółć 🔖", epoch=7))
    restart_under(lab, dogear, group)
    [fetched] = group.fetch([fetching(topic, [1])], 10)["Groups"][0]["Topics"][0]["Partitions"]
    assert (fetched["CommittedOffset"], fetched["CommittedLeaderEpoch"], fetched["Metadata"]) == (42, 7, "żółć 🔖")


@pytest.mark.parametrize("crashes", [5, pytest.param(100, marks=pytest.mark.full)])
def test_a_crash_amid_pipelined_commits_loses_none_that_was_acknowledged_and_tears_none(lab, dogear, crashes):
    group, topic, stored = Group(lab), lab.topic(partitions=2), 0
    for crash in range(crashes):
        connection, offsets = group.connection, range(stored + 1, stored + 301)
        topics = ([committing(topic, {0: offset, 1: offset})] for offset in offsets)
        frames = [connection.frame("OffsetCommit", 9, GroupId=group.id, Topics=one) for one in topics]
        connection.socket.sendall(b"".join(frames))
        with contextlib.suppress(ConnectionError):
            for index, offset in enumerate(offsets):
                assert error_codes(connection.receive()) == [0, 0]
                acknowledged = offset
                if index == crash * 7 % 100:
                    dogear.kill()
        restart_under(lab, dogear, group)
        stored, twin = group.offsets()[topic.name].values()
        assert acknowledged <= stored == twin <= offsets[-1]
