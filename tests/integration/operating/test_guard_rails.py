"""Policies that stop consumers' mistakes, and the warning that stands in for one."""

import time

import pytest

from harness.groups import committing, error_codes, grow_topic
from harness.partitions import append
from harness.transactions import OffsetTransaction
from harness.waiting import until, until_equal
from harness.workload import span

ILLEGAL_GENERATION = 22
MINUTE = 60_000
CLIENTS = [("java", "classic"), ("confluent", "classic"), ("java", "consumer"), ("confluent", "consumer")]
RARE_CLIENTS = [(name, "classic") for name in ("kafka-go", "sarama", "kafkajs", "franz-go", "kafka-python", "aiokafka")]


def clients(usual, among):
    rows = [pytest.param(*one, marks=[] if one == usual else [pytest.mark.full]) for one in among]
    return pytest.mark.parametrize(("client", "protocol"), rows)


def warnings(api, group):
    return {one["kind"]: one["text"] for one in api.lag(group)["warnings"]}


def grow(lab, work):
    """Adds a partition with five records."""
    size = len(work.partitions)
    grow_topic(lab, work.topic, size + 1)
    lab.await_topic(work.topic, size + 1)
    append(lab, work.topic, 5, [size])
    work.partitions = range(size + 1)


def read_for_a_while(work, client, **options):
    """A member starts at the end of two partitions, reads from the first alone, and leaves."""
    work.append(3)
    member = work.consumer(client, "ada", reset="latest", auto_commit=client != "java", **options)
    until(lambda: append(work.lab, work.topic, 1) or time.sleep(0.2) or member.records, "a record")
    member.close()


@clients(("confluent", "classic"), CLIENTS)
def test_a_new_partition_is_read_from_its_beginning_and_a_quiet_old_one_is_not(
    workload, admin, api, lab, client, protocol
):
    work = workload(2)
    admin.do("policy", "set", work.group, "--new-partitions", "earliest")
    read_for_a_while(work, client, protocol=protocol)
    grow(lab, work)
    member = work.consumer(client, "bob", reset="latest", protocol=protocol)
    until_equal(lambda: [one for one in member.records if one[0] != 0], span(0, 5, [2]))
    [start] = api.events(work.group)
    assert (start["kind"], [(one["partition"], one["offset"]) for one in start["offsets"]]) == ("start", [(2, 0)])
    assert "New partitions  earliest, by policy" in admin.do("groups", "describe", work.group)


@clients(("java", "classic"), CLIENTS)
def test_without_the_policy_the_skipped_records_are_warned_of(workload, admin, api, lab, client, protocol):
    work = workload(2)
    read_for_a_while(work, client, protocol=protocol)
    grow(lab, work)
    member = work.consumer(client, "bob", reset="latest", protocol=protocol)
    text = until(lambda: warnings(api, work.group).get("skipped_records"), "the warning")
    assert f'partition 2 of topic "{work.topic.name}" had 5 records' in text
    assert [one for one in member.records if one[0] == 2] == []

    admin.do("offsets", "reset", work.group, "--topic", f"{work.topic.name}:2", "--to-earliest", "--live", "--execute")
    until_equal(lambda: [one for one in member.records if one[0] == 2], span(0, 5, [2]))
    assert "skipped_records" not in warnings(api, work.group)


@clients(("confluent", "classic"), CLIENTS + RARE_CLIENTS)
def test_a_crash_before_the_first_commit_loses_nothing(workload, admin, dogear, client, protocol):
    work = workload(2)
    work.append(3)
    admin.do("policy", "set", work.group, "--start", "latest")
    member = work.consumer(client, "ada", protocol=protocol)
    work.wait_for_commits(3)
    member.close()
    work.append(2)
    dogear.crash_and_restart()
    successor = work.consumer(client, "bob", protocol=protocol)
    assert (member.records, sorted(successor.wait_for_records(4))) == ([], span(3, 5, work.partitions))


def test_a_consumer_that_assigns_partitions_itself_starts_at_a_time(workload, admin, lab):
    work, now = workload(2), time.time_ns() // 1_000_000
    for minutes in (30, 10):
        append(lab, work.topic, 4, time_ms=now - minutes * MINUTE)
    append(lab, work.topic, 2, [1], time_ms=now - 30 * MINUTE)
    admin.do("policy", "set", work.group, "--start", "20m ago")
    member = work.java("ada", "assign", reset="latest", auto_commit=False)
    assert member.wait_for_records(4) == span(4, 8)
    assert work.committed() == {0: 4, 1: 2}


