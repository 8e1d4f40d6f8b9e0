"""Live resets, pauses and the timeline, with real consumers."""

import pytest

from harness.consumer_groups import ClassicConsumer, NewMember, stable_group
from harness.groups import committing, error_codes
from harness.transactions import OffsetTransaction
from harness.waiting import until, until_equal
from harness.workload import span

UNKNOWN_MEMBER_ID = 25
LIVE = "--live", "--execute"
CLIENTS = {
    "kcat": ("kcat", {}),
    "java": ("java", {}),
    "java consumer": ("java", {"protocol": "consumer"}),
    "java cooperative": ("java", {"rebalancing": "cooperative"}),
    "java static": ("java", {"instance": True}),
    "java consumer static": ("java", {"protocol": "consumer", "instance": True}),
    "kcat cooperative": ("kcat", {"rebalancing": "cooperative"}),
    "confluent": ("confluent", {}),
    "confluent cooperative": ("confluent", {"rebalancing": "cooperative"}),
    "confluent consumer": ("confluent", {"protocol": "consumer"}),
}


def clients(*usual):
    rows = [pytest.param(name, marks=[] if name in usual else [pytest.mark.full]) for name in CLIENTS]
    return pytest.mark.parametrize("client", rows)


def start(work, client, *names):
    program, options = CLIENTS[client]
    members = [
        work.consumer(program, name, **options | ({"instance": name} if "instance" in options else {}))
        for name in names
    ]
    work.settle(*members)
    return members


def wait_until_read(members, expected):
    """Each record as often as it is expected, by whichever member."""
    until_equal(lambda: sorted(record for member in members for record in member.records), sorted(expected))
    assert not any(member.failures for member in members)


@clients("kcat", "java", "java consumer")
def test_running_members_replay_from_a_live_reset(workload, admin, api, client):
    work = workload(2)
    members = start(work, client, "ada", "bob")
    work.append(10)
    wait_until_read(members, span(0, 10, work.partitions))

    formed = api.get(work.group, "timeline")["rebalances"]
    admin.do("offsets", "reset", work.group, "--topic", work.topic.name, "--to-offset", "6", *LIVE)
    wait_until_read(members, span(0, 10, work.partitions) + span(6, 10, work.partitions))
    work.settle(*members)
    work.append(1)
    work.wait_for_commits(11)
    wait_until_read(members, span(0, 11, work.partitions) + span(6, 10, work.partitions))
    timeline = api.get(work.group, "timeline")
    assert timeline["rebalances"] == formed
    assert "reset" in timeline["changes"][0]["cause"], timeline


@pytest.mark.parametrize("protocol", ["classic", "consumer"])
def test_late_commits_cannot_overwrite_a_live_reset_even_after_a_crash(dogear, admin, api, behind, protocol):
    side, topic = behind.proxied, behind.topic
    if protocol == "classic":
        member = ClassicConsumer(side.group(), "ada", topics=(topic,)).lead(3)
    else:
        [member] = stable_group(side.group(), topic, 3, "ada")

    def identity():
        return member.id, member.generation if protocol == "classic" else member.epoch

    def commit(offsets):
        sender = dict(zip(("MemberId", "GenerationIdOrMemberEpoch"), identity(), strict=True))
        assert error_codes(side.group().commit(committing(topic, offsets), **sender)) == [0] * len(offsets)

    def crash():
        dogear.crash_and_restart()
        member.group = side.group()
        member.connection = side.group().connection

    # Partition 0 goes forward from 4, and partition 1 back from 7.
    admin.do("offsets", "reset", behind.id, "--topic", f"{topic.name}:0,1", "--to-offset", "6", *LIVE)
    commit({0: 5, 1: 8, 2: 9})
    side.expect({0: 6, 1: 6, 2: 9})
    crash()
    commit({0: 7, 1: 8})
    assert all(OffsetTransaction(side, {1: 8}, identity()).codes)
    side.expect({0: 6, 1: 6, 2: 9})

    def has_them_back():
        assert member.beat() == 0
        return len(member.owned) == 3 and not any("releasing" in one for one in api.get(behind.id, "")["members"])

    until(has_them_back, "the partitions to be given back")
    crash()
    commit({0: 5, 1: 5})
    side.expect({0: 6, 1: 5, 2: 9})
    commit({0: 7})
    side.expect({0: 7, 1: 5, 2: 9})


def test_members_whose_assignments_cannot_be_edited_are_fenced_by_a_live_reset(dogear, api, behind):
    member = ClassicConsumer(behind.proxied.group(), "ada", topics=(behind.topic,), protocols=("own",))
    member.user_data = b"the assignor's own"
    member.lead(3)
    identity = {"MemberId": member.id, "GenerationIdOrMemberEpoch": member.generation}

    def late_commits():
        """As a member sends it, and as kcat does once it has been told that it is none."""
        group, late = behind.proxied.group(), committing(behind.topic, {0: 9})
        forms = identity, identity | {"GenerationIdOrMemberEpoch": -1}
        return [code for form in forms for code in error_codes(group.commit(late, **form))]

    assert api.post(behind.id, "reset", to="earliest", all_topics=True, live=True, execute=True)["members"] == 1
    assert late_commits() == [UNKNOWN_MEMBER_ID] * 2
    dogear.crash_and_restart()
    assert late_commits() == [UNKNOWN_MEMBER_ID] * 2
    behind.proxied.expect({0: 0, 1: 0, 2: 0})


