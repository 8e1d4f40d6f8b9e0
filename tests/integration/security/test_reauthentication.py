"""Real consumers through SASL_SSL, on a listener where a login lasts two seconds."""

import os
import time
from collections import defaultdict
from contextlib import closing

import confluent_kafka
import pytest

from harness import partitions, sockets
from harness.acls import GROUP, READ, TOPIC, grant
from harness.consumer import Options
from harness.java import JavaConsumer
from harness.kcat import Kcat
from harness.sasl import SCRAM, password
from harness.secured import LIFETIME, credentials
from harness.waiting import until, until_equal
from harness.workload import span

pytestmark = pytest.mark.cluster("secured")


@pytest.fixture
def unstarted(kafka, behind, serving, offset):
    for user in ("alice", "mirror"):
        grant(kafka, user, READ, GROUP, offset.group)
        grant(kafka, user, READ, TOPIC, offset.topic.name)
    dogear = behind("brief", "mirror", log_level="debug", **serving)
    yield dogear
    assert password("") not in dogear.log


@pytest.fixture
def stream(dogear, direct, offset):
    """Appends records until `done`, which is told the ages of the process's open and closed connections."""

    def run(pid, done):
        opened, sent = defaultdict(time.monotonic), []

        def step():
            partitions.append(direct, offset.topic, 1)
            sent.append(len(sent))
            ports = sockets.connected(pid, dogear.address(1).port)
            ages = [time.monotonic() - opened[port] for port in ports]
            time.sleep(0.1)  # Paces the records.
            return done(ages, len(opened) - len(ports))

        until(step, "the connections to age", 90)
        return len(sent)

    return run


def outlived_three_logins(ages, _):
    """Those to the coordinator and to the leader. Without a new login, their next request would have closed them."""
    return sum(age > 3 * LIFETIME for age in ages) >= 2


def test_java_consumes_with_scram_across_reauthentications(kafka, dogear, offset, stream, jvm):
    module = "org.apache.kafka.common.security.scram.ScramLoginModule"
    settings = {
        "security.protocol": "SASL_SSL",
        "sasl.mechanism": SCRAM,
        # Tabs, because a space ends an argument of Consumers.java.
        "sasl.jaas.config": f'{module}\trequired\tusername="alice"\tpassword="{password("alice")}";',
        "ssl.truststore.type": "PEM",
        "ssl.truststore.location": kafka.authority.file,
    }
    options = Options(dogear.bootstrap, offset.group, offset.topic.name, "java", settings=settings)
    with closing(JavaConsumer(options, jvm())) as consumer:
        count = stream(consumer.pid, outlived_three_logins)
        assert consumer.wait_for_records(count) == span(0, count)
        until_equal(lambda: offset.on_cluster.offsets().get(offset.topic.name, {}).get(0), count)
        assert [change for change, _ in consumer.rebalances] == ["assigned"]


def test_confluent_kafka_consumes_with_scram_across_reauthentications(kafka, dogear, offset, stream):
    settings = credentials("alice", "SASL_SSL") | {"ssl.ca.location": str(kafka.authority.file)}
    options = Options(dogear.bootstrap, offset.group, offset.topic.name, "confluent", settings=settings)
    own = {"bootstrap.servers": options.bootstrap, "group.id": options.group, "fetch.wait.max.ms": 100}
    received, assignments = [], []
    with closing(confluent_kafka.Consumer(options.properties() | own)) as consumer:

        def poll():
            received.extend(one.error() or (one.partition(), one.offset()) for one in consumer.consume(100, 0))
            return received

        consumer.subscribe([options.topic], on_assign=lambda _, given: assignments.append(given))
        count = stream(os.getpid(), lambda *seen: poll() and outlived_three_logins(*seen))
        until_equal(poll, span(0, count))
        until_equal(offset.copy, count)
        assert len(assignments) == 1


def test_kcat_is_disconnected_when_its_login_expires_and_carries_on(kafka, dogear, direct, offset, stream):
    settings = credentials("alice", "SASL_SSL", "PLAIN") | {"ssl.ca.location": kafka.authority.file}
    consumer = Kcat(Options(dogear.bootstrap, offset.group, offset.topic.name, "kcat", settings=settings))
    try:
        count = stream(consumer.pid, lambda _, closed: consumer.records and closed >= 4)
        partitions.append(direct, offset.topic, 1)
        assert consumer.wait_for_records(count + 1) == span(0, count + 1)
        until_equal(offset.copy, count + 1)
    finally:
        consumer.kill()
