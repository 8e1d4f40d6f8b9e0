"""Members with an instance id, in each state of their group."""

from harness.groups import SHORT_MS, Group, Member, committing
from harness.lab import Lab
from harness.scenario import scenario


def with_static(lab: Lab, **options: object) -> tuple[Group, Member, Member, Member]:
    """A group's dynamic leader, its static follower, and that follower's next incarnation. None has joined."""
    group = Group(lab)
    return group, Member(group, "a", **options), *(Member(group, name, "host", **options) for name in ("old", "new"))


@scenario()
def a_static_members_id_starts_with_its_instance_id(lab: Lab) -> None:
    for instance in ("host", ""):
        group = Group(lab)
        member = Member(group, "a", instance)
        lab.see(f"{instance!r} joined", member.join())
        lab.see(f"{instance!r} id", member.id[:-36])
        lab.see(f"{instance!r} described", (group.describe(3), group.describe(4)))


@scenario()
def a_restart_while_a_rebalance_prepares_fences_the_waiting_join(lab: Lab) -> None:
    group, a, old, new = with_static(lab)
    group.form(a, old)
    old.protocols = ("range", "sticky")
    old.send_join()
    group.reach("PreparingRebalance", 2)
    new.send_join()
    lab.see("fenced", old.reply())
    lab.see("joined", (a.join(), new.reply()))


@scenario()
def a_restart_completes_a_rebalance_that_waited_for_it(lab: Lab) -> None:
    group, a, old, new = with_static(lab)
    group.form(a, old)
    a.send_join()
    group.reach("PreparingRebalance", 2)
    lab.see("joined", (new.join(), a.reply(), old.heartbeat()))


@scenario()
def a_restart_while_a_rebalance_completes_fences_the_waiting_sync_and_starts_another(lab: Lab) -> None:
    group, a, old, new = with_static(lab)
    group.gather(a, old)
    old.send_sync()
    lab.see("waits", old.waiting())
    new.send_join()
    lab.see("fenced", old.reply())
    lab.see("the leader", a.sync(a, old))
    lab.see("joined", (a.join(), new.reply()))


@scenario()
def a_restart_with_other_metadata_does_not_rebalance(lab: Lab) -> None:
    group, a, old, new = with_static(lab)
    group.form(a, old)
    new.topics, new.protocols = (lab.topic(),), ("other", "range")
    lab.see("joined", (new.join(), new.sync(), a.heartbeat()))
    lab.see("described", group.describe())


@scenario()
def a_restart_that_changes_the_chosen_protocol_rebalances(lab: Lab) -> None:
    group, a, old, new = with_static(lab, protocols=("range", "sticky"))
    group.form(a, old)
    new.protocols = ("sticky",)
    new.send_join()
    a.await_rebalance()
    lab.see("joined", (a.join(), new.reply()))


@scenario()
def a_restart_with_nothing_in_common_fences_nobody(lab: Lab) -> None:
    group, a, old, new = with_static(lab)
    group.form(a, old)
    new.protocols = ("other",)
    lab.see("refused", (new.join(), old.heartbeat()))


@scenario()
def a_restarted_member_takes_its_new_session_timeout_from_its_first_heartbeat(lab: Lab) -> None:
    group, a, old, new = with_static(lab)
    group.form(a, old)
    new.session_ms = SHORT_MS
    lab.see("joined", (new.join(), new.heartbeat()))
    lab.see("expired", group.reach("PreparingRebalance", 1))
    lab.see("its instance id is free", new.heartbeat())


@scenario()
def a_static_member_that_rejoins_with_its_id_is_treated_like_any_other(lab: Lab) -> None:
    group, a, static, _ = with_static(lab)
    group.form(a, static)
    lab.see("unchanged", (static.join(), a.heartbeat()))
    lab.see("without its instance id", (static.join(GroupInstanceId=None), static.heartbeat(GroupInstanceId=None)))
    static.protocols = ("range", "sticky")
    static.send_join()
    a.await_rebalance()
    lab.see("changed", (a.join(), static.reply()))


