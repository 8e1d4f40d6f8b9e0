"""Very many members, in many groups or in one. They share connections, and send only heartbeats."""

import contextlib
import itertools
import re
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from benchmarks import crowd
from benchmarks.crowd import Member
from benchmarks.pace import Pace, Routine
from benchmarks.setting import Figures, Setting, servers
from harness import system
from harness.consumer_groups import assignable
from harness.kafka import Kafka
from harness.lab import Lab

SMALL_GROUPS, SMALL_SIZE = 2500, 10  # Their topic has a partition for each member.
LARGE_SIZE, LARGE_PARTITIONS, RESTARTS = 10_000, 1000, 200
CONNECTIONS = 1000
WARM_UP_S, RUN_S = 10, 20


@contextlib.contextmanager
def _lab(setting: Setting) -> Iterator[Lab]:
    system.allow_all_descriptors()
    large_records = {"message.max.bytes": 32 << 20}  # Kafka stores a classic group as one record.
    with setting.lab(setting.kafka(1, Kafka, **crowd.BROKER_SETTINGS, **large_records)) as lab:
        yield lab


def _gather(lab: Lab, groups: int, size: int, partitions: int) -> list[list[Member]]:
    """The members take the connections in turn."""
    topic, ids = assignable(lab, partitions=partitions), [lab.name("group") for _ in range(groups)]
    address = crowd.coordinator(lab, ids)
    connections = [lab.open(address) for _ in range(CONNECTIONS)]
    for one in connections:
        one.socket.settimeout(120)
        one.call("ApiVersions", 3, ClientSoftwareName="bench", ClientSoftwareVersion="1")
    turns = itertools.cycle(connections)
    return [[Member(next(turns), group, topic) for _ in range(size)] for group in ids]


def _at_rest(lab: Lab, members: Sequence[Member], heartbeats: Callable[[Sequence[Member]], list[Routine]]) -> Figures:
    [pid], [broker] = servers(lab), lab.kafka.pids
    lab.coordinated_here(members[-1].group)
    pace = Pace(heartbeats(members))
    pace.keep(WARM_UP_S)
    own, brokers = pace.measure(RUN_S, [pid, broker]).cpu_percent
    pace.finish()
    figures = {"CPU %": own, "resident MB": system.resident_memory(pid) / 2**20}
    heartbeats(members)  # Nobody was evicted after their last one.
    return figures if pid == broker else figures | {"broker CPU %": brokers}


def _written(pid: int) -> int:
    """Bytes for the disk, compaction included. dogear's metric of its log's size grows only by whole files."""
    [count] = re.findall(r"^write_bytes: (\d+)", Path(f"/proc/{pid}/io").read_text(), re.MULTILINE)
    return int(count)


def _restarts(lab: Lab, group: Sequence[Member]) -> Figures:
    [pid] = servers(lab)
    written, cpu, started = _written(pid), system.cpu_seconds(pid), time.monotonic()
    for member in group[-RESTARTS:]:
        crowd.restart_static(member)
    figures = {
        f"{RESTARTS} restarts s": time.monotonic() - started,
        f"{RESTARTS} restarts CPU s": system.cpu_seconds(pid) - cpu,
        "KB written/restart": (_written(pid) - written) / RESTARTS / 1000,
    }
    crowd.classic_heartbeats(group)  # The others were not disturbed.
    return figures


def _small_groups(setting: Setting) -> Figures:
    with _lab(setting) as lab:
        groups = _gather(lab, SMALL_GROUPS, SMALL_SIZE, SMALL_SIZE)
        started, at_once = time.monotonic(), CONNECTIONS // SMALL_SIZE  # A join takes up its connection.
        for start in range(0, SMALL_GROUPS, at_once):
            crowd.form_classic(groups[start : start + at_once], SMALL_SIZE)
        formed = {"forming s": time.monotonic() - started}
        return formed | _at_rest(lab, [one for group in groups for one in group], crowd.classic_heartbeats)


def _classic_group(setting: Setting) -> Figures:
    with _lab(setting) as lab:
        [group] = _gather(lab, 1, LARGE_SIZE, LARGE_PARTITIONS)
        for number, member in enumerate(group):
            member.instance = f"instance-{number}"
        started = time.monotonic()
        crowd.form_static(group, LARGE_PARTITIONS)
        formed = {"forming s": time.monotonic() - started}
        return formed | _at_rest(lab, group, crowd.classic_heartbeats) | _restarts(lab, group)


def _kip848_group(setting: Setting) -> Figures:
    with _lab(setting) as lab:
        [group] = _gather(lab, 1, LARGE_SIZE, LARGE_PARTITIONS)
        started = time.monotonic()
        crowd.form_kip848([group], LARGE_PARTITIONS)
        formed = {"forming s": time.monotonic() - started}
        return formed | _at_rest(lab, group, crowd.kip848_heartbeats)


def members(setting: Setting) -> Figures:
    """2,500 classic groups of 10, a classic group of 10,000 static members, and a KIP-848 group of 10,000."""
    parts = {
        f"{SMALL_GROUPS:,} groups of {SMALL_SIZE}": _small_groups,
        f"classic {LARGE_SIZE:,}": _classic_group,
        f"KIP-848 {LARGE_SIZE:,}": _kip848_group,
    }
    return {f"{name}: {label}": value for name, part in parts.items() for label, value in part(setting).items()}
