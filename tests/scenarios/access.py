"""SASL and ACLs: dogear allows and refuses exactly what the cluster's authorizer does.

Verdicts may be cached for a few seconds, so ACLs are in force before a user's first request. They name only fresh
groups and topics, because scenarios share a cluster.
"""

from harness.acls import (
    DELETE,
    DENY,
    DESCRIBE,
    GROUP,
    GROUP_DENIED,
    PREFIXED,
    READ,
    TOPIC,
    TRANSACTIONAL_ID,
    WRITE,
    grant,
)
from harness.consumer_groups import NewMember, assignable, describe, outline, settle, stable_group
from harness.groups import Group, Member, committing, error_codes, fetching, listed
from harness.lab import Lab, Topic
from harness.producers import V1, V2, Producer, read, settled
from harness.sasl import outcome
from harness.scenario import scenario
from harness.secured import seen_by, used_by
from harness.waiting import until
from harness.wire import Connection, Message


def try_everything(group: Group, topic: Topic) -> tuple[tuple[str, object], ...]:
    """The error code of each group API. Only the last three calls can change anything."""
    call, nobody = group.call, {"GroupId": group.id, "MemberId": "nobody"}
    joining = {"SessionTimeoutMs": 60_000, "ProtocolType": "consumer", "Protocols": [{"Name": "range"}]}
    return (
        ("FindCoordinator", call("FindCoordinator", 4, CoordinatorKeys=[group.id])["Coordinators"][0]["ErrorCode"]),
        ("DescribeGroups", group.describe()["ErrorCode"]),
        ("ConsumerGroupDescribe", call("ConsumerGroupDescribe", 1, GroupIds=[group.id])["Groups"][0]["ErrorCode"]),
        ("OffsetFetch", group.fetch([fetching(topic)])["Groups"][0]["ErrorCode"]),
        ("JoinGroup", call("JoinGroup", 9, **joining | nobody)["ErrorCode"]),
        ("SyncGroup", call("SyncGroup", 4, **nobody)["ErrorCode"]),
        ("Heartbeat", call("Heartbeat", 4, **nobody)["ErrorCode"]),
        ("LeaveGroup", call("LeaveGroup", 2, **nobody)["ErrorCode"]),
        ("ConsumerGroupHeartbeat", call("ConsumerGroupHeartbeat", 1, MemberEpoch=5, **nobody)["ErrorCode"]),
        ("OffsetCommit", error_codes(group.commit(committing(topic, {1: 21})))),
        ("OffsetDelete", group.delete_offsets({topic: [0]})["ErrorCode"]),
        ("DeleteGroups", group.delete()["Results"][0]["ErrorCode"]),
    )


@scenario("secured")
def each_group_api_needs_its_own_operation(lab: Lab) -> None:
    topic = lab.topic()
    rights = {"none": None, "describe": DESCRIBE, "read": READ, "delete": DELETE}
    groups = {right: Group(lab, right) for right in rights}
    grant(lab.kafka, "alice", READ, TOPIC, topic.name)
    for right, operation in rights.items():
        groups[right].commit(committing(topic, {0: 10}))
        if operation:
            grant(lab.kafka, "alice", operation, GROUP, groups[right].id)
    for right, group in groups.items():
        lab.see(right, try_everything(used_by(group, "alice"), topic))
        lab.see(f"{right}, offsets afterwards", group.offsets([fetching(topic)]))


@scenario("secured")
def a_refusal_reveals_nothing_about_a_live_group(lab: Lab) -> None:
    group, topic = Group(lab), lab.topic()
    group.form(member := Member(group, "member", topics=(topic,)))
    member.commit(committing(topic, {0: 10}))
    bob, who = used_by(group, "bob"), {"GroupId": group.id, "MemberId": member.id}
    for version in (1, 2, 7):
        lab.see(f"OffsetFetch v{version}", bob.fetch([fetching(topic, [0])], version))
    lab.see("OffsetFetch v9", bob.fetch())
    lab.see("DescribeGroups", bob.describe())
    protocol = {"GenerationId": member.generation, "ProtocolType": "consumer", "ProtocolName": "range"}
    lab.see("SyncGroup", bob.call("SyncGroup", 5, **who | protocol))
    lab.see("LeaveGroup", bob.call("LeaveGroup", 5, GroupId=group.id, Members=[{"MemberId": member.id}]))
    identity = {"MemberId": member.id, "GenerationIdOrMemberEpoch": member.generation}
    lab.see("OffsetCommit", bob.commit(committing(topic, {0: 99}), **identity))
    lab.see("untouched", (member.heartbeat(), group.offsets()))


