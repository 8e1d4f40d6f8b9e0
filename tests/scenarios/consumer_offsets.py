"""Offsets of groups of the consumer protocol, and what the other group APIs make of such groups."""

from harness.consumer_groups import (
    RESTARTING,
    NewMember,
    assignable,
    describe,
    indexes,
    kind_of,
    outline,
    settle,
    stable_group,
)
from harness.groups import Group, Member, committing, error_codes, fetching, listed, missing_topic
from harness.lab import Lab, Topic
from harness.producers import V1, V2, Producer, read, settled
from harness.scenario import scenario
from harness.wire import Message, versions

WITH_MEMBERS = (3, V1, V2, 6)  # The versions of TxnOffsetCommit that name a member.


def identities(member: NewMember) -> dict[str, Message]:
    """Ways for a commit to name the member, or fail to."""
    epoch, own = "GenerationIdOrMemberEpoch", member.identity
    return {
        "the current epoch": own,
        "the next epoch": own | {epoch: member.epoch + 1},
        "epoch 0": own | {epoch: 0},
        "epoch -1": own | {epoch: -1},
        "an unknown member": own | {"MemberId": "nobody"},
        "an unknown member at -1": {"MemberId": "nobody", epoch: -1},
        "an epoch alone": own | {"MemberId": ""},
        "no member": {"MemberId": "", epoch: -1},
        "an instance alone": {"MemberId": "", epoch: -1, "GroupInstanceId": "host"},
        "an unknown instance": own | {"GroupInstanceId": "nowhere"},
    }


def after_a_rebalance(group: Group, topic: Topic) -> tuple[NewMember, NewMember, Message, int, int]:
    """Two members, the first one's identity before the second joined, and the partitions that it kept and lost."""
    [a] = stable_group(group, topic, 2, "a")
    older, b = a.identity, NewMember(group, "b", topic).join()
    settle(2, a, b)
    return a, b, older, *indexes(a.owned, topic), *indexes(b.owned, topic)


@scenario()
def commits_check_the_member_and_its_epoch_at_every_version(lab: Lab) -> None:
    group, topic = Group(lab), assignable(lab)
    [a] = stable_group(group, topic, 3, "a")
    for when in ("live", "emptied"):
        for number, (case, who) in enumerate(identities(a).items()):
            commits = (a.commit(topic, {0: 100 * number + one}, one, **who) for one in versions("OffsetCommit"))
            lab.see(f"{when}, {case}", (tuple(commits), group.offsets()))
        a.leave()
    lab.see("afterwards", kind_of(group))


@scenario()
def fetches_check_the_member_and_its_epoch(lab: Lab) -> None:
    group, topic = Group(lab), assignable(lab, partitions=2)
    a, b, older, *_ = after_a_rebalance(group, topic)
    a.commit(topic, {0: 10})
    cases = identities(a) | {"an older epoch": older}
    askers = {case: (who["MemberId"], who["GenerationIdOrMemberEpoch"]) for case, who in cases.items()}
    askers |= {"null": (None, -1), "null with an epoch": (None, a.epoch), "null at -2": (None, -2)}
    for when in ("live", "emptied"):
        for case, (member, epoch) in askers.items():
            for version, topics in ((9, [fetching(topic, [0])]), (10, None)):
                lab.see(f"{when}, {case}, v{version}", group.fetch(topics, version, MemberId=member, MemberEpoch=epoch))
        for version in range(1, 9):
            lab.see(f"{when}, v{version}", group.fetch([fetching(topic, [0])], version))
        a.leave()
        b.leave()


