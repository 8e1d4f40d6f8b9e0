"""Classic members that join again, sync late or twice, or never finish joining."""

from harness.groups import SHORT_MS, Group, Member
from harness.lab import Lab
from harness.scenario import scenario
from harness.wire import versions


def pair(lab: Lab, **options: object) -> tuple[Group, Member, Member]:
    group = Group(lab)
    return group, Member(group, "a", **options), Member(group, "b", **options)


@scenario()
def in_a_stable_group_only_the_leaders_unchanged_join_rebalances(lab: Lab) -> None:
    group, a, b = pair(lab)
    group.form(a, b)
    lab.see("follower", (b.join(), b.sync(), a.heartbeat()))
    a.send_join()
    lab.see("leader", group.reach("PreparingRebalance", 2))
    lab.see("rejoined", (b.join(), a.reply()))


@scenario()
def a_follower_rebalances_a_stable_group_by_any_change_to_its_protocols(lab: Lab) -> None:
    group, a, b = pair(lab, protocols=("range", "sticky"))
    group.form(a, b)
    changes = {
        "metadata": [("range", b"new"), ("sticky", b"")],
        "unchosen metadata": [("range", b"new"), ("sticky", b"new")],
        "fewer": [("range", b"new")],
        "more": [("range", b"new"), ("other", b"")],
    }
    for label, protocols in changes.items():
        b.send_join(Protocols=[{"Name": name, "Metadata": metadata} for name, metadata in protocols])
        a.await_rebalance()
        lab.see(label, (a.join(), b.reply()))
        group.assign(a, b)


@scenario()
def the_same_protocols_in_another_order_are_a_change(lab: Lab) -> None:
    group, a, b = pair(lab, protocols=("range", "sticky"))
    group.form(a, b)
    b.protocols = ("sticky", "range")
    b.send_join()
    lab.see("described", group.reach("PreparingRebalance", 2))


@scenario()
def a_followers_unchanged_join_does_not_change_its_timeouts(lab: Lab) -> None:
    group, a, b = pair(lab)
    group.form(a, b)
    lab.see("joined", b.join(SessionTimeoutMs=1000))
    b.heartbeat()
    lab.see("undisturbed", a.keep_alive(2))


@scenario()
def a_join_that_rebalances_changes_the_session_timeout(lab: Lab) -> None:
    group = Group(lab)
    group.form(a := Member(group, "a"))
    lab.see("joined", a.join(SessionTimeoutMs=1000))
    lab.see("expired", group.reach("Empty", 0))


@scenario()
def while_a_rebalance_completes_an_unchanged_join_repeats_its_answer(lab: Lab) -> None:
    group, a, b = pair(lab)
    group.gather(a, b)
    lab.see("again", (a.join(), b.join()))
    lab.see("described", group.describe())
    lab.see("synced", group.assign(a, b))


@scenario()
def while_a_rebalance_completes_a_changed_join_starts_another(lab: Lab) -> None:
    group, a, b = pair(lab)
    group.gather(a, b)
    b.send_sync()
    lab.see("the follower waits", b.waiting())
    a.protocols = ("range", "sticky")
    a.send_join()
    lab.see("its sync is cancelled", b.reply())
    lab.see("rejoined", (b.join(), a.reply()))


@scenario()
def a_waiting_sync_is_cancelled_by_a_newcomer_and_by_the_leaders_leave(lab: Lab) -> None:
    group, a, b = pair(lab)
    group.gather(a, b)
    b.send_sync()
    lab.see("waits", b.waiting())
    (c := Member(group, "c")).enter()
    lab.see("a newcomer", (b.reply(), a.sync(a, b)))
    b.send_join()
    a.join()
    b.reply()
    c.reply()
    b.send_sync()
    lab.see("waits again", b.waiting())
    a.leave()
    lab.see("the leader left", b.reply())


@scenario()
def a_member_may_only_change_to_protocols_that_the_group_supports_now(lab: Lab) -> None:
    group = Group(lab)
    group.form(a := Member(group, "a"))
    lab.see("alone, another protocol", a.join(Protocols=[{"Name": "sticky"}]))
    lab.see("alone, another type", a.join(ProtocolType="connect"))
    lab.see("no protocols", a.join(Protocols=[]))
    lab.see("unknown member, another protocol", a.join(MemberId="stranger", Protocols=[{"Name": "sticky"}]))
    a.protocols = ("sticky", "range")
    lab.see("by way of both", a.join())
    a.protocols = ("sticky",)
    lab.see("then only the new one", a.join())


@scenario()
def an_emptied_group_keeps_counting_generations_and_takes_any_protocol_type(lab: Lab) -> None:
    group = Group(lab)
    group.form(a := Member(group, "a"))
    a.leave()
    lab.see("emptied", group.describe())
    lab.see("the old id", (a.join(), a.sync(), a.heartbeat()))
    lab.see("another type", group.form(Member(group, "b", protocol_type="connect", protocols=("default",))))
    lab.see("described", group.describe())


