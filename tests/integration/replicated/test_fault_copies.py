"""Fault rules reach instances that start later, and those that own no partition."""

import json

import pytest

from harness.groups import committing, error_codes
from harness.waiting import until

LOADING = 14
COUNTS = ("matched", "hits")


@pytest.fixture
def deployment(plan):
    """Its first instance to start owns every group."""
    return plan(partitions=1, mirror="off", enable_faults=True)


@pytest.fixture
def commit(deployment, direct, topic):
    """Gives the error of one commit through that instance."""
    direct.coordinator("any").close()

    def attempt(instance, group):
        with deployment.connect(instance) as connection:
            return error_codes(connection.call("OffsetCommit", 9, GroupId=group, Topics=[committing(topic, {0: 1})]))[0]

    return attempt


def add(instance, group, *words):
    refusing = "--api", "OffsetCommit", "--error", "COORDINATOR_LOAD_IN_PROGRESS"
    instance.admin.do("faults", "add", "--id", group, "--group", group, *refusing, *words)


def rules(instance):
    return json.loads(instance.admin.do("faults", "list", "--json"))["rules"]


def without_counts(rows):
    return [{key: value for key, value in row.items() if key not in COUNTS} for row in rows]


def test_a_later_instance_goes_on_where_the_first_has_stopped(deployment, commit, direct, topic):
    first, second = deployment.instances
    counted, brief, removed, late = (direct.name("group") for _ in range(4))
    first.start()
    add(first, counted, "--times", "3")
    add(first, brief, "--for", "1ms")
    add(first, removed)
    others = "--api", "Produce,Fetch", "--topic", topic.name, "--client-id", "nobody", "--probability", "0.5"
    for action in (["--delay", "5ms"], ["--hold"], ["--drop-reply"], ["--close", "--skip", "2", "--for", "1h"]):
        first.admin.do("faults", "add", *others, *action)
    assert commit(first, counted) == LOADING
    until(lambda: rules(first)[0]["hits"] == 1, "the hit to count")

    second.start()
    second.admin.do("faults", "remove", removed)
    add(second, late)
    before = rules(second)
    assert before[0]["hits"] == 1
    assert first.stop() == 0
    deployment.settle()

    assert without_counts(rules(second)) == without_counts(before)
    assert [commit(second, group) for group in (counted, counted, late)] == [LOADING] * 3
    for group in (counted, brief, removed):
        until(lambda group=group: commit(second, group) == 0, "a commit")
    assert [row["hits"] for row in rules(second)[:2]] == [2, 0]


@pytest.mark.full
def test_a_rule_outlives_rolling_restarts_and_meets_an_instances_first_request(plan, direct, topic):
    deployment = plan(partitions=2, mirror="off", enable_faults=True).start()
    groups = [deployment.topic + number for number in "01"]  # One in each partition.
    for group in groups:
        add(deployment.instances[0], group)
    for instance in deployment.instances * 2:
        assert instance.stop() == 0
        instance.launch()
        with until(lambda one=instance: deployment.connect(one), "its port") as connection:
            for group in groups:
                reply = connection.call("OffsetCommit", 9, GroupId=group, Topics=[committing(topic, {0: 1})])
                assert error_codes(reply) == [LOADING]
        deployment.start()
    assert [row["id"] for row in rules(deployment.instances[0])] == groups
