"""`release` and `adopt` last through restarts, and can be run again after a crash."""

import subprocess
import time

import pytest

from harness.groups import Group, committing, error_codes
from harness.waiting import until
from modes import fully_on_other_clusters, without_mirror

pytestmark = without_mirror


def test_a_released_group_stays_upstream_until_it_is_adopted(group, admin, dogear):
    group.proxied.commit({0: 4})
    admin.do("groups", "release", group.id)
    dogear.crash_and_restart()
    assert "already released" in admin.do("groups", "release", group.id)
    group.proxied.commit({0: 5})
    group.direct.expect({0: 5})
    assert admin.describe(group.id)["pinned"]

    admin.do("groups", "adopt", group.id)
    dogear.crash_and_restart()
    assert "already local" in admin.do("groups", "adopt", group.id)
    group.proxied.commit({1: 6})
    assert (group.proxied.offsets(), group.direct.offsets()) == ({0: 5, 1: 6}, {0: 5})


def test_releasing_a_group_of_the_clusters_pins_it(group, admin):
    group.direct.commit({0: 4})
    admin.do("groups", "release", group.id)
    group.proxied.commit({0: 5})
    group.direct.expect({0: 5})


@fully_on_other_clusters
def test_releasing_all_stops_adoptions_and_adopting_all_resumes_them(new_group, admin, dogear):
    old, new = new_group(), new_group()
    old.proxied.commit({0: 4})
    assert f"{old.id}: released" in admin.do("groups", "release", "--all")
    dogear.crash_and_restart()
    new.proxied.commit({0: 1})
    assert (old.direct.offsets(), new.direct.offsets()) == ({0: 4}, {0: 1})
    assert (admin.status()["adoptions"], admin.status()["local_groups"]) == ("stopped", 0)

    interrupted = admin.begin("groups", "adopt", "--all")
    until(lambda: admin.status()["adoptions"] == "on", "adoptions to resume")
    dogear.crash_and_restart()
    interrupted.wait()
    admin.do("groups", "adopt", "--all")
    dogear.crash_and_restart()
    for group in (old, new):
        group.proxied.commit({1: 2})
    assert (old.proxied.offsets(), new.proxied.offsets()) == ({0: 4, 1: 2}, {0: 1, 1: 2})
    assert (admin.status()["adoptions"], admin.status()["local_groups"]) == ("on", 2)


def test_releasing_all_holds_no_group_for_the_slowest_and_shows_its_progress(new_group, admin):
    slow, quick = new_group(), new_group()
    member = slow.proxied.join("ada")
    quick.proxied.commit({0: 4})
    releasing = admin.begin("groups", "release", "--all", stderr=subprocess.PIPE)
    quick.direct.wait_for({0: 4})
    quick.proxied.commit({0: 5})
    quick.direct.expect({0: 5})
    assert any(
        f'1 of 2 groups are done; waiting for the last commits of group "{slow.id}"' in line
        for line in releasing.stderr
    )
    assert admin.owner(slow.id) == "local"
    member.leave()
    assert releasing.wait(30) == 0


def test_a_release_names_the_pause_that_it_ends(group, admin):
    group.proxied.join("ada").leave()
    admin.do("groups", "pause", group.id)
    assert "would end its pause" in admin.do("groups", "release", group.id, "--dry-run")
    assert "ends its pause" in admin.do("groups", "release", "--all")


def test_a_release_keeps_the_offset_that_means_the_start_of_the_log(group, admin):
    group.proxied.commit({0: -2, 1: 0})
    admin.do("groups", "release", group.id)
    group.direct.expect({0: -2, 1: 0})


def test_releasing_all_is_run_again_after_a_crash_while_members_drain(group, admin, dogear):
    member = group.proxied.join("ada")
    interrupted = admin.begin("groups", "release", "--all")
    member.await_rebalance()
    assert error_codes(member.commit(committing(group.topic, {0: 4}))) == [0]
    dogear.crash_and_restart()
    assert interrupted.wait() == 1
    assert (admin.owner(group.id), admin.status()["adoptions"]) == ("local", "stopped")

    member.group = group.proxied.group()
    again = admin.begin("groups", "release", "--all")
    member.await_rebalance()
    assert error_codes(member.commit(committing(group.topic, {0: 5}))) == [0]
    member.leave()
    assert again.wait(30) == 0
    group.direct.expect({0: 5})


@pytest.mark.parametrize("step", ["writing", "recreating"])
def test_releasing_all_is_run_again_after_a_crash_while_the_copies_change(new_group, admin, dogear, step):
    groups = [new_group() for _ in range(250)]  # Three passes of the mirror.
    for offset, group in enumerate(groups):
        if step == "recreating":  # The copy of a formerly joined group is deleted and written anew, so that it lasts.
            group.direct.join("old").leave()
        group.proxied.commit({0: offset})
    watchers = [group.direct.group() for group in groups[::25]]
    interrupted = admin.begin("groups", "release", "--all")
    reached = {"writing": Group.offsets, "recreating": lambda watcher: not watcher.describe()["ProtocolType"]}[step]
    deadline = time.monotonic() + 30
    while not any(map(reached, watchers)):  # `until` would sleep through the whole step.
        assert time.monotonic() < deadline
    dogear.crash_and_restart()
    interrupted.wait()

    assert [group.proxied.offsets() for group in groups] == [{0: offset} for offset in range(250)]
    admin.do("groups", "release", "--all")
    assert [group.direct.offsets() for group in groups] == [{0: offset} for offset in range(250)]
    assert (admin.status()["local_groups"], admin.status()["conflicts"]) == (0, 0)


def test_an_adoption_of_running_members_is_run_again_after_a_crash(group, admin, dogear):
    member = group.direct.join("ada")
    assert error_codes(member.commit(committing(group.topic, {0: 4}))) == [0]
    member.group = group.proxied.group()
    member.heartbeat()
    interrupted = admin.begin("groups", "adopt", group.id)  # It waits for the member's next request.
    assert admin.describe(group.id)["all_members_through_dogear"]
    dogear.crash_and_restart()
    interrupted.kill()
    interrupted.wait()

    member.group = group.proxied.group()
    again = admin.begin("groups", "adopt", group.id)
    member.await_rebalance()
    assert again.wait(30) == 0
    assert (group.proxied.members(), group.direct.members()) == (["ada"], [])
    assert error_codes(member.commit(committing(group.topic, {1: 5}))) == [0]
    group.proxied.expect({0: 4, 1: 5})
