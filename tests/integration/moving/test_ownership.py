"""Which groups become local, and which stay with the cluster."""

import pytest

from harness.groups import committing, error_codes, listed
from harness.new_protocols import HeartbeatingMember
from modes import also_on_kafka_3, with_and_without_mirror, without_mirror

UNKNOWN_MEMBER_ID, GROUP_ID_NOT_FOUND = 25, 69


@pytest.mark.parametrize("flags", [{"groups": "app-*,job-?-*", "exclude_groups": "app-old-*"}], ids=["patterns"])
def test_patterns_choose_the_groups(new_group, admin):
    owners = {}
    for prefix in ("app", "job-1", "job-12", "app-old", "my-app"):
        joined, committed = new_group(prefix), new_group(prefix)
        joined.proxied.join("ada")
        committed.proxied.commit({0: 1})
        owners[prefix] = admin.owner(joined.id)
        assert admin.owner(committed.id) == owners[prefix]
        assert joined.direct.members() == ([] if owners[prefix] == "local" else ["ada"])
    assert [prefix for prefix, owner in owners.items() if owner == "local"] == ["app", "job-1"]


@pytest.mark.parametrize("flags", [{"config": "observe_only = true"}], ids=["file"])
def test_observing_adopts_nothing(group, admin):
    member = group.proxied.join("ada")
    assert error_codes(member.commit(committing(group.topic, {0: 4}))) == [0]
    assert (group.direct.members(), group.direct.offsets()) == (["ada"], {0: 4})
    assert admin.describe(group.id)["all_members_through_dogear"]
    assert "--observe-only" in admin.refused("groups", "adopt", group.id)
    assert "--observe-only" in admin.refused("groups", "adopt", "--all")
    assert (admin.status()["adoptions"], admin.status()["local_groups"]) == ("observe-only", 0)


@without_mirror
@pytest.mark.parametrize("narrower", [{"observe_only": True}, {"exclude_groups": "*"}], ids=["observing", "excluded"])
def test_a_local_group_stays_local_under_narrower_patterns_until_it_is_released(new_group, dogear, admin, narrower):
    old, new = new_group(), new_group()
    old.proxied.commit({0: 4})
    dogear.flags |= narrower
    dogear.crash_and_restart()
    new.proxied.commit({0: 1})
    assert (admin.owner(old.id), admin.owner(new.id)) == ("local", "upstream")
    old.proxied.expect({0: 4})
    admin.do("groups", "release", old.id)
    old.direct.expect({0: 4})


def test_reads_and_strangers_capture_no_group(group, new_group, admin):
    group.direct.commit({0: 4})
    for one in (group, new_group()):
        reader = one.proxied.group()
        reader.fetch()
        reader.describe()
        listed(reader.connection, [reader])
        reader.call("ConsumerGroupDescribe", 1, GroupIds=[one.id])
        reader.call("Heartbeat", 4, GroupId=one.id, MemberId="stranger", GenerationId=1)
        reader.commit(committing(one.topic, {0: 9}), MemberId="stranger", GenerationIdOrMemberEpoch=1)
        admin.attempt("groups", "describe", one.id)
    group.direct.commit({0: 5})
    group.proxied.expect({0: 5})
    assert (admin.owner(group.id), admin.status()["local_groups"]) == ("upstream", 0)


@also_on_kafka_3
def test_a_classic_group_stays_upstream_while_it_has_members_there(group, admin):
    member = group.direct.join("ada")
    assert error_codes(member.commit(committing(group.topic, {0: 4}))) == [0]
    assert error_codes(group.proxied.group().commit(committing(group.topic, {0: 9}))) == [UNKNOWN_MEMBER_ID]
    assert (admin.owner(group.id), group.proxied.members()) == ("upstream", ["ada"])

    member.leave()
    group.proxied.join("bob")
    assert (admin.owner(group.id), group.direct.members()) == ("local", [])
    group.proxied.expect({0: 4})


@pytest.mark.parametrize("protocol", ["Share", "Streams"])
def test_a_running_share_or_streams_group_stays_upstream(group, admin, protocol):
    member = HeartbeatingMember(group.proxied, protocol).join()
    if protocol == "Share":
        assert member.wait_for_partitions() == [0, 1, 2]
    else:
        assert member.commit({0: 4}) == [0]
        group.direct.expect({0: 4})
    outsider = committing(group.topic, {0: 9})
    assert group.proxied.group().commit(outsider) == group.direct.group().commit(outsider)
    assert "stays with the cluster" in admin.refused("groups", "adopt", group.id, "--force")
    assert [one["MemberId"] for one in member.describe()["Members"]] == [member.id]
    assert (admin.owner(group.id), admin.status()["local_groups"]) == ("upstream", 0)


def test_an_empty_streams_group_keeps_its_offsets_upstream(group, admin):
    HeartbeatingMember(group.proxied, "Streams").join().leave()
    group.proxied.commit({0: 4})
    group.direct.expect({0: 4})
    assert admin.owner(group.id) == "upstream"


@with_and_without_mirror
def test_a_streams_member_takes_a_local_group_upstream_with_its_offsets_once_it_is_empty(group, admin):
    classic, newer = group.proxied.join("ada"), HeartbeatingMember(group.proxied, "Streams")
    assert error_codes(classic.commit(committing(group.topic, {0: 4, 1: 5}))) == [0, 0]
    assert newer.try_to_join()["ErrorCode"] == GROUP_ID_NOT_FOUND
    assert (admin.owner(group.id), classic.heartbeat()["ErrorCode"]) == ("local", 0)

    classic.leave()
    newer.join()
    assert admin.owner(group.id) == "upstream"
    group.direct.expect({0: 4, 1: 5})
    assert newer.commit({0: 6}) == [0]


def test_a_share_member_cannot_take_the_id_of_a_local_group(group, admin):
    group.proxied.commit({0: 4})
    assert HeartbeatingMember(group.proxied, "Share").try_to_join()["ErrorCode"] == GROUP_ID_NOT_FOUND
    assert admin.owner(group.id) == "local"


def test_a_group_with_the_longest_id_is_adopted_mirrored_and_released(new_group, lab, admin):
    """A broker's message that it has no such group does not fit the wire then."""
    group = new_group(id=lab.name("longest").ljust(32767, "g"))
    group.mirror({0: 4})
    assert group.proxied.join("ada").leave()["ErrorCode"] == 0
    admin.do("groups", "release", group.id)
    group.direct.expect({0: 4})
