"""OffsetCommit and OffsetFetch."""

from harness.groups import Group, Member, committing, delete_topic, fetching, missing_topic
from harness.lab import Lab
from harness.scenario import scenario
from harness.waiting import until
from harness.wire import versions

DAY_MS = 86_400_000


@scenario()
def an_uncommitted_partition_has_no_offset(lab: Lab) -> None:
    missing, group, topic = Group(lab, "missing"), Group(lab), lab.topic()
    group.commit(committing(topic, {2: 5}))
    for version in versions("OffsetFetch"):
        lab.see(f"v{version} missing group", missing.fetch([fetching(topic, [0])], version))
        lab.see(f"v{version} existing group", group.fetch([fetching(topic, [0])], version))


@scenario()
def every_commit_version_stores_an_offset(lab: Lab) -> None:
    group, topic = Group(lab), lab.topic()
    for version in versions("OffsetCommit"):
        wanted = committing(topic, {0: version, 1: 100 + version}, f"from v{version}")
        lab.see(f"v{version}", group.commit(wanted, version=version, RetentionTimeMs=DAY_MS))
        lab.see(f"after v{version}", group.fetch([fetching(topic)]))


@scenario()
def every_fetch_version_reads_an_offset(lab: Lab) -> None:
    group, one, two = Group(lab), lab.topic("one"), lab.topic("two")
    group.commit(committing(one, {0: 10, 2: 12}, "first"), committing(two, {1: 21}, "second"))
    for version in versions("OffsetFetch"):
        lab.see(f"v{version}", group.fetch([fetching(one), fetching(two, [1])], version))


@scenario()
def null_topics_fetch_everything_and_empty_topics_fetch_nothing(lab: Lab) -> None:
    missing, group, one, two = Group(lab, "missing"), Group(lab), lab.topic("one"), lab.topic("two")
    group.commit(committing(one, {0: 10, 2: 12}), committing(two, {1: 21}))
    for version in versions("OffsetFetch")[1:]:
        lab.see(f"v{version} null", group.fetch(None, version))
        lab.see(f"v{version} empty", group.fetch([], version))
        lab.see(f"v{version} null, missing group", missing.fetch(None, version))


@scenario()
def a_commit_replaces_the_offset_epoch_and_metadata_together(lab: Lab) -> None:
    group, topic = Group(lab), lab.topic()
    group.commit(committing(topic, {0: 50, 1: 50}, "first", epoch=3))
    lab.see("backwards", group.commit(committing(topic, {0: 20})))
    lab.see("a version without epochs", group.commit(committing(topic, {1: 60}, "second"), version=5))
    lab.see("fetched", group.fetch([fetching(topic)]))


@scenario()
def metadata_may_be_null_empty_or_any_text(lab: Lab) -> None:
    group, topic = Group(lab), lab.topic(partitions=4)
    for index, metadata in enumerate((None, "", "żółć 栞 🔖", "a\0b\n")):
        lab.see(f"commit {index}", group.commit(committing(topic, {index: 1}, metadata)))
    for version in (1, 5, 9):
        lab.see(f"v{version}", group.fetch([fetching(topic, range(4))], version))


@scenario()
def oversized_metadata_fails_only_its_own_partition(lab: Lab) -> None:
    group, topic = Group(lab), lab.topic()
    group.commit(committing(topic, {0: 1, 1: 1}))
    wanted = committing(topic, {0: 2, 1: 2}, lab.alias("x" * 4096, "4096 characters"))
    wanted["Partitions"][1]["CommittedMetadata"] = "x" * 4097
    lab.see("committed", group.commit(wanted))
    lab.see("fetched", group.fetch([fetching(topic)]))


@scenario()
def unknown_topics_and_partitions_fail_beside_valid_ones(lab: Lab) -> None:
    group, topic, missing = Group(lab), lab.topic(), missing_topic(lab)
    for version in (5, 9, 10):
        wanted = committing(topic, {0: version, 3: 1, -1: 1}), committing(missing, {0: 1, 1: 1})
        lab.see(f"v{version}", group.commit(*wanted, version=version))
        lab.see(f"after v{version}", group.offsets())


@scenario()
def fetching_an_unknown_topic_is_an_error_only_by_id(lab: Lab) -> None:
    group, topic, missing = Group(lab), lab.topic(), missing_topic(lab)
    group.commit(committing(topic, {0: 5}))
    for version in (1, 7, 9, 10):
        lab.see(f"v{version}", group.fetch([fetching(topic, [0, 99]), fetching(missing, [0])], version))


