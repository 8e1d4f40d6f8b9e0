"""A fetch stores a first offset only for a client that could have committed it."""

import pytest

from harness.acls import DESCRIBE, GROUP, READ, TOPIC, grant
from harness.admin import Admin

pytestmark = pytest.mark.cluster("secured")


@pytest.mark.parametrize(
    ("on_group", "on_topic", "first"), [(READ, DESCRIBE, -1), (DESCRIBE, READ, -1), (READ, READ, 0)]
)
def test_who_may_only_look_starts_nothing(kafka, behind, connect, offset, on_group, on_topic, first):
    grant(kafka, "alice", on_group, GROUP, offset.group)
    grant(kafka, "alice", on_topic, TOPIC, offset.topic.name)
    dogear = behind().start()
    Admin(dogear).do("policy", "set", "*", "--start", "earliest")
    assert offset.commit(connect(dogear)) == 0
    wanted = [{"Name": offset.topic.name, "PartitionIndexes": [1]}]
    reply = connect(dogear, "alice").call("OffsetFetch", 7, GroupId=offset.group, Topics=wanted)
    [row] = reply["Topics"][0]["Partitions"]
    assert (reply["ErrorCode"], row["ErrorCode"], row["CommittedOffset"]) == (0, 0, first)
