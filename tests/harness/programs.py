"""Members that are processes of their own: the programs in readers/.

Each takes its options as JSON, and leaves the group on SIGTERM. A line on its input releases a blocked handler. It
prints "record PARTITION OFFSET VALUE", "assigned PARTITIONS", "revoked PARTITIONS" and "failed CAUSE". Those that
commit each record and are told the outcome also print "committed PARTITION OFFSET".
"""

import dataclasses
import json
import subprocess
import tempfile
from collections.abc import Callable

from . import system, toolchains
from .consumer import Consumer, Options, Record, follow

PROGRAMS: dict[str, Callable[[], tuple[object, ...]]] = {
    "kafka-go": toolchains.go,
    "sarama": toolchains.go,
    "franz-go": toolchains.go,
    "kafkajs": toolchains.node,
    "librdkafka": toolchains.python,  # confluent-kafka, where it must be able to crash or block.
    "kafka-python": toolchains.python,
    "aiokafka": toolchains.python,
    "faust": toolchains.faust,
}


class Program(Consumer):
    """It takes no limit, and starts at the earliest offset. Of `settings`, most clients follow only the timeouts."""

    def __init__(self, options: Options, client: str) -> None:
        super().__init__(options)
        assert (options.limit, options.reset) == (None, "earliest")
        self.commits: list[Record] = []  # Those that were answered with success.
        properties = options.properties()
        argument = {key: getattr(options, key) for key in ("bootstrap", "group", "topic", "name", "rebalancing")} | {
            "client": client,
            "properties": properties,
            "heartbeatMs": properties.get("heartbeat.interval.ms"),
            "sessionMs": properties.get("session.timeout.ms"),
            "rebalanceMs": properties.get("max.poll.interval.ms", 300_000),
            "trouble": options.trouble and dataclasses.asdict(options.trouble),
        }
        self._home = tempfile.TemporaryDirectory(prefix="dogear-reader-")
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        self._process = system.spawn(*PROGRAMS[client](), json.dumps(argument), cwd=self._home.name, **pipes)
        self._readers = [
            follow(self._process.stdout, self._reported),
            follow(self._process.stderr, lambda line: print(f"{options.name}: {line}")),
        ]

    @property
    def pid(self) -> int:
        return self._process.pid

    @property
    def running(self) -> bool:
        """False once it has ended, and all that it printed has been taken in."""
        return any(reader.is_alive() for reader in self._readers)

    def release(self) -> None:
        print(file=self._process.stdin, flush=True)

    def close(self) -> None:
        self._process.terminate()
        status = self._process.wait(60)
        for reader in self._readers:
            reader.join()
        assert status == 0, f"{self.options.name} exited with {status}"

    def kill(self) -> None:
        system.kill(self._process)
        self._home.cleanup()

    def _reported(self, line: str) -> None:
        match line.split():
            case ["record", partition, offset, value]:
                self._received(partition, offset, value)
            case ["committed", partition, offset]:
                self.commits.append((int(partition), int(offset)))
            case [("assigned" | "revoked") as change, *numbers]:
                self._rebalanced(change, numbers)
            case _:
                self.failures.append(line)
