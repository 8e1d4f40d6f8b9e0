"""One request may name local groups, upstream ones and missing ones."""

import pytest

from harness.groups import committing, fetching, listed
from harness.new_protocols import HeartbeatingMember
from harness.partitions import broker

NON_EMPTY_GROUP, GROUP_ID_NOT_FOUND = 68, 69


@pytest.fixture
def mixed(new_group):
    """The ids of groups by name. The cluster's copies of the local ones differ from dogear's."""
    names = "local", "busy local", "upstream", "busy upstream", "new local", "new upstream", "missing"
    groups = {name: new_group(name) for name in names}
    for group in list(groups.values())[:5]:
        group.direct.commit({0: 1})
    groups["local"].proxied.commit({0: 2})
    ada = groups["busy local"].proxied.join("ada")
    ada.commit(committing(groups["busy local"].topic, {0: 3}))
    groups["busy upstream"].direct.join("bob")
    HeartbeatingMember(groups["new local"].proxied).join().commit({0: 4})
    HeartbeatingMember(groups["new upstream"].direct).join().commit({0: 5})
    return {name: group.id for name, group in groups.items()}


def by_name(mixed, rows, field):
    assert sorted(row["GroupId"] for row in rows) == sorted(mixed.values())
    return [next(field(row) for row in rows if row["GroupId"] == id) for id in mixed.values()]


def test_batches_are_split_and_merged(mixed, lab, topic):
    connection, ids = lab.connect(), list(mixed.values())
    for version in (8, 10):
        wanted = [{"GroupId": id, "Topics": [fetching(topic, [0])]} for id in ids]
        rows = connection.call("OffsetFetch", version, Groups=wanted)["Groups"]
        offsets = by_name(mixed, rows, lambda row: row["Topics"][0]["Partitions"][0]["CommittedOffset"])
        assert offsets == [2, 3, 1, 1, 4, 5, -1]

    rows = connection.call("DescribeGroups", 5, Groups=ids)["Groups"]
    assert by_name(mixed, rows, lambda row: row["GroupState"]) == ["Empty", "Stable"] * 2 + ["Dead"] * 3
    rows = connection.call("ConsumerGroupDescribe", 1, GroupIds=ids)["Groups"]
    assert by_name(mixed, rows, lambda row: row["ErrorCode"]) == [GROUP_ID_NOT_FOUND] * 4 + [0, 0, GROUP_ID_NOT_FOUND]
    rows = connection.call("DeleteGroups", 2, GroupsNames=ids)["Results"]
    codes = [0, NON_EMPTY_GROUP, 0, NON_EMPTY_GROUP, NON_EMPTY_GROUP, NON_EMPTY_GROUP, GROUP_ID_NOT_FOUND]
    assert by_name(mixed, rows, lambda row: row["ErrorCode"]) == codes


@pytest.mark.cluster("single", "three")
def test_each_group_is_listed_by_one_broker_whatever_the_filter(new_group, lab, kafka):
    local, upstream = [new_group() for _ in range(8)], [new_group() for _ in range(4)]
    for group in local + upstream:
        group.direct.commit({0: 1})
    for group in local[:4]:
        group.direct.join("old").leave()  # Adoption turns these copies into KIP-848 groups.
    for group in local:
        group.proxied.join("ada")

    def everywhere(**filters):
        rows = [row for node in kafka.nodes for row in listed(broker(lab, node), local + upstream, **filters)]
        return sorted(row["GroupId"] for row in rows)

    assert everywhere() == everywhere(TypesFilter=["classic"]) == sorted(group.id for group in local + upstream)
    assert everywhere(StatesFilter=["Stable"]) == sorted(group.id for group in local)
    assert everywhere(StatesFilter=["Empty"]) == sorted(group.id for group in upstream)
    assert everywhere(TypesFilter=["consumer"]) == []
    for group in local:
        assert len(listed(group.proxied.group().connection, [group])) == 1
