"""Groups of the consumer protocol (KIP-848) are adopted, mirrored, shown and released like any other."""

import json

import pytest

from harness.consumer_groups import NewMember, describe, kind_of, member_ids, settle, stable_group
from harness.groups import committing, error_codes
from harness.new_protocols import HeartbeatingMember
from harness.waiting import until
from harness.workload import span
from modes import with_and_without_mirror, without_mirror

UNKNOWN_MEMBER_ID, GROUP_ID_NOT_FOUND = 25, 69
RETRIABLE = {14, 15, 16}

one_and_fully_three = pytest.mark.cluster("single", pytest.param("three", marks=pytest.mark.full))
each_client = pytest.mark.parametrize("client", ["java", pytest.param("confluent", marks=pytest.mark.full)])


def join(side, alias):
    [member] = stable_group(side.group(), side.topic, 3, alias)
    return member


def names(described):
    return sorted(one["ClientId"] for one in described["Members"])


def read_all(work, members, end):
    def read():
        return {record for member in members for record in member.records}

    until(lambda: read() == set(span(0, end, work.partitions)), f"the records up to {end}")
    work.wait_for_commits(end)
    assert not [failure for member in members for failure in member.failures]


@one_and_fully_three
@pytest.mark.parametrize("before", ["never joined", "classic", "consumer"])
def test_the_first_join_adopts_the_group_with_its_offsets_and_commits_are_mirrored(group, admin, before):
    if before != "never joined":
        (group.direct.join("old") if before == "classic" else join(group.direct, "old")).leave()
    group.direct.commit({0: 4, 1: 5}, "grüße", epoch=0)
    ada = NewMember(group.proxied.group(), "ada", group.topic).join()
    report = admin.describe(group.id)
    stored = [(one["partition"], one["offset"], one["metadata"], one["leader_epoch"]) for one in report["offsets"]]
    assert (report["owner"], stored) == ("local", [(0, 4, "grüße", 0), (1, 5, "grüße", 0)])
    assert ada.commit(group.topic, {1: 6, 2: 7}) == (0, 0)
    group.direct.wait_for({0: 4, 1: 6, 2: 7})
    assert ada.id not in member_ids(group.direct.group())
    assert (settle(3, ada), admin.status()["conflicts_raised"]) == ([3], 0)


def test_strangers_and_invalid_joins_capture_no_group(group, admin):
    group.direct.commit({0: 4})
    ada = NewMember(group.proxied.group(), "ada", group.topic)
    for fields in ({"MemberEpoch": 3}, {"MemberEpoch": -1}, {"RackId": ""}, {"ServerAssignor": "sticky"}):
        assert ada.try_to_join(**fields) != 0
    assert (admin.owner(group.id), admin.status()["local_groups"]) == ("upstream", 0)


@pytest.mark.cluster("three")
def test_a_join_at_a_broker_that_cannot_say_what_the_cluster_has_gives_a_retriable_error(group, admin, kafka, dogear):
    group.direct.commit({0: 4})
    astray = group.proxied.group()
    elsewhere = next(dogear.address(node) for node in kafka.nodes if dogear.address(node) != astray.connection.address)
    astray.connection = astray.lab.open(elsewhere)
    assert NewMember(astray, "ada", group.topic).try_to_join() in RETRIABLE
    assert admin.owner(group.id) == "upstream"
    join(group.proxied, "ada")
    group.proxied.expect({0: 4})


@pytest.mark.parametrize("flags", [{"observe_only": True}, {"exclude_groups": "*"}], ids=["observing", "excluded"])
def test_a_group_that_is_not_chosen_stays_upstream(group, admin):
    ada = NewMember(group.proxied.group(), "ada", group.topic).join()
    assert ada.commit(group.topic, {0: 4}) == (0,)
    assert (member_ids(group.direct.group()), group.direct.offsets()) == ({ada.id}, {0: 4})
    assert (admin.owner(group.id), admin.describe(group.id)["all_members_through_dogear"]) == ("upstream", True)


