"""Topics for the tests. The fixtures `dogear` and `dogear_upstream` come from pytest-dogear."""

import uuid

import pytest
from confluent_kafka import Consumer, KafkaError, TopicPartition
from confluent_kafka.admin import AdminClient, NewTopic


@pytest.fixture
def new_topic(dogear_upstream):
    """Makes topics of one partition, and deletes them after the test."""
    cluster = {"bootstrap.servers": dogear_upstream}
    admin = AdminClient(cluster)
    names = []

    def make():
        name = f"test-{uuid.uuid4()}"
        admin.create_topics([NewTopic(name, 1)])[name].result()
        names.append(name)
        # A rule counts retries too, so the partition must have its leader before the test begins.
        with Consumer(cluster | {"group.id": name, "enable.partition.eof": True, "fetch.wait.max.ms": 10}) as consumer:
            consumer.assign([TopicPartition(name, 0, 0)])
            assert consumer.poll(30).error().code() == KafkaError._PARTITION_EOF
        return name

    yield make
    for name in names:
        admin.delete_topics([name])[name].result()
