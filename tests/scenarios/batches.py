"""Offset and admin requests that repeat themselves, ask for nothing, or name things oddly."""

import time

from harness.groups import SHORT_MS, Group, Member, committing, fetching, listed, missing_topic
from harness.lab import Lab, Topic
from harness.scenario import scenario
from harness.waiting import until
from harness.wire import framed


@scenario()
def of_a_partition_committed_twice_in_one_request_the_last_wins(lab: Lab) -> None:
    group, topic = Group(lab), lab.topic()
    for version in (2, 9, 10):
        twice = committing(topic, {0: 9})
        twice["Partitions"] += committing(topic, {0: version})["Partitions"]
        lab.see(f"v{version} partition", (group.commit(twice, version=version), group.offsets()))
        both = committing(topic, {1: 9, 2: 9}), committing(topic, {1: version})
        lab.see(f"v{version} topic", (group.commit(*both, version=version), group.offsets()))


@scenario()
def a_topic_committed_twice_is_answered_once_if_any_partition_is_unknown(lab: Lab) -> None:
    group, topic, missing = Group(lab), lab.topic(), missing_topic(lab)
    for version in (9, 10):
        wanted = committing(topic, {0: 1}), committing(topic, {1: 1, 7: 1}), *[committing(missing, {0: 1})] * 2
        lab.see(f"v{version}", group.commit(*wanted, version=version))


@scenario()
def a_commit_that_stores_nothing_creates_no_group(lab: Lab) -> None:
    topic = lab.topic()
    requests = {
        "no topics": [],
        "no partitions": [committing(topic, {})],
        "unknown topic": [committing(missing_topic(lab), {0: 1})],
        "unknown topic, no partitions": [committing(missing_topic(lab), {})],
        "unknown partition": [committing(topic, {9: 1})],
    }
    for label, topics in requests.items():
        group = Group(lab)
        lab.see(label, (group.commit(*topics), group.commit(*topics, version=10), group.describe(6)))


@scenario()
def an_unknown_partition_outranks_the_groups_refusal_which_outranks_oversized_metadata(lab: Lab) -> None:
    group, topic = Group(lab), lab.topic()
    group.form(a := Member(group, "a"))
    wanted = committing(topic, {0: 1, 9: 1}, "m" * 5000), committing(missing_topic(lab), {0: 1})
    for version in (8, 10):
        lab.see(f"v{version}", a.commit(*wanted, version=version, GenerationIdOrMemberEpoch=7))


@scenario()
def invalid_topic_names_and_the_zero_id_are_merely_unknown(lab: Lab) -> None:
    group = Group(lab)
    group.commit(committing(lab.topic(), {0: 1}))
    for name in ("", ".", "no spaces", "x" * 300):
        topic = Topic(lab.alias(name, f"{len(name)} characters"), bytes(16))
        lab.see(f"{name[:9]!r}", (group.commit(committing(topic, {0: 1})), group.fetch([fetching(topic)])))
    lab.see("zero id", (group.commit(committing(topic, {0: 1}), version=10), group.fetch([fetching(topic)], 10)))


@scenario()
def a_topic_or_partition_can_be_committed_as_soon_as_it_exists(lab: Lab) -> None:
    group, name = Group(lab), lab.name("topic")
    lab.see("no topic", group.commit(committing(Topic(name, bytes(16)), {0: 1})))
    topic = lab.topic(name=name, partitions=1)
    lab.see("one partition", group.commit(committing(topic, {0: 1, 1: 1})))
    with lab.kafka.connect() as direct:
        direct.call("CreatePartitions", 3, Topics=[{"Name": name, "Count": 2, "Assignments": None}], TimeoutMs=10_000)
        wanted = [{"Name": name}]
        until(lambda: len(direct.call("Metadata", 9, Topics=wanted)["Topics"][0]["Partitions"]) == 2, "the partition")
    lab.see("two partitions", group.commit(committing(topic, {0: 2, 1: 2})))


@scenario()
def a_commit_does_not_create_its_topic(lab: Lab) -> None:
    group, missing = Group(lab), missing_topic(lab)
    lab.see("asked", (group.commit(committing(missing, {0: 1})), group.fetch([fetching(missing)])))
    wanted = {"Topics": [{"Name": missing.name}], "AllowAutoTopicCreation": False}
    lab.see("metadata", lab.connect().call("Metadata", 9, **wanted)["Topics"])


@scenario()
def a_negative_generation_commits_to_a_group_without_members_whoever_sends_it(lab: Lab) -> None:
    missing, emptied, topic = Group(lab, "missing"), Group(lab, "emptied"), lab.topic()
    emptied.form(a := Member(emptied, "a"))
    a.leave()
    for label, group in (("missing", missing), ("emptied", emptied)):
        for generation in (-2, -1, 0, 2):
            for member, instance in (("", None), ("stranger", None), ("", "host")):
                who = {"GenerationIdOrMemberEpoch": generation, "MemberId": member, "GroupInstanceId": instance}
                lab.see(f"{label} {generation} {member} {instance}", group.commit(committing(topic, {0: 1}), **who))
        lab.see(f"{label} described", group.describe())


@scenario()
def a_pending_member_cannot_commit_and_does_not_stop_a_manual_assigner(lab: Lab) -> None:
    group, topic = Group(lab), lab.topic()
    (a := Member(group, "a")).join()
    lab.see("pending", a.commit(committing(topic, {0: 1}), GenerationIdOrMemberEpoch=0))
    lab.see("manual assigner", group.commit(committing(topic, {0: 2})))


