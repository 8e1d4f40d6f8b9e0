"""Kafka's Java consumer. One JVM runs any number of them, through Consumers.java."""

import hashlib
import itertools
import queue
import subprocess
import threading
from pathlib import Path

from . import jars, system
from .consumer import Consumer, Options, follow
from .dogear import CHECKOUT

_STRATEGIES = {"eager": "RangeAssignor", "cooperative": "CooperativeStickyAssignor"}
_UNLIMITED = 1 << 60


def compiled(name: str, release: str = jars.NEWEST) -> Path:
    """The folder with the classes of one of the harness's Java files."""
    source = Path(__file__).with_name(f"{name}.java")
    classes = CHECKOUT / "build/java" / f"{release}-{hashlib.sha256(source.read_bytes()).hexdigest()[:12]}"
    if not (classes / f"{name}.class").exists():
        subprocess.run(["javac", "-proc:none", "-cp", f"{jars.libs(release)}/*", "-d", classes, source], check=True)
    return classes


class Jvm:
    def __init__(self, release: str = jars.NEWEST) -> None:
        command = jars.java("Consumers", release=release, classes=compiled("Consumers", release))
        self.process = system.spawn(*command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
        self._consumers: dict[str, JavaConsumer] = {}
        self._numbers = itertools.count()
        follow(self.process.stdout, self._dispatch)
        follow(self.process.stderr, print)

    def register(self, consumer: "JavaConsumer") -> str:
        handle = str(next(self._numbers))
        self._consumers[handle] = consumer
        return handle

    def send(self, *words: object) -> None:
        print(*words, file=self.process.stdin, flush=True)

    def close(self) -> None:
        system.kill(self.process)

    def _dispatch(self, line: str) -> None:
        handle, event, *words = line.split(" ")
        self._consumers[handle].notify(event, words)


class JavaConsumer(Consumer):
    """`how` is "subscribe", or "assign" to take partition 0 without joining the group."""

    def __init__(self, options: Options, jvm: Jvm, how: str = "subscribe") -> None:
        super().__init__(options)
        self._jvm, self._handle = jvm, jvm.register(self)
        self._outcomes: queue.Queue[str] = queue.Queue()
        self._closed = False
        self._ended = threading.Event()
        own = {"bootstrap.servers": options.bootstrap, "group.id": options.group, "fetch.max.wait.ms": 100}
        if options.protocol == "classic":
            strategy = _STRATEGIES[options.rebalancing]
            own["partition.assignment.strategy"] = f"org.apache.kafka.clients.consumer.{strategy}"
        self._command("open", *(f"{key}={value}" for key, value in (options.properties() | own).items()))
        self._command("read", _UNLIMITED if options.limit is None else options.limit)
        if trouble := options.trouble:
            self._command("trouble", trouble.kind, trouble.partition, trouble.offset)
        self._command(how, options.topic)

    @property
    def pid(self) -> int:
        return self._jvm.process.pid

    def read(self, count: int) -> None:
        """Takes that many more records, beyond its limit."""
        total = len(self.records) + count
        self._command("read", count)
        self.wait_for_records(total)

    def seek(self, partition: int, offset: int) -> None:
        self._command("seek", partition, offset)

    def find_positions(self) -> None:
        """Returns once each assigned partition has a position, from a commit or from the reset policy."""
        self._command("position")

    def commit(self) -> None:
        self._command("commit")

    def commit_async(self) -> None:
        """Returns once the callback has reported success."""
        self._command("commit-async")

    def release(self) -> None:
        """Ends the wait of a blocked handler, as any command does."""
        self._command("read", 0)

    def close(self) -> None:
        if not self._closed:
            self._closed = True
            try:
                self._command("close")
            finally:  # What failed may be an earlier poll, with the consumer still running.
                self._ended.wait(30)

    def notify(self, event: str, words: list[str]) -> None:
        match event:
            case "record":
                self._received(*words)
            case "assigned" | "revoked":
                self._rebalanced(event, words)
            case "failed":
                self.failures.append(" ".join(words))
                self._outcomes.put(" ".join(words))
            case "ended":
                self._ended.set()
            case _:
                self._outcomes.put(event)

    def _command(self, *words: object) -> None:
        self._jvm.send(self._handle, *words)
        outcome = self._outcomes.get(timeout=60)
        assert outcome == "done", f"{self.options.name} could not {words[0]}: {outcome}"
