"""A cluster with its own initial delay, group size, session bounds and metadata size, which dogear must copy."""

from harness.groups import Group, Member, committing
from harness.lab import Lab
from harness.scenario import scenario


def arrive(group: Group, *members: Member) -> None:
    """Sends the members' joins, in order, within the initial delay."""
    for size, member in enumerate(members, 1):
        member.enter()
        group.reach("PreparingRebalance", size)


def full_group(lab: Lab) -> tuple[Group, list[Member]]:
    group = Group(lab)
    members = [Member(group, "a"), Member(group, "b"), Member(group, "c", "host")]
    arrive(group, *members)
    for member in members:
        member.reply()
    group.assign(*members)
    return group, members


@scenario(cluster="strict")
def session_bounds_are_the_clusters(lab: Lab) -> None:
    for timeout in (1499, 1500, 100_000, 100_001):
        lab.see(f"{timeout} ms", Member(Group(lab), "a", session_ms=timeout).join()["ErrorCode"])


@scenario(cluster="strict")
def the_metadata_limit_is_the_clusters_and_counts_utf16_units(lab: Lab) -> None:
    group, topic = Group(lab), lab.topic()
    for metadata in ("m" * 10, "m" * 11, "栞" * 10, "栞" * 11, "🔖" * 5, "🔖" * 5 + "m"):
        lab.see(metadata, group.commit(committing(topic, {0: 1}, metadata)))


@scenario(cluster="strict")
def members_that_arrive_within_the_initial_delay_share_the_first_generation(lab: Lab) -> None:
    group, topic = Group(lab), lab.topic()
    a, b = Member(group, "a"), Member(group, "b")
    arrive(group, a, b)
    lab.see(
        "meanwhile",
        (
            group.describe(),
            a.heartbeat(GenerationId=0),
            a.commit(committing(topic, {0: 1}), GenerationIdOrMemberEpoch=0),
        ),
    )
    lab.see("joined", (a.reply(), b.reply()))
    lab.coordinated_here(group.id)


@scenario(cluster="strict")
def a_newcomer_extends_the_initial_delay(lab: Lab) -> None:
    group = Group(lab)
    a, b, c = (Member(group, name) for name in "abc")
    arrive(group, a, b)
    lab.see("beyond one delay", a.waiting(2.3))
    c.enter()
    lab.see("joined", (a.reply(), b.reply(), c.reply()))


@scenario(cluster="strict")
def an_emptied_group_has_the_initial_delay_again(lab: Lab) -> None:
    group = Group(lab)
    a, b, c = (Member(group, name) for name in "abc")
    group.form(a)
    a.leave()
    arrive(group, b, c)
    lab.see("joined", (b.reply(), c.reply()))


@scenario(cluster="strict")
def the_only_member_leaves_during_the_initial_delay(lab: Lab) -> None:
    group = Group(lab)
    arrive(group, a := Member(group, "a"))
    lab.see("left", (a.leave(), a.reply(), group.describe()))
    lab.see("emptied", group.reach("Empty", 0))
    lab.see("the next member", group.gather(Member(group, "b")))


@scenario(cluster="strict")
def a_full_group_refuses_newcomers_but_not_its_members(lab: Lab) -> None:
    group, (a, b, _) = full_group(lab)
    for version in (0, 3, 9):
        lab.see(f"v{version}", Member(group, "d", version=version).join())
    lab.see("an invented id", Member(group, "d", id="stranger").join())
    lab.see("a new static member", Member(group, "d", "elsewhere").join())
    lab.see("a restarted static member", Member(group, "d", "host").join())
    lab.see("members", (b.join(), a.heartbeat()))


@scenario(cluster="strict")
def during_a_rebalance_the_last_to_join_a_full_group_loses_its_place(lab: Lab) -> None:
    group, (a, b, c) = full_group(lab)
    a.send_join()
    group.reach("PreparingRebalance", 3)
    (d := Member(group, "d")).enter()
    group.reach("PreparingRebalance", 4)
    c.send_join()
    lab.see("waits", c.waiting())
    lab.see("refused", (b.join(), b.heartbeat(), group.describe()["GroupState"]))
    lab.see("the newcomer waits", d.waiting())


@scenario(cluster="strict")
def a_pending_member_that_finds_the_group_full_loses_its_id(lab: Lab) -> None:
    group = Group(lab)
    late, members = Member(group, "late"), [Member(group, name) for name in "abc"]
    late.join()
    arrive(group, *members)
    lab.see("refused", late.join())
    lab.see("the others", tuple(member.reply() for member in members))
    members[2].leave()
    lab.see("with room again", late.join())
