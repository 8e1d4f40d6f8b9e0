"""A client that bypasses dogear is noticed, and an operator ends the conflict."""

from contextlib import closing

import pytest

from harness.admin import Admin
from harness.api import Api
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


@pytest.fixture
def disputed(group, admin):
    """Only dogear has changed partition 0, only the cluster 1, and both have changed 2."""
    group.mirror({0: 10, 1: 10, 2: 10})
    group.direct.commit({1: 4, 2: 22})
    admin.wait_for_conflict(group.id)
    group.proxied.commit({0: 11, 2: 12})
    return group


def test_both_sides_are_shown_with_what_each_choice_costs(disputed, admin, dogear):
    def row(one):
        return one["agreed"], one["dogear"], one["cluster"], one["keep_dogear"], one["keep_cluster"], one["kept"]

    api = Api(dogear)
    for what in ("", "adopt-plan", "release-plan"):
        assert list(map(row, api.get(disputed.id, what)["differences"])) == [
            (10, 11, 10, {"repeats": 0, "skips": 1}, {"repeats": 1, "skips": 0}, "dogear"),
            (10, 10, 4, {"repeats": 0, "skips": 6}, {"repeats": 6, "skips": 0}, "cluster"),
            (10, 12, 22, {"repeats": 10, "skips": 0}, {"repeats": 0, "skips": 10}, "cluster"),
        ]
    assert len(api.ask("GET", "/v1/release-all-plan")["released"][0]["differences"]) == 3
    for words, kept in (
        (["describe", disputed.id], "cluster"),
        (["adopt", disputed.id, "--dry-run", "--keep", "dogear"], "dogear"),
        (["release", disputed.id, "--dry-run"], "cluster"),
        (["release", "--all", "--dry-run"], "cluster"),
    ):
        lines = [line.split() for line in admin.do("groups", *words).splitlines()]
        assert [disputed.topic.name, "2", "10", "12", "22", "repeats", "10", "skips", "10", kept] in lines
    assert admin.attempt("groups", "adopt", disputed.id, "--keep", "both").returncode == 2
    assert (admin.status()["conflicts"], admin.status()["adoptions"]) == (1, "on")
    assert (disputed.proxied.offsets(), disputed.direct.offsets()) == ({0: 11, 1: 10, 2: 12}, {0: 10, 1: 4, 2: 22})


@pytest.mark.parametrize(
    ("verb", "keep"),
    [
        ("adopt", None),
        ("adopt", "cluster"),
        ("release", "dogear"),
        pytest.param("adopt", "dogear", marks=pytest.mark.full),
        pytest.param("release", None, marks=pytest.mark.full),
        pytest.param("release", "cluster", marks=pytest.mark.full),
    ],
)
def test_an_operator_chooses_a_side_and_undo_brings_the_other_back(disputed, admin, verb, keep):
    kept, said, undone = {
        None: ({0: 11, 1: 4, 2: 22}, "the cluster's offset in 2 partitions and dogear's in 1", {0: 11, 1: 10, 2: 12}),
        "dogear": ({0: 11, 1: 10, 2: 12}, "dogear's offset in 3 partitions", {0: 11, 1: 4, 2: 22}),
        "cluster": ({0: 10, 1: 4, 2: 22}, "the cluster's offset in 3 partitions", {0: 11, 1: 10, 2: 12}),
    }[keep]
    assert f"keeping {said}\n" in admin.do("groups", verb, disputed.id, *(["--keep", keep] if keep else []))
    disputed.proxied.expect(kept)
    disputed.direct.expect(kept)
    assert "merge" in admin.do("groups", "history", disputed.id)

    admin.do("offsets", "undo", disputed.id, "--execute")
    disputed.proxied.expect(undone)
    disputed.direct.wait_for(undone)
    described = admin.describe(disputed.id)
    assert (described["owner"], described["pinned"]) == (("local", False) if verb == "adopt" else ("upstream", True))
    assert (admin.status()["conflicts"], admin.status()["conflicts_raised"]) == (0, 1)


def test_a_write_of_the_mirrors_that_shows_again_is_no_conflict(group, admin):
    for offset in (10, 20, 30):
        group.mirror({0: offset})
    group.direct.commit({0: 10})
    group.direct.wait_for({0: 30})
    assert admin.status()["conflicts_raised"] == 0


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
    member.leave()
    admin.do("offsets", "undo", group.id, "--execute")
    group.direct.expect({0: 6})


def test_a_release_that_members_on_the_cluster_refuse_leaves_the_choice_open(group, admin):
    group.mirror({0: 100, 1: 100})
    member = group.direct.join("bob")
    assert error_codes(member.commit(committing(group.topic, {0: 900}))) == [0]
    group.proxied.commit({1: 200})
    admin.wait_for_conflict(group.id)
    assert "would be refused" in admin.do("groups", "release", group.id, "--dry-run")
    assert "--keep cluster" in admin.refused("groups", "release", group.id)
    group.proxied.expect({0: 100, 1: 200})
    admin.do("groups", "release", group.id, "--keep", "cluster")
    group.proxied.expect({0: 900, 1: 100})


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