@scenario()
def an_older_epoch_may_commit_only_partitions_still_owned(lab: Lab) -> None:
    group, topic, other = Group(lab), assignable(lab, partitions=2), assignable(lab, "other")
    a, b, older, kept, lost = after_a_rebalance(group, topic)
    for version in (9, 10):
        lab.see("the partition it kept", a.commit(topic, {kept: 10}, version, **older))
        lab.see("the partition it lost", a.commit(topic, {lost: 20}, version, **older))
        lab.see("both at once", a.commit(topic, {kept: 30, lost: 30}, version, **older))
        lab.see("another topic", a.commit(other, {0: 35}, version, **older))
        lab.see("before it was assigned", b.commit(topic, {lost: 40}, version, **older | {"MemberId": b.id}))
    offsets = read(group, topic, stable=False)
    lab.see("offsets", (offsets[kept], offsets[lost]))
    lab.see("no partitions", group.commit(**older))
    beside = committing(topic, {kept: 11, 7: 1}), committing(missing_topic(lab), {0: 1})
    lab.see("beside partitions that do not exist", error_codes(group.commit(*beside, **older)))
    lab.see("too much metadata", error_codes(group.commit(committing(topic, {lost: 1}, "m" * 5000), **older)))
    lab.see("the current epoch commits anything", (a.commit(topic, {lost: 50}), a.commit(other, {0: 50})))

    b.leave()
    middle = a.identity
    settle(2, a)
    lab.see("regained", (a.commit(topic, {lost: 60}, **older), a.commit(topic, {lost: 60}, **middle)))
    lab.see("kept all along", a.commit(topic, {kept: 60}, **older))


@scenario()
def a_partition_may_be_committed_until_it_is_released(lab: Lab) -> None:
    group, topic, extra = Group(lab), assignable(lab, partitions=2), assignable(lab, "extra", 1)
    [a] = stable_group(group, topic, 2, "a")
    older, bystander = a.identity, NewMember(group, "bystander", extra).join()
    settle(3, a, bystander)
    NewMember(group, "b", topic).join()
    a.await_revocation()
    [going] = indexes(a.owned - a.assigned, topic)
    revoking = a.identity
    lab.see("while revoking", (a.commit(topic, {going: 1}), a.commit(topic, {going: 2}, **older)))
    a.beat()
    lab.see("released", (a.commit(topic, {going: 3}, **revoking), a.commit(topic, {going: 4}, **older)))
    lab.see("stored", read(group, topic, stable=False)[going])


@scenario()
def commits_across_the_restart_of_a_static_member(lab: Lab) -> None:
    group, topic = Group(lab), assignable(lab)
    old, new = (NewMember(group, alias, topic, InstanceId="host") for alias in ("old", "new"))
    settle(3, old.join())
    old.leave(RESTARTING)
    lab.see("away", tuple(old.commit(topic, {0: 1}, GenerationIdOrMemberEpoch=one) for one in (old.epoch, 0, -1, -2)))
    lab.see("a fetch", group.fetch(MemberId=old.id, MemberEpoch=old.epoch))
    new.join()
    lab.see("replaced", (old.commit(topic, {0: 2}), old.commit(topic, {0: 2}, GroupInstanceId="host")))
    lab.see("back", tuple(new.commit(topic, {1: 3}, GenerationIdOrMemberEpoch=one) for one in (new.epoch, 1, 0, -1)))
    lab.see("offsets", group.offsets())


@scenario()
def transactional_commits_check_the_member_and_its_epoch(lab: Lab) -> None:
    topic = assignable(lab)
    for version in (0, *WITH_MEMBERS):
        group, producer = Group(lab), Producer(lab, version)
        [a] = stable_group(group, topic, 3, "a")
        for when in ("live", "emptied"):
            for offset, (case, who) in enumerate(identities(a).items()):
                lab.see(f"v{version}, {when}, {case}", producer.stage(group, topic, {0: offset}, **who))
            lab.see("pending", read(group, topic, stable=True))
            lab.see("committed", (producer.end(commit=True), settled(group, topic)))
            a.leave()


@scenario()
def a_transaction_with_an_older_epoch_may_commit_only_partitions_still_owned(lab: Lab) -> None:
    group, topic = Group(lab), assignable(lab, partitions=2)
    *_, older, kept, lost = after_a_rebalance(group, topic)
    for version in WITH_MEMBERS:
        producer = Producer(lab, version)
        attempts = {kept: version}, {lost: 20}, {kept: 30, lost: 30}
        lab.see(f"v{version}", tuple(producer.stage(group, topic, offsets, **older) for offsets in attempts))
        producer.end(commit=True)
        offsets = settled(group, topic)
        lab.see("offsets", (offsets[kept], offsets[lost]))