@scenario()
def a_manual_assigners_offsets_survive_members_coming_and_going(lab: Lab) -> None:
    group, topic = Group(lab), lab.topic()
    group.commit(committing(topic, {0: 5}))
    lab.see("before", (group.describe(), listed(group.connection, [group])))
    lab.see("joined", group.form(a := Member(group, "a")))
    a.leave()
    lab.see("after", (group.describe(), listed(group.connection, [group]), group.offsets()))


@scenario()
def commits_keep_a_member_alive(lab: Lab) -> None:
    group, topic = Group(lab), lab.topic()
    group.form(a := Member(group, "a", session_ms=SHORT_MS))
    for _ in range(12):
        lab.see("committed", a.commit(committing(topic, {0: 1})))
        time.sleep(0.25)


@scenario()
def leader_epochs_are_stored_as_given(lab: Lab) -> None:
    group, topic = Group(lab), lab.topic(partitions=4)
    for index, epoch in enumerate((-2, -1, 0, 2**31 - 1)):
        group.commit(committing(topic, {index: 1}, epoch=epoch))
    lab.see("fetched", group.fetch())


@scenario()
def a_fetch_repeats_what_it_is_asked_twice(lab: Lab) -> None:
    group, topic = Group(lab), lab.topic()
    group.commit(committing(topic, {0: 5}))
    for version in (1, 7, 9, 10):
        lab.see(f"v{version} partition", group.fetch([fetching(topic, [0, 0, -1])], version))
        lab.see(f"v{version} topic", group.fetch([fetching(topic, [0]), fetching(topic, [0, 1])], version))
        lab.see(f"v{version} no partitions", group.fetch([fetching(topic, [])], version))
    for version in (8, 10):
        twice = [{"GroupId": group.id, "Topics": topics} for topics in (None, [fetching(topic, [1])])]
        lab.see(f"v{version} group", group.call("OffsetFetch", version, Groups=twice))
        lab.see(f"v{version} no groups", group.call("OffsetFetch", version, Groups=[]))


@scenario()
def a_classic_group_ignores_the_member_named_in_a_fetch(lab: Lab) -> None:
    group, missing, topic = Group(lab), Group(lab, "missing"), lab.topic()
    group.form(a := Member(group, "a"))
    a.commit(committing(topic, {0: 5}))
    for member, epoch in ((a.id, 1), (a.id, 7), ("stranger", 1), ("", -1), (None, 3)):
        replies = (one.fetch([fetching(topic)], MemberId=member, MemberEpoch=epoch) for one in (group, missing))
        lab.see(f"epoch {epoch}", tuple(replies))


@scenario()
def fetching_creates_no_group(lab: Lab) -> None:
    group = Group(lab)
    group.fetch()
    group.fetch([fetching(lab.topic())])
    lab.see("described", (group.describe(6), listed(group.connection, [group])))


@scenario()
def a_group_id_may_be_any_text(lab: Lab) -> None:
    topic = lab.topic()
    for number, prefix in enumerate(("grüße-日本🔖", "../a/b", " ", "a\tb\n", "x" * 30_000)):
        group = Group(lab, group_id=lab.alias(prefix + lab.name("group"), f"group{number}"))
        group.form(a := Member(group, "a"))
        lab.see(f"{number}", (a.commit(committing(topic, {0: number})), group.fetch(), group.describe()))


@scenario()
def a_describe_may_name_no_group_or_one_twice(lab: Lab) -> None:
    group, missing = Group(lab), Group(lab, "missing")
    group.form(Member(group, "a"))
    for version in (0, 6):
        lab.see(f"v{version} none", group.call("DescribeGroups", version, Groups=[]))
        lab.see(f"v{version} twice", group.call("DescribeGroups", version, Groups=[group.id, missing.id] * 2))
        asked = {"Groups": [missing.id], "IncludeAuthorizedOperations": True}
        lab.see(f"v{version} missing, with operations", group.call("DescribeGroups", version, **asked))


@scenario()
def the_empty_group_id_can_be_described_and_listed(lab: Lab) -> None:
    group = Group(lab, group_id="")
    group.commit(committing(lab.topic(), {0: 1}))
    for version in (0, 5, 6):
        lab.see(f"v{version}", group.describe(version))
    lab.see("listed", listed(group.connection, [group]))


@scenario()
def list_filters_ignore_case_and_unknown_words(lab: Lab) -> None:
    stable, empty = groups = Group(lab, "stable"), Group(lab, "empty")
    stable.form(Member(stable, "a"))
    empty.commit(committing(lab.topic(), {0: 1}))
    for states in (
        ["stable"],
        ["EMPTY"],
        [" Stable "],
        ["Stable", "Stable"],
        ["nonsense"],
        ["nonsense", "Empty"],
        [""],
    ):
        lab.see(f"states {states}", listed(stable.connection, groups, StatesFilter=states))
    for types in (["Classic"], ["CLASSIC"], [" classic"], ["nonsense"], ["nonsense", "classic"], [""]):
        lab.see(f"types {types}", listed(stable.connection, groups, TypesFilter=types))


@scenario()
def unknown_tagged_fields_are_skipped(lab: Lab) -> None:
    group, topic = Group(lab), lab.topic()
    frame = group.connection.frame("OffsetCommit", 9, GroupId=group.id, Topics=[committing(topic, {0: 5})])
    group.connection.socket.sendall(framed(frame[4:-1] + b"\x01\x63\x03new"))
    lab.see("committed", (group.connection.receive(), group.offsets()))
