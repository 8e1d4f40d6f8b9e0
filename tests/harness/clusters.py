"""The kinds of cluster that tests share. Starting one takes seconds, so tests are sorted by kind."""

from collections.abc import Callable

from .kafka import Kafka
from .secured import SecuredKafka
from .zookeeper import ZooKeeperKafka

STRICT_SETTINGS = {
    "group.initial.rebalance.delay.ms": 2000,
    "group.max.size": 3,
    "group.min.session.timeout.ms": 1500,
    "group.max.session.timeout.ms": 100_000,
    "offset.metadata.max.bytes": 10,
    "group.consumer.max.size": 2,
    "group.consumer.migration.policy": "upgrade",
    "group.consumer.assignors": "range",
    "group.consumer.heartbeat.interval.ms": 350,
    "group.consumer.session.timeout.ms": 4000,
    "group.consumer.assignment.interval.ms": 1000,
}

POLICED_SETTINGS = {
    "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
    "allow.everyone.if.no.acl.found": "true",
    "offsets.retention.minutes": 1,
    "offsets.retention.check.interval.ms": 500,
}

KINDS: dict[str, Callable[[], Kafka]] = {
    "single": Kafka,
    "three": lambda: Kafka(brokers=3),
    "strict": lambda: Kafka(settings=STRICT_SETTINGS),
    "policed": lambda: Kafka(settings=POLICED_SETTINGS),
    "secured": SecuredKafka,
    "kafka3.9": lambda: Kafka(release="3.9.1"),
    "policed3.9": lambda: Kafka(
        release="3.9.1", settings=POLICED_SETTINGS | {"group.initial.rebalance.delay.ms": 2000}
    ),
    "three3.9": lambda: Kafka(brokers=3, release="3.9.1"),
    "zookeeper": ZooKeeperKafka,
    # For tests that add, stop and move brokers. They leave every broker running.
    "changing": lambda: Kafka(brokers=2, settings={"broker.heartbeat.interval.ms": 500}),
    # For tests that kill a broker and leave it dead. They begin with `kafka.start()`.
    "failing": lambda: Kafka(brokers=3),
    # For tests that stop or freeze the only broker, and bring it back.
    "interrupted": lambda: Kafka(settings={"group.consumer.session.timeout.ms": 4000}),
}


class Clusters:
    """Keeps one cluster running: the last that was asked for."""

    def __init__(self) -> None:
        self._running: dict[str, Kafka] = {}

    def get(self, kind: str) -> Kafka:
        if kind not in self._running:
            self.close()
            self._running[kind] = KINDS[kind]().__enter__()
        return self._running[kind]

    def close(self) -> None:
        while self._running:
            self._running.popitem()[1].close()
