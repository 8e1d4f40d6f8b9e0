"""Groups whose offsets, or whose tombstones, do not fit into one of the broker's batches."""

import secrets
from contextlib import contextmanager

import pytest

from harness.groups import Group, Member, committing, error_codes
from harness.sides import Side
from harness.waiting import until, until_equal
from modes import without_mirror

TOPIC_RESOURCE, SET, DELETE = 2, 0, 1
SMALL = 6000  # Takes one offset with the longest metadata.
both_releases = pytest.mark.cluster("single", pytest.param("kafka3.9", marks=pytest.mark.full))


@contextmanager
def batch_limit(direct, limit):
    """Of __consumer_offsets, which otherwise has the broker's message.max.bytes."""
    broker = direct.coordinator("any")
    resource = {"ResourceType": TOPIC_RESOURCE, "ResourceName": "__consumer_offsets"}

    def current():
        [result] = broker.call("DescribeConfigs", 4, Resources=[resource | {"ConfigurationKeys": None}])["Results"]
        return next(int(one["Value"]) for one in result["Configs"] if one["Name"] == "max.message.bytes")

    def change(operation, value):
        setting = {"Name": "max.message.bytes", "ConfigOperation": operation, "Value": str(value)}
        broker.call("IncrementalAlterConfigs", 1, Resources=[resource | {"Configs": [setting]}])
        until_equal(current, value)

    usual = current()
    change(SET, limit or usual)
    try:
        yield
    finally:
        change(DELETE, usual)


def commit_each(side, count, offset, metadata=""):
    """As many workers would, so that no request is large."""
    group = side.group()
    for index in range(count):
        assert error_codes(group.commit(committing(side.topic, {index: offset}, metadata))) == [0]


def stored(side):
    return {index: (row["CommittedOffset"], row["Metadata"]) for index, row in side.rows(named=False).items()}


def sides(lab, direct, name, partitions):
    topic = direct.topic(partitions=partitions)
    return Side(lab, name, topic), Side(direct, name, topic)


@both_releases
@pytest.mark.parametrize("limit", [None, SMALL])
def test_over_a_megabyte_of_offsets_is_mirrored_and_released(lab, direct, admin, dogear, limit):
    ours, theirs = sides(lab, direct, lab.name("group"), 280)
    metadata = secrets.token_hex(2000)
    with batch_limit(direct, limit):
        whole = committing(ours.topic, dict.fromkeys(range(280), 7), metadata)
        refusal = set(error_codes(Group(direct).commit(whole)))
        assert refusal == ({28} if direct.kafka.release.startswith("3") else {-1})

        # They gather while the mirror is off, so that it meets them all at once.
        dogear.flags["mirror"] = "off"
        dogear.crash_and_restart()
        commit_each(ours, 280, 7, metadata)
        del dogear.flags["mirror"]
        dogear.crash_and_restart()
        expected = dict.fromkeys(range(280), (7, metadata))
        until(lambda: stored(theirs) == expected, "the mirror", 90)
        admin.do("groups", "release", ours.id)
        assert (admin.owner(ours.id), stored(theirs)) == ("upstream", expected)


def test_an_offset_that_fits_no_batch_is_reported_and_holds_up_no_other(group, direct, admin):
    with batch_limit(direct, 2000):
        commit = committing(group.topic, {0: 1, 1: 1, 2: 1})
        commit["Partitions"][0]["CommittedMetadata"] = secrets.token_hex(2000)
        assert error_codes(group.proxied.group().commit(commit)) == [0, 0, 0]
        group.direct.wait_for({1: 1, 2: 1})
        error = until(lambda: admin.status()["mirror"]["error"], "the mirror to fail")
        assert "partition 0" in error and "message.max.bytes" in error
    group.direct.wait_for({0: 1, 1: 1, 2: 1})


@pytest.mark.parametrize(
    ("kind", "limit", "id_bytes", "restart"),
    [
        ("single", None, 30_000, False),
        ("single", SMALL, 500, False),
        pytest.param("kafka3.9", None, 30_000, True, marks=pytest.mark.full),
        pytest.param("kafka3.9", SMALL, 500, True, marks=pytest.mark.full),
    ],
)
def test_deletions_of_many_offsets_reach_the_cluster_and_last(kafka, lab, direct, limit, id_bytes, restart):
    emptied, deleted = (sides(lab, direct, lab.name("group").ljust(id_bytes, "x"), 41) for _ in range(2))
    with batch_limit(direct, limit):
        for ours, theirs in (emptied, deleted):
            commit_each(ours, 41, 7)
            until(lambda side=theirs: len(stored(side)) == 41, "the mirror")
        for half in (range(20), range(20, 40)):
            assert emptied[0].group().delete_offsets({emptied[0].topic: list(half)})["ErrorCode"] == 0
        assert deleted[0].group().delete()["Results"][0]["ErrorCode"] == 0
        until_equal(lambda: (stored(emptied[1]), stored(deleted[1])), ({40: (7, "")}, {}))
        until_equal(lambda: deleted[1].describe()["GroupState"], "Dead")
    if restart:  # Kafka 3 forgets at once even what it could not write tombstones for.
        kafka.stop(1)
        kafka.start()
        assert (stored(emptied[1]), stored(deleted[1])) == ({40: (7, "")}, {})


@without_mirror
def test_a_large_group_with_members_on_the_cluster_keeps_its_offsets_there(lab, direct, admin):
    ours, theirs = sides(lab, direct, lab.name("group").ljust(30_000, "x"), 41)
    commit_each(theirs, 41, 7)
    admin.do("groups", "adopt", ours.id)
    group = theirs.group()
    group.form(member := Member(group, "bob", topics=(direct.topic("another"),)))
    assert ours.group().delete()["Results"][0]["ErrorCode"] == 0
    until(lambda: (now := admin.status())["mirror"]["error"] or now["conflicts"], "the deletion to be refused")
    assert len(stored(theirs)) == 41
    member.leave()


@both_releases
def test_the_longest_group_id_is_adopted_mirrored_and_released(new_group, lab, admin):
    group = new_group(id=lab.name("group").ljust(32_767, "x"))
    group.direct.commit({0: 1, 1: 1})
    admin.do("groups", "adopt", group.id)
    assert admin.owner(group.id) == "local"
    group.proxied.expect({0: 1, 1: 1})
    group.mirror({0: 2})
    admin.do("groups", "release", group.id)
    assert admin.owner(group.id) == "upstream"
    group.direct.expect({0: 2, 1: 1})


def test_commits_follow_a_raised_limit_of_the_offsets_topic(lab, direct, dogear):
    commit = committing(direct.topic(partitions=1), {0: 7}, "m" * 4000)
    commit["Partitions"] *= 300
    assert set(error_codes(Group(lab).commit(commit))) == {-1}
    assert "too large to store" in dogear.log
    with batch_limit(direct, 10_000_000):
        dogear.crash_and_restart()
        assert [set(error_codes(Group(side).commit(commit))) for side in (direct, lab)] == [{0}, {0}]
