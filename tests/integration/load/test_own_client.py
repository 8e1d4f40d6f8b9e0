"""What dogear's own client costs the broker."""

import time
from collections import Counter

import pytest

from harness.api import Api
from harness.groups import Group, committing, error_codes
from harness.waiting import until


def commit_for_many(lab, topic, count, offset=1):
    group, ids = Group(lab), [f"{topic.name}-{number}" for number in range(count)]
    for one in ids:
        reply = group.call("OffsetCommit", 8, GroupId=one, Topics=[committing(topic, {0: offset})])
        assert error_codes(reply) == [0]
    return ids


def own_requests(tamperer, since=0):
    return Counter(one.api for one in tamperer.exchanges[since:] if one.client_id == "dogear")


def test_a_busy_group_is_copied_once_in_an_interval_and_at_a_stop(group, dogear, tamperer):
    group.mirror({0: 0})
    mark, began, offset = len(tamperer.exchanges), time.monotonic(), 0
    while group.direct.offsets() == {0: 0} or time.monotonic() < began + 8:
        group.proxied.commit({0: (offset := offset + 1)})
        assert time.monotonic() < began + 30
        time.sleep(0.2)
    group.proxied.commit({0: (offset := offset + 1)})
    assert own_requests(tamperer, mark)["OffsetCommit"] <= (time.monotonic() - began) // 9 + 2

    assert dogear.stop() == 0
    assert group.direct.offsets() == {0: offset}


@pytest.mark.parametrize("flags", [{"mirror_interval": "1h"}])
def test_a_rewind_and_a_first_offset_are_copied_without_waiting_for_the_interval(group):
    group.mirror({0: 5})
    group.proxied.commit({0: 6})
    group.mirror({1: 1})
    group.mirror({0: 2})


@pytest.mark.parametrize("flags", [{"mirror_interval": "1s"}])
def test_many_groups_are_read_together_and_their_coordinators_are_remembered(lab, admin, topic, tamperer):
    commit_for_many(lab, topic, 200)
    until(lambda: admin.status()["mirror"]["groups_behind"] == 0, "the first copy")
    mark = len(tamperer.exchanges)
    commit_for_many(lab, topic, 200, offset=2)
    until(lambda: admin.status()["mirror"]["groups_behind"] == 0, "the second copy")
    asked = own_requests(tamperer, mark)
    assert asked["OffsetCommit"] == 200 and asked["OffsetFetch"] < 100 and asked["FindCoordinator"] < 10, asked


def test_no_request_of_its_own_is_for_all_topics(dogear, tamperer):
    asked = []
    tamperer.requests["Metadata"] = lambda request: asked.append(request["Topics"])
    until(lambda: len(asked) >= 3, "some requests")
    assert None not in asked


@pytest.mark.parametrize("flags", [{"lag_interval_ms": "1h"}])
def test_asking_for_the_lag_of_one_of_the_clusters_groups_reads_it_anew(group, dogear):
    for offset in (3, 4):
        group.direct.commit({0: offset})
        [partition] = Api(dogear).get(group.id, "lag")["partitions"]
        assert partition["offset"] == offset
