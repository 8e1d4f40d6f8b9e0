"""The topic that holds the log: its creation, its settings and its size."""

import itertools
import secrets

import journal
import pytest

from harness.deployment import Deployment
from harness.groups import committing, delete_topic, error_codes
from harness.kafka import Kafka
from harness.lab import Topic
from harness.sides import Side
from harness.waiting import until

KIB = 1024


@pytest.mark.cluster("failing")
def test_the_topic_has_three_replicas_and_two_in_sync(plan, kafka):
    kafka.start()
    deployment = plan(1).start()
    assert journal.replica_counts(kafka, deployment.topic) == [3] * 7
    expected = journal.SAFE | {"min.insync.replicas": "2", "unclean.leader.election.enable": "false"}
    assert expected.items() <= journal.settings(kafka, deployment.topic).items()
    assert "not three" not in deployment.log


def check_replicas(kafka, deployment, replicas, warning):
    assert journal.replica_counts(kafka, deployment.topic) == [replicas] * 7
    assert journal.settings(kafka, deployment.topic)["min.insync.replicas"] == str(replicas)
    assert warning in deployment.log


def test_one_broker_gives_one_replica_and_a_warning(plan, kafka):
    check_replicas(kafka, plan(1, partitions=None).start(), 1, "one replica, not three")


@pytest.mark.full
def test_two_brokers_give_two_replicas_and_a_warning():
    with Kafka(brokers=2) as kafka, Deployment(kafka, 1, partitions=None) as deployment:
        check_replicas(kafka, deployment, 2, "two replicas, not three")


@pytest.mark.parametrize(
    ("kind", "key", "value"),
    [
        ("single", "cleanup.policy", "compact"),
        ("single", "retention.ms", "604800000"),
        ("single", "retention.bytes", "1000000000"),
        ("single", "unclean.leader.election.enable", "true"),
        ("single", "min.insync.replicas", "2"),
        ("single", "max.message.bytes", "100000"),
        ("failing", "min.insync.replicas", "1"),
    ],
)
def test_a_topic_with_an_unsafe_setting_is_refused(plan, kafka, key, value):
    kafka.start()
    deployment = plan(1, partitions=1)
    journal.create(kafka, deployment.topic, 2, len(kafka.nodes), {key: value})
    assert f"topic {deployment.topic} has {key}={value}, and needs" in deployment.instances[0].refusal()


@pytest.mark.parametrize(
    "codec", ["zstd", *(pytest.param(one, marks=pytest.mark.full) for one in ("gzip", "snappy", "lz4"))]
)
def test_a_log_that_the_broker_compresses_is_read_back(plan, kafka, through, direct, codec):
    deployment = plan(1, partitions=1, mirror="off")
    journal.create(kafka, deployment.topic, 2, settings={"compression.type": codec})
    [instance] = deployment.start().instances
    side = Side(through(instance), direct.name("group"), direct.topic())
    for offset in range(10):
        side.commit({0: offset, 1: offset}, "m" * 4000)
    assert journal.size(kafka, deployment.topic) < 10 * 4000

    instance.crash_and_restart()
    assert [(row["CommittedOffset"], row["Metadata"]) for row in side.rows().values()] == [(9, "m" * 4000)] * 2


def test_a_topic_with_other_partitions_is_refused(plan, kafka):
    deployment = plan(1)
    journal.create(kafka, deployment.topic, 3)
    assert "has 3 partitions, and needs 7" in deployment.instances[0].refusal()


@pytest.mark.full
def test_a_setting_that_turns_unsafe_is_reported(plan, kafka):
    deployment = plan(1).start()
    admin = deployment.instances[0].admin
    journal.change(kafka, deployment.topic, "retention.ms", "604800000")
    assert "retention.ms=604800000" in until(lambda: admin.status()["log"]["error"], "the complaint")
    journal.change(kafka, deployment.topic, "retention.ms", "-1")
    until(lambda: admin.status()["log"]["error"] is None, "the complaint to end")


@pytest.mark.full
def test_an_instance_whose_topic_is_replaced_stops_serving(plan, kafka, direct):
    deployment = plan(1).start()
    [instance] = deployment.instances
    delete_topic(direct, Topic(deployment.topic, b""))
    journal.create(kafka, deployment.topic, 7)
    until(lambda: instance.status("/readyz") == 503, "the instance to notice", 60)
    assert "created again" in instance.log or "lost records" in instance.log


def test_the_size_follows_live_keys_and_the_instance_needs_no_disk(plan, kafka, through, direct):
    deployment = plan(1, partitions=1, mirror="off").start()
    [instance] = deployment.instances
    lab, topic = through(instance), direct.topic(partitions=8)
    side = Side(lab, lab.name("group"), topic)
    group = side.group()
    for offset in range(200):  # 6 MB in all, of which 32 kB stay live.
        metadata = secrets.token_hex(2000)
        assert error_codes(group.commit(committing(topic, dict.fromkeys(range(8), offset), metadata))) == [0] * 8
    until(lambda: journal.size(kafka, deployment.topic) < 512 * KIB, "the topic to shrink")

    instance.crash_and_restart()
    rows = side.rows(named=False).values()
    assert [(row["CommittedOffset"], row["Metadata"]) for row in rows] == [(199, metadata)] * 8
    assert sorted(path.name for path in instance.home.iterdir()) == ["dogear.toml", "log"]  # Its working directory.


def test_a_large_snapshot_is_written_in_pieces_and_read_by_a_standby_and_a_newcomer(plan, kafka, through, direct):
    deployment = plan(partitions=1, mirror="off")
    owner, standby = (instance.start() for instance in deployment.instances)
    topic, name = direct.topic(partitions=8), direct.name("group")
    sides = [Side(through(owner), f"{name}-{number}", topic) for number in range(30)]  # 1 MB is live.
    offsets = itertools.count()

    def commit_until_compacted():
        done = owner.metric("dogear_log_compactions_total")
        while owner.metric("dogear_log_compactions_total") == done:
            offset = next(offsets)
            assert offset < 1000
            for side in sides:
                side.commit(dict.fromkeys(range(8), offset), "m" * 4000)
        return offset

    last = [commit_until_compacted() for _ in range(2)][-1]
    until(lambda: journal.first_kind(kafka, deployment.topic) == journal.FIRST_PIECE, "the log to begin with a piece")
    owner.kill()
    for _ in range(2):
        for side in sides:
            assert Side(through(standby), side.id, topic).offsets(named=False) == dict.fromkeys(range(8), last)
        standby.crash_and_restart()
