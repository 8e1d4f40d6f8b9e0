"""The cluster's copy of local offsets."""

import math
import time

import pytest

from harness.groups import committing, error_codes
from harness.lab import Topic
from harness.partitions import fetch, fetched, leader
from harness.waiting import until, until_equal
from modes import also_on_kafka_3, fully_on_other_clusters

MIRROR_INTERVAL_SECONDS = 10
TOO_LONG = "m" * 5000  # For the cluster, but not for a dogear with longer metadata.

with_longer_metadata = pytest.mark.parametrize(
    "flags", [{"config": "coordinator.offset.metadata.max.bytes = 9000"}], ids=["longer metadata"]
)


def records_on_the_cluster(direct, groups):
    """How many records of the cluster's __consumer_offsets name each of these groups."""
    log, stored = Topic("__consumer_offsets", bytes(16)), b""
    for partition in range(4):
        reply = leader(direct, log, partition).call("Fetch", 12, ReplicaId=-1, **fetch(log, [partition]))
        stored += fetched(reply, partition)["Records"]
    return [stored.count(group.id.encode()) for group in groups]


@also_on_kafka_3
def test_the_copy_has_the_metadata_and_leader_epoch_and_follows_either_alone(group):
    for offset, metadata, epoch in ((9, "grüße \0 日本", 0), (9, "", 3)):
        group.proxied.commit({0: offset}, metadata, epoch)
        until_equal(group.direct.rows, group.proxied.rows())
    assert group.direct.rows()[0]["CommittedLeaderEpoch"] == 3


def test_the_cost_follows_changed_partitions_and_not_commits(new_group, direct):
    busy, *idle = groups = [new_group() for _ in range(6)]
    for group in groups:
        group.proxied.commit({0: 0, 1: 0})
    for group in groups:
        group.direct.wait_for({0: 0, 1: 0})
    assert records_on_the_cluster(direct, groups) == [2] * 6

    began, committer = time.monotonic(), busy.proxied.group()
    for offset in range(1, 501):
        assert error_codes(committer.commit(committing(busy.topic, {0: offset, 1: 0}))) == [0, 0]
    busy.direct.wait_for({0: 500, 1: 0})
    # One copy as the group wakes, and one at its own moment in each interval, which may follow within a second.
    copies = 1 + math.ceil((time.monotonic() - began) / MIRROR_INTERVAL_SECONDS)
    assert records_on_the_cluster(direct, idle) == [2] * 5
    assert 1 <= records_on_the_cluster(direct, [busy])[0] - 2 <= copies


@fully_on_other_clusters
def test_what_goes_missing_on_the_cluster_is_written_again(new_group, admin):
    partly, wholly = groups = new_group(), new_group()
    for group in groups:
        group.proxied.commit({0: 4, 1: 5})
    for group in groups:
        group.direct.wait_for({0: 4, 1: 5})
    assert error_codes(partly.direct.group().delete_offsets({partly.topic: [1]})) == [0]
    assert wholly.direct.group().delete()["Results"][0]["ErrorCode"] == 0
    for group in groups:
        group.direct.wait_for({0: 4, 1: 5})
    assert admin.status()["conflicts_raised"] == 0


def test_a_negative_offset_removes_the_copy_and_holds_up_no_other(group):
    group.mirror({0: 4, 1: 5})
    group.proxied.commit({0: -1, 1: 6})
    group.proxied.expect({1: 6})
    group.direct.wait_for({1: 6})


@with_longer_metadata
def test_a_failing_mirror_shows_it_and_stops_neither_commits_nor_other_groups(new_group, admin, dogear):
    group, other = new_group(), new_group()
    group.proxied.commit({0: 4}, TOO_LONG)
    mirror = until(lambda: (now := admin.status()["mirror"])["error"] and now, "the mirror to fail")
    assert (mirror["groups_failing"], mirror["groups_behind"]) == (1, 1)
    assert group.id in mirror["error"] and "metadata" in admin.describe(group.id)["mirror_error"]
    assert "mirror failing" in admin.do("groups", "list") and "the mirror is failing" in dogear.log

    group.proxied.commit({0: 5}, TOO_LONG)
    other.mirror({0: 1})
    assert "--force" in admin.refused("groups", "release", group.id)
    group.mirror({0: 6})
    until(lambda: "the mirror works again" in dogear.log, "the mirror to recover")
    mirror = admin.status()["mirror"]
    assert (mirror["error"], mirror["groups_failing"], mirror["groups_behind"]) == (None, 0, 0)


def test_stopping_mirrors_the_last_commits(group, dogear):
    group.proxied.commit({0: 4})
    assert dogear.stop() == 0
    group.direct.expect({0: 4})


@with_longer_metadata
def test_a_crash_neither_stops_the_copy_nor_turns_an_unconfirmed_write_into_a_conflict(group, dogear, admin):
    both = committing(group.topic, {0: 4}), committing(group.topic, {1: 4}, TOO_LONG)
    assert error_codes(group.proxied.group().commit(*both)) == [0, 0]
    group.direct.wait_for({0: 4})  # To dogear that write has failed, although half of it landed.
    group.proxied.commit({0: 5, 1: 5})
    dogear.crash_and_restart()
    group.direct.wait_for({0: 5, 1: 5})
    assert admin.status()["conflicts"] == 0
