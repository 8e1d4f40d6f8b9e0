"""A topic and a group, with real consumers that read one in the other."""

from collections.abc import Callable, Iterable
from contextlib import ExitStack, closing
from typing import Any

from . import partitions
from .confluent import ConfluentConsumer
from .consumer import Consumer, Options, Record
from .consumer_groups import describe_any
from .groups import Group
from .java import JavaConsumer, Jvm
from .kcat import Kcat
from .lab import Lab, Topic
from .programs import PROGRAMS, Program
from .waiting import until, until_equal
from .wire import Message


def span(first: int, end: int, numbers: Iterable[int] = (0,)) -> list[Record]:
    """The records from offset `first` up to `end`, in each of those partitions."""
    return [(partition, offset) for partition in numbers for offset in range(first, end)]


class Workload:
    """Everything goes through the lab's front. Closing it ends the consumers that it started."""

    def __init__(self, lab: Lab, jvm: Callable[[], Jvm], topic: Topic, size: int) -> None:
        self.lab, self._jvm, self.topic = lab, jvm, topic
        self.partitions = range(size)
        self.group = lab.name("group")
        self._cleanup = ExitStack()
        lab.coordinator(self.group).close()  # A fresh cluster first has to create its offsets topic.

    def append(self, count: int) -> None:
        """Adds that many records to each partition."""
        partitions.append(self.lab, self.topic, count, self.partitions)

    def consumer(self, client: str, name: str, **options: Any) -> Consumer:
        if client in PROGRAMS:
            return self.program(client, name, **options)
        if client == "confluent":
            return self._cleanup.enter_context(closing(ConfluentConsumer(self._options(name, options))))
        return self.kcat(name, **options) if client == "kcat" else self.java(name, **options)

    def kcat(self, name: str, *flags: object, **options: Any) -> Kcat:
        consumer = Kcat(self._options(name, options), *flags)
        self._cleanup.callback(consumer.kill)
        return consumer

    def program(self, client: str, name: str, **options: Any) -> Program:
        consumer = Program(self._options(name, options), client)
        self._cleanup.callback(consumer.kill)
        return consumer

    def java(self, name: str, how: str = "subscribe", **options: Any) -> JavaConsumer:
        return self._cleanup.enter_context(closing(JavaConsumer(self._options(name, options), self._jvm(), how)))

    def take(self, client: str, count: int, **options: Any) -> list[Record]:
        """What a new member reads before it commits and leaves."""
        consumer = self.consumer(client, "passing", limit=count, **options)
        consumer.wait_for_records(count)
        consumer.close()
        return consumer.records

    def settle(self, *members: Consumer) -> None:
        """Waits until the group is stable with these members, and they share all partitions evenly."""

        def settled() -> bool:
            described = self.describe_any()
            names = sorted(one["ClientId"] for one in described["Members"])
            shares = [member.partitions for member in members]
            return (
                (described["GroupState"], names) == ("Stable", sorted(member.options.name for member in members))
                and sorted(number for share in shares for number in share) == list(self.partitions)
                and max(map(len, shares)) - min(map(len, shares)) <= 1
            )

        until(settled, f"{len(members)} members to share the partitions")

    def describe(self, lab: Lab | None = None) -> Message:
        group = Group(lab or self.lab, group_id=self.group)
        with group.connection:
            return group.describe()

    def describe_any(self, lab: Lab | None = None) -> Message:
        """Also knows groups of the consumer protocol."""
        group = Group(lab or self.lab, group_id=self.group)
        with group.connection:
            return describe_any(group)

    def committed(self, lab: Lab | None = None) -> dict[int, int]:
        group = Group(lab or self.lab, group_id=self.group)
        with group.connection:
            return group.offsets().get(self.topic.name, {})

    def wait_for_commits(self, offset: int) -> None:
        """Waits until every partition is committed at `offset`."""
        until_equal(self.committed, dict.fromkeys(self.partitions, offset))

    def close(self) -> None:
        self._cleanup.close()

    def _options(self, name: str, options: dict[str, Any]) -> Options:
        usual: dict[str, Any] = {"bootstrap": self.lab.front.bootstrap, "group": self.group, "topic": self.topic.name}
        return Options(name=name, **usual | options)
