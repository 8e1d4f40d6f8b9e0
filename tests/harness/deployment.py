"""Several instances of dogear that share a replicated log, with or without HAProxy in front."""

import os
import secrets
import signal
from collections.abc import Sequence
from typing import Any, Self

from . import haproxy, system
from .admin import Admin, group_path
from .dogear import Dogear
from .kafka import Kafka
from .machines import Machine
from .system import HOST
from .waiting import until
from .wire import Address, Connection

SECRET = "the-peers-share-this-secret"


class Instance(Dogear):
    """Instances have the same ports, each on a loopback address of its own, as they would on several machines."""

    def __init__(self, upstream: str, listen: Address, http_port: int, **options: Any) -> None:
        super().__init__(upstream, **options)
        self._listen, self.http = listen, Address(listen.host, http_port)
        self.peer = Address(listen.host, http_port + 1)
        self.flags |= {"listen": listen, "http": self.http, "peer": self.peer}
        del self.flags["data_dir"]
        self.secret = SECRET
        self.enter: list[str] = []  # A command that execs its arguments on the instance's machine.
        self.previous_secret = ""
        self.admin = Admin(self)

    @property
    def running(self) -> bool:
        return self._process is not None

    def address(self, node: int | None = None) -> Address:
        return Address(self._listen.host, super().address(node).port)

    def launch(self) -> None:
        self.wrapper = [
            *self.enter,
            "env",
            f"DOGEAR_PEER_SECRET={self.secret}",
            f"DOGEAR_PEER_SECRET_PREVIOUS={self.previous_secret}",
        ]
        super().launch()

    def refusal(self) -> str:
        """Starts an instance that must end by itself, and gives its last words."""
        self.launch()
        assert self._process
        status, self._process = self._process.wait(60), None
        assert status > 0, self.log
        return self.log.splitlines()[-1]

    def freeze(self) -> None:
        os.kill(self.pid, signal.SIGSTOP)
        os.waitid(os.P_PID, self.pid, os.WSTOPPED)

    def thaw(self) -> None:
        os.kill(self.pid, signal.SIGCONT)


class Deployment:
    """As a lab's front, it is HAProxy if there is one, and otherwise the first instance.

    Few partitions keep it light; None leaves dogear's default. `config` and `flags` are as for Dogear.
    """

    def __init__(
        self,
        kafka: Kafka,
        size: int = 2,
        *,
        balanced: bool = False,
        partitions: int | None = 6,
        config: str | None = None,
        machines: Sequence[Machine] = (),
        **flags: object,
    ) -> None:
        self._kafka, self._balanced = kafka, balanced
        self._balancer: haproxy.HaProxy | None = None
        self.topic = f"journal-{secrets.token_hex(4)}"
        port, http_port = system.free_ports(haproxy.PORTS), system.free_ports(2)
        self._front = Address(HOST, port)
        text = (kafka.dogear_config or "") if config is None else config
        text += f"[storage]\npartitions = {partitions}\n" if partitions else ""
        usual = {"upstream": kafka.bootstrap, "config": text, "storage": "replicated", "storage_topic": self.topic}
        options: dict[str, Any] = usual | ({"advertise": HOST, "proxy_protocol": True} if balanced else {}) | flags
        hosts = [one.host for one in machines] or [f"127.0.0.{11 + index}" for index in range(size)]
        self.instances = [Instance(listen=Address(host, port), http_port=http_port, **options) for host in hosts]
        for instance, machine in zip(self.instances, machines, strict=False):
            token = secrets.token_hex(16)  # Away from loopback, the HTTP port needs one.
            instance.enter = [*machine.enter, "env", f"DOGEAR_HTTP_TOKEN={token}"]
            instance.credentials = {"Authorization": f"Bearer {token}"}

    def __enter__(self) -> Self:
        try:
            return self.start()
        except BaseException:
            print(self.log)
            self.close()
            raise

    def __exit__(self, *_: object) -> None:
        self.close()

    def address(self, node: int | None = None) -> Address:
        own = self.instances[0].address(node)
        return Address(HOST, own.port) if self._balanced else own

    @property
    def bootstrap(self) -> str:
        return str(self.address())

    def connect(self, instance: Instance) -> Connection:
        """Straight to one instance, past any balancer."""
        if not self._balanced:
            return self._kafka.dial(instance.address())
        connection = Connection(instance.address())
        connection.socket.sendall(b"PROXY UNKNOWN\r\n")
        return connection

    @property
    def running(self) -> list[Instance]:
        return [one for one in self.instances if one.running]

    @property
    def log(self) -> str:
        logs = {str(one.peer): one.log for one in self.instances}
        logs |= {"HAProxy": self._balancer.log} if self._balancer else {}
        return "".join(f"--- {name}\n{text[-4000:]}" for name, text in logs.items())

    def start(self) -> Self:
        """Starts whatever is not running, and waits until the partitions are spread."""
        for instance in self.instances:
            if not instance.running:
                instance.launch()
        for instance in self.instances:
            instance.wait_until_ready()
        self.settle()
        if self._balanced and not self._balancer:
            hosts = [one.peer.host for one in self.instances]
            self._balancer = haproxy.HaProxy(self._front, self.instances[0].http.port, hosts)
            self._balancer.wait_until_listening()
        return self

    def settle(self) -> None:
        """Waits until every running instance sees the partitions spread evenly over them all."""

        def even(instance: Instance) -> bool:
            status, body = instance.admin.call("GET", "/v1/status")
            shares = [one["partitions"] for one in body["instances"]] if status == 200 else []
            return len(shares) == min(len(self.running), sum(shares)) > 0 and max(shares) - min(shares) <= 1

        until(lambda: all(map(even, self.running)), "the instances to share the partitions", 60)

    def owner(self, group: str) -> Instance:
        """The instance that serves a group which exists."""
        address = self.running[0].admin.get(group_path(group))["instance"]
        [found] = [one for one in self.instances if str(one.peer) == address]
        return found

    def others(self, instance: Instance) -> list[Instance]:
        return [one for one in self.instances if one is not instance]

    def check_alive(self) -> None:
        for instance in self.instances:
            instance.check_alive()

    def close(self) -> None:
        if self._balancer:
            self._balancer.close()
        for instance in self.instances:
            instance.close()
