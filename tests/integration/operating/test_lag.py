"""Lag in records and in time, statuses and warnings."""

import itertools
import time

import pytest

from harness.groups import delete_topic
from harness.partitions import append, delete_records
from harness.waiting import until, until_equal

MINUTE = 60_000


def now_ms():
    return time.time_ns() // 1_000_000


def column(api, group, name):
    return [one[name] for one in api.lag(group).get("partitions", [])]


@pytest.mark.parametrize("flags", [{"exclude_groups": "theirs-*"}], ids=["two owners"])
@pytest.mark.cluster("single", *(pytest.param(kind, marks=pytest.mark.full) for kind in ("three", "kafka3.9")))
def test_lag_is_that_of_kafkas_tool_for_running_empty_and_upstream_groups(workload, lab, api, admin, tool):
    work = workload(3)
    for partition, count in enumerate((10, 25, 3)):
        append(lab, work.topic, count, [partition])
    groups = {lab.name(f"{owner}-{life}"): life for owner in ("ours", "theirs") for life in ("running", "empty")}
    for taken, (group, life) in enumerate(groups.items(), 11):
        consumer = work.java("ada", group=group, limit=taken)
        consumer.wait_for_records(taken)
        consumer.commit()
        if life == "empty":
            consumer.close()

    def rows(output, *columns):
        lines = [line.split() for line in output.splitlines() if work.topic.name in line.split()]
        return sorted([words[index] for index in columns] for words in lines)

    for taken, (group, life) in enumerate(groups.items(), 11):
        expected = rows(tool.run("--describe", "--group", group), 2, 3, 4, 5)
        assert sum(int(row[3]) for row in expected) == 38 - taken
        until_equal(lambda group=group: api.lag(group).get("lag"), 38 - taken)
        assert rows(admin.do("groups", "lag", group), 1, 2, 3, 4) == expected

        def summary(group=group):
            found = [one for one in api.ask("GET", "/v1/lag")["groups"] if one["group"] == group]
            return [(one["owner"], one["member_count"], one["lag"]) for one in found]

        until_equal(summary, [("local" if "ours" in group else "upstream", int(life == "running"), 38 - taken)])
        assert set(column(api, group, "client_id")) == {"ada" if life == "running" else None}
        assert group in admin.do("groups", "lag")


def test_the_age_is_that_of_the_oldest_unread_record(lab, api, group):
    written = [now_ms() - minutes * MINUTE for minutes in (600, 90, 5)]
    for time_ms in written:
        append(lab, group.topic, 4, time_ms=time_ms)

    def is_as_old_as(time_ms):
        before, age, after = now_ms(), api.lag(group.id).get("age_ms"), now_ms()
        return age is not None and before - time_ms <= age <= after - time_ms

    for offset, time_ms in ((0, written[0]), (6, written[1]), (8, written[2])):
        group.proxied.commit({0: offset})
        until(lambda time_ms=time_ms: is_as_old_as(time_ms), f"the age of record {offset}")
    group.proxied.commit({0: 12})
    assert [api.lag(group.id)[key] for key in ("lag", "age_ms", "catch_up_ms", "status")] == [0, 0, 0, "OK"]


def test_each_status(lab, api, new_group, topic):
    append(lab, topic, 5000)
    counter = itertools.count(1)

    def drive(step, reached, what):
        group = new_group()

        def attempt():
            group.proxied.commit({0: step(next(counter))})
            lag = api.lag(group.id)
            return lag if reached(lag) else None

        return group, until(attempt, what)

    def falling_behind(number):
        append(lab, topic, 5)
        return number

    gaining, lag = drive(lambda number: number * 5, lambda lag: lag["catch_up_ms"], "a time to catch up")
    assert lag["status"] == "OK"
    until(lambda: gaining.proxied.commit({0: 0}) or api.lag(gaining.id)["status"] == "REWIND", "REWIND")
    drive(lambda _: 7, lambda lag: lag["status"] == "STALL", "STALL")
    _, lag = drive(falling_behind, lambda lag: lag["status"] == "WARN", "WARN")
    assert lag["catch_up_ms"] is None
    until_equal(lambda: api.lag(gaining.id)["status"], "STOP")


def test_warnings_come_before_and_after_records_are_lost(lab, api, admin, group):
    def warnings():
        return [one["kind"] for one in api.lag(group.id)["warnings"]]

    append(lab, group.topic, 100)
    group.proxied.commit({0: 22})
    until_equal(lambda: api.lag(group.id)["lag"], 78)
    assert warnings() == []
    delete_records(lab, group.topic, 20)
    until_equal(warnings, ["near_log_start"])
    delete_records(lab, group.topic, 30)
    until_equal(warnings, ["behind_log_start"])
    assert "8 records of partition 0" in admin.do("groups", "lag", group.id)


def test_offsets_of_a_deleted_topic_have_no_lag_in_its_successor(lab, api, behind):
    until_equal(lambda: column(api, behind.id, "lag"), [6, 3, 0])
    delete_topic(lab, behind.topic)
    until_equal(lambda: api.lag(behind.id)["lag"], None)
    behind.proxied.topic = lab.topic(name=behind.topic.name)
    append(lab, behind.proxied.topic, 20)
    behind.proxied.commit({0: 1})
    until_equal(lambda: column(api, behind.id, "lag"), [19])


def test_an_unknown_group_is_named(admin):
    for verb in ("lag", "timeline", "history"):
        assert "nobody" in admin.refused("groups", verb, "nobody")
