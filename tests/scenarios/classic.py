"""JoinGroup, SyncGroup, Heartbeat and LeaveGroup."""

from harness.groups import SHORT_MS, Group, Member
from harness.lab import Lab
from harness.scenario import scenario
from harness.wire import versions


@scenario()
def every_join_version_forms_a_group(lab: Lab) -> None:
    for version in versions("JoinGroup"):
        group = Group(lab, f"group{version}")
        member = Member(group, f"m{version}", version=version)
        if lab.see(f"v{version}", member.join())["ErrorCode"]:
            lab.see(f"v{version} with its id", member.join())
        lab.coordinated_here(group.id)


@scenario()
def every_sync_and_heartbeat_version_is_answered(lab: Lab) -> None:
    group = Group(lab)
    a = Member(group, "a")
    group.gather(a)
    for version in versions("SyncGroup"):
        lab.see(f"sync v{version}", a.sync(a, version=version))
        lab.see(f"sync v{version}, unknown member", a.sync(version=version, MemberId="stranger"))
        a.join()
    for version in versions("Heartbeat"):
        lab.see(f"heartbeat v{version}", a.heartbeat(version))
        lab.see(f"heartbeat v{version}, unknown member", a.heartbeat(version, MemberId="stranger"))


@scenario()
def every_leave_version_empties_a_group(lab: Lab) -> None:
    for version in versions("LeaveGroup"):
        group = Group(lab, f"group{version}")
        member = Member(group, f"m{version}")
        group.form(member)
        lab.see(f"v{version}", member.leave(version))
        lab.see(f"v{version} again", member.leave(version))
        lab.see(f"after v{version}", group.describe()["GroupState"])


@scenario()
def a_newcomer_is_no_member_until_it_returns_with_its_id(lab: Lab) -> None:
    group = Group(lab)
    a, b = Member(group, "a"), Member(group, "b")
    group.form(a)
    lab.see("asked", b.join())
    lab.see("the id starts with the client id", b.id.startswith("b-"))
    lab.see("its heartbeat", b.heartbeat(GenerationId=1))
    lab.see("an invented id", b.join(MemberId="stranger"))
    lab.see("undisturbed", (a.heartbeat(), group.describe()))
    b.send_join()
    lab.see("returned", group.reach("PreparingRebalance", 2))


@scenario()
def a_second_member_rebalances_the_group(lab: Lab) -> None:
    group = Group(lab)
    a, b = Member(group, "a"), Member(group, "b", version=2)
    group.form(a)
    b.enter()
    group.reach("PreparingRebalance", 2)
    lab.see("the newcomer waits", b.waiting())
    lab.see("heartbeat", a.heartbeat())
    lab.see("joined", (a.join(), b.reply()))
    lab.see("synced", group.assign(a, b))
    lab.see("heartbeats", (a.heartbeat(), b.heartbeat()))


@scenario()
def three_members_rebalance_when_one_leaves(lab: Lab) -> None:
    group = Group(lab)
    a, b, c = (Member(group, name) for name in "abc")
    lab.see("joined", group.form(a, b, c))
    lab.see("left", b.leave())
    lab.see("heartbeats", (a.heartbeat(), b.heartbeat(), c.heartbeat()))
    c.send_join()
    lab.see("the first to rejoin waits", c.waiting())
    lab.see("rejoined", (a.join(), c.reply()))
    lab.see("synced", group.assign(a, c))
    lab.see("the leader left", a.leave())
    lab.see("the last member leads", c.join())


@scenario()
def a_follower_that_syncs_first_waits_for_the_leader(lab: Lab) -> None:
    group = Group(lab)
    a, b = Member(group, "a"), Member(group, "b")
    group.gather(a, b)
    b.send_sync(a, b)
    lab.see("the follower waits", b.waiting())
    opaque = [{"MemberId": a.id, "Assignment": b"\0"}, {"MemberId": b.id, "Assignment": b"\xff\0not an assignment"}]
    lab.see("synced", (a.sync(Assignments=opaque), b.reply()))


@scenario()
def a_member_that_the_leader_omits_gets_empty_bytes(lab: Lab) -> None:
    group = Group(lab)
    a, b, c = (Member(group, name) for name in "abc")
    group.gather(a, b, c)
    b.send_sync()
    lab.see("the follower waits", b.waiting())
    lab.see("synced", (a.sync(a), b.reply(), c.sync()))
    lab.see("described", group.describe())


@scenario()
def members_vote_among_the_protocols_that_all_support(lab: Lab) -> None:
    group = Group(lab)
    a = Member(group, "a", protocols=("range", "sticky", "rare"))
    b = Member(group, "b", protocols=("rare", "sticky", "range"))
    c = Member(group, "c", protocols=("sticky", "range"))
    lab.see("the leader is outvoted", group.form(a, b, c))
    b.leave()
    c.leave()
    lab.see("alone", a.join())


@scenario()
def a_member_with_nothing_in_common_is_refused(lab: Lab) -> None:
    group = Group(lab)
    a = Member(group, "a", protocols=("range", "sticky"))
    lab.see("first member, no protocols", a.join(Protocols=[]))
    lab.see("first member, no type", a.join(ProtocolType=""))
    group.form(a)
    for version in (0, 6, 9):
        lab.see(f"v{version} protocol", Member(group, "b", protocols=("other",), version=version).join())
        lab.see(f"v{version} type", Member(group, "c", protocol_type="connect", version=version).join())
    lab.see("undisturbed", a.heartbeat())


