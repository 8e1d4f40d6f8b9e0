"""A broker's own counts of the requests that it has served, read with Kafka's JmxTool."""

import re
from collections import Counter
from dataclasses import dataclass

from harness import system
from harness.kafka import Kafka
from harness.system import HOST

# The broker is its own controller, and the two share their counts.
_TO_CONTROLLER = {"BrokerHeartbeat", "BrokerRegistration", "ControllerRegistration", "AlterPartition", "Envelope"}
_COUNTED_TWICE = {"FetchConsumer", "FetchFollower"}  # Under Fetch as well.


@dataclass(frozen=True)
class Reading:
    seconds: float  # When it was taken, by the tool's clock.
    served: Counter[str]  # By API.


class RequestCounts:
    """Make it before the broker starts. Each reading runs a JVM for some seconds."""

    def __init__(self, kafka: Kafka) -> None:
        self._kafka, self._port = kafka, system.free_ports()
        remote = {"host": HOST, "port": self._port, "rmi.port": self._port, "authenticate": "false", "ssl": "false"}
        flags = [f"-Dcom.sun.management.jmxremote.{key}={value}" for key, value in remote.items()]
        kafka.jvm_flags = [*kafka.jvm_flags, *flags, f"-Djava.rmi.server.hostname={HOST}"]

    def read(self) -> Reading:
        text = self._kafka.tool(
            "org.apache.kafka.tools.JmxTool",
            *("--jmx-url", f"service:jmx:rmi:///jndi/rmi://{HOST}:{self._port}/jmxrmi"),
            *("--object-name", "kafka.network:type=RequestMetrics,name=RequestsPerSec,*"),
            *("--attributes", "Count", "--one-time", "true", "--report-format", "properties"),
        )
        served: Counter[str] = Counter()
        for api, count in re.findall(r"request=(\w+).*=(\d+)$", text, re.MULTILINE):
            if api not in _TO_CONTROLLER | _COUNTED_TWICE:
                served[api] += int(count)
        assert served, f"there are no request counts in {text!r}"
        [milliseconds] = re.findall(r"^time=(\d+)$", text, re.MULTILINE)
        return Reading(int(milliseconds) / 1000, served)
