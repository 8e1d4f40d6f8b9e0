"""Membership in the consumer protocol (KIP-848): joining, epochs, revocation, static members and timeouts."""

import itertools

from harness.consumer_groups import (
    LEAVING,
    RESTARTING,
    NewMember,
    assignable,
    by_topic,
    configure_group,
    describe,
    kind_of,
    member_ids,
    outline,
    settle,
    stable_group,
)
from harness.groups import SHORT_MS, Group, committing
from harness.lab import Lab
from harness.scenario import scenario
from harness.waiting import until
from harness.wire import Message

NOTICE = 15  # Seconds within which a change of a group's settings must take effect.


@scenario()
def a_lone_member_is_given_every_partition(lab: Lab) -> None:
    topic = assignable(lab)
    for version in (0, 1):
        group = Group(lab, f"group{version}")
        lab.see("before the join", describe(group, version))
        member = NewMember(group, f"member{version}", topic, version=version, RackId="rack-1").join()
        lab.see("partitions", settle(3, member))
        lab.see("a quiet heartbeat", member.probe())
        lab.see("described", outline(group, version))
        [described] = describe(group, version)["Members"]
        lab.see("assignments", (described["Assignment"], described["TargetAssignment"]))
        lab.see("epochs agree", described["MemberEpoch"] == member.epoch)
        lab.see("listed", kind_of(group))


@scenario()
def a_partition_is_revoked_before_it_is_assigned_again(lab: Lab) -> None:
    group, topic = Group(lab), assignable(lab, partitions=4)
    [a] = stable_group(group, topic, 4, "a")
    epoch, b = a.epoch, NewMember(group, "b", topic).join()
    lab.see("before the owner knows", outline(group))
    a.await_revocation()
    lab.see("while it holds on", [(a.beat(release=False), b.beat()) for _ in range(3)])
    lab.see("silence releases nothing", (a.probe(), b.probe()))
    lab.see("it keeps its epoch", a.epoch == epoch)
    lab.see("meanwhile", (outline(group), kind_of(group)))
    kept_one = a.assigned | {min(a.owned - a.assigned)}
    lab.see("releasing a part releases nothing", (a.probe(TopicPartitions=by_topic(kept_one)), b.probe()))
    lab.see("after it lets go", (a.beat(), outline(group)))
    lab.see("settled", (settle(4, a, b), a.epoch == b.epoch > epoch))


@scenario()
def a_revocation_outlives_the_member_that_caused_it(lab: Lab) -> None:
    group, topic = Group(lab), assignable(lab, partitions=4)
    [a] = stable_group(group, topic, 4, "a")
    b = NewMember(group, "b", topic).join()
    a.await_revocation()
    b.leave()
    lab.see("still revoking", (a.beat(release=False), len(a.assigned), outline(group)))
    lab.see("given back", (a.beat(), len(a.assigned), outline(group)))


@scenario()
def a_member_that_leaves_while_revoking_frees_everything(lab: Lab) -> None:
    group, topic = Group(lab), assignable(lab, partitions=4)
    [a] = stable_group(group, topic, 4, "a")
    b = NewMember(group, "b", topic).join()
    a.await_revocation()
    lab.see("left", (a.leave(), outline(group), kind_of(group)))
    lab.see("at the next heartbeat", (b.beat(), len(b.assigned)))


@scenario()
def a_leaving_member_hands_over_its_partitions(lab: Lab) -> None:
    group, topic = Group(lab), assignable(lab, partitions=4)
    a, b = stable_group(group, topic, 4, "a", "b")
    lab.see("left", (b.leave(), outline(group)))
    lab.see("afterwards", (b.probe(), b.leave()))
    lab.see("taken over", settle(4, a))
    lab.see("the last leaves", (a.leave(), outline(group), kind_of(group)))
    lab.see("in the empty group", a.probe())
    epoch = a.epoch
    lab.see("epochs go on", (a.try_to_join(), a.epoch > epoch, settle(4, a)))


