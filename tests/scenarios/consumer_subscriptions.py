"""What members of the consumer protocol are assigned: subscriptions, regexes, changing topics and assignors.

Kafka resolves a group's regexes at most every ten seconds, so no scenario needs more than two resolutions.
"""

from harness.consumer_groups import NewMember, assignable, describe, indexes, outline, settle, stable_group
from harness.groups import Group, delete_topic, grow_topic
from harness.lab import Lab
from harness.scenario import scenario
from harness.waiting import until


def matching(group: Group, alias: str, regex: str) -> NewMember:
    lab = group.lab
    return NewMember(
        group, alias, SubscribedTopicNames=None, SubscribedTopicRegex=lab.alias(regex, f"regex of {alias}")
    )


@scenario()
def a_subscription_grows_changes_and_empties(lab: Lab) -> None:
    group, first, second = Group(lab), assignable(lab, "first", 2), assignable(lab, "second", 3)
    [a] = stable_group(group, first, 2, "a")
    for topics, total in (((first, second), 5), ((second,), 3), ((first,), 2), ((), 0)):
        epoch = a.epoch
        a.beat(SubscribedTopicNames=[topic.name for topic in topics])
        lab.see("at once", (list(a.assigned), a.epoch > epoch, outline(group)))
        lab.see("settled", (settle(total, a), list(a.owned), a.epoch > epoch))


@scenario()
def a_topic_that_is_dropped_during_a_revocation_is_revoked_too(lab: Lab) -> None:
    group, shared, own = Group(lab), assignable(lab, "shared", 4), assignable(lab, "own", 1)
    a = NewMember(group, "a", shared, own).join()
    settle(5, a)
    b = NewMember(group, "b", shared).join()
    a.await_revocation()
    lab.see("before", indexes(a.assigned, own))
    lab.see("after", (a.beat(release=False, SubscribedTopicNames=[shared.name]), indexes(a.assigned, own)))
    lab.see("settled", settle(4, a, b))


@scenario()
def members_get_only_the_topics_that_they_subscribe_to(lab: Lab) -> None:
    first, second = assignable(lab, "first", 4), assignable(lab, "second", 2)
    for assignor in ("uniform", "range"):
        group, wanted = Group(lab), {"a": (first,), "b": (first, second), "c": (second,), "d": ()}
        members = [NewMember(group, name, *topics, ServerAssignor=assignor).join() for name, topics in wanted.items()]
        counts = tuple(settle(6, *members))
        lab.see(assignor, counts if assignor == "range" else tuple(map(bool, counts)))  # Uniform has a choice.
        lab.see("not subscribed to", (indexes(members[0].owned, second), indexes(members[2].owned, first)))


@scenario()
def uniform_moves_no_more_than_balance_needs(lab: Lab) -> None:
    group, topics = Group(lab), (assignable(lab, "first", 7), assignable(lab, "second", 5))
    members: list[NewMember] = []
    for alias in "abcd":
        before = {member: member.owned for member in members}
        members.append(NewMember(group, alias, *topics).join())
        lab.see(f"with {alias}", (settle(12, *members), [one.owned <= old for one, old in before.items()]))
    while len(members) > 1:
        members.pop(0).leave()
        before = {member: member.owned for member in members}
        lab.see("one fewer", (settle(12, *members), [one.owned >= old for one, old in before.items()]))


@scenario()
def surplus_members_get_nothing(lab: Lab) -> None:
    topic = assignable(lab, partitions=2)
    for assignor in ("uniform", "range"):
        group = Group(lab)
        members = [NewMember(group, alias, topic, ServerAssignor=assignor).join() for alias in "abc"]
        lab.see(assignor, (settle(2, *members), len({member.epoch for member in members})))


@scenario()
def range_keeps_topics_of_one_size_together(lab: Lab) -> None:
    group, left, right = Group(lab), assignable(lab, "left", 5), assignable(lab, "right", 5)
    members = [NewMember(group, alias, left, right, ServerAssignor="range").join() for alias in "abc"]
    lab.see("counts", (settle(10, *members), describe(group)["AssignorName"]))
    shares = [indexes(member.owned, left) for member in members]
    lab.see("together", shares == [indexes(member.owned, right) for member in members])
    lab.see("consecutive", [share[-1] - share[0] + 1 == len(share) for share in shares])


@scenario()
def the_assignor_is_the_one_that_most_members_name(lab: Lab) -> None:
    group, topics = Group(lab), [assignable(lab, f"topic{number}", 1) for number in range(3)]
    a, b, c = (NewMember(group, alias, *topics).join() for alias in "abc")

    def outcome(*members: NewMember) -> tuple[object, ...]:
        return settle(3, *members), describe(group)["AssignorName"]

    lab.see("no votes", outcome(a, b, c))
    epoch = a.epoch
    lab.see("a vote for the default", (a.beat(ServerAssignor="uniform"), outcome(a, b, c), a.epoch == epoch))
    lab.see("one for range", (a.beat(ServerAssignor="range"), outcome(a, b, c), a.epoch > epoch))
    b.beat(ServerAssignor="uniform")
    lab.see("outvoted", (c.beat(ServerAssignor="uniform"), outcome(a, b, c)))
    lab.see("an unknown one", a.send(ServerAssignor="sticky"))
    b.leave()
    c.leave()
    lab.see("the voters left", outcome(a))
    a.leave()
    lab.see("nobody", outline(group))