@scenario("secured")
def topics_are_refused_one_by_one_within_a_commit_or_fetch(lab: Lab) -> None:
    group, topics = Group(lab), [lab.topic(alias) for alias in ("readable", "describable", "hidden")]
    grant(lab.kafka, "alice", READ, GROUP, group.id)
    grant(lab.kafka, "alice", READ, TOPIC, topics[0].name)
    grant(lab.kafka, "alice", DESCRIBE, TOPIC, topics[1].name)
    group.commit(*(committing(topic, {0: 10}) for topic in topics))
    alice = used_by(group, "alice")
    lab.see("commit", alice.commit(*(committing(topic, {0: 20}) for topic in topics)))
    lab.see("fetch", alice.fetch([fetching(topic, [0]) for topic in topics]))
    lab.see("stored", group.offsets())


@scenario("secured")
def fetching_all_offsets_leaves_out_hidden_topics(lab: Lab) -> None:
    group, visible, hidden = Group(lab), lab.topic("visible"), lab.topic("hidden")
    for user in ("alice", "bob"):
        grant(lab.kafka, user, DESCRIBE, GROUP, group.id)
    grant(lab.kafka, "alice", DESCRIBE, TOPIC, visible.name)
    group.commit(committing(visible, {0: 10}), committing(hidden, {0: 20}))
    for user in ("admin", "alice", "bob"):
        theirs = used_by(group, user)
        for version in (2, 10):
            lab.see(f"{user}, v{version}", theirs.fetch(None, version))


@scenario("secured")
def list_groups_shows_only_groups_the_user_may_describe(lab: Lab) -> None:
    topic, groups = lab.topic(), [Group(lab, alias) for alias in ("described", "read", "hidden")]
    grant(lab.kafka, "alice", DESCRIBE, GROUP, groups[0].id)
    grant(lab.kafka, "alice", READ, GROUP, groups[1].id)
    for group in groups:
        group.commit(committing(topic, {0: 10}))
    for user in ("admin", "alice", "bob"):
        for version in (0, 5):
            lab.see(f"{user}, v{version}", listed(seen_by(lab, user).connect(), groups, version))


@scenario("secured")
def authorized_operations_are_those_of_the_user_who_asks(lab: Lab) -> None:
    group = Group(lab)
    grant(lab.kafka, "alice", READ, GROUP, group.id)
    grant(lab.kafka, "bob", DELETE, GROUP, group.id)
    group.commit(committing(lab.topic(), {0: 10}))
    for user in ("admin", "alice", "bob"):
        theirs = used_by(group, user)
        for asked in (True, False):
            replies = [theirs.describe(version, IncludeAuthorizedOperations=asked) for version in (3, 6)]
            lab.see(f"{user}, asked={asked}", tuple(one["AuthorizedOperations"] for one in replies))


@scenario("secured")
def a_deny_overrides_a_prefixed_allow(lab: Lab) -> None:
    prefix = lab.name("prefix")
    allowed, denied = (lab.topic(alias, name=f"{prefix}-{alias}") for alias in ("allowed", "denied"))
    for kind in (GROUP, TOPIC):
        grant(lab.kafka, "alice", READ, kind, f"{prefix}-", pattern=PREFIXED)
        grant(lab.kafka, "alice", READ, kind, f"{prefix}-denied", DENY)
    for suffix in ("-allowed", "-denied", "outside"):
        alice = used_by(Group(lab, group_id=prefix + suffix), "alice")
        replies = [alice.commit(committing(topic, {0: 10})) for topic in (allowed, denied)]
        lab.see(f"{suffix}, commit", tuple(map(error_codes, replies)))
        lab.see(f"{suffix}, fetch", alice.fetch([fetching(allowed)])["Groups"][0]["ErrorCode"])


