"""A real KRaft cluster on loopback, in a temporary folder."""

import base64
import secrets
import shutil
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Self

from . import jars, system
from .system import HOST
from .waiting import until
from .wire import Address, Connection

CONTROLLER = 1  # Unless the ids start elsewhere.


class Kafka:
    """Brokers have ids from `first_id`; that one is also the controller. `settings` override broker properties.

    The ports are known at once. Nothing runs before `start`, which a `with` block calls.
    """

    dogear_config: str | None = None  # What dogear's own client needs to reach `bootstrap`.
    jvm_flags: Sequence[str] = jars.QUICK_START

    def __init__(
        self,
        brokers: int = 1,
        release: str = jars.NEWEST,
        settings: Mapping[str, object] | None = None,
        first_id: int = CONTROLLER,
    ) -> None:
        self.release = release
        self.home = Path(tempfile.mkdtemp(prefix="dogear-kafka-"))
        self.cluster_id = base64.urlsafe_b64encode(b"\0" + secrets.token_bytes(15)).decode().rstrip("=")
        self._settings = settings or {}
        self._copies = min(brokers, 3)
        self._controller_port = system.free_ports()
        self._controller = first_id
        # For clients, then brokers.
        self._ports = {node: system.free_ports(2) for node in range(first_id, first_id + brokers)}
        self._processes: dict[int, subprocess.Popen[str]] = {}

    def __enter__(self) -> Self:
        try:
            self.start()
        except BaseException:
            self.close()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def nodes(self) -> list[int]:
        return list(self._ports)

    @property
    def pids(self) -> list[int]:
        return [process.pid for process in self._processes.values()]

    def address(self, node: int | None = None) -> Address:
        return Address(HOST, self._ports[node or self._controller])

    @property
    def bootstrap(self) -> str:
        return ",".join(str(self.address(node)) for node in self.nodes)

    def connect(self, node: int | None = None) -> Connection:
        return self.dial(self.address(node))

    def dial(self, address: Address) -> Connection:
        """A connection that may do anything, to a broker or to a dogear in front of it."""
        return Connection(address)

    def start(self) -> None:
        """Starts every broker that is not running, and waits until each knows all the others."""
        for node in self.nodes:
            if node not in self._processes:
                self._launch(node)
        until(self._all_registered, "the brokers to register", 120)

    def add_broker(self) -> int:
        node = max(self.nodes) + 1
        self._ports[node] = system.free_ports(2)
        self.start()
        return node

    def remove_broker(self, node: int) -> None:
        """Stops the broker and unregisters it, so that it has left for good."""
        self.stop(node)
        del self._ports[node]
        with self.connect() as connection:
            reply = connection.call("UnregisterBroker", 0, BrokerId=node)
        assert reply["ErrorCode"] == 0, reply
        shutil.rmtree(self.home / str(node))
        until(self._all_registered, f"broker {node} to be forgotten")

    def move(self, node: int) -> None:
        """Restarts the broker on other ports."""
        self.stop(node)
        self._ports[node] = system.free_ports(2)
        self.start()

    def stop(self, node: int) -> None:
        """A controlled shutdown."""
        self._processes[node].terminate()
        self._processes[node].wait(60)
        del self._processes[node]

    def kill(self, node: int) -> None:
        system.kill(self._processes.pop(node))

    def close(self) -> None:
        for node in list(self._processes):
            self.kill(node)
        shutil.rmtree(self.home, ignore_errors=True)

    def tool(self, name: str, *arguments: object) -> str:
        """Runs one of Kafka's command-line tools, and gives its output."""
        command = jars.java(name, *arguments, release=self.release)
        done = subprocess.run(command, capture_output=True, text=True, timeout=120)
        if done.returncode:
            raise RuntimeError(f"{name} exited with {done.returncode}:\n{done.stdout}{done.stderr}")
        return done.stdout

    def _launch(self, node: int) -> None:
        config = self.home / f"{node}.properties"
        properties = {**self._properties(node), **self._settings}
        config.write_text("".join(f"{key}={value}\n" for key, value in properties.items()))
        if not (self.home / str(node)).exists():
            self.tool("kafka.tools.StorageTool", "format", "-t", self.cluster_id, "-c", config)
        with open(self.home / f"{node}.log", "a") as log:
            command = jars.java("kafka.Kafka", config, release=self.release, flags=self.jvm_flags)
            self._processes[node] = system.spawn(*command, stdout=log, stderr=log)

    def _all_registered(self) -> bool:
        for node, process in self._processes.items():
            if process.poll() is not None:
                raise RuntimeError(f"broker {node} exited:\n{(self.home / f'{node}.log').read_text()[-2000:]}")
        return all(self._known_to(node) == self._ports for node in self.nodes)

    def _known_to(self, node: int) -> dict[int, int]:
        with self.connect(node) as connection:
            return {one["NodeId"]: one["Port"] for one in connection.call("Metadata", 8, Topics=[])["Brokers"]}

    def _properties(self, node: int) -> dict[str, object]:
        port = self._ports[node]
        own = f"CLIENT://{HOST}:{port},INTERNAL://{HOST}:{port + 1}"
        return {
            "node.id": node,
            "process.roles": "broker,controller" if node == self._controller else "broker",
            "controller.quorum.voters": f"{self._controller}@{HOST}:{self._controller_port}",
            "controller.listener.names": "CONTROLLER",
            "inter.broker.listener.name": "INTERNAL",
            "listeners": own + (f",CONTROLLER://{HOST}:{self._controller_port}" if node == self._controller else ""),
            "advertised.listeners": own,
            "listener.security.protocol.map": "CLIENT:PLAINTEXT,INTERNAL:PLAINTEXT,CONTROLLER:PLAINTEXT",
            "log.dirs": self.home / str(node),
            "offsets.topic.num.partitions": 4,
            "offsets.topic.replication.factor": self._copies,
            "transaction.state.log.num.partitions": 4,
            "transaction.state.log.replication.factor": self._copies,
            "transaction.state.log.min.isr": min(self._copies, 2),
            "share.coordinator.state.topic.num.partitions": 1,
            "share.coordinator.state.topic.replication.factor": self._copies,
            "share.coordinator.state.topic.min.isr": 1,
            "group.initial.rebalance.delay.ms": 0,
            "group.min.session.timeout.ms": 1000,
            "group.consumer.min.session.timeout.ms": 1000,
            "group.consumer.min.heartbeat.interval.ms": 100,
            "group.consumer.heartbeat.interval.ms": 200,
            "group.consumer.assignment.interval.ms": 0,
            "log.cleaner.dedupe.buffer.size": 16 << 20,
            "log.retention.ms": -1,  # records.batch stamps a fixed date in the past
        }
