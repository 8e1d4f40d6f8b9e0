"""What is deleted stays deleted, although the cluster had a copy."""

from harness.groups import delete_topic, error_codes, listed
from harness.waiting import until, until_equal
from modes import fully_on_other_clusters, with_and_without_mirror, without_mirror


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
