"""Groups change between the classic and the consumer protocol, when empty and with running members."""

from harness.consumer_groups import (
    RESTARTING,
    ClassicConsumer,
    NewMember,
    assignable,
    describe,
    indexes,
    kind_of,
    member_ids,
    outline,
    settle,
    stable_group,
)
from harness.groups import SHORT_MS, Group, Member, committing, error_codes
from harness.lab import Lab, Topic
from harness.producers import V1, Producer, as_member, settled
from harness.scenario import scenario
from harness.waiting import until
from harness.wire import Message, versions


def mixed(lab: Lab, topic: Topic, **options: object) -> tuple[Group, ClassicConsumer, NewMember]:
    """A classic member that joined a new one. They share the topic's four partitions."""
    group = Group(lab)
    [new] = stable_group(group, topic, 4, "new")
    old = ClassicConsumer(group, "old", topics=(topic,), **options).rejoin()
    settle(4, new, old)
    return group, old, new


def plain(joined: Message) -> Message:
    """The reply to a JoinGroup, without the generation's number or the bytes that repeat it."""
    members = [one | {"Metadata": bool(one["Metadata"])} for one in joined["Members"]]
    return joined | {"GenerationId": min(joined["GenerationId"], 1), "Members": members}


def classic_outline(group: Group) -> Message:
    described = group.describe()
    sizes = [
        one | {key: bool(one[key]) for key in ("MemberMetadata", "MemberAssignment")} for one in described["Members"]
    ]
    return described | {"Members": sizes}


@scenario()
def an_empty_group_changes_type_both_ways_with_its_offsets(lab: Lab) -> None:
    topic = assignable(lab)
    for protocol_type in ("consumer", "connect"):
        group = Group(lab)
        group.commit(committing(topic, {0: 1}))
        for offset in (2, 3):
            [new] = stable_group(group, topic, 3, "new")
            lab.see("new", (kind_of(group), new.commit(topic, {1: offset}), group.offsets()))
            new.leave()
            old = Member(group, "old", protocol_type=protocol_type)
            lab.see("classic", (group.form(old), kind_of(group), describe(group), group.offsets()))
            old.leave()
            lab.see("only a join changes it", (new.probe(), new.leave(), kind_of(group)))


@scenario()
def what_a_refused_join_does_to_an_empty_group(lab: Lab) -> None:
    topic = assignable(lab)
    joins: dict[str, Message] = {
        "asking for an id": {},
        "an unknown id": {"MemberId": "nobody"},
        "no protocols": {"Protocols": []},
        "a short session": {"SessionTimeoutMs": 1},
    }
    for case, fields in joins.items():
        group = Group(lab)
        [new] = stable_group(group, topic, 3, "new")
        new.commit(topic, {0: 1})
        new.leave()
        lab.see(case, Member(group, "old").join(**fields))
        # After an unknown id Kafka hides the group, from its partition's next write until the group's own.
        if "MemberId" in fields:
            group.commit(committing(topic, {1: 2}))
        else:
            lab.see(f"{case}: the group", kind_of(group))
        lab.see(f"{case}: the offsets", group.offsets())
    group = Group(lab)
    group.commit(committing(topic, {0: 1}))
    lab.see("an invalid regex", (NewMember(group, "new", SubscribedTopicRegex="(").try_to_join(), kind_of(group)))


@scenario()
def a_live_classic_group_is_upgraded_by_a_new_member(lab: Lab) -> None:
    topic = assignable(lab, partitions=6)
    for cooperative in (False, True):
        group = Group(lab)
        a, b = (ClassicConsumer(group, name, topics=(topic,), cooperative=cooperative, rack="east") for name in "ab")
        a.lead(6, b).commit(committing(topic, {0: 10}))
        new, before = NewMember(group, "new", topic), (a.owned, b.owned)
        lab.see("only a join upgrades", (new.send(MemberEpoch=a.generation), new.leave(), kind_of(group)))
        new.join()
        lab.see("upgraded", (len(new.assigned), new.epoch > a.generation, outline(group), group.describe()))
        lab.see("before it rejoins", (a.commit(committing(topic, {2: 20}), version=8), a.heartbeat(), a.sync()))
        lab.see("shared", (settle(6, a, b, new), a.owned < before[0], b.owned < before[1]))
        lab.see("described", (outline(group), outline(group, 0), kind_of(group), a.generation == new.epoch))
        lab.see("they leave", (a.leave(), b.leave(0), a.heartbeat(), settle(6, new), group.offsets()))