@clients("kcat", "java cooperative", "java consumer")
def test_a_paused_group_reads_nothing_until_it_is_resumed(workload, dogear, admin, api, client):
    work = workload(2)
    members = start(work, client, "ada", "bob")
    work.append(3)
    wait_until_read(members, span(0, 3, work.partitions))

    def held():
        group = admin.describe(work.group)
        given = [one for member in group["members"] for one in member["assignment"] or [] if one["partitions"]]
        stable = (group["state"], group["member_count"], given) == ("Stable", 2, [])
        return stable and not any(member.partitions for member in members)

    admin.do("groups", "pause", work.group)
    until(held, "the members to give up their partitions")
    work.wait_for_commits(3)
    work.append(2)
    dogear.crash_and_restart()
    until(held, "the pause to go on")
    until_equal(lambda: [api.lag(work.group)[key] for key in ("paused", "lag")], [True, 4])
    wait_until_read(members, span(0, 3, work.partitions))

    admin.do("groups", "resume", work.group)
    wait_until_read(members, span(0, 5, work.partitions))
    work.settle(*members)
    causes = [one["cause"] for one in api.get(work.group, "timeline")["rebalances"]]
    assert [any(verb in cause for cause in causes) for verb in ("paused", "resumed")] == [True, True], causes


@clients("java", "confluent consumer")
def test_a_reset_during_a_pause_is_replayed_once_after_it(workload, api, client):
    work = workload(1)
    [member] = start(work, client, "ada")
    work.append(4)
    work.wait_for_commits(4)
    api.post(work.group, "pause")
    until(lambda: not member.partitions, "the pause")
    api.post(work.group, "reset", to="shift", value=-2, all_topics=True, live=True, execute=True)
    until_equal(lambda: [api.lag(work.group)[key] for key in ("state", "member_count", "lag")], ["Stable", 1, 2])
    assert member.records == span(0, 4)
    api.post(work.group, "resume")
    work.wait_for_commits(4)
    assert member.records == span(0, 4) + span(2, 4)


def test_what_cannot_be_paused_is_refused(admin, new_group):
    assigners, workers, streams, theirs = (new_group() for _ in range(4))
    assigners.proxied.commit({0: 1})
    workers.proxied.join("worker", protocol_type="connect")
    streams.proxied.join("thread", protocols=("stream",))
    theirs.direct.join("ada")
    for group, cause in [
        (assigners, "assign partitions themselves"),
        (workers, "not plain consumers"),
        (streams, "not plain consumers"),
        (theirs, "adopt"),
    ]:
        assert cause in admin.refused("groups", "pause", group.id)


def test_the_timeline_names_a_killed_member_and_survives_a_crash(workload, dogear, admin, api):
    work = workload(2)
    ada, bob = work.kcat("ada"), work.kcat("bob", settings={"session.timeout.ms": 3000})
    work.settle(ada, bob)
    ids = {one["ClientId"]: one["MemberId"] for one in work.describe()["Members"]}
    [orphan] = bob.partitions
    bob.kill()
    work.settle(ada)

    timeline = api.get(work.group, "timeline")["rebalances"]
    last = timeline[-1]
    assert last["member"] == {"id": ids["bob"], "client_id": "bob", "host": "/127.0.0.1"}
    assert ("session" in last["cause"], last["finished"], last["members"]) == (True, True, 1), last
    assert [one["client_id"] for one in last["waited_for"]] == ["ada"]
    assert last["moved"] == [{"topic": work.topic.name, "partition": orphan, "from": ids["bob"], "to": ids["ada"]}]
    assert f"{ids['bob']} (client bob on /127.0.0.1)" in admin.do("groups", "timeline", work.group)
    dogear.crash_and_restart()
    assert api.get(work.group, "timeline")["rebalances"][: len(timeline)] == timeline


def test_the_timeline_shows_who_is_holding_up_a_rebalance(api, group):
    def last():
        one = api.get(group.id, "timeline")["rebalances"][-1]
        return one["member"]["client_id"], one["finished"], [late["client_id"] for late in one["waited_for"]]

    ada = NewMember(group.proxied.group(), "ada", group.topic)
    ada.group.connection.client_id = "ada"
    ada.join()
    until(lambda: ada.beat() == 0 and len(ada.owned) == 3, "ada to own everything")
    bob = NewMember(group.proxied.group(), "bob", group.topic)
    bob.group.connection.client_id = "bob"
    bob.join()
    until_equal(last, ("bob", False, ["ada"]))
    until(lambda: ada.beat() == bob.beat() == 0 and last()[1], "the rebalance to end")
    assert [(one["from"], one["to"]) for one in api.get(group.id, "timeline")["rebalances"][-1]["moved"]] == [
        (ada.id, bob.id)
    ]