@scenario()
def a_topic_that_appears_is_assigned_and_is_not_created_by_subscribing(lab: Lab) -> None:
    group, name = Group(lab), lab.name("topic")
    a = NewMember(group, "a", SubscribedTopicNames=[name]).join()
    lab.see("before", (settle(0, a), outline(group)))
    epoch = a.epoch
    assignable(lab, name=name)
    lab.see("after", (settle(3, a), list(a.owned), a.epoch > epoch))


@scenario()
def added_partitions_are_assigned(lab: Lab) -> None:
    group, topic = Group(lab), assignable(lab, partitions=2)
    members = stable_group(group, topic, 2, "a", "b")
    before = {member: member.owned for member in members}
    grow_topic(lab, topic, 6)
    lab.see("after", (settle(6, *members), [old <= member.owned for member, old in before.items()]))


@scenario()
def a_deleted_topic_is_revoked_and_its_successor_assigned(lab: Lab) -> None:
    group, doomed, lasting = Group(lab), assignable(lab, "doomed", 2), assignable(lab, "lasting", 1)
    a = NewMember(group, "a", doomed, lasting).join()
    settle(3, a)
    delete_topic(lab, doomed)
    a.await_revocation()
    lab.see("revoking", (list(a.assigned), outline(group)))
    settle(1, a)
    assignable(lab, "successor", 4, doomed.name)
    lab.see("recreated", (settle(5, a), list(a.owned)))


@scenario()
def a_topic_that_is_recreated_between_heartbeats_has_a_new_id(lab: Lab) -> None:
    group, topic = Group(lab), assignable(lab, partitions=2)
    [a] = stable_group(group, topic, 2, "a")
    delete_topic(lab, topic)
    successor = assignable(lab, "successor", 2, topic.name)
    until(lambda: a.beat() == 0 and indexes(a.assigned, successor), "the new topic")
    lab.see("settled", (settle(2, a), describe(group)["Members"][0]["Assignment"]))


@scenario()
def a_regex_picks_up_a_topic_created_later(lab: Lab) -> None:
    group, prefix = Group(lab), lab.name("prefix")
    assignable(lab, "early", 2, f"{prefix}-1")
    for name in (f"{prefix}-other", f"{prefix}-1x", f"x{prefix}-1"):
        assignable(lab, "unmatched", 1, name)
    a = matching(group, "a", rf"{prefix}-\d+").join()
    lab.see("at first", (settle(2, a), list(a.owned)))
    assignable(lab, "late", 3, f"{prefix}-22")
    lab.see("later", (settle(5, a), list(a.owned), outline(group)))


@scenario()
def a_regex_is_changed_and_cleared(lab: Lab) -> None:
    group, first, second, named = (
        Group(lab),
        assignable(lab, "first", 1),
        assignable(lab, "second", 2),
        assignable(lab, "named", 4),
    )
    a = NewMember(group, "a", named, SubscribedTopicRegex=f"{first.name}|{named.name}").join()
    lab.see("with names", settle(5, a))
    lab.see("invalid", (a.send(SubscribedTopicRegex="[", SubscribedTopicNames=[]), a.probe()))
    a.beat(SubscribedTopicRegex=lab.alias(second.name + "$", "regex"))
    lab.see("the old one goes at once", indexes(a.assigned, first))
    lab.see("changed", (settle(6, a), list(a.owned), outline(group)))
    a.beat(SubscribedTopicRegex="")
    lab.see("cleared", (settle(4, a), list(a.owned), outline(group)))


@scenario()
def a_regex_is_shared_and_lasts_while_a_member_has_it(lab: Lab) -> None:
    group, topic = Group(lab), assignable(lab, partitions=6)
    a, b = (matching(group, alias, topic.name + ".*") for alias in "ab")
    settle(6, a.join())
    c = NewMember(group, "c", topic).join()
    lab.see("shared", settle(6, a, b.join(), c))
    a.leave()
    lab.see("one has left", settle(6, b, c))
    c.leave()
    lab.see("alone", (settle(6, b), outline(group)))


@scenario()
def a_static_member_keeps_its_regex_across_a_restart(lab: Lab) -> None:
    group, topic = Group(lab), assignable(lab)
    old, new = (matching(group, alias, topic.name + "x?") for alias in ("old", "new"))
    old.joining["InstanceId"] = new.joining["InstanceId"] = "host"
    settle(3, old.join())
    old.leave(-2)
    lab.see("back", (new.try_to_join(), new.assigned == old.owned, new.epoch == old.epoch))


@scenario()
def regexes_are_those_of_re2(lab: Lab) -> None:
    invalid = [
        "(",
        "a)",
        "[a",
        "*a",
        "a**",
        "a{2,1}",
        "a{1001}",
        r"(a)\1",
        "(?=a)a",
        "(?<!a)b",
        "a++",
        "\\",
        r"\p{Nope}",
    ]
    valid = ["(?P<name>zz)", "(?<name>zz)", r"\Qz.(\E", "[[:upper:]]{40}", r"\p{Greek}+", "zz{", " ", "zz|", "(?i)żż"]
    for regex in invalid + valid:
        lab.see(regex, NewMember(Group(lab), "a", SubscribedTopicRegex=regex).try_to_join())
    topic = assignable(lab)
    lab.see("ignoring case", settle(3, matching(Group(lab), "a", f"(?i)^{topic.name.upper()}$").join()))


@scenario()
def a_regex_matches_internal_topics(lab: Lab) -> None:
    lab.see("assigned", settle(4, matching(Group(lab), "a", "__consumer_off.*").join()))