def test_the_start_keeps_the_clusters_offsets_and_a_monitor_fixes_none(group, admin, lab):
    append(lab, group.topic, 10, range(3))
    group.direct.commit({1: 7})
    admin.do("policy", "set", group.id, "--start", "earliest")
    admin.do("groups", "adopt", group.id)
    monitor = group.proxied.group()
    monitor.describe()
    wanted = [{"Name": group.topic.name, "TopicId": group.topic.id, "PartitionIndexes": [0, 1, 2]}]
    assert monitor.offsets(wanted) == {group.topic.name: {0: -1, 1: 7, 2: -1}}
    assert group.proxied.offsets() == {0: 0, 1: 7, 2: 0}
    group.direct.wait_for({0: 0, 1: 7, 2: 0})


@pytest.mark.parametrize("seeded_by", ["reset", "commit"])
def test_old_partitions_that_the_first_offsets_left_out_are_not_new(group, admin, lab, seeded_by):
    append(lab, group.topic, 10, range(3))
    admin.do("policy", "set", group.id, "--new-partitions", "earliest")
    if seeded_by == "reset":
        admin.do("offsets", "reset", group.id, "--topic", f"{group.topic.name}:0", "--to-offset", "4", "--execute")
    else:
        group.proxied.commit({0: 4})
    grow_topic(lab, group.topic, 4)
    lab.await_topic(group.topic, 4)
    wanted = [{"Name": group.topic.name, "TopicId": group.topic.id, "PartitionIndexes": [0, 1, 2, 3]}]
    assert group.proxied.group().offsets(wanted) == {group.topic.name: {0: 4, 1: -1, 2: -1, 3: 0}}


def test_a_foreign_commit_is_recorded_or_ignored(workload, admin, api, lab, new_group):
    work = workload(2)
    work.append(10)
    ada, bob = (work.consumer("confluent", name, auto_commit=False) for name in ("ada", "bob"))
    work.settle(ada, bob)
    [own], [other] = ada.partitions, bob.partitions
    [member] = [one["MemberId"] for one in work.describe()["Members"] if one["ClientId"] == "ada"]
    side = new_group(id=work.group).proxied
    side.topic, group = work.topic, side.group()

    def attempt(generation, offsets):
        sender = {"MemberId": member, "GenerationIdOrMemberEpoch": generation}
        return error_codes(group.commit(committing(work.topic, offsets), **sender))

    generation = next(number for number in range(1, 20) if attempt(number, {own: 1, other: 1}) == [0, 0])
    for setting, offset, kind, stored in (("record", 5, "foreign", 5), ("ignore", 7, "ignored", 5)):
        admin.do("policy", "set", work.group, "--foreign-commits", setting)
        assert attempt(generation, {own: offset, other: offset}) == [0, 0]
        assert work.committed() == {own: offset, other: stored}
        event = api.events(work.group)[-1]
        assert (event["kind"], [one["partition"] for one in event["offsets"]]) == (kind, [other])
        assert "does not own" in event["note"]
    assert OffsetTransaction(side, {other: 9}, (member, generation)).codes == [ILLEGAL_GENERATION]
    counter = f'dogear_group_foreign_commits_total{{consumergroup="{work.group}"}} 3'
    until(lambda: counter in api.ask("GET", "/metrics"), "the metric")


def test_the_settings_are_listed_and_wrong_ones_are_refused(admin, api, dogear):
    admin.do("policy", "set", "a-*", "--start", "2026-01-02", "--foreign-commits", "record")
    admin.do("policy", "set", "a-*", "--new-partitions", "earliest")
    dogear.crash_and_restart()
    expected = {"new_partitions": "earliest", "start": 1_767_312_000_000, "foreign_commits": "record"}
    assert api.ask("GET", "/v1/policies")["policies"] == [{"pattern": "a-*"} | expected]
    assert admin.do("policy", "list").splitlines()[1].split() == [
        "a-*",
        "-",
        "-",
        "earliest",
        "2026-01-02T00:00:00Z",
        "record",
    ]
    for flag, cause in (("--start", "latest"), ("--new-partitions", "earliest"), ("--foreign-commits", "ignore")):
        assert cause in admin.attempt("policy", "set", "a-*", flag, "soon").stderr
        status, answer = api.call("POST", "/v1/policies", {"pattern": "a", flag[2:].replace("-", "_"): "soon"})
        assert (status, cause in answer["error"]) == (400, True)