@scenario()
def an_assignment_is_sent_on_a_change_or_a_full_request(lab: Lab) -> None:
    group, topic = Group(lab), assignable(lab)
    [a] = stable_group(group, topic, 3, "a")
    parts: Message = {
        "RebalanceTimeoutMs": 50_000,
        "SubscribedTopicNames": [topic.name],
        "SubscribedTopicRegex": "",
        "TopicPartitions": by_topic(a.owned),
    }
    for size in range(len(parts) + 1):
        for keys in itertools.combinations(parts, size):
            lab.see(", ".join(keys), a.probe(**{key: parts[key] for key in keys}))
    lab.see("owning nothing", a.probe(TopicPartitions=[]))
    lab.see("owning too much", a.probe(TopicPartitions=by_topic(a.owned | {(topic.id, 9), (b"no such topic id", 0)})))
    lab.see("a join that gets nothing", NewMember(group, "b", topic).send(**a.joining)["Assignment"])


@scenario()
def details_change_without_a_rebalance(lab: Lab) -> None:
    group, topic = Group(lab), assignable(lab)
    [a] = stable_group(group, topic, 3, "a")
    lab.see("a topic twice", (a.probe(SubscribedTopicNames=[topic.name] * 2), outline(group)))
    for client_id in ("renamed", "", None):
        group.connection.client_id = client_id
        lab.see(f"client id {client_id}", (a.probe(RebalanceTimeoutMs=1), outline(group)))
    lab.see("a rack", (a.send(RackId="east")["ErrorCode"], settle(3, a), outline(group)))


@scenario()
def wrong_epochs_and_unknown_members_are_refused(lab: Lab) -> None:
    group, topic = Group(lab), assignable(lab)
    stranger = NewMember(group, "stranger", topic, InstanceId=None)
    for when in ("no group", "a group of offsets"):
        lab.see(when, tuple(stranger.send(MemberEpoch=epoch) for epoch in (5, LEAVING)))
        lab.see(f"{when}, static", (stranger.send(MemberEpoch=RESTARTING, InstanceId="host"), kind_of(group)))
        group.commit(committing(topic, {0: 1}))
    [a] = stable_group(group, topic, 3, "a")
    for epoch in (a.epoch, LEAVING):
        lab.see("unknown member", stranger.send(MemberEpoch=epoch))
    for epoch in (a.epoch, LEAVING, RESTARTING):
        lab.see("unknown instance", a.send(MemberEpoch=epoch, InstanceId="nobody"))
    for epoch in (a.epoch + 1, 2**31 - 1):
        lab.see("an epoch from the future", a.send(MemberEpoch=epoch))
    lab.see("it is still a member", (a.probe(), outline(group)))


@scenario()
def the_previous_epoch_is_accepted_from_a_member_that_owns_nothing_else(lab: Lab) -> None:
    group, topic = Group(lab), assignable(lab, partitions=6)
    [a] = stable_group(group, topic, 6, "a")
    oldest, b = a.epoch, NewMember(group, "b", topic).join()
    settle(6, a, b)
    previous, before, c = a.epoch, a.owned, NewMember(group, "c", topic).join()
    settle(6, a, b, c)
    owning = {"its own": a.owned, "less": a.owned - {min(a.owned)}, "nothing": frozenset(), "more": before}
    for case, owned in owning.items():
        lab.see(case, a.probe(MemberEpoch=previous, TopicPartitions=by_topic(owned)))
    lab.see("unsaid", a.probe(MemberEpoch=previous))
    lab.see("an unknown topic", a.probe(MemberEpoch=previous, TopicPartitions=[{"TopicId": b"no such topic id"}]))
    lab.see("in full", a.probe(**a.joining | {"MemberEpoch": previous, "TopicPartitions": by_topic(a.owned)}))
    lab.see("two epochs back", a.probe(MemberEpoch=oldest, TopicPartitions=by_topic(a.owned)))


@scenario()
def a_member_may_start_again_from_epoch_0(lab: Lab) -> None:
    group, topic = Group(lab), assignable(lab, partitions=4)
    a, b = stable_group(group, topic, 4, "a", "b")
    lab.see("when stable", (a.probe(MemberEpoch=0, **a.joining), b.probe(), outline(group)))
    b.leave()
    settle(4, a)
    c = NewMember(group, "c", topic).join()
    a.await_revocation()
    lab.see("when revoking", (a.probe(MemberEpoch=0, **a.joining), c.probe(), outline(group)))


