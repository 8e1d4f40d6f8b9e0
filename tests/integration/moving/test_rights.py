"""The cluster's authorizer decides for local groups too. Clients and dogear's own client are all anonymous here."""

import pytest

from harness.groups import error_codes
from harness.waiting import until, until_equal

GROUP_AUTHORIZATION_FAILED = 30
READ, DELETE, DESCRIBE = 3, 6, 8

pytestmark = pytest.mark.cluster("policed")


def allow(group, *operations):
    """A group that has an ACL allows nothing else. Waits until the broker applies it."""
    who = {"Principal": "User:ANONYMOUS", "Host": "*", "PermissionType": 3}
    what = {"ResourceType": 3, "ResourceName": group.id, "ResourcePatternType": 3}
    reader = group.direct.group()
    reader.call("CreateAcls", 3, Creations=[who | what | {"Operation": one} for one in operations])
    until_equal(lambda: rights(reader), {DESCRIBE, *operations})


def rights(reader):
    bits = reader.describe(IncludeAuthorizedOperations=True)["AuthorizedOperations"]
    return {one for one in (READ, DELETE, DESCRIBE) if bits >> one & 1}


def test_a_local_groups_authorized_operations_are_the_clusters(group):
    group.proxied.join("ada").leave()
    group.proxied.commit({0: 4})
    assert rights(group.proxied.group()) == {READ, DELETE, DESCRIBE}
    allow(group, READ)
    reader = group.proxied.group()
    assert rights(reader) == {READ, DESCRIBE}
    assert reader.delete()["Results"][0]["ErrorCode"] == GROUP_AUTHORIZATION_FAILED
    assert reader.delete_offsets({group.topic: [0]})["ErrorCode"] == GROUP_AUTHORIZATION_FAILED
    group.proxied.expect({0: 4})


def test_a_mirror_that_may_not_delete_says_so_hides_the_copy_and_still_writes(group, admin, dogear):
    allow(group, READ)
    group.mirror({0: 4, 1: 5})
    admin.do("groups", "delete", group.id)
    until(lambda: "authorization" in (admin.status()["mirror"]["error"] or ""), "the mirror to fail")
    dogear.crash_and_restart()
    group.proxied.expect({})
    group.proxied.commit({1: 1})
    group.direct.wait_for({0: 4, 1: 1})
    group.proxied.expect({1: 1})

    allow(group, READ, DELETE)
    group.direct.wait_for({1: 1})
    assert error_codes(group.proxied.group().delete_offsets({group.topic: [1]})) == [0]
    assert admin.status()["conflicts_raised"] == 0


def test_a_release_that_may_not_recreate_the_copy_warns_and_keeps_the_offsets(group, admin, dogear):
    allow(group, READ)
    group.direct.commit({0: 3})  # Or this cluster would expire the group within a second of the leave.
    group.direct.join("old").leave()
    admin.do("groups", "adopt", group.id)
    group.proxied.commit({0: 4})
    admin.do("groups", "release", group.id)
    group.direct.expect({0: 4})
    assert "may not delete the cluster's copy" in dogear.log
