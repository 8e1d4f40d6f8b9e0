"""The servers that a workload runs on, and the requests that workloads share."""

import contextlib
import enum
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from typing import Any

from benchmarks import load
from harness.dogear import Dogear
from harness.groups import error_codes
from harness.kafka import Kafka
from harness.lab import Lab, Topic
from harness.wire import Connection

Figures = dict[str, float]  # More is better where the label ends in "/s".

PRODUCTION_JVM = ("-Xms1g", "-Xmx2g", "-server", "-XX:+UseG1GC", "-XX:MaxGCPauseMillis=20")
_KAFKA_DEFAULTS = {"offsets.topic.num.partitions": 50, "log.cleaner.dedupe.buffer.size": 128 << 20}


class Side(enum.Enum):
    PEER = "peer"
    DOGEAR = "dogear"


@dataclass(frozen=True, eq=False)  # Hashed by identity, so that figures can be cached for one.
class Setting:
    side: Side
    broker_settings: Mapping[str, object] = field(default_factory=dict)

    def kafka(self, brokers: int = 1, kind: type[Kafka] = Kafka, **settings: object) -> Kafka:
        """Each side gets fresh brokers, so that neither inherits the other's garbage or compaction."""
        kafka = kind(brokers, settings={**_KAFKA_DEFAULTS, **self.broker_settings, **settings})
        kafka.jvm_flags = PRODUCTION_JVM
        return kafka

    @contextlib.contextmanager
    def lab(self, kafka: Kafka | None = None, **flags: Any) -> Iterator[Lab]:
        with kafka or self.kafka() as cluster, contextlib.ExitStack() as stack:
            is_peer = self.side is Side.PEER
            front = cluster if is_peer else stack.enter_context(Dogear(cluster.bootstrap, **flags))
            yield stack.enter_context(closing(Lab(cluster, front)))


def servers(lab: Lab) -> list[int]:
    """The processes that answer the lab's group requests."""
    return [lab.front.pid] if isinstance(lab.front, Dogear) else lab.front.pids


def commit(connection: Connection, group: str, topic: Topic, partitions: int, offset: int) -> load.Exchange:
    offsets = [{"PartitionIndex": index, "CommittedOffset": offset} for index in range(partitions)]
    topics = [{"Name": topic.name, "Partitions": offsets}]
    done = load.exchange(connection, "OffsetCommit", 8, GroupId=group, Topics=topics)
    assert not any(error_codes(done.decoded)), done.decoded
    return done


def commit_alike(connection: Connection, template: load.Exchange, group: str, others: Sequence[str]) -> None:
    """Repeats the group's commit for each of the others, whose ids are as long as its own."""
    for start in range(0, len(others), 20):
        batch = others[start : start + 20]
        connection.socket.sendall(b"".join(template.request.replace(group.encode(), one.encode()) for one in batch))
        assert all(connection.read_frame() == template.reply[4:] for _ in batch)


def committers(lab: Lab) -> tuple[list[str], list[load.Exchange]]:
    """64 groups, each of which commits 8 partitions at a time to its coordinator."""
    topic, groups = lab.topic(partitions=8), [lab.name("group") for _ in range(64)]
    return groups, [commit(lab.coordinator(group), group, topic, 8, load.COUNTER) for group in groups]


def offsets_of(connection: Connection, group: str) -> list[int]:
    reply = connection.call("OffsetFetch", 7, GroupId=group, Topics=None)
    return [one["CommittedOffset"] for topic in reply["Topics"] for one in topic["Partitions"]]