@scenario("secured")
def a_request_before_login_closes_the_connection(lab: Lab) -> None:
    group, topic = Group(lab), lab.topic()
    group.commit(committing(topic, {0: 10}))
    requests: dict[str, tuple[int, Message]] = {
        "OffsetFetch": (7, {"GroupId": group.id, "Topics": None}),
        "OffsetCommit": (9, {"GroupId": group.id, "Topics": [committing(topic, {0: 99})]}),
        "ListGroups": (5, {}),
        "Metadata": (12, {"Topics": []}),
    }
    for api, (version, fields) in requests.items():
        with Connection(group.connection.address) as anonymous:
            lab.see("ApiVersions", anonymous.call("ApiVersions", 0)["ErrorCode"])
            anonymous.send(api, version, **fields)
            lab.see(api, outcome(anonymous.receive))
    lab.see("offsets", group.offsets())


@scenario("secured")
def a_wrong_password_is_refused_and_closes_the_connection(lab: Lab) -> None:
    group, topic = Group(lab), lab.topic()
    group.commit(committing(topic, {0: 10}))
    with Connection(group.connection.address) as connection:
        lab.see("handshake", connection.call("SaslHandshake", 1, Mechanism="PLAIN"))
        lab.see("login", connection.call("SaslAuthenticate", 2, AuthBytes=b"\0admin\0wrong")["ErrorCode"])
        lab.see("afterwards", outcome(lambda: connection.call("OffsetFetch", 7, GroupId=group.id, Topics=None)))


@scenario("secured")
def one_users_verdict_does_not_apply_to_another(lab: Lab) -> None:
    topic = lab.topic()
    grant(lab.kafka, "alice", READ, TOPIC, topic.name)
    for order in (("alice", "bob"), ("bob", "alice")):
        group = Group(lab, f"{order[0]}-first")
        grant(lab.kafka, "alice", READ, GROUP, group.id)
        users = {user: used_by(group, user) for user in order}
        for offset, user in enumerate(order * 2):
            committed = error_codes(users[user].commit(committing(topic, {0: offset})))
            lab.see(user, (committed, users[user].fetch()["Groups"][0]["ErrorCode"]))
        lab.see("stored", group.offsets())


@scenario("secured")
def a_revoked_acl_takes_effect_on_an_open_connection(lab: Lab) -> None:
    group, topic = Group(lab), lab.topic()
    on_group = grant(lab.kafka, "alice", READ, GROUP, group.id)
    on_topic = grant(lab.kafka, "alice", READ, TOPIC, topic.name)
    group.form(member := Member(used_by(group, "alice"), "member", topics=(topic,)))

    def commit(offset: int) -> list[int]:
        return error_codes(member.commit(committing(topic, {0: offset})))

    lab.see("allowed", (member.heartbeat(), commit(10)))
    on_topic.delete(lab.kafka)
    lab.see("without the topic", until(lambda: commit(10)[0], "a refused commit", 10))
    on_group.delete(lab.kafka)
    lab.see("heartbeat", until(lambda: member.heartbeat()["ErrorCode"], "a refused heartbeat", 10))
    until(lambda: commit(10) == [GROUP_DENIED], "a refused commit", 10)
    lab.see("commit", (commit(99), group.offsets()))


@scenario("secured")
def a_transactional_commit_needs_the_id_the_group_and_the_topic(lab: Lab) -> None:
    ours, theirs, name = Group(lab, "ours"), Group(lab, "theirs"), lab.name("producer")
    readable, hidden = lab.topic("readable"), lab.topic("hidden")
    grant(lab.kafka, "alice", WRITE, TRANSACTIONAL_ID, name)
    for user in ("alice", "bob"):
        grant(lab.kafka, user, READ, GROUP, ours.id)
        grant(lab.kafka, user, READ, TOPIC, readable.name)
    for version in (V1, V2):
        producer, refused = Producer(seen_by(lab, "alice"), version, name), committing(readable, {1: 99})
        producer.add(ours)
        if version == V1:
            lab.see("added", producer.connection.call("AddOffsetsToTxn", 4, GroupId=theirs.id, **producer.identity))
        lab.see("without the id", error_codes(producer.send(used_by(ours, "bob"), refused)))
        lab.see("without the group", error_codes(producer.send(used_by(theirs, "alice"), refused)))
        both = committing(readable, {0: version}), committing(hidden, {0: 99})
        lab.see("with one topic of two", producer.send(used_by(ours, "alice"), *both))
        lab.see("pending", (read(ours, readable, stable=True), read(ours, hidden, stable=True)))
        lab.see("committed", (producer.end(commit=True), settled(ours, readable), settled(theirs, readable)))


