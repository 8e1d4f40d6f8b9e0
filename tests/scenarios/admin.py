"""DescribeGroups, ListGroups, DeleteGroups and OffsetDelete."""

from harness.groups import Group, Member, committing, fetching, listed, missing_topic
from harness.lab import Lab
from harness.partitions import broker
from harness.scenario import scenario
from harness.wire import versions


def in_every_state(lab: Lab) -> list[Group]:
    groups = [Group(lab, name) for name in ("stable", "preparing", "completing", "emptied", "manual")]
    stable, preparing, completing, emptied, manual = groups
    stable.form(Member(stable, "a"))
    preparing.form(Member(preparing, "b"))
    Member(preparing, "c").enter()
    preparing.reach("PreparingRebalance", 2)
    completing.gather(Member(completing, "d", protocol_type="connect"))
    emptied.form(leaver := Member(emptied, "e"))
    leaver.leave()
    manual.commit(committing(lab.topic(), {0: 1}))
    return groups


@scenario()
def every_describe_version_shows_a_stable_group(lab: Lab) -> None:
    group, topic = Group(lab), lab.topic()
    group.form(Member(group, "a", topics=(topic,)), Member(group, "b", "host", topics=(topic,)))
    for version in versions("DescribeGroups"):
        lab.see(f"v{version}", group.describe(version))
    lab.see("with operations", group.describe(IncludeAuthorizedOperations=True))


@scenario()
def one_describe_shows_groups_in_every_state_beside_a_missing_one(lab: Lab) -> None:
    groups = [*in_every_state(lab), Group(lab, "missing")]
    for version in (0, 6):
        lab.see(f"v{version}", groups[0].call("DescribeGroups", version, Groups=[group.id for group in groups]))


@scenario()
def a_missing_group_is_dead_and_later_versions_call_it_an_error(lab: Lab) -> None:
    group = Group(lab)
    for version in versions("DescribeGroups"):
        lab.see(f"v{version}", group.describe(version))
    lab.see("describing created nothing", listed(group.connection, [group]))


@scenario()
def every_list_version_shows_groups_in_every_state(lab: Lab) -> None:
    groups = in_every_state(lab)
    for version in versions("ListGroups"):
        lab.see(f"v{version}", listed(groups[0].connection, groups, version))


@scenario()
def a_list_is_filtered_by_state_and_type(lab: Lab) -> None:
    groups, connection = in_every_state(lab), lab.connect()
    for states in (["Stable"], ["Empty"], ["PreparingRebalance", "CompletingRebalance"], ["Dead"]):
        lab.see(f"v4 {states}", listed(connection, groups, 4, StatesFilter=states))
    for types in (["classic"], ["consumer"], ["share", "classic"]):
        lab.see(f"v5 {types}", listed(connection, groups, TypesFilter=types))
        lab.see(f"v5 stable {types}", listed(connection, groups, TypesFilter=types, StatesFilter=["Stable"]))


@scenario(cluster="three")
def each_group_is_listed_by_exactly_one_broker(lab: Lab) -> None:
    groups, topic = [Group(lab, f"group{number}") for number in range(8)], lab.topic()
    for group in groups[:4]:
        group.form(Member(group, "a"))
    for group in groups[4:]:
        group.commit(committing(topic, {0: 1}))
    lab.see("listed", [row for node in lab.kafka.nodes for row in listed(broker(lab, node), groups)])


@scenario()
def every_delete_version_removes_a_group_and_its_offsets(lab: Lab) -> None:
    group, topic = Group(lab), lab.topic()
    for version in versions("DeleteGroups"):
        group.commit(committing(topic, {0: 5}))
        lab.see(f"v{version}", group.delete(version))
        lab.see(f"after v{version}", (group.offsets([fetching(topic)]), group.describe()["GroupState"]))
        lab.see(f"v{version} again", group.delete(version))


@scenario()
def one_delete_removes_only_the_groups_without_members(lab: Lab) -> None:
    groups = [*in_every_state(lab), Group(lab, "missing")]
    lab.see("deleted", groups[0].call("DeleteGroups", 2, GroupsNames=[group.id for group in groups]))
    lab.see("left over", listed(groups[0].connection, groups))


@scenario()
def a_live_group_can_drop_offsets_of_a_topic_it_no_longer_reads(lab: Lab) -> None:
    group, current, former = Group(lab), lab.topic("current"), lab.topic("former")
    a = Member(group, "a", topics=(current,))
    group.form(a)
    a.commit(committing(current, {0: 1}), committing(former, {0: 2, 1: 3}))
    lab.see("deleted", group.delete_offsets({former: [0]}))
    lab.see("offsets", group.offsets())
    lab.see("undisturbed", a.heartbeat())


@scenario()
def an_offset_delete_reports_unknown_partitions_beside_valid_ones(lab: Lab) -> None:
    group, topic = Group(lab), lab.topic()
    a = Member(group, "a", topics=(topic,))
    group.form(a)
    a.commit(committing(topic, {0: 1, 1: 2}))
    a.leave()
    lab.see("deleted", group.delete_offsets({topic: [0, 2, 3, -1], missing_topic(lab): [0]}))
    lab.see("offsets", group.offsets())


@scenario()
def an_offset_delete_needs_an_existing_group_with_a_name(lab: Lab) -> None:
    topic = lab.topic()
    lab.see("missing", Group(lab).delete_offsets({topic: [0]}))
    lab.see("empty id", Group(lab, group_id="").delete_offsets({topic: [0]}))
