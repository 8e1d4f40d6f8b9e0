"""`dogear serve --ephemeral`: instances that keep nothing, and share a broker without sharing its groups."""

from contextlib import ExitStack, closing

import pytest

from harness import partitions
from harness.bench import Bench
from harness.consumer_groups import assignable
from harness.dogear import run
from harness.ephemeral import Ephemeral
from harness.groups import Group, Member, listed
from harness.lab import Lab
from harness.new_protocols import HeartbeatingMember
from harness.producers import Producer, settled
from harness.sides import Side
from harness.waiting import until
from harness.workload import Workload, span


@pytest.fixture
def start(kafka):
    """Starts an instance, and gives its lab."""

    def make(**options):
        instance = cleanup.enter_context(Ephemeral(kafka.bootstrap, **options))
        cleanup.callback(instance.check_alive)
        return cleanup.enter_context(closing(Lab(kafka, instance)))

    with ExitStack() as cleanup:
        yield make


def test_it_prints_its_ports_keeps_nothing_and_ends_cleanly(start, direct, topic):
    lab = start()
    instance, side = lab.front, Side(lab, lab.name("group"), topic)
    assert instance.announced == {"bootstrap": instance.bootstrap, "http": str(instance.http), "pid": instance.pid}
    assert instance.status("/readyz") == 200
    partitions.append(lab, topic, 1)
    side.commit({0: 1})
    assert Bench(instance).story(side.id) == [("commit", "NONE", 1)]
    assert "--enable-faults" in Bench(instance).refused("faults", "list")

    assert instance.stop() == 0

    assert (instance.output.read(), list(instance.work.iterdir())) == ("", [])
    Side(direct, side.id, topic).expect({})
    instance.start()
    side.expect({})


def test_it_neither_sees_nor_touches_a_group_of_the_cluster(start, direct, topic):
    lab = start()
    bench, theirs = Bench(lab.front), Side(direct, direct.name("group"), topic)
    ours = Side(lab, theirs.id, topic)
    theirs.commit({0: 5, 1: 6})

    assert lab.connect().call("ListGroups", 4)["Groups"] == []
    assert (bench.listed(), bench.get("/v1/lag")["groups"]) == ({}, [])
    assert ours.describe()["GroupState"] == "Dead"
    ours.expect({})
    assert ours.group().delete()["Results"][0]["ErrorCode"] == 69
    assert ours.group().delete_offsets({topic: [0]})["ErrorCode"] == 69
    for verb in ("describe", "delete", "adopt", "release"):
        bench.refused("groups", verb, ours.id)

    ours.commit({0: 1})
    ours.expect({0: 1})
    assert ours.group().delete()["Results"][0]["ErrorCode"] == 0
    ours.expect({})
    assert lab.front.stop() == 0
    theirs.expect({0: 5, 1: 6})


@pytest.mark.parametrize("protocol", ["classic", "consumer"])
def test_two_instances_and_the_cluster_each_have_their_own_group_of_one_id(start, direct, jvm, protocol):
    topic, group = direct.topic(partitions=1), direct.name("group")
    partitions.append(direct, topic, 2)
    with ExitStack() as cleanup:
        works = [cleanup.enter_context(closing(Workload(lab, jvm, topic, 1))) for lab in (direct, start(), start())]
        for number, work in enumerate(works):
            work.group = group
            assert work.consumer("confluent", f"reader{number}", protocol=protocol).wait_for_records(2) == span(0, 2)
            work.wait_for_commits(2)

        seen = [[one["ClientId"] for one in work.describe_any()["Members"]] for work in works]
        assert seen == [["reader0"], ["reader1"], ["reader2"]]


def test_transactions_work_and_a_later_instance_inherits_none(start, topic, direct):
    id = direct.name("group")
    for first in (10, 20):
        lab = start()
        group, producer = Group(lab, group_id=id), Producer(lab)
        assert settled(group, topic) == (-1, -1, -1)
        producer.stage(group, topic, {0: first})
        producer.end(commit=False)
        assert settled(group, topic) == (-1, -1, -1)
        producer.stage(group, topic, {0: first + 1})
        producer.end(commit=True)
        assert settled(group, topic) == (first + 1, -1, -1)
        assert len(listed(group.connection, [group])) == 1


def test_a_share_group_works_and_stays_with_the_cluster(start, direct):
    lab, topic = start(), assignable(direct)
    side = Side(lab, lab.name("group"), topic)

    member = HeartbeatingMember(side, "Share").join()

    assert member.wait_for_partitions() == [0, 1, 2]
    assert [one["GroupType"] for one in listed(direct.connect(), [side])] == ["share"]
    member.leave()


@pytest.mark.cluster("strict")
def test_a_first_member_does_not_wait_for_others(start, direct, topic):
    def waits(lab):
        side = Side(lab, lab.name("group"), topic)
        direct.coordinator(side.id)  # A fresh cluster first has to load its offsets topic.
        member = Member(side.group(), "ada")
        member.enter()
        first = until(lambda: (state := side.describe()["GroupState"]) not in ("Empty", "Dead") and state, "a join")
        return first == "PreparingRebalance"

    assert not waits(start())
    assert waits(start(config="[coordinator]\ngroup.initial.rebalance.delay.ms = 50000"))


@pytest.mark.cluster("three")
def test_every_broker_has_a_free_port_of_its_own(start):
    lab = start()
    assert len(set(partitions.addresses(lab).values())) == 3
    partitions.append(lab, lab.topic(), 1, range(3))


@pytest.mark.parametrize("flag", [("--data-dir", "data"), ("--mirror", "on"), ("--groups", "a*"), ("--observe-only",)])
def test_flags_that_contradict_it_are_refused(kafka, flag):
    done = run("serve", "--ephemeral", "--upstream", kafka.bootstrap, *flag)
    assert (done.returncode, "--ephemeral" in done.stderr) == (2, True), done.stderr
