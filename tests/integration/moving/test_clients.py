"""Each client finds its old offsets through dogear, commits, resumes, and leaves the cluster its position."""

import asyncio
from contextlib import closing

import aiokafka
import confluent_kafka
import kafka as kafka_python
import pytest

from harness.jars import OLDEST_CLIENT
from harness.java import Jvm
from harness.waiting import until, until_equal
from harness.workload import Workload, span


def with_confluent_kafka(work, count, **settings):
    usual = {"bootstrap.servers": work.lab.front.bootstrap, "group.id": work.group, "fetch.wait.max.ms": 100}
    with closing(confluent_kafka.Consumer(usual | {"enable.auto.commit": False} | settings)) as consumer:
        consumer.subscribe([work.topic.name])
        messages = [until(lambda: consumer.poll(0.1), "a record") for _ in range(count)]
        consumer.commit(asynchronous=False)
    return [(one.partition(), one.offset()) for one in messages]


def python_settings(work):
    return {
        "bootstrap_servers": work.lab.front.bootstrap,
        "group_id": work.group,
        "enable_auto_commit": False,
        "fetch_max_wait_ms": 100,
    }


def with_kafka_python(work, count):
    with closing(kafka_python.KafkaConsumer(work.topic.name, **python_settings(work))) as consumer:
        polled = [until(lambda: consumer.poll(1000, max_records=1), "a record") for _ in range(count)]
        consumer.commit()
    return [(one.partition, one.offset) for batch in polled for records in batch.values() for one in records]


def with_aiokafka(work, count):
    async def read():
        async with aiokafka.AIOKafkaConsumer(work.topic.name, **python_settings(work)) as consumer:
            records = [await consumer.getone() for _ in range(count)]
            await consumer.commit()
        return [(one.partition, one.offset) for one in records]

    return asyncio.run(asyncio.wait_for(read(), 30))


def check_resuming(work, direct, dogear, admin, take):
    work.append(9)
    assert work.take("kcat", 2, bootstrap=direct.front.bootstrap) == span(0, 2)
    assert take(work, 3) == span(2, 5)
    dogear.crash_and_restart()
    assert take(work, 4) == span(5, 9)
    assert admin.owner(work.group) == "local"
    assert dogear.stop() == 0
    until_equal(lambda: work.committed(direct), {0: 9})


CLIENTS = {
    "java": lambda work, count: work.take("java", count),
    "kcat": lambda work, count: work.take("kcat", count),
    "confluent-kafka": with_confluent_kafka,
    "kafka-python": with_kafka_python,
    "aiokafka": with_aiokafka,
}


@pytest.mark.cluster("single", *(pytest.param(kind, marks=pytest.mark.full) for kind in ("three", "kafka3.9")))
@pytest.mark.parametrize("client", CLIENTS)
def test_a_client_commits_and_resumes(workload, direct, dogear, admin, client):
    check_resuming(workload(1), direct, dogear, admin, CLIENTS[client])


def test_java_2_1_commits_and_resumes(lab, direct, dogear, admin):
    with closing(Jvm(OLDEST_CLIENT)) as old, closing(Workload(lab, lambda: old, lab.topic(partitions=1), 1)) as work:
        check_resuming(work, direct, dogear, admin, CLIENTS["java"])


def test_a_consumer_switches_to_kip_848_and_back(workload, admin):
    work = workload(1)
    work.append(9)
    assert work.take("kcat", 3) == span(0, 3)
    assert with_confluent_kafka(work, 3, **{"group.protocol": "consumer"}) == span(3, 6)
    assert admin.owner(work.group) == "local"
    assert with_confluent_kafka(work, 3) == span(6, 9)
    assert admin.owner(work.group) == "local"