@scenario()
def an_upgrade_understands_each_version_of_a_subscription(lab: Lab) -> None:
    topic = assignable(lab, partitions=4)
    for embedded in range(4):
        group = Group(lab)
        old = ClassicConsumer(group, "old", topics=(topic,), embedded=embedded, rack="east").lead(4)
        lab.see(f"v{embedded}", (settle(4, old, NewMember(group, "new", topic).join()), outline(group)))
        lab.see("the assignment's version", old.sync()["Assignment"][:2])


@scenario()
def an_upgrade_answers_the_joins_that_wait(lab: Lab) -> None:
    group, topic = Group(lab), assignable(lab, partitions=6)
    a, b = ClassicConsumer(group, "a", topics=(topic,)).lead(6), ClassicConsumer(group, "b", topics=(topic,))
    b.enter()
    group.reach("PreparingRebalance", 2)
    new = NewMember(group, "new", topic).join()
    lab.see("answered", (b.reply(), a.heartbeat(), outline(group)))
    lab.see("shared", settle(6, a, b.rejoin(), new))


@scenario()
def an_upgrade_answers_the_syncs_that_wait(lab: Lab) -> None:
    group, topic = Group(lab), assignable(lab, partitions=6)
    a, b = (ClassicConsumer(group, name, topics=(topic,)) for name in "ab")
    group.gather(a, b)
    b.send_sync()
    lab.see("waits", b.waiting())
    new = NewMember(group, "new", topic).join()
    lab.see("answered", (b.reply(), a.sync(), len(new.assigned), outline(group)))
    lab.see("shared", settle(6, a, b, new))


@scenario()
def some_classic_groups_cannot_be_upgraded(lab: Lab) -> None:
    topic = assignable(lab)

    def attempt(case: str, old: Member) -> None:
        new = NewMember(old.group, "new", topic)
        lab.see(case, (new.probe(**new.joining), kind_of(old.group), old.heartbeat()))

    (group := Group(lab)).form(worker := Member(group, "worker", protocol_type="connect"))
    attempt("another protocol type", worker)
    (group := Group(lab)).form(garbled := Member(group, "garbled", topics=(topic,)))
    attempt("a malformed assignment", garbled)
    for user_data in (b"custom", b""):
        attempt(
            f"user data {user_data!r}", ClassicConsumer(Group(lab), "a", topics=(topic,), user_data=user_data).lead(3)
        )
    garbled = Member(Group(lab), "garbled", version=3)
    garbled.join(Protocols=[{"Name": "range", "Metadata": b"\0"}])
    garbled.sync()
    attempt("a malformed subscription", garbled)


@scenario()
def an_upgrade_drops_assigned_topics_that_do_not_exist(lab: Lab) -> None:
    group, topic = Group(lab), assignable(lab, partitions=4)
    old = ClassicConsumer(group, "old", topics=(topic, Topic(lab.name("missing"), b"no such topic id"))).lead(4)
    new = NewMember(group, "new", topic).join()
    lab.see("upgraded", outline(group))
    lab.see("shared", settle(4, old, new))


@scenario()
def a_classic_member_joins_a_live_group_at_every_version(lab: Lab) -> None:
    group, topic = Group(lab), assignable(lab, partitions=4)
    [new] = stable_group(group, topic, 4, "new")
    for version in versions("JoinGroup"):
        old = ClassicConsumer(group, f"v{version}", topics=(topic,), version=version, protocols=("sticky", "range"))
        if version >= 4:
            lab.see("an id first", (old.join(), len(member_ids(group))))
        lab.see(f"v{version}", plain(old.join()))
        lab.see("synced", (old.sync(version=min(version, 5)), old.heartbeat(min(version, 4))))
        lab.see("left", (old.leave(min(version, 5)), settle(4, new)))


