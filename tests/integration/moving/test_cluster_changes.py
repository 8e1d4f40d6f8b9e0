"""dogear's own client keeps up when topics and brokers are replaced."""

from contextlib import closing

import pytest

from harness.admin import Admin
from harness.deployment import Deployment
from harness.groups import committing, delete_topic, error_codes
from harness.kafka import Kafka
from harness.lab import Lab
from harness.sides import Sides
from harness.waiting import until, until_equal


def test_topics_can_be_deleted_and_created_again(lab, direct, admin):
    groups = [Sides(lab, direct, lab.name("group"), direct.topic(partitions=1)) for _ in range(8)]
    for group in groups:
        group.proxied.commit({0: 0})

    def look_up(group):
        reset = ("offsets", "reset", group.id, "--topic", group.topic.name, "--to-earliest")
        until(lambda: admin.attempt(*reset).returncode == 0, f"dogear to find {group.topic.name}")

    for _ in range(3):
        for group in groups:
            look_up(group)
            delete_topic(direct, group.topic)
            direct.topic(partitions=1, name=group.topic.name)
            look_up(group)
    Sides(lab, direct, lab.name("group"), direct.topic(partitions=1)).mirror({0: 1})


def coordinate_on(direct, replicas):
    """Moves all of __consumer_offsets, with the first replica as leader."""
    broker = direct.coordinator("any")
    wanted = [
        {"Name": "__consumer_offsets", "Partitions": [{"PartitionIndex": i, "Replicas": replicas} for i in range(4)]}
    ]
    assert broker.call("AlterPartitionReassignments", 0, Topics=wanted)["ErrorCode"] == 0

    def moved():
        broker.call("ElectLeaders", 2, TopicPartitions=None)
        [topic] = broker.call("Metadata", 9, Topics=[{"Name": "__consumer_offsets"}])["Topics"]
        return all((one["LeaderId"], one["ReplicaNodes"]) == (replicas[0], replicas) for one in topic["Partitions"])

    until(moved, f"broker {replicas[0]} to coordinate", 60)


def mirror(group, offset):
    """Commits as a client does, which tries again while coordinators move."""
    commit = committing(group.topic, {0: offset})
    until_equal(lambda: error_codes(group.proxied.group().commit(commit)), [0], 60)
    group.direct.wait_for({0: offset})


def check_own_client(lab, direct, admin, topic):
    """Everything that has to ask each broker, or a coordinator."""
    bypassed, moved = (Sides(lab, direct, lab.name("group"), topic) for _ in range(2))
    mirror(bypassed, 1)
    member = bypassed.direct.join("bob")
    assert "members" in admin.wait_for_conflict(bypassed.id)
    member.leave()
    admin.do("groups", "adopt", bypassed.id)

    moved.direct.commit({0: 1})
    admin.do("groups", "adopt", moved.id)
    mirror(moved, 2)
    admin.do("groups", "release", moved.id)
    assert admin.get("/v1/groups")["upstream_error"] is None
    until_equal(lambda: admin.status()["mirror"]["error"], None)


@pytest.mark.cluster("changing")
def test_a_broker_is_added_coordinates_and_is_removed(kafka, lab, direct, admin, group):
    mirror(group, 1)
    node = kafka.add_broker()
    try:
        coordinate_on(direct, [node, 1])
        mirror(group, 2)
        check_own_client(lab, direct, admin, group.topic)
        mirror(group, 3)  # So that the leaving broker is the coordinator that was last used.
    finally:
        kafka.remove_broker(node)
        coordinate_on(direct, [2, 1])
    mirror(group, 4)
    check_own_client(lab, direct, admin, group.topic)


@pytest.mark.full
def test_an_outage_is_survived_after_the_only_upstream_has_left_the_cluster():
    with Kafka(settings={"broker.heartbeat.interval.ms": 500}) as kafka, closing(Lab(kafka, kafka)) as direct:
        topic = direct.topic()
        direct.coordinator("any")
        deployment = Deployment(kafka, 1, partitions=1)
        with closing(deployment), closing(Lab(kafka, deployment)) as lab:
            [instance] = deployment.instances
            instance.start().stop()  # Creates the log's topic, on the broker that stays.
            node = kafka.add_broker()
            instance.flags["upstream"] = kafka.address(node)
            instance.start()
            group = Sides(lab, direct, lab.name("group"), topic)
            mirror(group, 1)

            kafka.remove_broker(node)
            mirror(group, 2)
            kafka.stop(1)
            kafka.start()
            until(lambda: instance.status("/readyz") == 200, "dogear to serve again", 90)
            mirror(group, 3)
            check_own_client(lab, direct, Admin(instance), topic)