@scenario()
def version_0_may_leave_the_member_id_to_the_coordinator(lab: Lab) -> None:
    group, topic = Group(lab), assignable(lab, partitions=6)
    members = [NewMember(group, alias, topic, version=0) for alias in "abc"]
    members[2].id = lab.name("chosen")
    lab.see("shared", settle(6, *(member.join() for member in members)))
    lab.see("lengths of ids", [len(member.id) for member in members])
    for epoch in (members[0].epoch, LEAVING, RESTARTING):
        lab.see("without an id", members[0].send(MemberId="", MemberEpoch=epoch, InstanceId="host"))
    members[0].version = 1
    lab.see("the next version", members[0].probe())


@scenario()
def invalid_heartbeats_are_refused_in_order_and_create_nothing(lab: Lab) -> None:
    group, topic = Group(lab), assignable(lab)
    faults: dict[str, Message] = {
        "no group id": {"GroupId": ""},
        "a blank group id": {"GroupId": " \t"},
        "no rebalance timeout": {"RebalanceTimeoutMs": -1},
        "no subscription": {"SubscribedTopicNames": None},
        "no list of partitions": {"TopicPartitions": None},
        "owns partitions already": {"TopicPartitions": [{"TopicId": topic.id, "Partitions": [0]}]},
        "owns an empty topic": {"TopicPartitions": [{"TopicId": topic.id}]},
        "an empty instance id": {"InstanceId": ""},
        "a blank instance id": {"InstanceId": " "},
        "an empty rack": {"RackId": ""},
        "a blank rack": {"RackId": "\n"},
        "restarting without an instance id": {"MemberEpoch": RESTARTING},
        "an epoch below -2": {"MemberEpoch": -3},
        "an unknown assignor": {"ServerAssignor": "sticky"},
        "an empty assignor": {"ServerAssignor": ""},
        "an assignor in capitals": {"ServerAssignor": "RANGE"},
        "an unknown assignor and an empty rack": {"ServerAssignor": "sticky", "RackId": ""},
        "an unknown assignor when leaving": {"ServerAssignor": "sticky", "MemberEpoch": LEAVING},
    }
    only_in_1: dict[str, Message] = {
        "no member id": {"MemberId": ""},
        "a blank member id": {"MemberId": "  "},
        "an invalid regex": {"SubscribedTopicRegex": "orders-("},
        "an invalid regex and assignor": {"SubscribedTopicRegex": "(", "ServerAssignor": "sticky"},
        "an invalid regex from a stranger": {"SubscribedTopicRegex": "(", "MemberEpoch": 3},
    }
    for version, cases in enumerate((faults, faults | only_in_1)):
        member = NewMember(group, "a", topic, version=version)
        for fault, fields in cases.items():
            lab.see(f"v{version}, {fault}", member.send(**member.joining | fields))
    lab.see("listed", kind_of(group))


@scenario()
def odd_but_valid_joins_are_accepted(lab: Lab) -> None:
    topic = assignable(lab)
    cases: dict[str, Message] = {
        "no topics": {"SubscribedTopicNames": []},
        "an empty regex alone": {"SubscribedTopicNames": None, "SubscribedTopicRegex": ""},
        "impossible topic names": {"SubscribedTopicNames": ["", "not a topic!", "x" * 300]},
        "a rebalance timeout of 0": {"RebalanceTimeoutMs": 0},
        "a negative rebalance timeout": {"RebalanceTimeoutMs": -2},
        "an id that is no UUID": {"MemberId": " żółć 🔖"},
        "a no-break space for a rack": {"RackId": "\u00a0"},
    }
    for case, fields in cases.items():
        member = NewMember(Group(lab), "a", topic)
        lab.see(case, (member.try_to_join(**fields), len(member.assigned), outline(member.group)))


@scenario()
def a_static_member_gets_its_partitions_back_after_a_restart(lab: Lab) -> None:
    topic = assignable(lab, partitions=4)
    for version in (0, 1):
        group = Group(lab)
        old = NewMember(group, "old", topic, version=version, InstanceId="host", RackId="east").join()
        other = NewMember(group, "other", topic).join()
        new = NewMember(group, "new", topic, version=version, InstanceId="host")
        settle(4, old, other)
        lab.see("while the instance is in use", (new.try_to_join(), old.probe(MemberEpoch=0, **old.joining)))
        lab.see("left", (old.leave(RESTARTING), old.leave(RESTARTING), other.probe(), outline(group)))
        lab.see("a heartbeat while away", old.probe())
        lab.see("back", (new.try_to_join(), new.assigned == old.owned, new.epoch == old.epoch, other.probe()))
        lab.see("the old incarnation", (old.probe(), old.leave(), old.leave(RESTARTING), old.probe(InstanceId=None)))
        lab.see("described", outline(group))


