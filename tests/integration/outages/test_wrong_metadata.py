"""A broker that has just started, or is cut off from the controller, is wrong about topics. No offset goes for that."""

import pytest

from harness.consumer_groups import NewMember, assignable
from harness.groups import Group, committing, delete_topic, error_codes, fetching
from harness.secured import table
from harness.waiting import until, until_equal

UNKNOWN_TOPIC, NOT_LEADER, NOT_COORDINATOR = 3, 6, 16
OFFSETS = {0: 4, 1: 5}


@pytest.fixture
def upstream(tamperer):
    return str(tamperer.address)


def forget_topics(response):
    for topic in response["Topics"]:
        topic.update(ErrorCode=UNKNOWN_TOPIC, Partitions=[])


def forget_everything(response):
    forget_topics(response)
    response["Brokers"].clear()


def answers(group, topic):
    """What a consumer and a tool are told: an error code, or the offsets."""

    def one(asked):
        [reply] = group.fetch(asked)["Groups"]
        rows = [row for answered in reply["Topics"] for row in answered["Partitions"]]
        return reply["ErrorCode"] or {row["PartitionIndex"]: row["CommittedOffset"] for row in rows}

    return [one([fetching(topic)]), one(None)]


def test_a_broker_that_lists_no_brokers_makes_clients_try_again(group, tamperer, lab, direct):
    group.mirror(OFFSETS)
    client = group.proxied.group()
    member = NewMember(Group(lab), "ada", SubscribedTopicRegex=assignable(direct).name).join()
    tamperer.responses["Metadata"] = forget_everything
    assert answers(client, group.topic) == [NOT_COORDINATOR] * 2
    assert error_codes(client.commit(committing(group.topic, {0: 6}))) == [NOT_COORDINATOR]
    with pytest.raises(TimeoutError):  # Patterns are resolved again every few seconds.
        until(lambda: member.beat() or len(member.assigned) != 3, "a change", 6)
    tamperer.responses.clear()
    group.proxied.expect(OFFSETS)


def test_offsets_that_the_coordinator_still_has_are_given_though_their_topic_is_called_unknown(group, tamperer):
    group.mirror(OFFSETS)
    client = group.proxied.group()
    tamperer.responses["Metadata"] = forget_topics
    assert answers(client, group.topic) == [OFFSETS] * 2


@pytest.mark.parametrize("flags", [{"mirror": "off"}])
def test_a_broker_that_cannot_name_the_coordinator_is_not_believed(group, tamperer):
    group.proxied.commit(OFFSETS)
    client = group.proxied.group()
    tamperer.responses["Metadata"] = forget_topics
    tamperer.responses["FindCoordinator"] = lambda reply: reply.get("Coordinators", [reply])[0].update(ErrorCode=15)
    assert answers(client, group.topic) == [NOT_COORDINATOR] * 2


@pytest.mark.parametrize("flags", [{"mirror": "off"}])
def test_a_release_writes_offsets_whose_topic_is_wrongly_called_unknown(group, tamperer, admin):
    group.proxied.commit(OFFSETS)
    tamperer.responses["Metadata"] = forget_topics
    admin.do("groups", "release", group.id)
    group.direct.expect(OFFSETS)


def test_an_adoption_imports_offsets_whose_topic_is_wrongly_called_unknown(group, tamperer, dogear, admin):
    group.direct.commit(OFFSETS)
    tamperer.responses["Metadata"] = forget_topics
    admin.do("groups", "adopt", group.id)
    until(lambda: "adopted from the cluster" in dogear.log, "the line in the log")
    assert "adopted from the cluster, with 2 offsets" in dogear.log


@pytest.mark.parametrize("flags", [{"config": "[limits]\nunknown_topic_seconds = 1\n"}])
def test_offsets_go_once_their_topic_has_been_unknown_for_long_enough(group, direct, dogear, admin):
    group.mirror(OFFSETS)
    delete_topic(direct, group.topic)
    until_equal(group.proxied.offsets, {})
    until(lambda: "the topic was deleted" in dogear.log, "the removal", 60)
    assert admin.describe(group.id)["offsets"] == []


@pytest.mark.parametrize(
    "wrong", [forget_topics, pytest.param(forget_everything, marks=pytest.mark.full)], ids=["no topics", "no brokers"]
)
def test_wrong_answers_remove_nothing_on_either_side(new_group, direct, tamperer, dogear, admin, wrong):
    group = new_group()
    group.mirror(OFFSETS)
    tamperer.responses["Metadata"] = wrong
    with pytest.raises(TimeoutError):  # The mirror compares every 5 s, and deleted topics are looked for every 15 s.
        until(lambda: group.direct.offsets() != OFFSETS or "deleted" in dogear.log, "a loss", 20)
    tamperer.responses.clear()
    group.proxied.expect(OFFSETS)
    assert admin.status()["conflicts_raised"] == 0


def test_a_former_id_that_is_shown_after_a_restart_costs_a_release_no_offset(group, tamperer, dogear, admin):
    member = group.direct.join("ada")
    assert error_codes(member.commit(committing(group.topic, OFFSETS))) == [0, 0]
    member.leave()
    admin.do("groups", "adopt", group.id)
    tamperer.responses["Metadata"] = lambda reply: [one.update(TopicId=b"a topic's old id") for one in reply["Topics"]]
    dogear.crash_and_restart()
    admin.do("groups", "release", group.id)
    group.direct.expect(OFFSETS)


def test_nothing_is_stored_for_another_cluster_than_that_of_dogears_own_client(kafka, topic, tamperer, configure):
    tamperer.responses["Metadata"] = lambda reply: reply.update(ClusterId="another")
    dogear = configure(kafka.bootstrap, config=table("client", {"bootstrap.servers": tamperer.address})).start()
    with dogear.connect() as client, pytest.raises(ConnectionError):
        client.call("OffsetCommit", 8, GroupId="anywhere", Topics=[committing(topic, OFFSETS)])
    until(lambda: "own client to cluster another" in dogear.log, "the cause")


def test_a_reset_waits_for_a_partition_that_is_changing_its_leader(group, tamperer, admin):
    refusals = iter(range(3))

    def refuse_at_first(response):
        if next(refusals, None) is not None:
            response["Topics"][0]["Partitions"][0].update(ErrorCode=NOT_LEADER)

    tamperer.responses["ListOffsets"] = refuse_at_first
    admin.do("offsets", "reset", group.id, "--topic", f"{group.topic.name}:0", "--to-earliest", "--execute")
    assert (group.proxied.offsets(), list(refusals)) == ({0: 0}, [])
