"""Real consumers commit, seek and fall back on their reset policy."""

import pytest

from harness.waiting import until
from harness.workload import span
from matrix import each_client, one_and_three_brokers

pytestmark = one_and_three_brokers


@each_client
def test_a_running_consumer_commits_automatically(workload, client):
    work = workload(3)
    work.append(4)
    consumer = work.consumer(client, "ada")
    assert sorted(consumer.wait_for_records(12)) == span(0, 4, work.partitions)
    work.wait_for_commits(4)


@pytest.mark.parametrize("method", ["commit", "commit_async"])
def test_only_what_was_committed_by_hand_is_skipped_by_the_next_member(workload, method):
    work = workload(1)
    work.append(10)
    consumer = work.java("ada", auto_commit=False, limit=0)
    consumer.read(4)
    assert work.committed() == {}
    getattr(consumer, method)()
    assert work.committed() == {0: 4}
    consumer.read(3)
    consumer.close()
    assert work.take("kcat", 2) == span(4, 6)


def test_a_consumer_that_assigns_itself_a_partition_commits_without_joining(workload):
    work = workload(1)
    work.append(6)
    assert work.take("java", 4, how="assign") == span(0, 4)
    assert work.take("java", 2, how="assign") == span(4, 6)
    assert work.describe()["ProtocolType"] == ""


def test_java_seeks_back_and_commits_the_earlier_position(workload):
    work = workload(1)
    work.append(10)
    consumer = work.java("ada", auto_commit=False, limit=0)
    consumer.read(8)
    consumer.commit()
    consumer.seek(0, 2)
    consumer.read(3)
    consumer.commit()
    assert consumer.records == span(0, 8) + span(2, 5)
    assert work.committed() == {0: 5}


def test_kcat_seeks_back_and_commits_the_earlier_position(workload):
    work = workload(1)
    work.append(10)
    work.take("kcat", 8)
    consumer = work.kcat("ada", "-o", "beginning", limit=3)
    consumer.close()
    assert consumer.records == span(0, 3)
    assert work.committed() == {0: 3}


@each_client
def test_a_new_group_starts_at_the_earliest_record_and_then_its_commit_beats_the_policy(workload, client):
    work = workload(1)
    work.append(6)
    assert work.take(client, 2, reset="earliest") == span(0, 2)
    assert work.take(client, 2, reset="latest") == span(2, 4)


@each_client
def test_a_new_group_that_starts_at_the_latest_record_sees_only_newer_ones(workload, client):
    work = workload(1)
    work.append(6)
    consumer = work.consumer(client, "ada", reset="latest")
    work.settle(consumer)
    if client == "java":
        consumer.find_positions()
    else:
        until(lambda: consumer.at_end, "kcat to find the end")
    work.append(2)
    assert consumer.wait_for_records(2) == span(6, 8)
