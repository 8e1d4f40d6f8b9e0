"""The versions that Kafka 3.9 still offers and Kafka 4 has dropped."""

from harness.groups import Group, Member, committing, fetching
from harness.lab import Lab
from harness.scenario import scenario
from harness.wire import Message


def old_group(lab: Lab) -> Group:
    group = Group(lab)
    group.connection.release = lab.kafka.release
    return group


def unidentified(topic: Message) -> Message:
    """Kafka 3.9's specifications have no topic ids."""
    return {key: value for key, value in topic.items() if key != "TopicId"}


@scenario(cluster="kafka3.9")
def the_oldest_versions_are_offered(lab: Lab) -> None:
    for api in ("OffsetCommit", "OffsetFetch", "JoinGroup", "SyncGroup", "Heartbeat", "LeaveGroup", "Produce"):
        lab.see(api, lab.offered(api))


@scenario(cluster="kafka3.9")
def a_v1_commit_carries_its_own_timestamp(lab: Lab) -> None:
    group, topic = old_group(lab), lab.topic()
    group.form(a := Member(group, "a"))
    for index, timestamp in enumerate((-1, 4_000_000_000_000)):
        wanted = unidentified(committing(topic, {index: 5 + index}, "from v1"))
        wanted["Partitions"][0]["CommitTimestamp"] = timestamp
        lab.see(f"at {timestamp}", a.commit(wanted, version=1))
    lab.see("wrong generation", a.commit(wanted, version=1, GenerationIdOrMemberEpoch=9))
    lab.see("fetched", (group.fetch([fetching(topic)], 1), group.fetch()))


@scenario(cluster="kafka3.9")
def v0_is_for_zookeeper_and_neither_reads_nor_writes_the_groups_offsets(lab: Lab) -> None:
    group, topic = old_group(lab), lab.topic()
    group.commit(unidentified(committing(topic, {0: 5})))
    lab.see("committed", group.commit(unidentified(committing(topic, {0: 6, 1: 6})), version=0))
    lab.see("fetched", group.fetch([fetching(topic)], 0))
    lab.see("offsets", group.offsets())
