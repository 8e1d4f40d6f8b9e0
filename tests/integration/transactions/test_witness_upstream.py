"""The witness shares the cluster's copy of a group with the mirror, moves and the cluster's own expiry."""

import time

import pytest
from witnesses import PREFIX, abort, commit, settled, stable, stage, stored

from harness.groups import committing, error_codes
from harness.producers import UNSTABLE, Producer, as_member
from harness.waiting import until, until_equal


def join_and_leave_directly(group):
    old = group.direct.join("old")
    assert error_codes(old.commit(committing(group.topic, {0: 4}))) == [0]
    old.leave()


def test_the_mirror_keeps_off_a_witness_and_later_writes_clean_metadata(group, producer, admin):
    group.proxied.commit({0: 10})
    stage(producer, group.proxied, {0: 20}, "mine")
    group.proxied.commit({1: 11})
    until(lambda: 1 in group.direct.offsets(), "a pass of the mirror")
    commit(producer, group)
    assert stable(group.proxied) == (20, 11, -1)
    until_equal(lambda: stored(group.direct), {0: (20, "mine"), 1: (11, "")})
    assert admin.status()["conflicts"] == 0


def test_a_plain_commit_over_a_pending_offset_reaches_the_cluster_after_the_transaction(group, producer, admin):
    stage(producer, group.proxied, {0: 20})
    group.proxied.commit({0: 10, 1: 11})
    group.direct.wait_for({1: 11})
    commit(producer, group)
    assert stable(group.proxied) == (10, 11, -1)
    until_equal(lambda: stored(group.direct), {0: (10, ""), 1: (11, "")})
    assert admin.status()["conflicts"] == 0


@pytest.mark.parametrize("flags", [pytest.param({"mirror": "off"}, id="mirror off")])
def test_a_release_waits_for_the_transaction_and_leaves_no_prefix(group, producer, admin):
    longest = "x" * 4096
    stage(producer, group.proxied, {0: 20}, longest)
    assert "a transaction is open" in admin.refused("groups", "release", group.id)
    assert (admin.owner(group.id), stable(group.proxied)) == ("local", (UNSTABLE, -1, -1))
    commit(producer, group)
    offset, metadata = stored(group.direct)[0]
    assert (offset, len(metadata)) == (20, 4096) and metadata.startswith(PREFIX)

    admin.do("groups", "release", group.id)
    assert stored(group.direct) == {0: (20, longest)}
    stage(producer, group.proxied, {0: 30}, "relayed")
    commit(producer, group)
    assert stored(group.direct) == {0: (30, "relayed")}


def test_transactions_that_were_open_at_adoption_end_as_they_would_have(group, producer, direct, admin):
    loser = Producer(direct)
    group.direct.commit({0: 10, 1: 11})
    stage(producer, group.direct, {0: 20})
    stage(loser, group.direct, {1: 21})
    group.proxied.commit({2: 12})
    assert (admin.owner(group.id), stable(group.proxied)) == ("local", (UNSTABLE, UNSTABLE, 12))
    assert producer.end(commit=True) == 0
    abort(loser, group)
    assert stable(group.proxied) == (20, 11, 12)
    group.mirror({2: 13})
    assert admin.status()["conflicts"] == 0


def test_a_first_offset_that_was_pending_at_adoption_is_kept(group, producer, admin):
    stage(producer, group.direct, {0: 20})
    group.mirror({1: 11})
    commit(producer, group)
    assert stable(group.proxied) == (20, 11, -1)
    group.mirror({1: 12})
    assert (stable(group.proxied), admin.status()["conflicts_raised"]) == ((20, 12, -1), 0)


@pytest.mark.cluster("single", "kafka3.9")
def test_a_formerly_joined_group_is_cured_without_a_conflict(group, producer, admin, kind):
    join_and_leave_directly(group)
    admin.do("groups", "adopt", group.id)
    member = group.proxied.join("ada")
    assert producer.stage(member.group, group.topic, {0: 20}, **as_member(member)) == (0,)
    commit(producer, group)
    assert stable(group.proxied) == (20, -1, -1)
    until_equal(lambda: stored(group.direct), {0: (20, "")})
    assert (admin.status()["conflicts"], member.heartbeat()["ErrorCode"]) == (0, 0)

    # A classic member has passed through. Generations tell: the first join and leave took two.
    if kind == "kafka3.9":
        assert group.direct.join("next").generation == 5
    else:
        [row] = group.direct.group().call("ConsumerGroupDescribe", 0, GroupIds=[group.id])["Groups"]
        assert (row["ErrorCode"], row["GroupState"]) == (0, "Empty")


@pytest.mark.full
@pytest.mark.cluster("policed3.9")
def test_a_member_that_a_kill_leaves_behind_in_a_cure_is_no_conflict(group, producer, dogear, admin):
    join_and_leave_directly(group)
    admin.do("groups", "adopt", group.id)
    coordinator, offsets = group.proxied.group(), [committing(group.topic, {0: 20})]
    producer.add(coordinator)
    coordinator.connection.send("TxnOffsetCommit", 3, GroupId=group.id, Topics=offsets, **producer.identity)
    until(group.direct.members, "the passing member")
    dogear.crash_and_restart()
    group.proxied.commit({1: 11})
    until_equal(group.direct.members, [])
    stage(producer, group.proxied, {0: 20})
    commit(producer, group)
    until_equal(lambda: stored(group.direct), {0: (20, ""), 1: (11, "")})
    assert admin.status()["conflicts"] == 0


@pytest.mark.full
@pytest.mark.cluster("policed", "policed3.9")
@pytest.mark.parametrize("flags", [pytest.param({"mirror": "off"}, id="mirror off")])
def test_the_cluster_does_not_expire_a_witness_with_its_formerly_joined_group(new_group, producer, dogear):
    group, uncured = new_group(), new_group()
    for one in (group, uncured):
        join_and_leave_directly(one)
    emptied = time.monotonic()
    group.proxied.join("ada", session_ms=600_000)
    until(lambda: time.monotonic() > emptied + 45, "most of the retention period", 60)
    for side in (group.proxied, uncured.direct):
        stage(producer, side, {0: 20})
    dogear.kill()
    commit(producer, group)
    assert settled(uncured.direct) == (20, -1, -1)
    uncured.direct.wait_for({})
    dogear.start()
    assert stable(group.proxied) == (20, -1, -1)
