"""Runs real clients through dogear for a long time, and fails if it grows or a record goes astray.

Each round replaces a member of each group, uses a group once and deletes it, and then takes a sample. Some rounds also
kill a transactional copier, or restart the broker.
"""

import argparse
import functools
import itertools
import re
import signal
import statistics
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections import Counter, deque
from collections.abc import Callable
from contextlib import ExitStack, closing, redirect_stdout
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import confluent_kafka

from harness import system
from harness.admin import Admin
from harness.consumer import Consumer
from harness.dogear import CHECKOUT, Dogear
from harness.java import Jvm
from harness.kafka import Kafka
from harness.kcat import Kcat
from harness.lab import Lab, Topic
from harness.waiting import until, until_equal
from harness.workload import Workload, span

MIB = 1 << 20
PARTITIONS = 6
ROUND_SECONDS = 10
ROUNDS_PER_KILL = 3
ROUNDS_PER_RESTART = 18
FIRST_RESTART = 2
PATIENCE = 120
COPIER = CHECKOUT / "tests/integration/transactions/librdkafka_copier.py"

HISTORY_BUDGET = 8 * MIB
HISTORY_OVERHEAD = 2  # A byte of history takes up to this many of memory, or of a segment.
JOURNAL_CEILING = 64 * MIB  # Compaction starts at 32 MiB, beside the 8 MiB files that are in use and spare.
MEMORY_NOISE = 2 * MIB
DESCRIPTOR_NOISE = 8  # Clients open connections as they please, and each takes two.
LIVE_NOISE = 64 << 10
MOST_READ_AGAIN = 0.05  # Plain groups may repeat what they have not committed. A lost offset repeats everything.


@dataclass(frozen=True)
class Sample:
    minute: float
    records: int
    memory: int
    descriptors: int
    disk: int
    live: int  # What the last compaction left.
    history: int
    compactions: int


def measure(dogear: Dogear, minute: float, records: int) -> Sample:
    process = Path(f"/proc/{dogear.pid}")
    [memory] = re.findall(r"RssAnon:\s*(\d+)", (process / "status").read_text())
    with urllib.request.urlopen(f"http://{dogear.http}/metrics", timeout=30) as page:
        [history] = re.findall(r"^dogear_history_size_bytes (\S+)", page.read().decode(), re.MULTILINE)
    # du fails when a compaction deletes a file under it, and still prints the sum.
    disk = subprocess.run(["du", "-sB1", dogear.data], capture_output=True, text=True).stdout.split()[0]
    log = Admin(dogear).status()["log"]
    descriptors = len(list((process / "fd").iterdir()))
    sizes = int(disk), log["segment_bytes"], int(float(history))
    return Sample(minute, records, int(memory) << 10, descriptors, *sizes, log["compactions_done"])


def growth(samples: list[Sample]) -> list[str]:
    """Compares the second quarter of the run with the last. Only the history may grow, and only to its budget."""
    quarter = len(samples) // 4
    early, late = samples[quarter : 2 * quarter], samples[-quarter:]

    def rise(field: str) -> float:
        before, after = (statistics.median(getattr(one, field) for one in part) for part in (early, late))
        return float(after - before)

    limits = {
        "the growth of memory": (rise("memory"), MEMORY_NOISE + HISTORY_OVERHEAD * max(rise("history"), 0)),
        "the growth of descriptors": (rise("descriptors"), DESCRIPTOR_NOISE),
        "the history": (max(one.history for one in samples), HISTORY_BUDGET),
        "the journal": (max(one.disk - one.live for one in samples), JOURNAL_CEILING),
        "live data beside the history": (max(one.live - HISTORY_OVERHEAD * one.history for one in samples), LIVE_NOISE),
    }
    return [f"{what} is {size:,.0f}, over {most:,.0f}" for what, (size, most) in limits.items() if size > most]


