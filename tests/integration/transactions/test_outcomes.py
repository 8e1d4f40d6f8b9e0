"""dogear learns how a transaction ended without seeing it end."""

import pytest
from witnesses import PREFIX, abort, commit, settled, stable, stage, stored

from harness.groups import error_codes, fetching
from harness.producers import UNSTABLE, V1, V2, Producer
from harness.waiting import until_equal

without_mirror = pytest.mark.parametrize("flags", [pytest.param({"mirror": "off"}, id="mirror off")])


@without_mirror
@pytest.mark.parametrize("version", [V1, V2])
def test_pending_offsets_survive_a_kill(group, dogear, direct, version):
    winner, loser, longest = Producer(direct, version), Producer(direct, version), "é" * 4096
    group.proxied.commit({0: 10, 1: 11})
    stage(winner, group.proxied, {0: 20}, longest)
    stage(loser, group.proxied, {1: 21, 2: 22})
    dogear.crash_and_restart()
    assert stable(group.proxied) == (UNSTABLE,) * 3
    group.proxied.expect({0: 10, 1: 11})

    dogear.kill()
    assert winner.end(commit=True) == 0
    abort(loser, group)
    dogear.start()
    assert stable(group.proxied) == (20, 11, -1)
    assert stored(group.proxied) == {0: (20, longest), 1: (11, "")}


@without_mirror
@pytest.mark.cluster("single", "kafka3.9")
def test_the_first_read_after_an_end_that_bypassed_dogear_is_right(group, producer):
    stage(producer, group.proxied, {0: 20})
    commit(producer, group)
    group.proxied.expect({0: 20})
    group.proxied.commit({0: 5})
    stage(producer, group.proxied, {0: 30})
    abort(producer, group)
    assert stable(group.proxied) == (5, -1, -1)  # though the cluster still shows the first witness
    assert group.direct.offsets() == {0: 20}


@without_mirror
def test_the_timer_takes_in_a_commit_that_nobody_reads(group, producer, admin, direct):
    other = Producer(direct)
    stage(other, group.proxied, {1: 21})
    stage(producer, group.proxied, {0: 20})
    assert producer.end(commit=True) == 0
    until_equal(lambda: [(one["partition"], one["offset"]) for one in admin.describe(group.id)["offsets"]], [(0, 20)])
    assert stable(group.proxied) == (20, UNSTABLE, -1)


def test_a_batched_stable_read_waits_only_where_it_must(new_group, producer):
    waiting, ready = groups = new_group(), new_group()
    stage(producer, ready.proxied, {0: 20})
    commit(producer, ready)
    stage(producer, waiting.proxied, {0: 30})
    wanted = [{"GroupId": one.id, "Topics": [fetching(one.topic, [0])]} for one in groups]
    reply = ready.proxied.group().call("OffsetFetch", 9, Groups=wanted, RequireStable=True)
    rows = {one["GroupId"]: one["Topics"][0]["Partitions"][0] for one in reply["Groups"]}
    seen = {name: (row["ErrorCode"], row["CommittedOffset"]) for name, row in rows.items()}
    assert seen == {waiting.id: (88, -1), ready.id: (0, 20)}


def test_of_two_open_transactions_the_one_staged_later_wins(group, producer, direct):
    later = Producer(direct)
    stage(producer, group.proxied, {0: 20})
    stage(later, group.proxied, {0: 15})
    assert later.end(commit=True) == 0
    group.proxied.wait_for({0: 15})
    assert stable(group.proxied) == (UNSTABLE, -1, -1)
    commit(producer, group)
    assert stable(group.proxied) == (15, -1, -1)


@without_mirror
def test_many_transactions_without_a_reader_end_with_the_last_that_committed(group, producer):
    for offset in range(40):
        stage(producer, group.proxied, {0: offset})
        assert producer.end(commit=offset < 20) == 0
    assert settled(group.proxied) == (19, -1, -1)


def test_an_offset_deleted_while_pending_stays_deleted(group, producer, dogear):
    group.proxied.commit({0: 10})
    stage(producer, group.proxied, {0: 20, 1: 21, 2: 22})
    assert error_codes(group.proxied.group().delete_offsets({group.topic: [0, 1]})) == [0, 0]
    assert stable(group.proxied) == (-1, -1, UNSTABLE)
    dogear.crash_and_restart()
    commit(producer, group)
    assert stable(group.proxied) == (-1, -1, 22)
    until_equal(lambda: stored(group.direct), {2: (22, "")})
    group.proxied.expect({2: 22})


@without_mirror
def test_no_client_sees_a_witness_after_the_data_folder_is_lost(new_group, producer, dogear, admin):
    relayed, imported, read_through = new_group(), new_group(), new_group()
    for group in (relayed, imported):
        stage(producer, group.proxied, {0: 20}, "mine")
    commit(producer, imported)
    settled(relayed.direct)
    stage(producer, read_through.proxied, {0: 20}, "mine")  # An import cannot see an offset that is only pending.
    dogear.kill()
    dogear.flags["data_dir"] = dogear.home / "another"
    dogear.start()

    for group in (imported, read_through):
        group.proxied.commit({1: 11})
    assert stable(read_through.proxied) == (UNSTABLE, 11, -1)
    commit(producer, read_through)
    for group, owner in ((relayed, "upstream"), (imported, "local"), (read_through, "local")):
        assert stored(group.direct)[0][1].startswith(PREFIX)
        assert stored(group.proxied)[0] == stored(group.proxied, named=False)[0] == (20, "mine")
        assert admin.owner(group.id) == owner