@scenario("secured")
def a_consumer_heartbeat_needs_the_group_and_sight_of_its_topics(lab: Lab) -> None:
    group, visible, hidden = Group(lab), assignable(lab, "visible"), assignable(lab, "hidden")
    grant(lab.kafka, "alice", READ, GROUP, group.id)
    grant(lab.kafka, "bob", DESCRIBE, GROUP, group.id)
    grant(lab.kafka, "alice", DESCRIBE, TOPIC, visible.name)
    alice, bob = used_by(group, "alice"), used_by(group, "bob")
    refused = {
        "without the group": NewMember(bob, "a", visible),
        "without the group, and invalid": NewMember(bob, "a", hidden, RackId=""),
        "with a hidden topic": NewMember(alice, "a", visible, hidden),
        "with a hidden topic, and invalid": NewMember(alice, "a", hidden, RackId=""),
        "with a hidden topic that does not exist": NewMember(alice, "a", SubscribedTopicNames=[lab.name("missing")]),
    }
    for case, one in refused.items():
        lab.see(case, (one.send(**one.joining), describe(group)["ErrorCode"]))
    [member] = stable_group(alice, visible, 3, "member")
    lab.see("subscribing to it later", member.probe(SubscribedTopicNames=[visible.name, hidden.name]))
    lab.see("committing without the right to read", member.commit(visible, {0: 1}))
    lab.see("bob in its name", NewMember(bob, "bob").send(MemberId=member.id, MemberEpoch=-1))
    lab.see("described by alice", outline(alice))
    lab.see("described by bob, who cannot see the topic", describe(bob, IncludeAuthorizedOperations=True))
    member.beat(SubscribedTopicNames=[])
    settle(0, member)
    lab.see("and once nobody has it", outline(bob))


@scenario("secured")
def a_regex_matches_only_topics_that_the_user_may_see(lab: Lab) -> None:
    group, prefix = Group(lab), lab.name("prefix")
    visible, _ = (assignable(lab, alias, size, f"{prefix}-{alias}") for alias, size in (("visible", 2), ("hidden", 3)))
    grant(lab.kafka, "alice", READ, GROUP, group.id)
    grant(lab.kafka, "alice", DESCRIBE, TOPIC, visible.name)
    member = NewMember(used_by(group, "alice"), "alice", SubscribedTopicRegex=f"{prefix}-.*").join()
    lab.see("assigned", (settle(2, member), list(member.owned)))
    lab.see(
        "to an administrator", settle(5, NewMember(Group(lab), "admin", SubscribedTopicRegex=f"{prefix}-.*").join())
    )


@scenario("secured")
def authorized_operations_of_a_consumer_group_are_those_of_the_user_who_asks(lab: Lab) -> None:
    group, topic = Group(lab), assignable(lab)
    for user, operation in (("alice", READ), ("bob", DELETE)):
        grant(lab.kafka, user, operation, GROUP, group.id)
        grant(lab.kafka, user, DESCRIBE, TOPIC, topic.name)
    stable_group(group, topic, 3, "member")
    for user in ("admin", "alice", "bob"):
        replies = [describe(used_by(group, user), IncludeAuthorizedOperations=asked) for asked in (True, False)]
        lab.see(user, tuple(one["AuthorizedOperations"] for one in replies))


@scenario("secured")
def a_refusal_reveals_nothing_about_a_live_consumer_group(lab: Lab) -> None:
    group, topic = Group(lab), assignable(lab)
    [member] = stable_group(group, topic, 3, "member")
    bob = used_by(group, "bob")
    lab.see("everything", try_everything(bob, topic))
    lab.see("described", (describe(bob), listed(bob.connection, [group]), member.probe()))