@scenario()
def a_static_member_may_return_with_the_same_id_or_other_topics(lab: Lab) -> None:
    group, topic, extra = Group(lab), assignable(lab, partitions=4), assignable(lab, "extra", 1)
    a = NewMember(group, "a", topic, InstanceId="host").join()
    settle(4, a)
    a.leave(RESTARTING)
    lab.see("the same id", (a.probe(MemberEpoch=0, **a.joining), outline(group)))
    a.leave(RESTARTING)
    b = NewMember(group, "b", extra, InstanceId="host").join()
    lab.see("other topics", (len(b.assigned), settle(1, b), b.epoch > a.epoch, outline(group)))


@scenario()
def an_absent_static_member_keeps_its_partitions_from_newcomers(lab: Lab) -> None:
    group, topic = Group(lab), assignable(lab, partitions=4)
    old = NewMember(group, "old", topic, InstanceId="host").join()
    settle(4, old)
    old.leave(RESTARTING)
    lab.see("alone and away", (outline(group), group.delete()))
    other = NewMember(group, "other", topic).join()
    lab.see("the newcomer waits", (other.probe(), outline(group)))
    new = NewMember(group, "new", topic, InstanceId="host").join()
    lab.see("back", (len(new.assigned), outline(group)))
    lab.see("shared", settle(4, new, other))


@scenario()
def a_static_member_that_restarts_while_revoking_has_revoked(lab: Lab) -> None:
    group, topic = Group(lab), assignable(lab, partitions=4)
    old = NewMember(group, "old", topic, InstanceId="host").join()
    settle(4, old)
    other = NewMember(group, "other", topic).join()
    old.await_revocation()
    lab.see("left", (old.leave(RESTARTING), other.beat(), outline(group)))
    new = NewMember(group, "new", topic, InstanceId="host").join()
    lab.see("back", (settle(4, new, other), new.owned == old.assigned))


@scenario()
def a_static_member_may_leave_for_good_with_or_without_its_instance_id(lab: Lab) -> None:
    group, topic = Group(lab), assignable(lab, partitions=4)
    [other] = stable_group(group, topic, 4, "other")
    for instance in ("host", None):
        static = NewMember(group, "static", topic, InstanceId="host").join()
        settle(4, other, static)
        lab.see("a heartbeat", (static.probe(InstanceId=instance), other.probe(InstanceId="host")))
        lab.see("left", (static.send(MemberEpoch=LEAVING, InstanceId=instance), settle(4, other), outline(group)))


@scenario()
def a_dynamic_member_becomes_static_by_joining_again(lab: Lab) -> None:
    group, topic = Group(lab), assignable(lab)
    [a] = stable_group(group, topic, 3, "a")
    a.joining["InstanceId"] = "host"
    lab.see("joined", (a.probe(MemberEpoch=0, **a.joining), outline(group)))
    lab.see("the instance is taken", NewMember(group, "b", topic, InstanceId="host").try_to_join())


@scenario()
def a_member_that_does_not_revoke_in_time_is_removed(lab: Lab) -> None:
    group, topic = Group(lab), assignable(lab, partitions=4)
    slow = NewMember(group, "slow", topic, RebalanceTimeoutMs=SHORT_MS).join()
    settle(4, slow)
    waiting = NewMember(group, "waiting", topic, RebalanceTimeoutMs=1).join()
    slow.await_revocation()
    lab.see("despite its heartbeats", until(lambda: slow.beat(release=False), "the removal"))
    lab.see("taken over", (settle(4, waiting), outline(group)))


@scenario()
def the_rebalance_timeout_runs_only_during_a_revocation(lab: Lab) -> None:
    group, clock, topic = Group(lab), Group(lab, "clock"), assignable(lab, partitions=4)
    prompt, unaware = (NewMember(one, "a", topic, RebalanceTimeoutMs=SHORT_MS).join() for one in (group, Group(lab)))
    slow = NewMember(clock, "slow", topic, RebalanceTimeoutMs=SHORT_MS + 500).join()
    for member in (prompt, unaware, slow):
        settle(4, member)
    second, *_ = [NewMember(one.group, "b", topic).join() for one in (prompt, unaware, slow)]
    settle(4, prompt, second)
    slow.await_revocation()
    until(lambda: slow.beat(release=False), "more than the timeout to pass")
    lab.see("still members", (prompt.probe(), unaware.probe()))


