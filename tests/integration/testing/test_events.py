"""Injected events, as real consumers of both protocols meet them."""

from contextlib import suppress

import pytest

from harness.consumer_groups import NewMember
from harness.groups import Group, Member, committing, error_codes
from harness.waiting import until
from harness.workload import span

full = pytest.mark.full
ALL = frozenset({0})
AGAIN = [("assigned", ALL), ("revoked", ALL), ("assigned", ALL)]


def clients(*usual):
    """Every client with every protocol, and only those given without --full."""
    pairs = [(client, protocol) for client in ("confluent", "java") for protocol in ("classic", "consumer")]
    return pytest.mark.parametrize(
        ("client", "protocol"), [pytest.param(*one, marks=() if one in usual else full) for one in pairs]
    )


BOTH_PROTOCOLS = clients(("confluent", "classic"), ("confluent", "consumer"))


@pytest.fixture
def work(workload, bystander):
    work = workload(1)
    work.append(2)
    return work


@pytest.fixture
def victim(work, client, protocol):
    """Makes a consumer that has read and committed two records."""

    def make(**options):
        member = work.consumer(client, "victim", protocol=protocol, **options)
        work.wait_for_commits(2)
        return member

    return make


def changes(member):
    return [one for one in member.rebalances if one[1]]


def members(bench, group):
    return [one["id"] for one in bench.describe(group)["members"]]


def carries_on(bench, work, member, expected):
    until(lambda: len(changes(member)) >= len(expected), "the member to get its partition")
    bench.wait(work.group, members=1)
    work.append(1)
    bench.wait(work.group, no_lag=True)
    assert (member.records, changes(member)) == (span(0, 3), expected)


@clients(("confluent", "classic"), ("confluent", "consumer"), ("java", "consumer"))
def test_a_rebalance_takes_the_partitions_and_gives_them_back(bench, work, victim):
    member = victim()
    before = members(bench, work.group)

    bench.do("faults", "rebalance", work.group)

    carries_on(bench, work, member, AGAIN)
    assert members(bench, work.group) == before
    assert any("a test asked for it" in one["text"] for one in bench.record(work.group, "event"))


@clients(("confluent", "classic"), ("confluent", "consumer"), ("java", "classic"))
def test_an_evicted_member_loses_its_partitions_and_joins_anew(bench, work, victim):
    member = victim()

    bench.do("faults", "evict", work.group, "victim")

    carries_on(bench, work, member, AGAIN)
    assert any("a test evicted it" in one["text"] for one in bench.record(work.group, "event"))


@BOTH_PROTOCOLS
def test_a_fenced_dynamic_member_joins_anew(bench, work, victim):
    member = victim()

    bench.do("faults", "fence", work.group, *members(bench, work.group))

    carries_on(bench, work, member, AGAIN)


@BOTH_PROTOCOLS
def test_a_fenced_static_member_fails_and_its_successor_takes_over(bench, work, victim, client, protocol):
    member = victim(instance="seat")

    bench.do("faults", "fence", work.group, "seat")

    until(lambda: member.failures, "the member to fail")
    assert "fenced" in member.failures[0].lower()
    with suppress(AssertionError):  # Java gives the error once more.
        member.close()
    work.append(1)
    assert work.consumer(client, "heir", protocol=protocol, instance="seat").wait_for_records(1) == [(0, 2)]
    assert member.records == span(0, 2)


def test_each_kind_of_member_is_told_what_kafka_would_tell_it(bench, lab, topic):
    told = {}
    for event in ("evict", "fence"):
        for instance in (None, "seat"):
            classic = Member(Group(lab), "ada", instance=instance)
            classic.group.form(classic)
            newer = NewMember(Group(lab), "bob", topic, InstanceId=instance).join()
            for member in (classic, newer):
                bench.do("faults", event, member.group.id, member.id)
            told[event, instance] = (classic.heartbeat()["ErrorCode"], newer.beat())
            assert error_codes(classic.commit(committing(topic, {0: 1}))) != [0]
            assert newer.commit(topic, {0: 1}) != (0,)

    unknown_member, illegal_generation, fenced_epoch, fenced_instance = 25, 22, 110, 82
    assert told == {
        ("evict", None): (unknown_member, unknown_member),
        ("evict", "seat"): (unknown_member, unknown_member),
        ("fence", None): (illegal_generation, fenced_epoch),
        ("fence", "seat"): (fenced_instance, fenced_instance),
    }


@clients(("confluent", "classic"))
def test_after_an_expiry_a_consumer_starts_by_its_reset_policy(bench, work, victim, client, protocol):
    victim().close()

    bench.do("faults", "expire", work.group)

    assert (work.committed(), work.group in bench.listed()) == ({}, False)
    assert work.consumer(client, "heir", protocol=protocol).wait_for_records(2) == span(0, 2)


@BOTH_PROTOCOLS
def test_a_member_waits_out_an_outage_and_keeps_its_place(bench, work, victim, bystander):
    member = victim()
    before = members(bench, work.group)

    bench.do("faults", "unavailable", work.group, "--for", "1h")

    [rule] = bench.get("/v1/faults")["rules"]
    bench.wait(rule=rule["id"], hits=2)
    bystander.check()
    bench.do("faults", "remove", rule["id"])
    carries_on(bench, work, member, AGAIN[:1])
    assert members(bench, work.group) == before
    assert {one["outcome"] for one in bench.record(work.group, "fault")} == {"COORDINATOR_NOT_AVAILABLE"}


@pytest.mark.parametrize("end", ["by time", "by removal"])
def test_sessions_stand_still_during_an_outage_and_run_again_after_it(bench, lab, end):
    ada, clock = (Member(Group(lab), name, session_ms=2000) for name in ("ada", "clock"))
    ada.group.form(ada)

    bench.do("faults", "unavailable", ada.group.id, "--for", "1h" if end == "by removal" else "2500ms")

    assert ada.heartbeat()["ErrorCode"] == 15
    if end == "by removal":
        clock.group.form(clock)
        bench.wait(clock.group.id, members=0)
        bench.do("faults", "clear")
    until(lambda: ada.heartbeat()["ErrorCode"] != 15, "the outage to end")
    assert ada.heartbeat()["ErrorCode"] == 0
    bench.wait(ada.group.id, members=0)


def test_an_event_that_cannot_happen_says_why(bench, lab, group):
    assert "no such group" in bench.refused("faults", "rebalance", group.id)
    group.proxied.commit({0: 1})
    assert "no members" in bench.refused("faults", "rebalance", group.id)
    twins = [Member(group.proxied.group(), "twin") for _ in range(2)]
    twins[0].group.form(*twins)
    assert "2 members go by" in bench.refused("faults", "evict", group.id, "twin")
    assert twins[0].id in bench.refused("faults", "fence", group.id, "nobody")
    assert [twin.heartbeat()["ErrorCode"] for twin in twins] == [0, 0]