@scenario()
def a_tied_vote_does_not_depend_on_who_leads(lab: Lab) -> None:
    ties = [("range", "roundrobin"), ("range", "cooperative-sticky"), ("sticky", "roundrobin"), ("b", "a"), ("p", "a0")]
    for number, tie in enumerate(ties):
        for leaders in (tie, tie[::-1]):
            group = Group(lab, f"group{number}")
            a, b = Member(group, "a", protocols=leaders), Member(group, "b", protocols=leaders[::-1])
            lab.see(f"the leader prefers {leaders}", group.gather(a, b)[0]["ProtocolName"])


@scenario()
def a_protocol_may_have_an_empty_name(lab: Lab) -> None:
    group = Group(lab)
    lab.see("joined", group.gather(a := Member(group, "a", protocols=("",))))
    lab.see("synced", a.sync(a, ProtocolName=""))
    lab.see("described", group.describe())


@scenario()
def a_sync_must_name_the_groups_protocol_from_v5(lab: Lab) -> None:
    group, a, b = pair(lab)
    group.gather(a, b)
    for state in ("completing", "stable"):
        lab.see(f"{state}, wrong type", a.sync(a, b, ProtocolType="connect"))
        lab.see(f"{state}, wrong name", a.sync(a, b, ProtocolName="sticky"))
        lab.see(f"{state}, wrong name and generation", a.sync(a, b, ProtocolName="sticky", GenerationId=9))
        lab.see(f"{state}, no type", a.sync(a, b, ProtocolType=None))
        lab.see(f"{state}, no name", a.sync(a, b, ProtocolName=None))
        lab.see(f"{state}, neither, in v4", a.sync(a, b, version=4))


@scenario()
def the_leaders_last_word_on_a_member_counts_and_strangers_are_ignored(lab: Lab) -> None:
    group, a, b = pair(lab)
    group.gather(a, b)
    given = [(a.id, b"first"), ("stranger", b"lost"), (b.id, b"b's"), (a.id, b"second")]
    lab.see("synced", (a.sync(Assignments=[{"MemberId": one, "Assignment": data} for one, data in given]), b.sync()))
    lab.see("a second assignment changes nothing", (a.sync(a, b), b.sync()))


@scenario()
def a_leader_that_never_syncs_is_removed_despite_its_heartbeats(lab: Lab) -> None:
    group, a, b = pair(lab, rebalance_ms=SHORT_MS)
    group.gather(a, b)
    b.send_sync()
    lab.see("heartbeats", a.keep_alive(0.3))
    lab.see("the follower", (b.reply(), a.heartbeat(), b.join()))


@scenario()
def a_follower_that_never_syncs_is_removed_from_a_stable_group(lab: Lab) -> None:
    group, a, b = pair(lab, rebalance_ms=SHORT_MS)
    group.gather(a, b)
    a.sync(a, b)
    lab.see("stable", b.heartbeat())
    a.await_rebalance()
    lab.see("removed", (b.heartbeat(), a.join()))


@scenario()
def a_group_in_which_nobody_syncs_or_rejoins_empties(lab: Lab) -> None:
    group, a, b = pair(lab, rebalance_ms=SHORT_MS)
    group.gather(a, b)
    lab.see("nobody synced", group.reach("Empty", 0))
    c, d = (Member(group, name, rebalance_ms=SHORT_MS) for name in "cd")
    lab.see("formed again", group.form(c, d))
    c.leave()
    lab.see("nobody rejoined", group.reach("Empty", 0))


@scenario()
def a_waiting_join_or_sync_outlives_the_session_timeout(lab: Lab) -> None:
    group = Group(lab)
    a, b = Member(group, "a"), Member(group, "b", session_ms=SHORT_MS)
    group.gather(a, b)
    b.send_sync()
    lab.see("the sync waits", b.waiting(2.5))
    lab.see("synced", (a.sync(a, b), b.reply()))
    b.protocols = ("range", "sticky")
    b.send_join()
    lab.see("the join waits", b.waiting(2.5))
    lab.see("joined", (a.join(), b.reply()))


@scenario()
def the_oldest_join_uses_its_session_timeout_for_rebalances(lab: Lab) -> None:
    group, a, b = pair(lab, version=0, session_ms=SHORT_MS)
    group.form(a)
    b.enter()
    while b.waiting(0.1):
        a.heartbeat()
    lab.see("the newcomer leads", b.reply())


@scenario()
def a_member_that_expires_ends_the_wait_for_it(lab: Lab) -> None:
    group = Group(lab)
    a, b = Member(group, "a", session_ms=SHORT_MS), Member(group, "b")
    group.form(a, b)
    b.protocols = ("range", "sticky")
    lab.see("the follower leads", b.join())