@scenario()
def a_pending_offset_outlives_its_member_and_a_change_of_type(lab: Lab) -> None:
    group, topic, producer = Group(lab), assignable(lab), Producer(lab)
    [a] = stable_group(group, topic, 3, "a")
    a.commit(topic, {0: 1})
    lab.see("aborted", (producer.stage(group, topic, {0: 2}, **a.identity), producer.end(commit=False)))
    lab.see("offsets", settled(group, topic))
    producer.stage(group, topic, {0: 3}, **a.identity)
    a.leave()
    group.form(Member(group, "classic"))
    lab.see("pending", (read(group, topic, stable=True), read(group, topic, stable=False)))
    lab.see("committed", (producer.end(commit=True), settled(group, topic)))


@scenario()
def offsets_of_subscribed_topics_cannot_be_deleted(lab: Lab) -> None:
    group, topics = Group(lab), [assignable(lab, alias, 1) for alias in ("named", "matched", "other")]
    a = NewMember(group, "a", topics[0], SubscribedTopicRegex=topics[1].name).join()
    settle(2, a)
    group.commit(*(committing(topic, {0: 1}) for topic in topics), **a.identity)
    everything = {topic: [0] for topic in topics}
    lab.see("live", (group.delete_offsets(everything), group.offsets()))
    a.beat(SubscribedTopicNames=[])
    lab.see("unsubscribed", (group.delete_offsets(everything), group.offsets()))
    a.leave()
    lab.see("emptied", (group.delete_offsets(everything), group.offsets(), kind_of(group)))


@scenario()
def only_an_empty_group_is_deleted(lab: Lab) -> None:
    topic = assignable(lab)
    for version in versions("DeleteGroups"):
        group = Group(lab)
        [a] = stable_group(group, topic, 3, "a")
        a.commit(topic, {0: 1})
        lab.see("live", (group.delete(version), group.offsets()))
        a.leave()
        lab.see("emptied", (group.delete(version), group.offsets(), describe(group), kind_of(group)))
        lab.see("again", (group.delete(version), a.probe(), a.commit(topic, {0: 2})))
        epoch = a.epoch
        lab.see("epochs start anew", (a.try_to_join(), a.epoch == epoch, group.offsets()))


@scenario()
def each_describe_call_knows_only_its_own_type(lab: Lab) -> None:
    topic, (live, emptied, classic, missing) = (
        assignable(lab),
        (Group(lab, one) for one in ("live", "emptied", "old", "no")),
    )
    stable_group(live, topic, 3, "a")
    stable_group(emptied, topic, 3, "b")[0].leave()
    classic.form(Member(classic, "c"))
    for version in versions("DescribeGroups"):
        lab.see(
            f"v{version}", tuple(one.describe(version, IncludeAuthorizedOperations=True) for one in (live, emptied))
        )
    for api in ("ShareGroupDescribe", "StreamsGroupDescribe"):
        lab.see(api, live.call(api, 1, GroupIds=[live.id])["Groups"][0]["ErrorCode"])
    ids = [live.id, emptied.id, classic.id, missing.id, live.id, "", " "]
    for version in (0, 1):
        rows = live.call("ConsumerGroupDescribe", version, GroupIds=ids, IncludeAuthorizedOperations=True)["Groups"]
        keys = "GroupId", "ErrorCode", "GroupState", "AssignorName", "AuthorizedOperations"
        lab.see(f"a batch, v{version}", [tuple(row[key] for key in keys) for row in rows])
        lab.see("no groups", live.call("ConsumerGroupDescribe", version, GroupIds=[]))


