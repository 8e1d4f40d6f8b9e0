"""A client that bypasses dogear is noticed, and an operator ends the conflict."""

from contextlib import closing

import pytest

from harness.admin import Admin
from harness.groups import committing, error_codes
from harness.lab import Lab
from harness.new_protocols import HeartbeatingMember
from harness.sides import Side
from modes import fully_on_other_clusters, without_mirror


@fully_on_other_clusters
def test_a_foreign_offset_is_logged_counted_and_shown_and_stops_the_mirror(new_group, admin, dogear):
    group, other = new_group(), new_group()
    group.mirror({0: 4})
    group.direct.commit({0: 77})
    group.proxied.commit({0: 5})
    cause = admin.wait_for_conflict(group.id)
    assert "offset 77" in cause and group.topic.name in cause
    assert [line for line in dogear.log.splitlines() if group.id in line and cause in line]
    counts = dict(line.split(None, 1) for line in admin.do("status").splitlines())
    assert (counts["conflicts"], counts["conflicts_raised"]) == ("1", "1")
    assert f"CONFLICT: {cause}" in admin.do("groups", "describe", group.id)
    assert f"CONFLICT: {cause}" in admin.do("groups", "list")

    dogear.crash_and_restart()
    group.proxied.commit({0: 6})
    other.mirror({0: 1})
    assert (group.proxied.offsets(), group.direct.offsets()) == ({0: 6}, {0: 77})
    assert admin.status()["conflicts"] == 1


def test_the_side_that_changed_a_partition_wins_and_dogear_if_both_did(new_group, admin):
    groups = {"adopt": new_group(), "release": new_group()}
    for group in groups.values():
        group.direct.commit({0: 10, 1: 10, 2: 10})
        admin.do("groups", "adopt", group.id)
    new_group().mirror({0: 1})  # By now dogear has checked its imports.
    for group in groups.values():
        group.direct.commit({1: 21, 2: 22})
        group.proxied.commit({0: 11, 2: 12})
    for verb, group in groups.items():
        admin.wait_for_conflict(group.id)
        admin.do("groups", verb, group.id)
        group.proxied.expect({0: 11, 1: 21, 2: 12})
        group.direct.expect({0: 11, 1: 21, 2: 12})
    assert [admin.owner(group.id) for group in groups.values()] == ["local", "upstream"]
    groups["adopt"].mirror({1: 22})
    assert (admin.status()["conflicts"], admin.status()["conflicts_raised"]) == (0, 2)


@without_mirror
def test_members_on_the_cluster_are_a_conflict_whatever_their_protocol(new_group, admin):
    groups = {name: new_group(name) for name in ("classic", "kip848", "connect")}
    for name, group in groups.items():
        group.proxied.join("ada", protocol_type="connect" if name == "connect" else "consumer")
    members = [
        groups["classic"].direct.join("bob"),
        HeartbeatingMember(groups["kip848"].direct).join(),
        groups["connect"].direct.join("bob", protocol_type="connect"),
    ]
    for group in groups.values():
        assert "members" in admin.wait_for_conflict(group.id)
        assert "members on the cluster" in admin.refused("groups", "adopt", group.id)
        assert group.proxied.members() == ["ada"]
    for group, member in zip(groups.values(), members, strict=True):
        member.leave()
        admin.do("groups", "adopt", group.id)
    assert admin.status()["conflicts"] == 0


def test_a_release_does_not_drop_offsets_that_members_on_the_cluster_keep_out_unless_forced(group, admin):
    group.mirror({0: 4})
    member = group.direct.join("bob")
    group.proxied.commit({0: 5})
    admin.wait_for_conflict(group.id)
    assert "--force" in admin.refused("groups", "release", group.id)
    group.proxied.commit({0: 6})
    assert admin.owner(group.id) == "local"

    assert "without its latest offsets" in admin.do("groups", "release", group.id, "--force")
    group.proxied.expect({0: 4})
    assert error_codes(member.commit(committing(group.topic, {0: 7}))) == [0]
    assert (admin.owner(group.id), admin.status()["conflicts"]) == ("upstream", 0)


@pytest.mark.full
def test_a_second_instance_that_serves_the_group_raises_a_conflict(group, admin, kafka, configure):
    group.mirror({0: 4})
    second = configure(kafka.bootstrap).start()
    with closing(Lab(kafka, second)) as lab:
        Side(lab, group.id, group.topic).commit({0: 50})
    assert Admin(second).owner(group.id) == "local"
    assert "offset 50" in admin.wait_for_conflict(group.id)


@pytest.mark.full
def test_a_real_consumer_that_bypasses_dogear_raises_a_conflict(workload, kafka, admin):
    work = workload(1)
    work.settle(work.java("ada"))
    work.kcat("bob", bootstrap=kafka.bootstrap)
    assert "members" in admin.wait_for_conflict(work.group)
