"""Real consumers move onto dogear and off it, and see each record once."""

import shutil

import pytest

from harness.waiting import until, until_equal
from harness.workload import span
from modes import also_on_kafka_3, without_mirror

full = pytest.mark.full
running_clients = pytest.mark.parametrize(
    ("client", "rebalancing"),
    [
        ("java", "eager"),
        pytest.param("java", "cooperative", marks=full),
        pytest.param("kcat", "eager", marks=full),
        pytest.param("kcat", "cooperative", marks=full),
    ],
)
# Only a rebalance or a close makes Java commit, so a move that loses that commit replays records.
RARE_COMMITS = {"auto.commit.interval.ms": 600_000}


def names(described):
    return sorted(one["ClientId"] for one in described["Members"])


def read_once(work, members, end):
    """Waits until the members have between them read up to `end`, and asserts that none read a record twice."""

    def read():
        return sorted(record for member in members for record in member.records)

    until(lambda: set(read()) >= set(span(0, end, work.partitions)), f"the records up to {end}")
    assert read() == span(0, end, work.partitions)


@also_on_kafka_3
@pytest.mark.parametrize("client", ["java", pytest.param("kcat", marks=full)])
def test_a_stopped_group_moves_in_and_out(workload, kafka, admin, client):
    work = workload(1)
    work.append(12)
    assert work.take(client, 3, bootstrap=kafka.bootstrap) == span(0, 3)
    assert work.take(client, 4) == span(3, 7)
    assert admin.owner(work.group) == "local"
    admin.do("groups", "release", work.group)
    assert work.take(client, 2, bootstrap=kafka.bootstrap) == span(7, 9)
    assert work.take(client, 3) == span(9, 12)
    assert admin.owner(work.group) == "upstream"


@also_on_kafka_3
@without_mirror
@running_clients
def test_running_members_follow_a_release_and_an_adoption(workload, direct, admin, client, rebalancing):
    # Cooperative kcat abandons the first member id that the cluster offers, which holds the group up for one session.
    clumsy = (client, rebalancing) == ("kcat", "cooperative")
    work, settings = workload(2), {"session.timeout.ms": 6000} if clumsy else RARE_COMMITS
    members = [work.consumer(client, name, rebalancing=rebalancing, settings=settings) for name in ("ada", "bob")]
    work.settle(*members)
    end = 0
    for verb, upstream in (("release", ["ada", "bob"]), ("adopt", [])):
        work.append(5)
        read_once(work, members, end := end + 5)
        admin.do("groups", verb, work.group)
        work.wait_for_commits(end)
        work.settle(*members)
        assert names(work.describe(direct)) == upstream
    work.append(5)
    read_once(work, members, end + 5)


@without_mirror
def test_cooperative_librdkafka_members_commit_before_a_release(workload, admin):
    work = workload(2)
    members = [work.consumer("confluent", name, rebalancing="cooperative", settings=RARE_COMMITS) for name in "ab"]
    work.settle(*members)
    work.append(5)
    read_once(work, members, 5)
    admin.do("groups", "release", work.group)
    assert work.committed() == {0: 5, 1: 5}
    work.settle(*members)
    work.append(5)
    read_once(work, members, 10)


@without_mirror
@pytest.mark.parametrize("client", ["java", pytest.param("kcat", marks=full)])
@pytest.mark.parametrize("static", [False, pytest.param(True, marks=full)], ids=["dynamic", "static"])
def test_eager_members_see_each_record_once_although_records_keep_coming(workload, admin, client, static):
    work = workload(2)
    members = [
        work.consumer(client, name, instance=name if static else None, settings=RARE_COMMITS) for name in ("ada", "bob")
    ]
    work.settle(*members)
    end = 0
    for verb in ("release", "adopt") * 2:
        moving = admin.begin("groups", verb, work.group)
        while moving.poll() is None:
            work.append(1)
            end += 1
        assert moving.returncode == 0
        work.settle(*members)
        read_once(work, members, end)


@also_on_kafka_3
@running_clients
def test_a_group_that_moves_one_member_at_a_time_is_never_split(workload, kafka, direct, admin, client, rebalancing):
    work, everyone = workload(2), []

    def start(name, **options):
        everyone.append(work.consumer(client, name, rebalancing=rebalancing, settings=RARE_COMMITS, **options))
        return everyone[-1]

    running, end = [start(name, bootstrap=kafka.bootstrap) for name in ("ada", "bob")], 0
    work.settle(*running)
    for name in ("cyd", "dee"):
        work.append(3)
        read_once(work, everyone, end := end + 3)
        assert not admin.describe(work.group)["all_members_through_dogear"]
        running.pop(0).close()
        running.append(start(name))
        work.settle(*running)
        assert names(work.describe(direct)) == sorted(member.options.name for member in running)
        assert admin.owner(work.group) == "upstream"

    work.append(3)
    read_once(work, everyone, end := end + 3)
    assert "all members come through dogear" in admin.do("groups", "describe", work.group)
    assert "with 2 members" in admin.do("groups", "adopt", work.group)
    work.wait_for_commits(end)
    work.settle(*running)
    assert (admin.owner(work.group), names(work.describe(direct))) == ("local", [])
    work.append(3)
    read_once(work, everyone, end + 3)
    assert admin.status()["conflicts_raised"] == 0


def test_a_direct_member_prevents_an_adoption_unless_it_is_forced(workload, kafka, admin):
    asked, forced = workload(2), workload(2)
    for work in (asked, forced):
        work.settle(outside := work.java("outside", bootstrap=kafka.bootstrap))
        work.settle(outside, inside := work.java("inside"))
    forcing = admin.begin("groups", "adopt", forced.group, "--force")
    complaint = admin.refused("groups", "adopt", asked.group)
    assert '"outside"' in complaint and '"inside"' not in complaint and "--force" in complaint
    assert (admin.owner(asked.group), names(asked.describe())) == ("upstream", ["inside", "outside"])

    assert forcing.wait(60) == 0
    forced.settle(inside)
    assert "members" in admin.wait_for_conflict(forced.group)


def test_losing_the_data_folder_replays_only_what_was_not_yet_mirrored(workload, direct, dogear, admin):
    work = workload(1)
    work.append(12)
    work.take("java", 5)
    until_equal(lambda: work.committed(direct), {0: 5})
    work.take("java", 3)
    dogear.kill()
    shutil.rmtree(dogear.data)
    dogear.start()

    [first] = work.committed(direct).values()
    assert first in (5, 8)
    assert work.take("java", 12 - first) == span(first, 12)
    until_equal(lambda: work.committed(direct), {0: 12})
    assert (admin.owner(work.group), admin.status()["conflicts_raised"]) == ("local", 0)


@full
def test_a_running_consumer_outlives_the_data_folder(workload, direct, dogear, admin):
    work = workload(1)
    work.append(5)
    consumer = work.java("ada")
    until_equal(lambda: work.committed(direct), {0: 5})
    dogear.kill()
    shutil.rmtree(dogear.data)
    dogear.start()
    work.settle(consumer)
    work.append(5)
    read_once(work, [consumer], 10)
    assert admin.owner(work.group) == "local"