@scenario()
def classic_joins_are_checked(lab: Lab) -> None:
    topic = assignable(lab, partitions=4)
    group, old, new = mixed(lab, topic, protocols=("range", "sticky"))
    faults: dict[str, Message] = {
        "another protocol type": {"ProtocolType": "connect"},
        "no protocol type": {"ProtocolType": ""},
        "no protocols": {"Protocols": []},
        "no protocol in common": {"Protocols": [{"Name": "roundrobin", "Metadata": old.metadata("")}]},
        "a malformed subscription": {"Protocols": [{"Name": "range", "Metadata": b"\0\0\0"}]},
        "a short session": {"SessionTimeoutMs": 1},
        "an unknown instance": {"MemberId": "nobody", "GroupInstanceId": "nowhere"},
    }
    for fault, fields in faults.items():
        for version in (3, 9):
            if version >= 5 or "GroupInstanceId" not in fields:
                lab.see(
                    f"{fault}, v{version}", ClassicConsumer(group, "b", topics=(topic,), version=version).join(**fields)
                )
    lab.see("untouched", (new.probe(), old.heartbeat()))
    invented = ClassicConsumer(group, "b", topics=(topic,), protocols=("other", "sticky"), id=lab.name("invented"))
    lab.see("an invented id", plain(invented.join()))


@scenario()
def classic_heartbeats_and_syncs_are_checked(lab: Lab) -> None:
    _, old, _ = mixed(lab, assignable(lab, partitions=4), instance="host")
    faults: dict[str, Message] = {
        "an older generation": {"GenerationId": old.generation - 1},
        "a newer generation": {"GenerationId": old.generation + 1},
        "an unknown member": {"MemberId": "nobody", "GroupInstanceId": None},
        "another's instance": {"MemberId": "nobody"},
        "an unknown instance": {"GroupInstanceId": "nowhere"},
    }
    for fault, fields in faults.items():
        lab.see(fault, (old.heartbeat(**fields), old.sync(**fields)))
    for fields in ({"ProtocolType": "connect"}, {"ProtocolName": "sticky"}, {"ProtocolName": None}):
        lab.see(str(fields), old.sync(**fields))
    lab.see("its own assignments are ignored", old.decode(old.sync(old)["Assignment"]) == old.owned)
    lab.see("another's instance, joining", old.join(MemberId="nobody"))
    generation = old.generation
    lab.see("a needless rejoin", (plain(old.join()), old.generation == generation))


@scenario()
def a_cooperative_member_revokes_in_a_round_of_its_own(lab: Lab) -> None:
    group, topic = Group(lab), assignable(lab, partitions=4)
    old = ClassicConsumer(group, "old", topics=(topic,), cooperative=True).lead(4)
    generation, new = old.generation, NewMember(group, "new", topic).join()
    for round_ in ("told", "revoked"):
        old.join()
        old.take(old.sync())
        lab.see(round_, (len(old.owned), old.generation > generation, old.heartbeat(), new.probe(), outline(group)))


@scenario()
def a_classic_member_is_told_to_rejoin_once_its_partitions_are_free(lab: Lab) -> None:
    group, topic = Group(lab), assignable(lab, partitions=4)
    [new] = stable_group(group, topic, 4, "new")
    old = ClassicConsumer(group, "old", topics=(topic,)).rejoin()
    new.await_revocation()
    lab.see("waiting", (len(old.owned), old.heartbeat(), outline(group)))
    new.beat()
    generation = old.generation
    lab.see("free", (old.heartbeat(), len(old.rejoin().owned), old.generation == generation, old.heartbeat()))


@scenario()
def a_classic_member_changes_its_subscription(lab: Lab) -> None:
    topic, extra = assignable(lab, partitions=4), assignable(lab, "extra", 1)
    group, old, new = mixed(lab, topic)
    old.topics = (extra,)
    lab.see("changed", (tuple(settle(5, old.rejoin(), new)), outline(group)))
    old.commit(committing(extra, {0: 1}))
    lab.see("its offsets are in use", group.delete_offsets({extra: [0]}))


