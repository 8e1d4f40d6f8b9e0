"""A group that becomes local keeps every offset that the cluster had for it."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from harness.groups import MEMBER_ID_REQUIRED, Member, committing, error_codes, fetching
from harness.transactions import OffsetTransaction
from harness.waiting import until, until_equal
from modes import also_on_kafka_3, without_mirror

UNSTABLE_OFFSET_COMMIT = 88
RETRIABLE = {14, 15, 16}


@also_on_kafka_3
@pytest.mark.parametrize("by", ["join", "commit", "operator"])
def test_offsets_are_imported_with_their_metadata_and_leader_epoch(group, admin, by):
    group.direct.join("old").leave()
    group.direct.commit({0: 4, 1: 5}, "grüße", epoch=0)
    if by == "join":
        group.proxied.join("ada")
    elif by == "commit":
        group.proxied.commit({2: 6})
    else:
        admin.do("groups", "adopt", group.id)
    report = admin.describe(group.id)
    stored = [(one["partition"], one["offset"], one["metadata"], one["leader_epoch"]) for one in report["offsets"]]
    assert (report["owner"], stored[:2]) == ("local", [(0, 4, "grüße", 0), (1, 5, "grüße", 0)])
    assert group.proxied.rows()[1] == group.direct.rows()[1]


@without_mirror
def test_a_second_adoption_replaces_the_offsets_of_the_first(group, admin):
    group.proxied.commit({0: 9, 1: 9})
    admin.do("groups", "release", group.id)
    group.direct.commit({0: 2})
    group.direct.group().delete_offsets({group.topic: [1]})
    admin.do("groups", "adopt", group.id)
    assert admin.owner(group.id) == "local"
    group.proxied.expect({0: 2})


@without_mirror
def test_a_partition_without_a_local_offset_is_read_through(group):
    group.proxied.commit({0: 4})
    group.direct.commit({0: 1, 1: 7})
    group.proxied.expect({0: 4, 1: 7})
    for version in (1, 5, 7, 10):
        reply = group.proxied.group().fetch([fetching(group.topic, [0, 1, 2])], version)
        [topic] = (reply["Groups"][0] if version >= 8 else reply)["Topics"]
        assert [one["CommittedOffset"] for one in topic["Partitions"]] == [4, 7, -1]


def test_a_live_adoption_waits_for_a_member_that_has_only_been_given_its_id(group, admin):
    group.direct.commit({0: 1})
    admin.do("groups", "release", group.id)
    ada = group.proxied.join("ada")
    assert Member(group.proxied.group(), "bob", session_ms=6000).join()["ErrorCode"] == MEMBER_ID_REQUIRED
    with ThreadPoolExecutor() as pool:
        adoption = pool.submit(admin.do, "groups", "adopt", group.id)
        until(lambda: ada.heartbeat() and adoption.done(), "the adoption", 60)
    adoption.result()
    assert error_codes(ada.commit(committing(group.topic, {0: 5}))) == [0]
    until_equal(group.direct.offsets, {0: 5})
    assert admin.status()["conflicts_raised"] == 0


def stable_offset(side):
    wanted = [{"GroupId": side.id, "Topics": [fetching(side.topic, [0])]}]
    [row] = side.group().call("OffsetFetch", 9, Groups=wanted, RequireStable=True)["Groups"][0]["Topics"][0][
        "Partitions"
    ]
    return row["ErrorCode"], row["CommittedOffset"]


def test_an_offset_that_is_pending_at_adoption_counts_once_its_transaction_commits(group, new_group, admin):
    group.direct.commit({0: 4})
    transaction = OffsetTransaction(group.direct, {0: 8})
    group.proxied.commit({1: 1})
    assert stable_offset(group.proxied) == (UNSTABLE_OFFSET_COMMIT, -1)
    new_group().mirror({0: 1})  # By now the mirror has seen the older offset.
    assert stable_offset(group.proxied) == (UNSTABLE_OFFSET_COMMIT, -1)

    transaction.commit()
    group.direct.wait_for({0: 8, 1: 1})
    assert stable_offset(group.proxied) == (0, 8)
    assert admin.status()["conflicts_raised"] == 0


@pytest.mark.cluster("three")
def test_a_broker_that_cannot_say_what_the_cluster_has_gives_a_retriable_error(group, admin, kafka, lab, dogear):
    group.direct.commit({0: 4})
    reader = group.proxied.group()
    elsewhere = next(dogear.address(node) for node in kafka.nodes if dogear.address(node) != reader.connection.address)
    reader.connection = lab.open(elsewhere)
    assert set(error_codes(reader.commit(committing(group.topic, {1: 1})))) <= RETRIABLE
    assert admin.owner(group.id) == "upstream"

    group.proxied.commit({1: 1})
    assert reader.offsets([fetching(group.topic, [1])]) == {group.topic.name: {1: 1}}
    for partition in (0, 2):  # One follows the cluster, and the other may have an offset there.
        assert reader.fetch([fetching(group.topic, [partition])])["Groups"][0]["ErrorCode"] in RETRIABLE
    assert reader.fetch()["Groups"][0]["ErrorCode"] in RETRIABLE