class Readers:
    """A group with one member of each of those clients."""

    def __init__(self, workload: Workload, protocol: str, clients: list[str]) -> None:
        self.workload, self.protocol = workload, protocol
        self._clients, self._numbers = itertools.cycle(clients), itertools.count()
        self.everyone: list[Consumer] = []
        self._members = deque(self._join() for _ in clients)

    def replace_one(self, sent: int) -> None:
        # kcat commits a record that comes while it is stopping, and does not print it.
        if isinstance(self._members[0], Kcat):
            until(lambda: len(self.reads()) >= sent, f"the {self.protocol} group to read every record", PATIENCE)
        self._members.popleft().close()
        self._members.append(self._join())
        self.workload.settle(*self._members)

    def reads(self) -> Counter[tuple[int, int]]:
        return Counter(record for member in self.everyone for record in list(member.records))

    def _join(self) -> Consumer:
        client = next(self._clients)
        pace = {"heartbeat.interval.ms": 500} if self.protocol == "classic" else {}
        pace |= {"log_level": 2} if client == "confluent" else {}  # It would write to this terminal.
        name = f"{client}-{next(self._numbers)}"
        self.everyone.append(self.workload.consumer(client, name, protocol=self.protocol, settings=pace))
        return self.everyone[-1]


class Copiers:
    """Two processes that copy the topic in transactions, and are started again when they end."""

    def __init__(self, workload: Workload, output: Topic, log: IO[str]) -> None:
        self.workload, self._output, self._log = workload, output, log
        self._processes = [self._start(number) for number in range(2)]

    def supervise(self) -> None:
        self._processes = [one if one.poll() is None else self._start(at) for at, one in enumerate(self._processes)]

    def kill(self, number: int) -> None:
        system.kill(self._processes[number % len(self._processes)])

    def close(self) -> None:
        for process in self._processes:
            system.kill(process)

    def copies(self) -> Counter[str]:
        """Reads the output directly from the cluster, once no transaction is open."""
        settings: dict[str, Any] = {"bootstrap.servers": self.workload.lab.kafka.bootstrap, "group.id": "unused"}
        settings |= {"enable.auto.commit": False, "enable.partition.eof": True, "isolation.level": "read_committed"}
        found: Counter[str] = Counter()
        with closing(confluent_kafka.Consumer(settings)) as reader:
            for partition in range(PARTITIONS):
                reader.assign([confluent_kafka.TopicPartition(self._output.name, partition, 0)])
                while (record := reader.poll(PATIENCE)) is not None and not record.error():
                    found[(record.value() or b"").decode()] += 1
        return found

    def _start(self, number: int) -> subprocess.Popen[str]:
        work = self.workload
        names = work.group, f"copier-{number}", work.topic.name, self._output.name
        return system.spawn(sys.executable, COPIER, work.lab.front.bootstrap, *names, 30, stderr=self._log)