def test_a_group_stays_upstream_while_it_has_members_there(group, admin):
    outside = join(group.direct, "outside")
    inside = NewMember(group.proxied.group(), "inside", group.topic).join()
    assert sorted(settle(3, outside, inside)) == [1, 2]
    assert inside.commit(group.topic, {0: 4}) == (0,)
    assert error_codes(group.proxied.group().commit(committing(group.topic, {0: 9}))) == [UNKNOWN_MEMBER_ID]
    report = admin.describe(group.id)
    assert (report["owner"], report["type"], report["all_members_through_dogear"]) == ("upstream", "consumer", False)
    assert {one["id"]: one["through_dogear"] for one in report["members"]} == {outside.id: False, inside.id: True}

    outside.leave()
    until(lambda: inside.beat() == 0 and admin.describe(group.id)["all_members_through_dogear"], "the next look")
    assert "all members come through dogear" in admin.do("groups", "describe", group.id)
    inside.leave()
    join(group.proxied, "next")
    assert admin.owner(group.id) == "local"
    group.proxied.expect({0: 4})


def test_a_classic_member_follows_the_new_ones_upstream(group, admin):
    outside = join(group.direct, "outside")
    inside = group.proxied.join("inside")
    assert (admin.owner(group.id), member_ids(group.direct.group())) == ("upstream", {outside.id, inside.id})


@pytest.mark.full
def test_a_direct_member_prevents_an_adoption(group, admin):
    outside = join(group.direct, "outside")
    assert "--force" in admin.refused("groups", "adopt", group.id)
    assert (admin.owner(group.id), outside.beat()) == ("upstream", 0)


@one_and_fully_three
@each_client
def test_a_running_group_is_adopted_and_its_members_keep_their_partitions(workload, kafka, direct, admin, client):
    work = workload(4)
    work.settle(outside := work.consumer(client, "outside", protocol="consumer", bootstrap=kafka.bootstrap))
    members = [work.consumer(client, name, protocol="consumer") for name in ("ada", "bob")]
    work.settle(outside, *members)
    outside.close()
    work.settle(*members)
    work.append(3)
    read_all(work, members, 3)
    assert (admin.owner(work.group), names(work.describe_any(direct))) == ("upstream", ["ada", "bob"])
    rebalances = [list(member.rebalances) for member in members]

    assert "with 2 members" in admin.do("groups", "adopt", work.group)
    work.append(3)
    read_all(work, members, 6)
    work.settle(*members)
    assert [member.rebalances for member in members] == rebalances
    assert [sorted(one.records) for one in members] == [span(0, 6, sorted(one.partitions)) for one in members]
    assert admin.owner(work.group) == "local"
    until(lambda: work.committed(direct) == work.committed(), "the mirror")
    assert (names(work.describe_any(direct)), admin.status()["conflicts_raised"]) == ([], 0)


@one_and_fully_three
@without_mirror
@each_client
def test_running_members_follow_a_release_and_an_adoption(workload, direct, admin, client):
    work, end = workload(2), 0
    members = [work.consumer(client, name, protocol="consumer") for name in ("ada", "bob")]
    work.settle(*members)
    for verb, owner, upstream in (("release", "upstream", ["ada", "bob"]), ("adopt", "local", [])):
        work.append(5)
        read_all(work, members, end := end + 5)
        admin.do("groups", verb, work.group)
        work.settle(*members)
        assert (admin.owner(work.group), names(work.describe_any(direct))) == (owner, upstream)
    work.append(5)
    read_all(work, members, end + 5)
    assert sum(len(member.records) for member in members) == 2 * (end + 5)