@scenario()
def a_groups_own_heartbeat_interval_applies_until_it_is_removed(lab: Lab) -> None:
    group, other, topic = Group(lab), Group(lab, "other"), assignable(lab)
    [a], [b] = stable_group(group, topic, 3, "a"), stable_group(other, topic, 3, "b")
    usual = lab.see("at first", a.send()["HeartbeatIntervalMs"])
    configure_group(group, {"consumer.heartbeat.interval.ms": 777})
    until(lambda: a.send()["HeartbeatIntervalMs"] != usual, "the group's interval", NOTICE)
    lab.see("set", (a.probe(), b.probe()))
    configure_group(group, {"consumer.heartbeat.interval.ms": None})
    until(lambda: a.send()["HeartbeatIntervalMs"] == usual, "the usual interval", NOTICE)


@scenario()
def silent_members_expire_after_the_groups_own_session_timeout(lab: Lab) -> None:
    group, topic = Group(lab), assignable(lab, partitions=6)
    configure_group(group, {"consumer.session.timeout.ms": 3000, "consumer.heartbeat.interval.ms": 300})
    [a] = stable_group(group, topic, 6, "a")
    until(lambda: a.send()["HeartbeatIntervalMs"] == 300, "the group's settings", NOTICE)
    silent, away = NewMember(group, "silent", topic).join(), NewMember(group, "away", topic, InstanceId="host").join()
    settle(6, a, silent, away)
    away.leave(RESTARTING)
    until(lambda: a.beat() == 0 and member_ids(group) == {a.id}, "the sessions to end", NOTICE)
    lab.see("expired", (silent.probe(), away.probe(), settle(6, a)))
    until(lambda: not member_ids(group), "the last session to end", NOTICE)
    lab.see("emptied", (outline(group), kind_of(group)))


@scenario("strict")
def the_interval_session_and_assignors_are_the_clusters(lab: Lab) -> None:
    group, topic = Group(lab), assignable(lab)
    lab.see("an assignor that is off", NewMember(group, "b", topic, ServerAssignor="uniform").try_to_join())
    [a] = stable_group(group, topic, 3, "a")
    lab.see("joined", (a.probe(), outline(group)))
    until(lambda: not member_ids(group), "the session to end", NOTICE)
    lab.see("expired", a.probe())


@scenario("strict")
def a_full_group_refuses_newcomers_but_not_its_members(lab: Lab) -> None:
    group, topic = Group(lab), assignable(lab, partitions=4)
    a, static = NewMember(group, "a", topic).join(), NewMember(group, "static", topic, InstanceId="host").join()
    settle(4, a, static)
    for version in (0, 1):
        lab.see(f"v{version}", NewMember(group, "c", topic, version=version).send(**a.joining))
    lab.see("another instance", NewMember(group, "c", topic, InstanceId="elsewhere").try_to_join())
    lab.see("a stranger", tuple(NewMember(group, "c").send(MemberEpoch=epoch) for epoch in (a.epoch, LEAVING)))
    lab.see("a member starts again", a.try_to_join())
    successor = NewMember(group, "successor", topic, InstanceId="host")
    lab.see("a successor", (successor.try_to_join(), static.leave(RESTARTING), successor.try_to_join()))
    a.leave()
    lab.see("with room again", NewMember(group, "c", topic).try_to_join())


@scenario("kafka3.9")
def a_cluster_without_the_protocol_refuses_it(lab: Lab) -> None:
    group, topic = Group(lab), assignable(lab)
    member = NewMember(group, "a", topic, version=0)
    lab.see("offered", (lab.offered("ConsumerGroupHeartbeat"), lab.offered("ConsumerGroupDescribe")))
    for when in ("no group", "a group of offsets"):
        lab.see(when, (member.send(**member.joining), member.send(MemberId="a", MemberEpoch=3), describe(group, 0)))
        lab.see("listed", kind_of(group))
        group.commit(committing(topic, {0: 1}))
    lab.see("offsets", group.offsets())
