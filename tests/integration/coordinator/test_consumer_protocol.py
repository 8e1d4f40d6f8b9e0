"""Groups of the consumer protocol (KIP-848) across `kill -9` of dogear, and across a rolling change of protocol."""

import pytest

from harness.consumer_groups import (
    RESTARTING,
    ClassicConsumer,
    NewMember,
    configure_group,
    describe,
    flatten,
    indexes,
    kind_of,
    member_ids,
    settle,
    stable_group,
)
from harness.groups import SHORT_MS, Group, grow_topic
from harness.partitions import append
from harness.waiting import until, until_equal
from harness.workload import span

UNKNOWN_MEMBER_ID, UNRELEASED_INSTANCE_ID, STALE_MEMBER_EPOCH = 25, 111, 113

full = pytest.mark.full


@pytest.mark.cluster("single", pytest.param("three", marks=full))
@pytest.mark.parametrize("client", ["java", "confluent"])
def test_a_running_group_outlives_dogear_with_no_partition_moved(workload, dogear, direct, client):
    work = workload(4)
    members = [work.consumer(client, name, protocol="consumer") for name in ("ada", "bob")]
    work.settle(*members)
    work.lab.coordinated_here(work.group)
    work.append(3)
    work.wait_for_commits(3)
    described, rebalances = work.describe_any(), [list(member.rebalances) for member in members]

    dogear.kill()
    append(direct, work.topic, 3, work.partitions)
    dogear.start()
    work.wait_for_commits(6)  # So the restarted dogear knows both members and their epochs.

    assert [sorted(one.records) for one in members] == [span(0, 6, sorted(one.partitions)) for one in members]
    assert [member.rebalances for member in members] == rebalances
    assert ordered(work.describe_any()) == ordered(described)
    assert work.committed(direct) == {}
    members.pop().close()
    work.settle(*members)


@pytest.mark.parametrize(
    ("client", "rebalancing", "static"),
    [
        ("java", "eager", False),
        pytest.param("java", "cooperative", False, marks=full),
        pytest.param("java", "eager", True, marks=full),
        # librdkafka's cooperative assignments carry user data, with which Kafka too refuses an upgrade.
        pytest.param("confluent", "eager", False, marks=full),
    ],
)
def test_a_running_group_is_upgraded_member_by_member_and_rolled_back(workload, client, rebalancing, static):
    work, everyone, end = workload(4), [], 0

    def start(name, protocol):
        options = {"protocol": protocol, "rebalancing": rebalancing, "instance": name if static else None}
        everyone.append(work.consumer(client, f"{name}-{len(everyone)}", **options))
        return everyone[-1]

    running = {name: start(name, "classic") for name in ("ada", "bob")}
    work.settle(*running.values())
    steps = ("ada", "consumer", "consumer"), ("bob", "consumer", "consumer"), ("ada", "classic", "consumer")
    for name, protocol, group_type in (*steps, ("bob", "classic", "classic")):
        work.append(2)
        running[name].close()
        running[name] = start(name, protocol)
        work.append(2)
        work.settle(*running.values())
        assert kind_of(Group(work.lab, group_id=work.group))[0] == group_type
        work.lab.coordinated_here(work.group)
        work.wait_for_commits(end := end + 4)

    read = sorted(record for member in everyone for record in member.records)
    # librdkafka may commit nothing when it is told to revoke, and so repeats records on Kafka too.
    assert (read if client == "java" else sorted(set(read))) == span(0, end, work.partitions)
    assert not [failure for member in everyone for failure in member.failures]


def ordered(described):
    members = {
        one["MemberId"]: one | {key: flatten(one[key]) for key in ("Assignment", "TargetAssignment")}
        for one in described["Members"]
    }
    return described | {"Members": members}


@pytest.fixture(params=["kill", pytest.param("stop", id="compaction")])
def restart(request, lab, dogear):
    """Restarts dogear under a group, whose description must not change. A clean stop compacts the log."""

    def restart_under(group, *classic):
        before = ordered(describe(group))
        dogear.check_alive()
        getattr(dogear, request.param)()
        dogear.start()
        for one in (group, *classic):
            one.connection = lab.coordinator(group.id)
        assert ordered(describe(group)) == before

    return restart_under


