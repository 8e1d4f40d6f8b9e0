"""Statuses and warnings that an alert can believe."""

import json
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from confluent_kafka import Producer

from harness.consumer import Trouble
from harness.partitions import append
from harness.waiting import until, until_equal

HOUR = 3_600_000


def verdict(api, group):
    """Of the group by itself, which the list of all must come to share."""
    own = api.lag(group)
    listed = [one for one in api.ask("GET", "/v1/lag")["groups"] if one["group"] == group]
    found = {
        (one["status"], one["lag"], *(warning["kind"] for warning in one["warnings"])) for one in [own, *listed] if one
    }
    return found.pop() if len(found) == 1 and listed else None


def stays(read, expected, seconds=1.5):
    """For several times as long as silence takes to become STOP."""
    until_equal(read, expected)
    for _ in range(15):
        time.sleep(seconds / 15)
        assert read() == expected


def set_topic(lab, topic, **settings):
    configs = [{"Name": name.replace("_", "."), "Value": str(value)} for name, value in settings.items()]
    resources = [{"ResourceType": 2, "ResourceName": topic.name, "Configs": configs}]
    assert lab.connect().call("IncrementalAlterConfigs", 1, Resources=resources)["Responses"][0]["ErrorCode"] == 0


@pytest.mark.cluster("single", pytest.param("kafka3.9", marks=pytest.mark.full))
def test_markers_and_aborted_records_are_not_unread_work(lab, kafka, api, dogear, group):
    producer = Producer({"bootstrap.servers": kafka.bootstrap, "transactional.id": group.id, "batch.num.messages": 50})
    producer.init_transactions(30)

    def write(count, end):
        producer.begin_transaction()
        for _ in range(count):
            producer.produce(group.topic.name, b"x" * 200, partition=0)
        producer.flush()
        end(30)

    write(3, producer.commit_transaction)
    group.proxied.commit({0: 3})
    stays(lambda: verdict(api, group.id), ("OK", 1))
    write(500, producer.abort_transaction)
    stays(lambda: verdict(api, group.id), ("OK", 502))
    assert api.lag(group.id)["age_ms"] == 0
    dogear.crash_and_restart()
    until_equal(lambda: verdict(api, group.id), ("OK", 502))
    write(1, producer.commit_transaction)
    until_equal(lambda: verdict(api, group.id), ("STOP", 504))


@pytest.mark.parametrize("client", ["librdkafka", pytest.param("java", marks=pytest.mark.full)])
def test_a_member_that_is_stuck_before_its_first_commit_is_told_from_one_that_starts_at_the_end(workload, api, client):
    work = workload(1)
    work.append(1000)
    quiet = work.group + "-latest"
    content = work.consumer("confluent", "bob", group=quiet, reset="latest", auto_commit=False)
    until(lambda: content.partitions, "an assignment")
    work.consumer(client, "ada", auto_commit=False, trouble=Trouble("block", 0, 10))
    until_equal(lambda: verdict(api, work.group), ("WARN", None, "no_commit"))
    assert "1000 unread records" in api.lag(work.group)["warnings"][0]["text"]
    assert verdict(api, quiet) == ("OK", None)


@pytest.mark.parametrize("flags", [{"lag_interval_ms": 60_000}], ids=["rare rounds"])
def test_an_idle_group_is_stopped_whatever_an_operator_does(behind, admin, api, tool):
    topic = behind.topic.name
    for change in (
        lambda: admin.do("offsets", "reset", behind.id, "--all-topics", "--shift-by", "1", "--execute"),
        lambda: admin.do("offsets", "undo", behind.id, "--execute"),
        lambda: tool.run("--reset-offsets", "--group", behind.id, "--topic", topic, "--shift-by", 2, "--execute"),
    ):
        change()
        lag = api.lag(behind.id)
        assert (lag["status"], lag["catch_up_ms"]) == ("STOP", None)


@pytest.mark.parametrize("flags", [{"lag_interval_ms": 60_000}], ids=["rare rounds"])
def test_the_groups_are_there_as_soon_as_dogear_is_ready(behind, new_group, admin, dogear):
    theirs = new_group()
    theirs.direct.commit({0: 1})
    dogear.crash_and_restart()
    answer = json.loads(admin.do("groups", "lag", "--json"))
    lags = {one["group"]: one["lag"] for one in answer["groups"]}
    assert (lags.get(behind.id), lags.get(theirs.id)) == (9, 9) or "loading" in answer["error"]


def test_a_busy_group_is_never_past_the_end_and_a_wrong_commit_is(lab, api, dogear, group):
    def keep_up():
        for end in range(1, 60):
            append(lab, group.topic, 1)
            group.proxied.commit({0: end})

    with ThreadPoolExecutor() as pool:
        busy, seen = pool.submit(keep_up), []
        while not busy.done():
            lag = api.lag(group.id)
            seen += [(one["offset"] <= one["end"], lag["warnings"]) for one in lag.get("partitions", [])]
        busy.result()
    assert seen == [(True, [])] * len(seen) != []

    group.proxied.commit({0: 1000})
    until_equal(lambda: verdict(api, group.id), ("OK", 0, "past_log_end"))
    until(lambda: "is 1000, past the log's end at 59" in dogear.log, "the log's warning")


def test_the_time_until_retention_deletes_unread_records(lab, api, admin, group):
    set_topic(lab, group.topic, retention_ms=8 * HOUR)
    now = time.time_ns() // 1_000_000
    for hours in (7, 1):
        append(lab, group.topic, 5, time_ms=now - hours * HOUR)
    for offset, hours, warnings in ((5, 7, ()), (0, 1, ("near_retention",))):
        admin.do(
            "offsets", "reset", group.id, "--topic", f"{group.topic.name}:0", "--to-offset", str(offset), "--execute"
        )
        until_equal(lambda: round((api.lag(group.id)["retention_left_ms"] or 0) / HOUR, 1), hours)
        until_equal(lambda: verdict(api, group.id), ("STOP", 10 - offset, *warnings))
    assert "may delete unread records in 59m" in admin.do("groups", "lag", group.id)
    assert f'dogear_group_retention_left_seconds{{consumergroup="{group.id}"}} 35' in api.ask("GET", "/metrics")
