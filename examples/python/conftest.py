"""Fixtures to copy. They need $KAFKA, a broker's address, and $DOGEAR unless dogear is on the PATH."""

import json
import os
import subprocess
import uuid

import pytest
from confluent_kafka import Consumer, KafkaError, TopicPartition
from confluent_kafka.admin import AdminClient, NewTopic

DOGEAR = os.environ.get("DOGEAR", "dogear")


class Dogear:
    def __init__(self, ports):
        self.bootstrap, self.http = ports["bootstrap"], ports["http"]

    def __call__(self, *words):
        """Runs a command, and gives its answer. A refusal or a timeout fails the test, with the reason."""
        done = subprocess.run([DOGEAR, *words, "--http", self.http, "--json"], capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)


@pytest.fixture
def dogear():
    """The test's own dogear, with no groups and no rules."""
    command = [DOGEAR, "serve", "--ephemeral", "--enable-faults", "--upstream", os.environ["KAFKA"]]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        try:
            yield Dogear(json.loads(process.stdout.readline()))
        finally:
            process.kill()


@pytest.fixture
def new_topic():
    """Makes topics of one partition, and deletes them after the test."""
    cluster = {"bootstrap.servers": os.environ["KAFKA"]}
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
