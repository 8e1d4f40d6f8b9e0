"""Requests whose records would be over message.max.bytes.

Members are refused later by dogear than by Kafka, so those here are too large for both.
"""

from harness.consumer_groups import NewMember, assignable, describe
from harness.groups import Group, Member, committing, error_codes, missing_topic
from harness.lab import Lab, Topic
from harness.producers import Producer, settled
from harness.scenario import scenario
from harness.wire import Message

HUGE = bytes(17 << 20)


def repeating(topic: Topic, *sizes: int) -> Message:
    """Commits partition 0 once for each size of metadata, at rising offsets."""
    entries = [committing(topic, {0: offset}, "m" * size)["Partitions"][0] for offset, size in enumerate(sizes)]
    return committing(topic, {}) | {"Partitions": entries}


def with_long_id(lab: Lab) -> Group:
    return Group(lab, group_id=lab.alias(lab.name("group").ljust(30_000, "g"), "long id"))


def codes(reply: Message) -> list[int]:
    return sorted(set(error_codes(reply)))


@scenario()
def a_commit_may_fill_a_batch_to_the_byte(lab: Lab) -> None:
    group, topic = Group(lab), lab.topic()
    # A group that a refused commit would have created shows on Kafka as soon as a neighbour in its partition writes.
    lab.see("created", codes(group.commit(committing(topic, {1: 1}))))
    for version, retention, full, last in ((9, -1, 256, 1204), (2, 100_000, 257, 983)):
        for size in (last + 1, last):
            reply = group.commit(repeating(topic, *[4000] * full, size), version=version, RetentionTimeMs=retention)
            lab.see(f"v{version}, {size}", (codes(reply), group.offsets(), group.describe()["GroupState"]))


@scenario()
def a_commit_that_is_too_large_keeps_only_the_errors_of_its_topics(lab: Lab) -> None:
    group, topic, other = Group(lab), lab.topic(), lab.topic("other")
    large = repeating(topic, *[4000] * 300, 5000)
    lab.see("a wrong generation", codes(group.commit(large, GenerationIdOrMemberEpoch=5)))
    reply = group.commit(large, committing(missing_topic(lab), {0: 1}), committing(other, {0: 1, 7: 1}))
    lab.see("refused", {one["Name"]: codes({"Topics": [one]}) for one in reply["Topics"]})
    lab.see("stored", group.offsets())


@scenario()
def every_entry_of_a_commit_counts_the_group_id(lab: Lab) -> None:
    group, topic = with_long_id(lab), lab.topic()
    for count in (34, 35, 400):  # Tens of thousands would exhaust the broker's heap.
        lab.see(f"{count} times", (codes(group.commit(*[committing(topic, {0: count})] * count)), group.offsets()))


@scenario()
def a_transactional_commit_has_the_same_limit(lab: Lab) -> None:
    group, topic, producer = Group(lab), lab.topic(), Producer(lab)
    producer.add(group)
    for size in (1205, 1204):
        lab.see(f"{size}", codes(producer.send(group, repeating(topic, *[4000] * 256, size))))
    lab.see("ended", (producer.end(commit=True), settled(group, topic)))


@scenario()
def a_delete_counts_each_entry_that_has_an_offset(lab: Lab) -> None:
    group, topic = with_long_id(lab), lab.topic()
    group.commit(committing(topic, {0: 1, 1: 1}))
    for partitions in ([2] * 100, [0] * 35, [0] * 34):
        reply = group.delete_offsets({topic: partitions})
        lab.see(f"{len(partitions)} times", (reply["ErrorCode"], codes(reply), group.offsets()))


@scenario(cluster="kafka3.9")
def an_older_broker_also_stores_nothing_of_a_commit_that_is_too_large(lab: Lab) -> None:
    """Its error is INVALID_COMMIT_OFFSET_SIZE. dogear gives that of Kafka 4."""
    group, topic = with_long_id(lab), lab.topic(partitions=35)
    for count in (35, 34):
        reply = group.commit(committing(topic, dict.fromkeys(range(count), 1)))
        lab.see(f"{count} partitions", ([-1 if code == 28 else code for code in codes(reply)], len(group.offsets())))


def refuse_large_members(lab: Lab) -> None:
    group = Group(lab)
    a, b = Member(group, "a", "host"), Member(group, "b")
    group.gather(a, b)
    b.send_sync()
    lab.see("the follower waits", b.waiting())
    lab.see("a large assignment", a.sync(Assignments=[{"MemberId": a.id, "Assignment": HUGE}]))
    lab.see("afterwards", (b.reply()["ErrorCode"] != 0, a.heartbeat(), group.describe()["GroupState"]))

    group, protocols = Group(lab, "static"), [{"Name": "range", "Metadata": HUGE}]
    group.form(a := Member(group, "a", "host"))
    lab.see("a large restart", Member(group, "b", "host").join(Protocols=protocols)["ErrorCode"])
    lab.see("afterwards", (a.heartbeat(), group.describe()["GroupState"]))

    # Kafka takes the join and fails the sync. dogear fails the join.
    a = Member(Group(lab, "new"), "a", version=3)
    lab.see("a large member", a.join(Protocols=protocols)["ErrorCode"] or a.sync(a)["ErrorCode"])


@scenario()
def large_classic_members_are_refused(lab: Lab) -> None:
    refuse_large_members(lab)


@scenario(cluster="kafka3.9")
def large_classic_members_are_refused_by_an_older_broker(lab: Lab) -> None:
    refuse_large_members(lab)


@scenario()
def large_members_of_a_consumer_group_are_refused(lab: Lab) -> None:
    group, topic = Group(lab), assignable(lab)
    names = [f"{index:030000}" for index in range(600)]
    member = NewMember(group, "a", topic)
    lab.see("joining", (member.try_to_join(SubscribedTopicNames=names), describe(group)["ErrorCode"]))
    lab.see("subscribing", (member.join().send(SubscribedTopicNames=names)["ErrorCode"], member.beat()))
    old = Member(group, "old", topics=(topic,), version=3)
    protocols = [{"Name": "range", "Metadata": old.metadata("range")}, {"Name": "other", "Metadata": HUGE}]
    lab.see("a classic member", old.join(Protocols=protocols)["ErrorCode"])
    # After a failed write Kafka may list a member twice.
    lab.see("topics", sorted({name for one in describe(group)["Members"] for name in one["SubscribedTopicNames"]}))
