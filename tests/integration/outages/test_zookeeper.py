"""A ZooKeeper-mode broker serves requests before the controller has told it of any topic."""

import contextlib
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import pytest

from harness.groups import fetching
from harness.waiting import until

pytestmark = pytest.mark.cluster("zookeeper")


def poll(dogear, group, stop):
    """Every offset that is given for one partition, until told to stop."""
    seen = set()
    asked = [{"GroupId": group.id, "Topics": [fetching(group.topic, [0])]}]
    while not stop.wait(0.01):
        with contextlib.suppress(ConnectionError), dogear.connect() as connection:
            while not stop.wait(0.002):
                [reply] = connection.call("OffsetFetch", 8, Groups=asked)["Groups"]
                if not reply["ErrorCode"]:
                    seen |= {one["CommittedOffset"] for topic in reply["Topics"] for one in topic["Partitions"]}
    return seen


@pytest.mark.parametrize("restarts", [1, pytest.param(6, marks=pytest.mark.full)])
def test_a_restart_neither_hides_nor_removes_an_offset(kafka, direct, group, dogear, admin, restarts):
    direct.topic(partitions=200)  # Which makes the controller slower to tell.
    group.mirror({0: 42})
    with ThreadPoolExecutor() as pool:
        seen = pool.submit(poll, dogear, group, stop := Event())
        try:
            for _ in range(restarts):
                kafka.stop(1)
                kafka.start()
                group.direct.expect({0: 42})
                until(lambda: admin.status()["mirror"]["groups_failing"] == 0, "the mirror", 60)
        finally:
            stop.set()
    assert seen.result() == {42}
    group.proxied.expect({0: 42})
    group.mirror({0: 43})
    assert "deleted" not in dogear.log