@without_mirror
def test_a_group_of_both_protocols_is_released_but_adopted_only_once_it_is_upgraded(workload, direct, admin):
    work = workload(2)
    new, old = members = work.java("new", protocol="consumer"), work.java("old")
    work.settle(*members)
    work.append(5)
    read_all(work, members, 5)
    admin.do("groups", "release", work.group)
    work.settle(*members)
    work.append(5)
    read_all(work, members, 10)
    assert "both protocols" in admin.refused("groups", "adopt", work.group)
    assert names(work.describe_any(direct)) == ["new", "old"]

    old.close()
    work.settle(new)
    admin.do("groups", "adopt", work.group)
    work.append(5)
    read_all(work, members, 15)
    assert (admin.owner(work.group), len(new.records) + len(old.records)) == ("local", 30)


@with_and_without_mirror
def test_an_empty_group_is_released_with_its_offsets_and_stays_upstream(group, admin):
    ada = join(group.proxied, "ada")
    ada.commit(group.topic, {0: 4})
    ada.leave()
    admin.do("groups", "release", group.id)
    group.direct.expect({0: 4})
    assert member_ids(group.direct.group()) == set()
    assert {ada.join().id} == member_ids(group.direct.group())


@without_mirror
def test_a_member_on_the_cluster_is_a_conflict(group, admin):
    ada, bob = join(group.proxied, "ada"), join(group.direct, "bob")
    assert "members" in admin.wait_for_conflict(group.id)
    assert "members on the cluster" in admin.refused("groups", "adopt", group.id)
    assert (ada.beat(), member_ids(ada.group)) == (0, {ada.id})
    bob.leave()
    admin.do("groups", "adopt", group.id)
    assert (admin.status()["conflicts"], ada.beat()) == (0, 0)


def test_the_members_of_a_group_that_never_passes_through_dogear_are_unknown(group, admin):
    join(group.direct, "ada")
    report = admin.describe(group.id)
    facts = [report[key] for key in ("owner", "type", "state", "member_count")]
    assert facts == ["upstream", "consumer", "Stable", None]
    assert not report["all_members_through_dogear"]
    assert "has members" in admin.refused("groups", "delete", group.id)


@pytest.mark.parametrize(
    ("flags", "owner"), [({}, "local"), ({"exclude_groups": "*"}, "upstream")], ids=["local", "upstream"]
)
def test_the_commands_list_describe_and_delete_it(group, admin, owner):
    ada, name = NewMember(group.proxied.group(), "ada", group.topic).join(), group.topic.name
    until(lambda: ada.beat() == 0 and len(ada.owned) == 3, "the partitions")
    ada.commit(group.topic, {2: 7})
    rows = [line.split() for line in admin.do("groups", "list").splitlines()]
    assert [row[1:4] for row in rows if row[:1] == [group.id]] == [[owner, "consumer", "Stable"]]

    report = json.loads(admin.do("groups", "describe", group.id, "--json"))
    facts = [report[key] for key in ("owner", "type", "state", "protocol", "member_count")]
    assert facts == [owner, "consumer", "Stable", "uniform", 1]
    shown = {"id": ada.id, "client_id": "lab", "host": "/127.0.0.1", "through_dogear": True}
    assert report["members"] == [shown | {"assignment": [{"topic": name, "partitions": [0, 1, 2]}]}]
    assert [(one["partition"], one["offset"]) for one in report["offsets"]] == [(2, 7)]
    assert f"{name}[0,1,2]" in admin.do("groups", "describe", group.id)

    assert "has members" in admin.refused("groups", "delete", group.id)
    ada.leave()
    assert admin.do("groups", "delete", group.id) == f"{group.id}: deleted\n"
    group.proxied.expect({})
    assert describe(ada.group)["ErrorCode"] == GROUP_ID_NOT_FOUND
    assert group.id not in admin.listed()


def test_a_streams_member_takes_over_an_empty_group_only_if_the_cluster_would_let_it(new_group, admin):
    outcomes = []
    for side in (new_group().direct, new_group().proxied):
        ada = join(side, "ada")
        ada.commit(side.topic, {0: 4})
        ada.leave()
        code = HeartbeatingMember(side, "Streams").try_to_join()["ErrorCode"]
        outcomes.append((code, kind_of(side.group())[0], side.offsets()))
    assert outcomes[0] == outcomes[1]
