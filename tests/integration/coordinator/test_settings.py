"""The file overrides the coordinator settings of the brokers. `scenarios/limits.py` shows that they are copied."""

from contextlib import ExitStack, closing

import pytest

from harness.consumer_groups import ClassicConsumer, NewMember, describe, kind_of
from harness.groups import MEMBER_ID_REQUIRED, Group, Member, committing, error_codes
from harness.lab import Lab

OFFSET_METADATA_TOO_LARGE, INVALID_SESSION_TIMEOUT, GROUP_MAX_SIZE_REACHED = 12, 26, 81
INCONSISTENT_GROUP_PROTOCOL, GROUP_ID_NOT_FOUND = 23, 69

pytestmark = pytest.mark.cluster("strict")


@pytest.fixture
def group_with(kafka, configure):
    """Gives a group of a dogear with those overrides."""
    with ExitStack() as cleanup:

        def make(overrides):
            config = "[coordinator]\n" + "".join(f'"{key}" = {value}\n' for key, value in overrides.items())
            return Group(cleanup.enter_context(closing(Lab(kafka, configure(kafka.bootstrap, config=config).start()))))

        yield make


def test_one_session_bound_is_overridden_and_the_other_still_copied(group_with):
    group = group_with({"group.min.session.timeout.ms": 500})
    codes = [Member(group, "ada", session_ms=ms).join()["ErrorCode"] for ms in (499, 500, 100_000, 100_001)]
    assert codes == [INVALID_SESSION_TIMEOUT, MEMBER_ID_REQUIRED, MEMBER_ID_REQUIRED, INVALID_SESSION_TIMEOUT]


def test_the_longest_session(group_with):
    group = group_with({"group.max.session.timeout.ms": 200_000})
    codes = [Member(group, "ada", session_ms=ms).join()["ErrorCode"] for ms in (200_000, 200_001)]
    assert codes == [MEMBER_ID_REQUIRED, INVALID_SESSION_TIMEOUT]


def test_the_size_of_a_group(group_with):
    group = group_with({"group.max.size": 2, "group.initial.rebalance.delay.ms": 0})
    group.form(Member(group, "ada"), Member(group, "bob"))
    assert Member(group, "cyd").join()["ErrorCode"] == GROUP_MAX_SIZE_REACHED


def test_the_size_of_metadata(group_with):
    group = group_with({"offset.metadata.max.bytes": 20})
    topic = group.lab.topic()
    codes = [error_codes(group.commit(committing(topic, {0: 1}, "m" * size))) for size in (20, 21)]
    assert codes == [[0], [OFFSET_METADATA_TOO_LARGE]]


def test_the_initial_delay(group_with, direct):
    group = group_with({"group.initial.rebalance.delay.ms": 50_000})
    Member(group, "ada").enter()
    group.reach("PreparingRebalance", 1)
    for upstream in (Group(direct), Group(direct)):  # Lets the brokers' own delay pass twice.
        upstream.gather(Member(upstream, "bob"))
    assert group.describe()["GroupState"] == "PreparingRebalance"


def test_the_consumer_protocols_size_interval_and_assignors(group_with):
    overrides = {"max.size": 1, "heartbeat.interval.ms": 1234, "assignors": '"uniform,range"'}
    group = group_with({f"group.consumer.{key}": value for key, value in overrides.items()})
    ada = NewMember(group, "ada").join()
    assert (ada.send()["HeartbeatIntervalMs"], describe(group)["AssignorName"]) == (1234, "uniform")
    assert NewMember(group, "bob").try_to_join() == GROUP_MAX_SIZE_REACHED


@pytest.mark.parametrize("policy", ["disabled", "downgrade"])
def test_the_migration_policy(group_with, policy):
    classic = group_with({"group.consumer.migration.policy": f'"{policy}"', "group.initial.rebalance.delay.ms": 0})
    newer, topics = Group(classic.lab), (classic.lab.topic(),)
    ClassicConsumer(classic, "old", topics=topics).lead(3)
    assert NewMember(classic, "new", *topics).try_to_join() == GROUP_ID_NOT_FOUND

    new = NewMember(newer, "new", *topics).join()
    code = ClassicConsumer(newer, "old", topics=topics, version=3).join()["ErrorCode"]
    new.leave()
    expected = (INCONSISTENT_GROUP_PROTOCOL, "consumer") if policy == "disabled" else (0, "classic")
    assert (code, kind_of(newer)[0]) == expected