@scenario()
def a_second_join_or_sync_of_one_member_gets_the_answer(lab: Lab) -> None:
    group, a, b = pair(lab)
    group.form(a)
    b.enter()
    group.reach("PreparingRebalance", 2)
    retried = Member(group, "b", id=b.id)
    retried.send_join()
    lab.see("the second join waits", retried.waiting())
    lab.see("joined", (a.join(), retried.reply()))
    retried.send_sync()
    lab.see("the first sync waits", retried.waiting())
    again = Member(group, "b", id=b.id, generation=retried.generation)
    again.send_sync()
    lab.see("the second sync waits", again.waiting())
    lab.see("synced", (a.sync(a, b), again.reply()))


@scenario()
def a_member_whose_connection_closes_during_its_join_stays_a_member(lab: Lab) -> None:
    group, a, b = pair(lab)
    group.form(a)
    b.enter()
    group.reach("PreparingRebalance", 2)
    b.connection.close()
    lab.see("joined", a.join())


@scenario()
def a_member_that_leaves_while_its_join_waits_is_told_it_is_unknown(lab: Lab) -> None:
    group, a, b = pair(lab)
    group.form(a)
    b.enter()
    group.reach("PreparingRebalance", 2)
    lab.see("left", (b.leave(), b.reply()))
    lab.see("the rebalance goes on", (a.heartbeat(), a.join()))


@scenario()
def a_member_may_leave_while_its_sync_waits(lab: Lab) -> None:
    group, a, b = pair(lab)
    group.gather(a, b)
    b.send_sync()
    lab.see("waits", b.waiting())
    lab.see("left", (b.leave(), a.heartbeat(), a.join()))


@scenario()
def the_leave_of_the_last_member_awaited_completes_the_join(lab: Lab) -> None:
    group, a, b = pair(lab)
    group.form(a)
    b.enter()
    group.reach("PreparingRebalance", 2)
    lab.see("left", (a.leave(), b.reply()))


@scenario()
def a_pending_member_that_leaves_stops_delaying_a_rebalance(lab: Lab) -> None:
    group, a, b = pair(lab)
    group.form(a)
    b.join()
    a.send_join()
    lab.see("the leader waits", a.waiting())
    lab.see("left", (b.leave(), a.reply()))
    lab.see("its id is void", b.join())


@scenario()
def a_pending_members_leave_rebalances_a_stable_group_and_keeps_a_new_one(lab: Lab) -> None:
    group, a, b = pair(lab)
    c = Member(group, "c")
    c.join()
    lab.see("new group", (group.describe(6), c.sync(), c.heartbeat(), c.leave(), group.describe(6)))
    group.form(a)
    b.join()
    lab.see("stable group", (b.sync(GenerationId=1), b.leave(), a.heartbeat()))


@scenario()
def a_pending_member_outlives_the_emptying_of_its_group(lab: Lab) -> None:
    group, a, b = pair(lab)
    group.form(a)
    b.join()
    a.leave()
    lab.see("emptied", group.reach("Empty", 0))
    lab.see("returned", b.join())


@scenario()
def a_first_join_creates_its_group_even_if_its_protocols_are_refused(lab: Lab) -> None:
    refusals = {"protocols": {"Protocols": []}, "session": {"SessionTimeoutMs": 1}, "id": {"MemberId": "stranger"}}
    for label, fields in refusals.items():
        group = Group(lab, label)
        refused = Member(group, "a").join(**fields)
        group.await_writes()
        lab.see(label, (refused, group.describe(6)))


@scenario()
def a_refused_join_is_spelled_by_version(lab: Lab) -> None:
    group, nameless = Group(lab), Group(lab, group_id="")
    group.form(Member(group, "a"))
    for version in versions("JoinGroup"):
        member = Member(group, "b", version=version)
        lab.see(f"v{version} unknown", member.join(MemberId="stranger"))
        lab.see(f"v{version} session", member.join(MemberId="stranger", SessionTimeoutMs=1))
        lab.see(f"v{version} no group id", member.join(GroupId=nameless.id, SessionTimeoutMs=1))


@scenario()
def a_member_may_have_no_client_id(lab: Lab) -> None:
    for client in (None, ""):
        group = Group(lab)
        member = Member(group, "a")
        member.connection.client_id = client
        lab.see(f"{client!r} joined", group.form(member))
        lab.see(f"{client!r} id", member.id[:-36])
        lab.see(f"{client!r} described", group.describe())


@scenario()
def a_leave_may_name_nobody_or_a_member_twice(lab: Lab) -> None:
    group, a, b = pair(lab)

    def leave(*ids: str) -> object:
        reply = group.call("LeaveGroup", 5, GroupId=group.id, Members=[{"MemberId": one} for one in ids])
        return reply["ErrorCode"], tuple(reply["Members"])

    lab.see("missing group", (leave(), leave("x", "y")))
    group.form(a, b)
    lab.see("nobody", (leave(), leave(""), leave("stranger"), a.heartbeat()))
    lab.see("twice", leave(b.id, b.id))
    lab.see("the rest", (leave("stranger", a.id), group.describe()))
    lab.see("emptied group", (leave(), leave(a.id)))