@scenario()
def a_classic_members_commits_check_its_generation(lab: Lab) -> None:
    group, topic, producer = Group(lab), assignable(lab, partitions=2), Producer(lab, V1)
    old = ClassicConsumer(group, "old", topics=(topic,), cooperative=True).lead(2)
    older, new = old.generation, NewMember(group, "new", topic).join()
    settle(2, old, new)
    [kept], [lost] = indexes(old.owned, topic), indexes(new.owned, topic)
    for case, generation in {"current": old.generation, "older": older, "newer": old.generation + 1, "-1": -1}.items():
        who = as_member(old) | {"GenerationIdOrMemberEpoch": generation}
        for name, index in (("kept", kept), ("lost", lost)):
            plainly = (error_codes(old.commit(committing(topic, {index: 1}), version=one, **who)) for one in (2, 8, 9))
            lab.see(f"{case}, {name}", (*plainly, producer.stage(group, topic, {index: 2}, **who)))
        lab.see(f"{case}, fetch", group.fetch(MemberId=old.id, MemberEpoch=generation)["Groups"][0]["ErrorCode"])
    lab.see("committed", (producer.end(commit=True), settled(group, topic)))


@scenario()
def a_classic_member_that_is_silent_expires_by_its_own_session(lab: Lab) -> None:
    group, old, new = mixed(lab, assignable(lab, partitions=4), session_ms=SHORT_MS)
    until(lambda: member_ids(group) == {new.id}, "the session to end", 15)
    lab.see("expired", (old.heartbeat(), settle(4, new)))


@scenario()
def a_classic_member_that_does_not_rejoin_or_sync_in_time_is_removed(lab: Lab) -> None:
    group, topic = Group(lab), assignable(lab, partitions=4)
    stubborn, unsynced = (ClassicConsumer(group, name, topics=(topic,), rebalance_ms=SHORT_MS) for name in "ab")
    stubborn.lead(4)
    new = NewMember(group, "new", topic).join()
    unsynced.enter()
    unsynced.reply()
    until(lambda: {one.heartbeat()["ErrorCode"] for one in (stubborn, unsynced)} == {25}, "both removals", 15)
    lab.see("taken over", (settle(4, new), outline(group)))


@scenario()
def the_group_is_downgraded_when_its_last_new_member_goes(lab: Lab) -> None:
    topic = assignable(lab, partitions=4)
    for how in ("leaves", "is removed"):
        group, old, new = mixed(lab, topic, cooperative=how == "leaves")
        new.commit(topic, {0: 10})
        generation = old.generation
        lab.see(how, new.leave() if how == "leaves" else Member(group, "new", id=new.id).leave())
        lab.see("downgraded", (kind_of(group), describe(group), classic_outline(group), new.probe()))
        lab.see("before it rejoins", (old.heartbeat(), old.commit(committing(topic, {1: 20})), old.sync()))
        lab.see("rejoined", (plain(old.join()), old.generation - generation))
        old.deal(4)
        lab.see("stable", (old.heartbeat(), kind_of(group), group.offsets()))
        lab.see("and upgraded again", settle(4, old, new.join()))


@scenario()
def the_group_is_downgraded_when_its_last_new_member_times_out(lab: Lab) -> None:
    group, topic = Group(lab), assignable(lab, partitions=4)
    new = NewMember(group, "new", topic, RebalanceTimeoutMs=SHORT_MS).join()
    settle(4, new)
    old = ClassicConsumer(group, "old", topics=(topic,)).rejoin()
    new.await_revocation()
    lab.see("removed", until(lambda: new.beat(release=False), "the removal"))
    lab.see("downgraded", (kind_of(group), old.heartbeat(), plain(old.join())))


@scenario()
def no_downgrade_happens_while_a_new_member_remains_or_nobody_does(lab: Lab) -> None:
    topic = assignable(lab, partitions=4)
    group, old, new = mixed(lab, topic)
    away = NewMember(group, "away", topic, InstanceId="host").join()
    away.leave(RESTARTING)
    lab.see("one is only away", (new.leave(), kind_of(group)))
    everyone = [{"MemberId": old.id}, {"GroupInstanceId": "host"}]
    lab.see("all at once", (group.call("LeaveGroup", 5, GroupId=group.id, Members=everyone), kind_of(group)))


