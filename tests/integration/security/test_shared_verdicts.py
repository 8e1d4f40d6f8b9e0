"""Connections of one identity share their verdicts, and access is as strict as if they did not."""

import re
import time

import pytest

from harness.acls import (
    CLUSTER,
    DELETE,
    DESCRIBE,
    DESCRIBE_CONFIGS,
    GROUP,
    GROUP_DENIED,
    READ,
    TOPIC,
    TOPIC_DENIED,
    grant,
)
from harness.groups import Group, committing, error_codes
from harness.lab import Lab
from harness.sasl import SCRAM, log_in
from harness.secured import seen_by
from harness.waiting import until_equal

pytestmark = pytest.mark.cluster("secured")

VERDICT_SECONDS = 5


def allow(kafka, user, offset):
    return {
        GROUP_DENIED: grant(kafka, user, READ, GROUP, offset.group),
        TOPIC_DENIED: grant(kafka, user, READ, TOPIC, offset.topic.name),
    }


@pytest.mark.parametrize("mechanism", ["PLAIN", SCRAM, "OAUTHBEARER"])
def test_one_users_verdicts_serve_no_other(kafka, behind, connect, new_offset, mechanism):
    hers, his = new_offset(), new_offset()
    allow(kafka, "alice", hers)
    grant(kafka, "bob", READ, GROUP, his.group)
    dogear = behind().start()
    alice, bob = (log_in(connect(dogear, None), user, mechanism) for user in ("alice", "bob"))
    assert his.commit(bob) == TOPIC_DENIED  # He is logged in, and his connection is older than her verdicts.
    for _ in range(50):  # Past the rate at which a topic is asked about.
        assert (hers.commit(alice), hers.commit(bob), his.commit(bob)) == (0, GROUP_DENIED, TOPIC_DENIED)


@pytest.mark.parametrize("denial", [GROUP_DENIED, TOPIC_DENIED])
def test_a_revocation_reaches_busy_members_in_time_and_a_new_connection_at_once(kafka, behind, connect, offset, denial):
    acls = allow(kafka, "alice", offset)
    dogear = behind().start()
    connections = [connect(dogear, "alice") for _ in range(3)]
    join = {
        "SessionTimeoutMs": 60_000,
        "RebalanceTimeoutMs": 60_000,
        "ProtocolType": "any",
        "Protocols": [{"Name": "any"}],
    }
    member = {
        "GroupId": offset.group,
        "MemberId": connections[0].call("JoinGroup", 3, GroupId=offset.group, **join)["MemberId"],
    }
    assert connections[0].call("SyncGroup", 3, GenerationId=1, **member)["ErrorCode"] == 0

    def commit(connection):
        topics = [committing(offset.topic, {0: 1})]
        return error_codes(connection.call("OffsetCommit", 9, GenerationIdOrMemberEpoch=1, Topics=topics, **member))[0]

    began = time.monotonic()
    while time.monotonic() < began + VERDICT_SECONDS - 0.5:  # Until just after a refresh.
        assert [commit(one) for one in connections] == [0, 0, 0]
        time.sleep(0.05)
    acls[denial].delete(kafka)
    revoked = time.monotonic()
    assert commit(connect(dogear, "alice")) == denial
    while time.monotonic() < revoked + VERDICT_SECONDS:
        assert {commit(one) for one in connections} <= {0, denial}
        time.sleep(0.05)
    assert [commit(one) for one in connections] == [denial] * 3


def test_with_the_documented_rights_the_authorizer_denies_nothing(kafka, behind, direct, offset):
    consumers = Group(direct)
    rights = [(READ, TOPIC, offset.topic.name), (DESCRIBE, TOPIC, "*"), (DESCRIBE, GROUP, "*")]
    rights += [
        (one, GROUP, group) for one in (READ, DELETE, DESCRIBE_CONFIGS) for group in (offset.group, consumers.id)
    ]
    rights += [(DESCRIBE_CONFIGS, CLUSTER, "kafka-cluster"), (DESCRIBE_CONFIGS, TOPIC, "__consumer_offsets")]
    acls = [grant(kafka, "mirror", *right) for right in rights]
    allow(kafka, "alice", offset)
    grant(kafka, "alice", READ, GROUP, consumers.id)
    log = kafka.home / "1.log"
    start = len(log.read_text())
    try:
        lab = seen_by(Lab(kafka, behind(user="mirror", lag_interval_ms=100).start()), "alice")
        connection = lab.coordinator(offset.group)
        joining = {"MemberId": "m", "RebalanceTimeoutMs": 9000, "TopicPartitions": []}
        joining["SubscribedTopicNames"] = [offset.topic.name]
        assert connection.call("ConsumerGroupHeartbeat", 1, GroupId=consumers.id, **joining)["ErrorCode"] == 0
        for value in range(1, 6):  # The mirror's rounds take long enough for every other kind of request too.
            assert offset.commit(connection, value) == 0
            until_equal(offset.copy, value)
        assert offset.commit(lab.coordinator(offset.group)) == 0
        assert Group(lab, group_id=consumers.id).delete()["Results"][0]["ErrorCode"] == GROUP_DENIED
        lab.close()
        denials = re.findall(
            r"Principal = (\S+) is Denied operation = (\S+) .* request = (\S+)", log.read_text()[start:]
        )
    finally:
        for acl in acls:
            acl.delete(kafka)
    assert denials == [("User:alice", "DELETE", "OffsetDelete")]