@scenario()
def an_instance_id_is_checked_before_the_member_id_and_generation(lab: Lab) -> None:
    group, a, static, _ = with_static(lab)
    topics = committing(lab.topic(), {0: 1})
    group.form(a, static)
    claims = {
        "another's instance": (a.id, "host"),
        "unknown instance": (static.id, "elsewhere"),
        "dynamic with an instance": (a.id, "elsewhere"),
        "unknown member": ("stranger", "host"),
    }
    for label, (member, instance) in claims.items():
        for generation in (2, 9):
            one = Member(group, "claimant", instance, id=member, generation=generation)
            lab.see(
                f"{label}, {generation}", (one.heartbeat(), one.sync(), one.commit(topics), one.join(), one.leave())
            )
    nameless = Member(group, "claimant", "host", generation=2)
    lab.see("no member id", (nameless.heartbeat(), nameless.sync(), nameless.commit(topics)))
    lab.see("undisturbed", (a.heartbeat(), group.offsets()))


@scenario()
def a_fenced_member_cannot_commit_at_any_version(lab: Lab) -> None:
    group, a, old, new = with_static(lab)
    topic = lab.topic()
    group.form(a, old)
    new.join()
    for version in (6, 7, 9, 10):
        lab.see(f"v{version} old", old.commit(committing(topic, {0: 1}), version=version))
        lab.see(f"v{version} new", new.commit(committing(topic, {1: version}), version=version))
    lab.see("offsets", group.offsets())


@scenario()
def a_static_member_that_misses_the_rebalance_timeout_stays(lab: Lab) -> None:
    group, a, old, new = with_static(lab, rebalance_ms=SHORT_MS)
    group.form(a, old)
    lab.see("joined", a.join())
    lab.see("its old generation", old.heartbeat())
    lab.see("synced", a.sync(a, old))
    lab.see("restarted", (new.join(), new.sync()))


@scenario()
def a_static_leader_that_misses_the_rebalance_timeout_loses_the_lead(lab: Lab) -> None:
    group, a, static, _ = with_static(lab, rebalance_ms=SHORT_MS)
    group.form(static, a)
    a.protocols = ("range", "sticky")
    lab.see("joined", a.join())


@scenario()
def a_static_member_that_never_syncs_is_removed(lab: Lab) -> None:
    group, a, static, _ = with_static(lab, rebalance_ms=SHORT_MS)
    group.gather(a, static)
    a.sync(a, static)
    a.await_rebalance()
    lab.see("removed", (static.heartbeat(), a.join()))


@scenario()
def a_rebalance_that_no_static_member_joins_goes_on_waiting(lab: Lab) -> None:
    group, a, static, _ = with_static(lab, rebalance_ms=SHORT_MS)
    group.form(a, static)
    a.leave()
    lab.see("beyond the rebalance timeout", static.keep_alive(2.5))
    lab.see("joined", static.join())


@scenario()
def a_static_member_that_left_returns_as_a_newcomer(lab: Lab) -> None:
    group, a, old, new = with_static(lab)
    group.form(a, old)
    lab.see("left, in a version without instance ids", old.leave(2))
    lab.see("unknown, not fenced", old.heartbeat())
    new.send_join()
    group.reach("PreparingRebalance", 2)
    lab.see("joined", (a.join(), new.reply()))


@scenario()
def removal_by_instance_id_answers_the_waiting_join(lab: Lab) -> None:
    group, a, static, _ = with_static(lab)
    group.form(a)
    static.send_join()
    group.reach("PreparingRebalance", 2)
    lab.see("removed", group.call("LeaveGroup", 3, GroupId=group.id, Members=[{"GroupInstanceId": "host"}] * 2))
    lab.see("answered", static.reply())


@scenario()
def a_pending_member_cannot_return_with_an_instance_id(lab: Lab) -> None:
    group = Group(lab)
    member = Member(group, "a")
    member.join()
    lab.see("refused", member.join(GroupInstanceId="host"))
    lab.see("without it", member.join())