class Soak:
    def __init__(self, cleanup: ExitStack, log: IO[str]) -> None:
        self._kafka = cleanup.enter_context(Kafka(settings={"group.consumer.heartbeat.interval.ms": 500}))
        self.dogear = cleanup.enter_context(Dogear(self._kafka.bootstrap, history_bytes=HISTORY_BUDGET))
        cleanup.callback(lambda: log.write(self.dogear.log))
        cleanup.callback(self.dogear.check_alive)  # Its death is the likely cause of any other failure.
        lab = cleanup.enter_context(closing(Lab(self._kafka, self.dogear)))
        jvm = cleanup.enter_context(closing(Jvm()))
        self._topic = lab.topic("input", PARTITIONS)
        self._new_group: Callable[[], Workload] = functools.partial(Workload, lab, lambda: jvm, self._topic, PARTITIONS)
        self._groups = [
            Readers(cleanup.enter_context(closing(self._new_group())), protocol, clients)
            for protocol, clients in [("classic", ["java", "kcat", "confluent"]), ("consumer", ["java", "confluent"])]
        ]
        self._copiers = cleanup.enter_context(closing(Copiers(self._new_group(), lab.topic("output", PARTITIONS), log)))
        settings: dict[str, Any] = {"bootstrap.servers": self.dogear.bootstrap, "enable.idempotence": True}
        self._producer = confluent_kafka.Producer(settings | {"reconnect.backoff.max.ms": 500, "log_level": 2})
        self._end = 0  # Of every partition.
        self.restarts = 0

    @property
    def records(self) -> int:
        return self._end * PARTITIONS

    def play_round(self, number: int) -> None:
        deadline = time.monotonic() + ROUND_SECONDS
        self._produce()
        if number % ROUNDS_PER_RESTART == FIRST_RESTART:
            self._kafka.stop(1)
            self._kafka.start()
            self.restarts += 1
        for group in self._groups:
            group.replace_one(self.records)
            self._produce()
        with closing(self._new_group()) as passing:
            passing.take("kcat", 1)
            Admin(self.dogear).do("groups", "delete", passing.group)
        if number % ROUNDS_PER_KILL == 0:
            self._copiers.kill(number)
        deadline = max(deadline, time.monotonic() + ROUND_SECONDS / 4)
        while time.monotonic() < deadline:
            self._produce()
            time.sleep(0.5)
        self.dogear.check_alive()

    def account(self) -> tuple[list[str], list[str]]:
        """Lets every group catch up. Gives a line about each, and the failures."""
        assert self._producer.flush(PATIENCE) == 0, "the producer could not send everything"
        ends = dict.fromkeys(range(PARTITIONS), self._end)
        sent = span(0, self._end, range(PARTITIONS))
        lines, failures = [], []
        for group in self._groups:
            until_equal(group.workload.committed, ends, PATIENCE)
            reads = group.reads()
            lost, again = len(set(sent) - set(reads)), reads.total() - len(reads)
            lines.append(f"{group.protocol} group, {len(group.everyone)} members: {lost} lost, {again} read again")
            failures += [failure for member in group.everyone for failure in member.failures]
            if lost or again > MOST_READ_AGAIN * len(sent):
                failures.append(lines[-1])

        def copied() -> bool:
            self._copiers.supervise()
            return self._copiers.workload.committed() == ends and self._copiers.copies().total() >= len(sent)

        until(copied, "the copiers to finish", PATIENCE)
        copies, values = self._copiers.copies(), Counter(f"{partition}/{offset}" for partition, offset in sent)
        lines.append(f"transactions: {(values - copies).total()} lost, {(copies - values).total()} copied twice")
        if copies != values:
            failures.append(lines[-1])
        for workload in [*(group.workload for group in self._groups), self._copiers.workload]:
            if Admin(self.dogear).owner(workload.group) != "local":
                failures.append(f"dogear does not coordinate {workload.group}")
        return lines, failures

    def _produce(self) -> None:
        self._copiers.supervise()
        for partition, offset in span(self._end, self._end + 2, range(PARTITIONS)):
            self._producer.produce(self._topic.name, f"{partition}/{offset}".encode(), partition=partition)
        self._end += 2
        self._producer.poll(0)


def row(one: Sample) -> str:
    sizes = f"{one.memory / MIB:11.1f} {one.descriptors:12} {one.disk / MIB:9.1f} {one.live >> 10:9}"
    return f"{one.minute:6.1f} {one.records:8} {sizes} {one.history >> 10:12} {one.compactions:12}"


def run(minutes: float, log: IO[str]) -> list[str]:
    """Gives the failures. What the clients print goes to the log."""
    say = functools.partial(print, file=sys.stdout, flush=True)
    with redirect_stdout(log), ExitStack() as cleanup:
        soak = Soak(cleanup, log)
        say("Minute  Records  Memory MiB  Descriptors  Disk MiB  Live KiB  History KiB  Compactions")
        start = time.monotonic()
        samples: list[Sample] = []
        rows = 0
        while len(samples) < 8 or samples[-1].minute < minutes:
            soak.play_round(len(samples))
            samples.append(measure(soak.dogear, (time.monotonic() - start) / 60, soak.records))
            if samples[-1].minute >= rows * minutes / 10:
                say(row(samples[-1]))
                rows += 1
        lines, failures = soak.account()
        say(
            f"\n{soak.records} records, {len(samples)} rounds, {soak.restarts} restarts of the broker", *lines, sep="\n"
        )
        return failures + growth(samples)


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/soak")
    parser.add_argument("minutes", nargs="?", type=float, default=30)
    minutes = parser.parse_args().minutes
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda caught, _: sys.exit(128 + caught))
    with tempfile.NamedTemporaryFile("a", buffering=1, prefix="dogear-soak-", suffix=".log", delete=False) as log:
        print(f"The logs are in {log.name}, which stays if the soak fails.")
        failures = run(minutes, log)
    if failures:
        sys.exit("Failed:\n" + "\n".join(failures))
    Path(log.name).unlink()
    print("Passed.")


if __name__ == "__main__":
    main()
