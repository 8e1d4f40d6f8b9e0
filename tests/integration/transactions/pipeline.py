"""An input topic, an output topic, and the processes that work between them."""

import subprocess

from confluent_kafka import OFFSET_BEGINNING, Consumer, Producer, TopicPartition

from harness import system
from harness.consumer_groups import describe_any
from harness.groups import Group
from harness.producers import read
from harness.waiting import until

PARTITIONS = 3
PATIENCE = 120


class Pipeline:
    """The test writes the input and reads the output directly on the cluster, so only the workers depend on dogear."""

    def __init__(self, lab):
        self._lab, self.group_id = lab, lab.name("group")
        self.input, self.output = lab.topic("input", PARTITIONS), lab.topic("output", PARTITIONS)
        self.sent = 0
        self.received = []  # under read_committed
        self._workers, self._commands = {}, {}
        cluster = {"bootstrap.servers": lab.kafka.bootstrap}
        self._writer = Producer(cluster | {"enable.idempotence": True})
        reading = {"group.id": lab.name("unused"), "enable.auto.commit": False, "fetch.wait.max.ms": 100}
        self._reader = Consumer(cluster | reading | {"isolation.level": "read_committed"})
        self._reader.assign([TopicPartition(self.output.name, index, OFFSET_BEGINNING) for index in range(PARTITIONS)])

    def close(self):
        for process in self._workers.values():
            system.kill(process)
        self._reader.close()

    def send(self, values):
        for value in values:
            self._writer.produce(self.input.name, value, partition=self.sent % PARTITIONS)
            self.sent += 1
        assert self._writer.flush(30) == 0

    def start(self, name, command):
        """Runs a worker, first killing any of that name. One that exits is started again, as by a supervisor."""
        if name in self._workers:
            system.kill(self._workers[name])
        self._commands[name] = command
        self._workers[name] = system.spawn(*command, stdout=subprocess.DEVNULL)

    def wait(self, condition, what):
        def attempt():
            self._lab.front.check_alive()
            self._receive()
            if condition():
                return True
            for name, process in self._workers.items():
                if process.poll() is not None:
                    self.start(name, self._commands[name])
            return False

        until(attempt, what, PATIENCE)

    def wait_for_more(self, count, meanwhile=lambda: None):
        self._receive()
        goal = len(self.received) + count
        self.wait(lambda: meanwhile() or len(self.received) >= goal, f"{count} more records")

    def wait_for_members(self, count, meanwhile=lambda: None):
        def stable():
            described = self._ask(describe_any)
            return (described["GroupState"], len(described["Members"])) == ("Stable", count)

        self.wait(lambda: meanwhile() or stable(), f"{count} members")
        self._lab.coordinated_here(self.group_id)

    def member_ids(self):
        return [one["MemberId"] for one in self._ask(describe_any)["Members"]]

    def evict(self, member_ids):
        """Saves waiting for the sessions of killed workers to end."""
        members = [{"MemberId": one} for one in member_ids]
        self._ask(lambda group: group.call("LeaveGroup", 5, GroupId=group.id, Members=members))

    def finish(self, expected):
        """Waits until the group has committed all input and that many records have come out, then reads to the end."""
        ends = tuple(len(range(index, self.sent, PARTITIONS)) for index in range(PARTITIONS))
        self.wait(lambda: self._ask(lambda group: read(group, self.input, stable=True)) == ends, "the last commit")
        self.wait(lambda: len(self.received) >= expected, f"{expected} records")
        until(self._at_end, "the end of the output", PATIENCE)

    def _at_end(self):
        self._receive()
        positions = self._reader.position(self._reader.assignment())
        return all(max(one.offset, 0) >= self._reader.get_watermark_offsets(one, 30)[1] for one in positions)

    def _ask(self, question):
        group = Group(self._lab, group_id=self.group_id)
        with group.connection:
            return question(group)

    def _receive(self):
        while records := self._reader.consume(10_000, 0):
            assert not any(record.error() for record in records), [record.error() for record in records]
            self.received += [record.value().decode() for record in records]
