"""What is deleted stays deleted, although the cluster had a copy."""

import struct

from harness import partitions
from harness.groups import committing, delete_topic, error_codes, listed
from harness.lab import Topic
from harness.waiting import until, until_equal
from modes import also_on_kafka_3, fully_on_other_clusters, with_and_without_mirror, without_mirror


def adopted(group, offsets):
    group.direct.commit(offsets)
    group.proxied.commit(offsets)
    return group


def delete(side):
    assert side.group().delete()["Results"][0]["ErrorCode"] == 0


@fully_on_other_clusters
@with_and_without_mirror
def test_deleted_offsets_and_groups_leave_the_cluster_too_despite_a_crash(new_group, dogear, admin):
    partly, wholly = (adopted(new_group(), {0: 4, 1: 5}) for _ in range(2))
    assert error_codes(partly.proxied.group().delete_offsets({partly.topic: [0]})) == [0]
    delete(wholly.proxied)
    partly.proxied.expect({1: 5})
    wholly.proxied.expect({})

    dogear.crash_and_restart()
    partly.proxied.expect({1: 5})
    wholly.proxied.expect({})
    partly.direct.wait_for({1: 5})
    until_equal(lambda: wholly.direct.describe()["GroupState"], "Dead")
    partly.proxied.expect({1: 5})
    wholly.proxied.expect({})
    assert admin.status()["conflicts_raised"] == 0


@with_and_without_mirror
def test_a_group_that_is_used_again_at_once_has_only_its_new_offsets(group, admin):
    adopted(group, {0: 4, 1: 5})
    delete(group.proxied)
    group.proxied.commit({1: 1})
    group.proxied.expect({1: 1})
    until(lambda: 0 not in group.direct.offsets(), "the old copy to go")
    group.proxied.expect({1: 1})
    admin.do("groups", "release", group.id)
    group.direct.expect({1: 1})


def test_deletions_hold_while_the_cluster_cannot_follow(new_group, dogear, admin):
    partly, wholly = groups = [adopted(new_group(), {0: 4, 1: 5}) for _ in range(2)]
    members = [group.direct.join("bypassing") for group in groups]
    assert error_codes(partly.proxied.group().delete_offsets({partly.topic: [0]})) == [0]
    delete(wholly.proxied)
    for group in groups:
        admin.wait_for_conflict(group.id)
    dogear.crash_and_restart()
    for group, left in ((partly, {1: 5}), (wholly, {})):
        group.direct.expect({0: 4, 1: 5})
        group.proxied.expect(left)
    reader = wholly.proxied.group()
    assert (reader.describe()["GroupState"], listed(reader.connection, [reader])) == ("Dead", [])

    for group, member, left in zip(groups, members, ({1: 5}, {}), strict=True):
        member.leave()
        admin.do("groups", "release", group.id)
        group.direct.expect(left)


def test_a_recreated_topic_inherits_no_offsets_on_either_side(new_group, direct, admin, dogear):
    mirrored, unmirrored = new_group(), new_group()
    mirrored.mirror({0: 4, 1: 5})
    unmirrored.proxied.commit({0: 4, 1: 5})
    dogear.kill()
    delete_topic(direct, mirrored.topic)
    direct.topic(name=mirrored.topic.name)
    dogear.start()
    for group in (mirrored, unmirrored):
        group.proxied.expect({})
        group.proxied.commit({1: 1})
    for group in (mirrored, unmirrored):
        group.direct.wait_for({1: 1})
        group.proxied.expect({1: 1})
    assert admin.status()["conflicts_raised"] == 0


@without_mirror
def test_a_release_leaves_out_the_offsets_of_deleted_and_recreated_topics(new_group, direct, admin):
    early, late = new_group(), new_group()
    for group in (early, late):
        group.proxied.commit({0: 4})
    delete_topic(direct, early.topic)
    admin.do("groups", "release", early.id)
    direct.topic(name=early.topic.name)
    admin.do("groups", "release", late.id)
    early.direct.expect({})
    late.direct.expect({})


@also_on_kafka_3
def test_deleting_a_group_that_had_members_leaves_its_tombstone_on_the_cluster(group, admin):
    """Burrow forgets a group only at that record, which Kafka 3 writes only for a group that has had members."""
    member = group.proxied.join("ada")
    assert error_codes(member.commit(committing(group.topic, {0: 4}))) == [0]
    group.direct.wait_for({0: 4})
    member.leave()
    delete(group.proxied)

    log = Topic("__consumer_offsets", b"")
    key, null = struct.pack(">hh", 2, len(group.id)) + group.id.encode(), b"\x01"
    coordinator = group.direct.group()

    def has_tombstone():
        [answer] = coordinator.call("Fetch", 12, **partitions.fetch(log, range(4)))["Responses"]
        return any(key + null in (one["Records"] or b"") for one in answer["Partitions"])

    until(has_tombstone, "the group's tombstone")
    until_equal(lambda: group.direct.describe()["GroupState"], "Dead")
    assert admin.status()["conflicts_raised"] == 0
