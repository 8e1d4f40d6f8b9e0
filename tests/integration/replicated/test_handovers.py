"""Partitions move between running instances, and clients of the others notice nothing."""

import itertools
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import confluent_kafka
import pytest

from harness.committers import Committer, Committers, groups_on_each
from harness.failures import failure
from harness.groups import Group, Member
from harness.waiting import until
from harness.workload import Workload


def test_no_request_through_another_instance_fails_when_one_stops_and_returns(plan, through, topic):
    deployment = plan(3, partitions=3).start()
    leaving, *staying = deployment.instances
    lab = through(leaving)
    groups = groups_on_each(lab.name("group"), 3)
    each = [Committer(group, number, one.address()) for group in groups for number, one in enumerate(staying)]
    with closing(Committers(topic, each, pause=0.005)) as clients:
        clients.wait_for_progress()
        at_first = [one.failures for one in each]  # While the broker's coordinators were loading.
        with failure("SIGTERM", deployment, leaving):
            clients.wait_for_progress()
        clients.wait_for_progress()
    assert [one.failures for one in each] == at_first
    assert [one.metric("dogear_log_partitions_lost_total") for one in staying] == [0, 0]
    until(lambda: sum(one.metric("dogear_log_standby_partitions") for one in deployment.instances) == 3, "standbys")


def test_a_join_that_waits_for_other_members_follows_its_group_to_the_next_owner(plan, through, topic):
    deployment = plan(partitions=1, config="[coordinator]\ngroup.initial.rebalance.delay.ms = 4000\n")
    owner, other = (instance.start() for instance in deployment.instances)
    group = Group(through(other))
    member = Member(group, "waiting", topics=(topic,), version=3)
    member.send_join()
    until(lambda: group.describe()["Members"], "the join to arrive")
    assert owner.stop() == 0
    assert member.reply()["ErrorCode"] == 0
    assert [one["MemberId"] for one in group.describe()["Members"]] == [member.id]


def keep_committing(deployment, group, topic, done):
    """As an application that gives up at the first error, with librdkafka's default settings."""
    settings = {"bootstrap.servers": deployment.bootstrap}
    producer, errors = confluent_kafka.Producer(settings), []
    with closing(confluent_kafka.Consumer(settings | {"group.id": group, "enable.auto.commit": False})) as consumer:
        consumer.subscribe([topic.name])
        until(lambda: consumer.poll(0.1) is None and consumer.assignment(), "partitions")
        for offset in itertools.takewhile(lambda _: not done.is_set(), itertools.count()):
            producer.produce(topic.name, b"", on_delivery=lambda error, _: error and errors.append(error))
            [result] = consumer.commit(
                offsets=[confluent_kafka.TopicPartition(topic.name, 0, offset)], asynchronous=False
            )
            errors.extend(filter(None, [result.error, *(one.error() for one in consumer.consume(100, 0.01))]))
    assert (producer.flush(30), errors) == (0, [])
    return offset


def keep_transacting(deployment, group, topic, done):
    """It writes to one partition, and so needs a connection to only one broker beside its coordinators."""
    settings = {"bootstrap.servers": deployment.bootstrap}
    producer = confluent_kafka.Producer(settings | {"transactional.id": group})
    producer.init_transactions(30)
    with closing(confluent_kafka.Consumer(settings | {"group.id": group})) as consumer:
        for offset in itertools.takewhile(lambda _: not done.wait(0.1), itertools.count()):
            producer.begin_transaction()
            producer.produce(topic.name, b"", partition=0)
            offsets = [confluent_kafka.TopicPartition(topic.name, 0, offset)]
            producer.send_offsets_to_transaction(offsets, consumer.consumer_group_metadata(), 30)
            producer.commit_transaction(30)
    return offset


@pytest.mark.full
@pytest.mark.cluster("failing")
def test_no_error_reaches_an_application_in_a_rolling_restart(plan, kafka, through, jvm):
    kafka.start()
    deployment, done = plan(3, balanced=True).start(), threading.Event()
    lab = through(deployment)
    with ThreadPoolExecutor(8) as pool, closing(Workload(lab, jvm, lab.topic(partitions=2), 2)) as work:
        members = [work.java(name, auto_commit=False) for name in "ab"]
        work.settle(*members)
        work.append(1)
        before = [list(one.rebalances) for one in members]

        def commit_in_java(member):
            while not done.wait(0.01):
                member.commit()

        running = [pool.submit(commit_in_java, one) for one in members]
        topic = lab.topic(partitions=3)
        clients = (keep_committing, keep_transacting) * 3
        committing = [pool.submit(one, deployment, lab.name("group"), topic, done) for one in clients]
        try:
            for end, instance in enumerate(deployment.instances * 3, 2):
                with failure("SIGTERM", deployment, instance):
                    pass
                work.append(1)
                work.wait_for_commits(end)
        finally:
            done.set()
        assert [one.result() for one in running] == [None, None]
        assert all(one.result() > 0 for one in committing)
        assert [(one.rebalances, one.failures) for one in members] == [(one, []) for one in before]