def test_a_revocation_carries_on_after_a_restart(lab, restart):
    group, topic = Group(lab), lab.topic(partitions=6)
    [ada] = stable_group(group, topic, 6, "ada")
    first, bob = ada.identity, NewMember(group, "bob", topic, RackId="east", ServerAssignor="uniform").join()
    ada.await_revocation()
    restart(group)
    assert (ada.beat(release=False), bob.beat(), bob.assigned) == (0, 0, frozenset())
    assert ada.beat() == 0
    restart(group)
    assert settle(6, ada, bob) == [3, 3]

    restart(group)
    retried = ada.send(MemberEpoch=first["GenerationIdOrMemberEpoch"], TopicPartitions=[])
    assert (retried["ErrorCode"], retried["MemberEpoch"]) == (0, ada.epoch)
    kept, lost = indexes(ada.owned, topic)[0], indexes(bob.owned, topic)[0]
    assert [ada.commit(topic, {one: 1}, **first) for one in (kept, lost)] == [(0,), (STALE_MEMBER_EPOCH,)]


def test_static_members_regexes_and_departures_survive_a_restart(lab, restart):
    group, topic = Group(lab), lab.topic(partitions=4)
    static = {"SubscribedTopicRegex": topic.name + ".*", "InstanceId": "host"}
    old, new = (NewMember(group, name, **static) for name in ("old", "new"))
    ada, gone = stable_group(group, topic, 4, "ada", "gone")
    settle(4, ada, gone, old.join())
    gone.leave()
    settle(4, ada, old)
    restart(group)
    assert (new.try_to_join(), gone.beat()) == (UNRELEASED_INSTANCE_ID, UNKNOWN_MEMBER_ID)
    old.leave(RESTARTING)
    restart(group)
    assert (new.join().assigned, new.epoch) == (old.owned, old.epoch)
    restart(group)
    assert (settle(4, ada, new), new.owned, new.epoch) == ([2, 2], old.owned, old.epoch)

    for member in (ada, new):
        member.leave()
    restart(group)
    assert kind_of(group) == ("consumer", "consumer", "Empty")
    assert ada.join().epoch > old.epoch
    ada.leave()
    assert group.delete()["Results"][0]["ErrorCode"] == 0
    restart(group)
    assert kind_of(group) == ()


def test_an_upgrade_and_a_downgrade_survive_a_restart(lab, restart):
    group, topic = Group(lab), lab.topic(partitions=4)
    old = ClassicConsumer(group, "old", topics=(topic,), cooperative=True).lead(4)
    new = NewMember(group, "new", topic).join()
    restart(group, old)
    assert settle(4, old, new) == [2, 2]
    restart(group, old)
    assert (old.heartbeat()["ErrorCode"], old.decode(old.sync()["Assignment"])) == (0, old.owned)

    new.leave()
    restart(group, old)
    assert kind_of(group)[0] == "classic"
    old.await_rebalance()  # Or nobody would ever read the partitions of the member that left.
    assert old.join()["Leader"] == old.id


def test_partitions_added_during_an_outage_are_assigned(lab, dogear):
    group, topic = Group(lab), lab.topic(partitions=2)
    [ada] = stable_group(group, topic, 2, "ada")
    dogear.kill()
    grow_topic(lab, topic, 5)
    dogear.start()
    group.connection = lab.coordinator(group.id)
    assert settle(5, ada) == [5]


def test_timeouts_run_again_after_a_crash(lab, dogear):
    silent, stuck, topic = Group(lab), Group(lab), lab.topic(partitions=4)
    configure_group(silent, {"consumer.session.timeout.ms": 3000})
    slow = NewMember(stuck, "slow", topic, RebalanceTimeoutMs=SHORT_MS).join()
    settle(4, slow)
    waiting = NewMember(stuck, "waiting", topic).join()
    stable_group(silent, topic, 4, "silent")
    slow.await_revocation()
    dogear.crash_and_restart()
    for group in (silent, stuck):
        group.connection = lab.coordinator(group.id)
    assert until(lambda: slow.beat(release=False), "the rebalance timeout") == UNKNOWN_MEMBER_ID
    assert settle(4, waiting) == [4]
    until_equal(lambda: member_ids(silent), set())
