"""Fetches through dogear, beside HAProxy as a blind TCP relay with splice, which is the floor for any proxy."""

import contextlib
import subprocess
from collections.abc import Iterator

from benchmarks import load
from benchmarks.setting import Figures, Setting
from harness import system
from harness.dogear import Dogear
from harness.kafka import Kafka
from harness.lab import Lab
from harness.waiting import until
from harness.wire import Address, Connection


@contextlib.contextmanager
def _haproxy(kafka: Kafka) -> Iterator[tuple[Address, int]]:
    address, config = Address(system.HOST, system.free_ports()), kafka.home / "haproxy.cfg"
    config.write_text(
        "global\n nbthread 1\n maxconn 500\ndefaults\n mode tcp\n option splice-response\n option splice-request\n"
        " timeout connect 5s\n timeout client 60s\n timeout server 60s\n"
        f"listen kafka\n bind {address}\n server broker {kafka.bootstrap}\n"
    )
    process = system.spawn("/usr/sbin/haproxy", "-db", "-q", "-f", config)
    try:
        until(lambda: Connection(address), "haproxy").close()
        yield address, process.pid
    finally:
        system.kill(process)


def fetch_of(lab: Lab, address: Address, kilobytes: int) -> load.Exchange:
    """A Fetch of a new topic that holds about this much."""
    topic = lab.topic(partitions=1)
    records = (b"x" * 990 + b"\n") * kilobytes
    subprocess.run(["kcat", "-P", "-b", lab.kafka.bootstrap, "-t", topic.name], input=records, check=True)
    wanted = [{"TopicId": topic.id, "Partitions": [{"Partition": 0, "PartitionMaxBytes": 2 << 20}]}]
    return load.exchange(lab.open(address), "Fetch", 15, MinBytes=1, Topics=wanted)


def relay(setting: Setting) -> Figures:
    """Four connections fetch 1 MB at a time, then one fetches 1 KB. The CPU time is the proxy's alone."""
    with setting.lab() as lab, contextlib.ExitStack() as stack:
        if isinstance(lab.front, Dogear):
            address, pid = lab.front.address(1), lab.front.pid
        else:
            address, pid = stack.enter_context(_haproxy(lab.kafka))
        large, small = fetch_of(lab, address, 1000), fetch_of(lab, address, 1)
        load.run([small] * 8, 1, load.WARM_UP_S)
        bulk, tiny = load.typical([large] * 4, 1, [pid]), load.typical([small], 1)
    gigabytes = bulk.replies * len(large.reply) / 1e9
    return {
        "fetch GB/s": gigabytes / bulk.seconds,
        "CPU s/fetched GB": bulk.cpu_seconds / gigabytes,
        "small fetch p50 us": tiny.p50_us,
    }