@scenario()
def groups_are_listed_by_type_and_state(lab: Lab) -> None:
    topic, names = assignable(lab), ("stable", "reconciling", "assigning", "empty", "classic")
    stable, reconciling, assigning, empty, classic = groups = [Group(lab, name) for name in names]
    stable_group(stable, topic, 3, "a")
    stable_group(reconciling, topic, 3, "a")
    NewMember(reconciling, "b", topic).join()
    stable_group(assigning, topic, 3, "a", "b")[1].leave()
    stable_group(empty, topic, 3, "a")[0].leave()
    classic.form(Member(classic, "a"))
    for version in versions("ListGroups"):
        lab.see(f"v{version}", listed(stable.connection, groups, version))
    for states in (["Stable"], ["reconciling"], ["ASSIGNING", " Empty "], ["PreparingRebalance"], ["Dead"]):
        lab.see(f"states {states}", listed(stable.connection, groups, StatesFilter=states))
    for types in (["consumer"], ["Consumer"], ["classic"], ["CLASSIC", "consumer"], ["share"], ["nonsense"]):
        lab.see(f"types {types}", listed(stable.connection, groups, TypesFilter=types))
    lab.see("both", listed(stable.connection, groups, TypesFilter=["consumer"], StatesFilter=["stable"]))


@scenario()
def classic_requests_do_not_work_for_new_members(lab: Lab) -> None:
    group, topic = Group(lab), assignable(lab)
    a = NewMember(group, "a", topic, InstanceId="host").join()
    settle(3, a)
    for when in ("live", "emptied"):
        for member, instance in ((a.id, None), (a.id, "host"), ("nobody", None), ("nobody", "host"), (a.id, "nowhere")):
            posing = Member(group, "posing", instance, id=member, generation=a.epoch)
            lab.see(when, (member, instance, posing.heartbeat(), posing.sync(), posing.sync(version=0)))
        lab.see("leaving", tuple(Member(group, "b", id="nobody").leave(version) for version in (0, 3, 5)))
        a.leave()


@scenario()
def leave_group_removes_new_members(lab: Lab) -> None:
    group, topic = Group(lab), assignable(lab, partitions=4)
    a, b, c = stable_group(group, topic, 4, "a", "b", "c")
    static = NewMember(group, "static", topic, InstanceId="host").join()
    settle(4, a, b, c, static)

    def remove(*members: tuple[str, str | None]) -> Message:
        named = [{"MemberId": member, "GroupInstanceId": instance} for member, instance in members]
        return group.call("LeaveGroup", 5, GroupId=group.id, Members=named)

    lab.see("refused", (remove(("nobody", None), ("", "nowhere"), (a.id, "host"), ("", None)), remove(), a.probe()))
    lab.see("removed", (remove(("", "host"), (b.id, None), (b.id, None)), static.probe(), b.probe()))
    lab.see("v0", (group.call("LeaveGroup", 0, GroupId=group.id, MemberId=c.id), c.probe()))
    lab.see("taken over", (settle(4, a), outline(group)))


@scenario()
def share_and_streams_members_cannot_join_a_live_group(lab: Lab) -> None:
    group, topic = Group(lab), assignable(lab)
    [a] = stable_group(group, topic, 3, "a")
    topology = {"Subtopologies": [{"SubtopologyId": "0", "SourceTopics": [topic.name]}]}
    tasks: Message = {"ActiveTasks": [], "StandbyTasks": [], "WarmupTasks": []}
    joins: dict[str, Message] = {
        "ShareGroupHeartbeat": {"SubscribedTopicNames": [topic.name]},
        "StreamsGroupHeartbeat": {"Topology": topology, "ProcessId": "b", "RebalanceTimeoutMs": 60_000} | tasks,
    }
    for api, joining in joins.items():
        for epoch, fields in ((0, joining), (3, {}), (-1, {})):
            lab.see(
                f"{api} at {epoch}", group.call(api, 1, GroupId=group.id, MemberId="b", MemberEpoch=epoch, **fields)
            )
    lab.see("untouched", (a.probe(), kind_of(group)))
    a.leave()
    share = {"GroupId": group.id, "MemberId": "b"} | joins["ShareGroupHeartbeat"]
    lab.see("a share member, once it is empty", (group.call("ShareGroupHeartbeat", 1, **share), kind_of(group)))