@scenario()
def one_fetch_reads_several_groups(lab: Lab) -> None:
    topic, (one, two, three, missing) = lab.topic(), (Group(lab, name) for name in ("one", "two", "three", "missing"))
    for offset, group in enumerate((one, two, three), 1):
        group.commit(committing(topic, {0: offset, 2: 10 * offset}))
    wanted = {one: [fetching(topic)], two: None, three: [], missing: [fetching(topic, [0])]}
    groups = [{"GroupId": group.id, "Topics": topics} for group, topics in wanted.items()]
    for version in (8, 9, 10):
        lab.see(f"v{version}", one.call("OffsetFetch", version, Groups=groups, RequireStable=version == 9))


@scenario()
def the_empty_group_id_can_hold_offsets(lab: Lab) -> None:
    group, topic = Group(lab, group_id=""), lab.topic()
    lab.see("committed", group.commit(committing(topic, {0: 5})))
    for version in (1, 7, 9):
        lab.see(f"v{version}", group.fetch([fetching(topic)], version))


@scenario()
def negative_and_huge_offsets_are_stored_as_given(lab: Lab) -> None:
    group, topic = Group(lab), lab.topic(partitions=5)
    lab.see("committed", group.commit(committing(topic, dict(enumerate((-1, -2, 0, 2**63 - 1, -(2**63)))), "kept")))
    lab.see("fetched", group.fetch())


@scenario()
def a_commit_with_a_generation_needs_an_existing_group(lab: Lab) -> None:
    group, topic = Group(lab), lab.topic()
    for version in (5, 8, 9, 10):
        fields = {"GenerationIdOrMemberEpoch": 1, "MemberId": "stranger"}
        lab.see(f"v{version}", group.commit(committing(topic, {0: 5}), version=version, **fields))
    lab.see("offsets", group.offsets())
    lab.see("described", group.describe())


@scenario()
def a_stable_group_takes_commits_only_from_its_current_members(lab: Lab) -> None:
    group, topic = Group(lab), lab.topic()
    a, b = Member(group, "a"), Member(group, "b")
    group.form(a, b)
    lab.see("leader", a.commit(committing(topic, {0: 1})))
    lab.see("follower", b.commit(committing(topic, {1: 1})))
    refused = committing(topic, {0: 99})
    for generation in (-1, 1, 3):
        lab.see(f"generation {generation}", a.commit(refused, GenerationIdOrMemberEpoch=generation))
    lab.see("unknown member", a.commit(refused, MemberId="stranger"))
    lab.see("no member", a.commit(refused, MemberId=""))
    lab.see("manual assigner", group.commit(refused))
    lab.see("offsets", group.offsets())


@scenario()
def commits_pass_while_a_rebalance_prepares_but_not_while_it_completes(lab: Lab) -> None:
    group, topic = Group(lab), lab.topic()
    a, b = Member(group, "a"), Member(group, "b")
    group.form(a)
    b.enter()
    group.reach("PreparingRebalance", 2)
    lab.see("preparing", a.commit(committing(topic, {0: 1})))
    lab.see("preparing, manual assigner", group.commit(committing(topic, {0: 2})))
    a.join()
    b.reply()
    lab.see("completing", a.commit(committing(topic, {0: 3})))
    lab.see("completing, old generation", a.commit(committing(topic, {0: 4}), GenerationIdOrMemberEpoch=1))
    lab.see("offsets", group.offsets())
    group.assign(a, b)
    lab.see("stable", a.commit(committing(topic, {0: 5})))


@scenario()
def a_topic_recreated_directly_on_the_cluster_inherits_no_offsets(lab: Lab) -> None:
    group, old, other = Group(lab), lab.topic("old"), lab.topic("other")
    group.commit(committing(old, {0: 5, 1: 5}), committing(other, {0: 9}))
    lab.see("before", group.offsets())
    delete_topic(lab, old)
    new = lab.topic("new", name=old.name)
    until(lambda: group.knows(new), "the new topic")
    until(lambda: group.offsets([fetching(new)]) == {new.name: {0: -1, 1: -1}}, "the old offsets to go")
    until(lambda: new.name not in group.offsets(), "the old offsets to be unlisted")
    lab.see("by id", group.fetch([fetching(new)], 10))
    lab.see("committed", group.commit(committing(new, {0: 2}), version=10))
    lab.see("after", group.fetch(None, 10))


@scenario()
def deleting_a_topic_deletes_its_offsets(lab: Lab) -> None:
    group, doomed, other = Group(lab), lab.topic("doomed"), lab.topic("other")
    group.commit(committing(doomed, {0: 5}), committing(other, {0: 9}))
    delete_topic(lab, doomed, through=lab.connect())
    until(lambda: doomed.name not in group.offsets(), "the offsets to go")
    lab.see("all", group.offsets())
    lab.see("named", group.fetch([fetching(doomed, [0])]))
    lab.see("committed", group.commit(committing(doomed, {0: 6})))