@scenario()
def a_session_timeout_must_be_within_the_clusters_limits(lab: Lab) -> None:
    for timeout in (-1, 0, 999, 1000, 1_800_000, 1_800_001):
        lab.see(f"{timeout} ms", Member(Group(lab, f"group{timeout}"), "a", session_ms=timeout).join())
    group = Group(lab)
    b = Member(group, "b")
    group.form(b)
    lab.see("on a rejoin", b.join(SessionTimeoutMs=999))
    lab.see("undisturbed", b.heartbeat())


@scenario()
def heartbeats_keep_a_member_and_silence_removes_it(lab: Lab) -> None:
    group = Group(lab)
    a, b = Member(group, "a"), Member(group, "b", session_ms=SHORT_MS)
    group.form(a, b)
    lab.see("beyond the session timeout", b.keep_alive(2.5))
    lab.see("expired", group.reach("PreparingRebalance", 1))
    lab.see("heartbeats", (a.heartbeat(), b.heartbeat()))
    lab.see("rejoined", (b.join(), a.join()))


@scenario()
def a_member_that_misses_the_rebalance_timeout_is_removed(lab: Lab) -> None:
    group = Group(lab)
    a, b = Member(group, "a", rebalance_ms=SHORT_MS), Member(group, "b", rebalance_ms=SHORT_MS)
    group.form(a)
    b.enter()
    group.reach("PreparingRebalance", 2)
    lab.see("heartbeats do not help", a.keep_alive(0.5))
    lab.see("the newcomer leads", b.reply())
    lab.see("removed", a.heartbeat())


@scenario()
def a_pending_member_that_vanishes_delays_a_rebalance_only_for_its_session(lab: Lab) -> None:
    group = Group(lab)
    a, b, ghost = Member(group, "a"), Member(group, "b"), Member(group, "ghost", session_ms=SHORT_MS)
    group.form(a)
    b.enter()
    group.reach("PreparingRebalance", 2)
    lab.see("asked", ghost.join())
    ghost.connection.close()
    a.send_join()
    lab.see("the others wait", a.waiting())
    lab.see("then proceed", (a.reply(), b.reply()))
    lab.see("too late", Member(group, "ghost", id=ghost.id).join())


@scenario()
def a_static_member_restarts_without_a_rebalance_and_fences_its_old_self(lab: Lab) -> None:
    group = Group(lab)
    a, old, new = Member(group, "a"), Member(group, "old", "host"), Member(group, "new", "host")
    lab.see("joined", group.form(a, old))
    lab.see("restarted", new.join())
    lab.see("synced", new.sync())
    lab.see("heartbeats", (a.heartbeat(), new.heartbeat()))
    lab.see("fenced", (old.heartbeat(), old.sync(), old.join(), old.leave()))


@scenario()
def a_restarted_static_leader_is_told_to_skip_the_assignment(lab: Lab) -> None:
    group = Group(lab)
    b = Member(group, "b")
    group.form(Member(group, "a", "host"), b)
    for version in (5, 8, 9):
        again = Member(group, f"a{version}", "host", version=version)
        lab.see(f"v{version}", again.join())
        lab.see(f"v{version} synced", again.sync())
    lab.see("undisturbed", b.heartbeat())


@scenario()
def one_leave_removes_several_members_by_instance_id(lab: Lab) -> None:
    group = Group(lab)
    a, b, c, d = (Member(group, name, f"host-{name}") for name in "abcd")
    group.form(a, b, c, d)
    leaving = [("", "host-b"), (c.id, "host-c"), ("stranger", "host-d"), ("", "host-z"), ("stranger", None)]
    members = [{"MemberId": one, "GroupInstanceId": instance, "Reason": "scaled in"} for one, instance in leaving]
    lab.see("left", group.call("LeaveGroup", 5, GroupId=group.id, Members=members))
    lab.see("described", group.describe())
    lab.see("heartbeats", tuple(member.heartbeat() for member in (a, b, c, d)))


@scenario()
def other_protocol_types_carry_opaque_metadata(lab: Lab) -> None:
    group = Group(lab)
    a, b = (Member(group, name, protocol_type="connect", protocols=("sessioned", "default")) for name in "ab")
    lab.see("joined", group.gather(a, b))
    lab.see("synced", group.assign(a, b))
    lab.see("described", group.describe())


@scenario()
def only_the_current_generation_may_sync_or_heartbeat(lab: Lab) -> None:
    group = Group(lab)
    a, b = Member(group, "a"), Member(group, "b")
    group.form(a, b)
    for generation in (-1, 0, 1, 2, 3):
        lab.see(f"generation {generation}", (b.heartbeat(GenerationId=generation), b.sync(GenerationId=generation)))
    lab.see("wrong member and generation", b.heartbeat(GenerationId=1, MemberId="stranger"))


@scenario()
def a_heartbeat_tells_the_state_of_the_group(lab: Lab) -> None:
    group = Group(lab)
    a, b = Member(group, "a"), Member(group, "b")
    group.gather(a)
    lab.see("completing", a.heartbeat())
    group.assign(a)
    lab.see("stable", a.heartbeat())
    b.enter()
    group.reach("PreparingRebalance", 2)
    lab.see("preparing", (a.heartbeat(), a.sync(a)))
    lab.see("preparing, old generation", a.heartbeat(GenerationId=0))
    a.join()
    b.reply()
    a.leave()
    b.leave()
    lab.see("empty", a.heartbeat())


@scenario()
def membership_requests_need_an_existing_group_with_a_name(lab: Lab) -> None:
    for label, group in (("missing", Group(lab)), ("empty id", Group(lab, group_id=""))):
        member = Member(group, "a", id="stranger", generation=1)
        lab.see(f"{label}: join", member.join())
        lab.see(f"{label}: sync", member.sync())
        lab.see(f"{label}: heartbeat", member.heartbeat())
        lab.see(f"{label}: leave", (member.leave(2), member.leave(5)))