@scenario()
def static_members_change_protocol_one_by_one_and_keep_their_partitions(lab: Lab) -> None:
    group, topic = Group(lab), assignable(lab, partitions=4)
    a, b = (ClassicConsumer(group, name, name, topics=(topic,)) for name in "ab")
    a.lead(4, b)
    new_a = NewMember(group, "new a", topic, InstanceId="a").join()
    lab.see("the first is replaced", (new_a.assigned == a.owned, a.heartbeat(), settle(4, new_a, b), outline(group)))
    new_b = NewMember(group, "new b", topic, InstanceId="b").join()
    lab.see("the second", (new_b.assigned == b.owned, b.heartbeat(), settle(4, new_a, new_b), outline(group)))

    back_a = ClassicConsumer(group, "back a", "a", topics=(topic,)).rejoin()
    lab.see("rolled back while running", (back_a.owned == a.owned, new_a.probe(), new_b.probe(), outline(group)))
    new_b.leave(RESTARTING)
    back_b = ClassicConsumer(group, "back b", "b", topics=(topic,))
    lab.see("the last is rolled back", (plain(back_b.join()), kind_of(group), classic_outline(group)))
    back_b.take(back_b.sync())
    lab.see("without a rebalance", (back_b.owned == b.owned, back_a.heartbeat(), back_b.heartbeat(), new_b.probe()))


@scenario()
def a_static_rollback_with_other_topics_rebalances(lab: Lab) -> None:
    group, topic, extra = Group(lab), assignable(lab), assignable(lab, "extra")
    new = NewMember(group, "new", topic, InstanceId="host").join()
    settle(3, new)
    new.leave(RESTARTING)
    old = ClassicConsumer(group, "old", "host", topics=(extra,))
    lab.see("replaced", (plain(old.join()), kind_of(group), old.sync(), old.heartbeat()))
    lab.see("rejoined", plain(old.join()))


@scenario()
def a_static_classic_member_restarts_in_a_mixed_group(lab: Lab) -> None:
    topic = assignable(lab, partitions=4)
    group, old, new = mixed(lab, topic, instance="host")
    successor = ClassicConsumer(group, "successor", "host", topics=(topic,)).rejoin()
    lab.see("replaced", (successor.owned == old.owned, successor.generation == old.generation, new.probe()))
    lab.see("the old incarnation", (old.heartbeat(), old.sync(), old.leave(), old.commit(committing(topic, {0: 1}))))


@scenario()
def a_member_changes_protocol_under_one_id(lab: Lab) -> None:
    topic = assignable(lab, partitions=4)
    group, old, new = mixed(lab, topic)
    turned = NewMember(group, "turned", topic)
    turned.id, turned.epoch, turned.assigned = old.id, old.generation, old.owned
    lab.see("to the new protocol", (turned.probe(), old.heartbeat(), outline(group)))
    lab.see("and back", (plain(old.join()), new.probe(), outline(group)))


@scenario("strict")
def a_policy_of_upgrades_alone_keeps_the_group_upgraded(lab: Lab) -> None:
    group, topic = Group(lab), assignable(lab, partitions=4)
    old = ClassicConsumer(group, "old", topics=(topic,)).lead(4)
    new = NewMember(group, "new", topic).join()
    lab.see("upgraded", settle(4, old, new))
    lab.see("full", ClassicConsumer(group, "third", topics=(topic,)).join())
    new.leave()
    until(lambda: len(old.rejoin().owned) == 4, "the next assignment")  # Kafka computes none at a classic heartbeat.
    lab.see("not downgraded", (kind_of(group), outline(group)))
    old.leave()
    lab.see("until it is empty", ClassicConsumer(group, "next", topics=(topic,)).join())
    group.await_writes()
    lab.see("afterwards", kind_of(group))


@scenario("strict")
def a_classic_group_without_room_is_not_upgraded(lab: Lab) -> None:
    topic = assignable(lab)
    for names in ("ab", "abc"):
        group = Group(lab)
        leader, *followers = members = [ClassicConsumer(group, name, topics=(topic,)) for name in names]
        for size, member in enumerate(members, 1):
            member.enter()
            group.reach("PreparingRebalance", size)
        for member in members:
            member.reply()
        leader.deal(3, *followers)
        lab.see(f"{len(names)} members", (NewMember(group, "new", topic).try_to_join(), kind_of(group)))
        lab.see("afterwards", leader.heartbeat())
