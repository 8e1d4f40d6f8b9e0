"""What members cost the broker at a steady pace, and what a remembered answer must not get wrong."""

import time
from collections import Counter

import pytest

from harness.consumer_groups import NewMember, assignable
from harness.groups import Group, Member, committing, delete_topic, error_codes, fetching, grow_topic

UNKNOWN_PARTITION = 3


def asked_by(tamperer, client_id, since=0):
    return [one for one in tamperer.exchanges[since:] if one.client_id == client_id]


def member_of_new_group(lab, topic):
    """It has committed offset 5 of partition 0, and sends everything on one connection."""
    group = Group(lab)
    group.connection.client_id = "steady"
    member = Member(group, "joiner", topics=(topic,))
    group.form(member)
    assert commit(member, topic, 5) == 0
    return member


def commit(member, topic, offset, partition=0, epoch=-1):
    return error_codes(member.commit(committing(topic, {partition: offset}, epoch=epoch)))[0]


@pytest.mark.cluster("single", "policed", pytest.param("kafka3.9", marks=pytest.mark.full))
def test_the_probes_of_many_members_are_a_few_requests_that_no_commit_waits_for(lab, tamperer, kind):
    topics = [lab.topic() for _ in range(10)]
    members = [(member_of_new_group(lab, topic), topic) for topic in topics * 2]
    mark, began, offset = len(tamperer.exchanges), time.monotonic(), 5
    while (seconds := time.monotonic() - began) < 11:
        offset += 1
        for member, topic in members:
            assert (member.heartbeat()["ErrorCode"], commit(member, topic, offset)) == (0, 0)
            time.sleep(0.01)
    asked = Counter(one.api for one in asked_by(tamperer, "steady", mark))
    assert asked["Metadata"] >= 2 and asked["DescribeGroups" if kind == "policed" else "DescribeAcls"] >= 1
    # Alone, each member would ask twice in 5 s. On a slow machine, some first answers expire before they are refreshed.
    assert asked.total() <= 2 * (seconds / 4 + 2) + len(members) * 1.5, asked


def test_the_heartbeats_of_the_consumer_protocol_share_their_probes_too(lab, tamperer):
    topic, members = assignable(lab), []
    for _ in range(10):
        group = Group(lab)
        group.connection.client_id = "steady"
        members.append(NewMember(group, "steady", topic).join())
    mark, rounds = len(tamperer.exchanges), 3
    for _ in range(rounds):
        time.sleep(1)  # Longer than a group goes without looking at its topics.
        assert not any(member.beat() for member in members)
    asked = Counter(one.api for one in asked_by(tamperer, "steady", mark))
    assert 1 <= asked["Metadata"] <= 2 * rounds + 1, asked


@pytest.mark.cluster("single", "policed")
def test_a_tool_that_commits_for_many_groups_needs_a_verdict_for_each_only_under_an_authorizer(lab, tamperer, kind):
    topic, tool = lab.topic(), Group(lab)
    tool.connection.client_id = "tool"
    for number in range(150):
        reply = tool.call("OffsetCommit", 8, GroupId=f"{tool.id}-{number}", Topics=[committing(topic, {0: 1})])
        assert error_codes(reply) == [0]
    asked = Counter(one.api for one in asked_by(tamperer, "tool"))
    assert (asked["Heartbeat"], asked["DescribeAcls"]) == ((150, 0) if kind == "policed" else (100, 1))


def test_a_commit_on_a_wide_topic_asks_about_one_partition(lab, tamperer):
    topic, group = lab.topic(partitions=100), Group(lab)
    group.connection.client_id = "assigner"
    assert error_codes(group.commit(committing(topic, {0: 1}))) == [0]
    mark = len(tamperer.exchanges)
    for partition in range(5):
        assert error_codes(group.commit(committing(topic, {partition: 2}))) == [0]
    asked = asked_by(tamperer, "assigner", mark)
    assert [one.api for one in asked].count("DescribeTopicPartitions") == 5
    assert max(one.response_bytes for one in asked) < 200

    assert error_codes(group.commit(committing(topic, {100: 3}))) == [UNKNOWN_PARTITION]
    grow_topic(lab, topic, 101)
    lab.await_topic(topic, 101)
    assert error_codes(group.commit(committing(topic, {100: 3}))) == [0]
    delete_topic(lab, topic)
    assert error_codes(group.commit(committing(topic, {0: 4}))) == [UNKNOWN_PARTITION]
    again = lab.topic(name=topic.name, partitions=101)
    assert error_codes(group.commit(committing(again, {1: 4}))) == [0]
    assert group.offsets([fetching(again)]) == {topic.name: {0: -1, 1: 4}}


@pytest.mark.parametrize(
    "sign", ["Metadata", "old Metadata", "DeleteTopics", "lower offset", "lower leader epoch", "other partition"]
)
def test_a_members_commit_to_a_recreated_topic_is_kept_and_nothing_is_inherited(lab, sign):
    topic = lab.topic()
    member = member_of_new_group(lab, topic)
    assert commit(member, topic, 8, partition=1) == commit(member, topic, 6, epoch=3) == 0
    delete_topic(lab, topic, lab.connect() if sign == "DeleteTopics" else None)
    again = lab.topic(name=topic.name)
    if "Metadata" in sign:  # As a consumer must, before it can read the new topic.
        lab.connect().call(
            "Metadata", 12 if sign == "Metadata" else 9, Topics=[{"Name": topic.name}], AllowAutoTopicCreation=False
        )
    offset, partition = 2 if sign == "lower offset" else 7, 2 if sign == "other partition" else 0
    assert commit(member, again, offset, partition, epoch=0 if sign == "lower leader epoch" else 3) == 0
    expected = {0: -1, 1: -1, 2: -1} | {partition: offset}
    assert member.group.offsets([fetching(again, range(3))]) == {topic.name: expected}


def test_a_late_commit_for_a_deleted_topic_does_not_pass_to_the_next_of_its_name(lab):
    topic = lab.topic()
    member = member_of_new_group(lab, topic)
    delete_topic(lab, topic)
    assert commit(member, topic, 6) in (0, UNKNOWN_PARTITION)
    again = lab.topic(name=topic.name)
    assert member.group.offsets([fetching(again, [0])]) == {topic.name: {0: -1}}


def test_a_local_reply_passes_on_the_throttle_time_of_its_probe(lab, tamperer):
    topic, group = lab.topic(), Group(lab)
    assert group.commit(committing(topic, {0: 1}))["ThrottleTimeMs"] == 0
    tamperer.responses["Metadata"] = lambda response: response.update(ThrottleTimeMs=60_000)
    assert 50_000 < group.commit(committing(topic, {0: 2}))["ThrottleTimeMs"] <= 60_000
    tamperer.responses.clear()
    assert Group(lab).commit(committing(topic, {0: 2}))["ThrottleTimeMs"] == 0
