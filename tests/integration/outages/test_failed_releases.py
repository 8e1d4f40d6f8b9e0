"""Whichever step of a release fails, one side still has every offset."""

import os

import pytest

from harness.acls import DELETE, GROUP, READ, TOPIC, grant
from harness.admin import Admin
from harness.groups import Group, committing, error_codes
from harness.secured import credentials, table
from harness.sides import Side
from harness.waiting import until, until_equal

OFFSETS = {0: 4, 1: 5}


@pytest.fixture
def upstream(tamperer):
    return str(tamperer.address)


def spoil(request):
    """The broker refuses this commit, for the length of its metadata."""
    for topic in request["Topics"]:
        for partition in topic["Partitions"]:
            partition["CommittedMetadata"] = "m" * 5000


def formerly_joined(group, admin):
    """The cluster would expire such a copy as a whole, so a release deletes it and writes it anew."""
    member = group.direct.join("ada")
    assert error_codes(member.commit(committing(group.topic, OFFSETS))) == [0, 0]
    member.leave()
    admin.do("groups", "adopt", group.id)


def test_a_copy_that_could_not_be_written_again_is_not_deleted(group, tamperer, admin):
    formerly_joined(group, admin)
    until_equal(lambda: admin.status()["mirror"]["groups_behind"], 0)
    tamperer.requests["OffsetCommit"] = spoil
    admin.do("groups", "release", group.id)
    assert tamperer.relayed["DeleteGroups"] == 0
    group.direct.expect(OFFSETS)


@pytest.mark.parametrize("flags", [{}, {"mirror": "off"}], ids=["mirror on", "mirror off"])
def test_not_even_force_gives_up_the_only_copy(group, tamperer, admin, dogear):
    formerly_joined(group, admin)
    tamperer.responses["DeleteGroups"] = lambda _: tamperer.requests.update(OffsetCommit=spoil)
    assert "even --force keeps it local" in admin.refused("groups", "release", group.id)
    group.direct.expect({})
    assert "only dogear has some of them" in admin.refused("groups", "release", group.id, "--force")
    dogear.crash_and_restart()
    group.proxied.expect(OFFSETS)

    tamperer.responses.clear()
    tamperer.requests.clear()
    admin.do("groups", "release", group.id)
    group.direct.expect(OFFSETS)


def test_a_formerly_joined_group_with_over_a_megabyte_of_offsets_is_released_whole(direct, admin):
    topic, group = direct.topic(partitions=300), Group(direct)
    member = Side(direct, group.id, topic).join("ada")
    for first in range(0, 300, 30):
        offsets = dict.fromkeys(range(first, first + 30), 7)
        assert set(error_codes(member.commit(committing(topic, offsets, os.urandom(2000).hex())))) == {0}
    member.leave()
    admin.do("groups", "adopt", group.id)
    admin.do("groups", "release", group.id)
    assert group.describe()["ProtocolType"] == ""
    assert group.offsets() == {topic.name: dict.fromkeys(range(300), 7)}


@pytest.mark.cluster("secured")
def test_a_copy_with_offsets_that_dogears_own_client_cannot_see_is_not_deleted(kafka, direct, configure):
    seen, hidden, group = direct.topic(), direct.topic(), Group(direct)
    member = Side(direct, group.id, seen).join("ada")
    assert error_codes(member.commit(committing(seen, {0: 4}), committing(hidden, {0: 77}))) == [0, 0]
    member.leave()
    for operation, kind, name in ((READ, GROUP, group.id), (DELETE, GROUP, group.id), (READ, TOPIC, seen.name)):
        grant(kafka, "mirror", operation, kind, name)
    dogear = configure(kafka.bootstrap, config=table("client", credentials("mirror"))).start()
    for verb in ("adopt", "release"):
        Admin(dogear).do("groups", verb, group.id)
    assert group.offsets() == {seen.name: {0: 4}, hidden.name: {0: 77}}
    until(lambda: "may not describe every topic" in dogear.log, "a warning")
