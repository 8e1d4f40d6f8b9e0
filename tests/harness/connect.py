"""A distributed Kafka Connect worker that runs PrintingSink.java."""

import http.client
import json
import subprocess
from contextlib import closing
from pathlib import Path

from . import jars, system
from .consumer import Record, follow
from .java import compiled
from .system import HOST
from .waiting import until


class ConnectWorker:
    def __init__(self, bootstrap: str, group: str, folder: Path) -> None:
        self.records: list[Record] = []
        self._port = system.free_ports()
        properties: dict[str, object] = {
            "bootstrap.servers": bootstrap,
            "group.id": group,
            "listeners": f"http://{HOST}:{self._port}",
            "plugin.discovery": "service_load",  # Scanning the class path takes many seconds.
            "key.converter": "org.apache.kafka.connect.storage.StringConverter",
            "value.converter": "org.apache.kafka.connect.storage.StringConverter",
            "offset.flush.interval.ms": 200,
            "offset.storage.partitions": 1,
            "status.storage.partitions": 1,
            "heartbeat.interval.ms": 200,
            "consumer.heartbeat.interval.ms": 200,
        }
        for store in ("config", "offset", "status"):
            properties |= {f"{store}.storage.topic": f"{group}-{store}", f"{store}.storage.replication.factor": 1}
        config = folder / "worker.properties"
        config.write_text("".join(f"{key}={value}\n" for key, value in properties.items()))

        classes = compiled("PrintingSink")
        services = classes / "META-INF/services"
        services.mkdir(parents=True, exist_ok=True)
        (services / "org.apache.kafka.connect.sink.SinkConnector").write_text("PrintingSink\n")
        command = jars.java("org.apache.kafka.connect.cli.ConnectDistributed", config, classes=classes)
        self._process = system.spawn(*command, stdout=subprocess.PIPE)
        follow(self._process.stdout, self._printed)

    def add_sink(self, name: str, topic: str) -> None:
        """Its task reads in the group "connect-NAME"."""
        settings = json.dumps({"connector.class": "PrintingSink", "topics": topic})

        def accepted() -> bool:
            assert self._process.poll() is None, "the worker exited"
            with closing(http.client.HTTPConnection(HOST, self._port, timeout=120)) as connection:
                connection.request("PUT", f"/connectors/{name}/config", settings, {"Content-Type": "application/json"})
                return connection.getresponse().status in (200, 201)

        until(accepted, "the worker to take a connector", 120)

    def close(self) -> None:
        system.kill(self._process)

    def _printed(self, line: str) -> None:
        partition, offset = line.split()
        self.records.append((int(partition), int(offset)))
