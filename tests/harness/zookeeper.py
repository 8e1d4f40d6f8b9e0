"""A real cluster in ZooKeeper mode, which Kafka had until 3.9."""

from collections.abc import Mapping

from . import jars, system
from .kafka import Kafka
from .system import HOST

_KRAFT_ONLY = ("controller.", "process.", "node.", "share.", "group.consumer.")


class ZooKeeperKafka(Kafka):
    """ZooKeeper listens where the controller would."""

    def __init__(self, brokers: int = 1, settings: Mapping[str, object] | None = None) -> None:
        super().__init__(brokers, "3.9.1", settings)
        config = self.home / "zookeeper.properties"
        own = {"dataDir": self.home / "zookeeper", "clientPortAddress": HOST, "clientPort": self._controller_port}
        quick = {"admin.enableServer": "false", "forceSync": "no"}
        config.write_text("".join(f"{key}={value}\n" for key, value in (own | quick).items()))
        command = jars.java("org.apache.zookeeper.server.ZooKeeperServerMain", config, release=self.release)
        with open(self.home / "zookeeper.log", "a") as log:
            self._zookeeper = system.spawn(*command, stdout=log, stderr=log)

    def close(self) -> None:
        system.kill(self._zookeeper)
        super().close()

    def _launch(self, node: int) -> None:
        (self.home / str(node)).mkdir(exist_ok=True)  # So that it is not formatted, as KRaft's storage is.
        super()._launch(node)

    def _properties(self, node: int) -> dict[str, object]:
        shared = {key: value for key, value in super()._properties(node).items() if not key.startswith(_KRAFT_ONLY)}
        return shared | {
            "broker.id": node,
            "listeners": shared["advertised.listeners"],
            "zookeeper.connect": f"{HOST}:{self._controller_port}",
            "zookeeper.connection.timeout.ms": 120_000,
        }
