"""Commits, offset fetches and restarts, beside Kafka's coordinator.

Each side gets a fresh broker and 20 s of warm-up, and then the middle one of three runs of 3 s counts. Every reply is
compared byte for byte. --kafka-syncs sets log.flush.interval.messages=1. A restart lasts until every partition of the
log answers. On two cores most of dogear's CPU time is the kernel's, and the p99 is a thread's wait for a core.
"""

import contextlib
import functools
import time

from benchmarks import load
from benchmarks.setting import Figures, Setting, Side, commit, commit_alike, committers, offsets_of, servers
from harness import system
from harness.dogear import Dogear
from harness.lab import Lab, Topic
from harness.waiting import until
from harness.wire import Connection


def _commit_figures(lab: Lab, groups: list[str], plan: list[load.Exchange], pids: list[int]) -> Figures:
    last = load.run(plan, 4, load.WARM_UP_S)
    assert offsets_of(lab.coordinator(groups[0]), groups[0]) == [last.sent_on_first] * 8, (
        "the last commit is not stored"
    )
    sync, pipelined, alone = (load.typical(*shape, pids) for shape in ((plan, 1), (plan, 16), (plan[:1], 1)))
    return {
        "sync commits/s": sync.rate,
        "sync commit p99 us": sync.p99_us,
        "async commits/s": pipelined.rate,
        "CPU us/async commit": pipelined.cpu_us,
        "lone commit p50 us": alone.p50_us,
    }


def commits(setting: Setting) -> Figures:
    """64 connections with one commit in flight each, then with 16, then one connection alone."""
    with setting.lab() as lab:
        return _commit_figures(lab, *committers(lab), servers(lab))


def replicated(setting: Setting) -> Figures:
    """The same on three brokers, through one instance with the replicated log. The CPU time includes the brokers'."""
    with setting.lab(setting.kafka(3), storage="replicated") as lab:
        pids = lab.kafka.pids + (servers(lab) if setting.side is Side.DOGEAR else [])
        return _commit_figures(lab, *committers(lab), pids)


def reads(setting: Setting) -> Figures:
    """64 connections fetch 8 committed offsets each, one request at a time."""
    with setting.lab() as lab:
        topic, group = lab.topic(partitions=8), lab.name("group")
        connection = lab.coordinator(group)
        commit(connection, group, topic, 8, 42)
        wanted = [{"Name": topic.name, "PartitionIndexes": list(range(8))}]
        plan = [load.exchange(connection, "OffsetFetch", 7, GroupId=group, Topics=wanted)] * 64
        load.run(plan, 1, load.WARM_UP_S)
        result = load.typical(plan, 1, servers(lab))
        return {"offset fetches/s": result.rate, "CPU us/offset fetch": result.cpu_us}


def _has_loaded(connection: Connection, group: str, topic: Topic) -> bool:
    reply = connection.call("OffsetFetch", 7, GroupId=group, Topics=[{"Name": topic.name, "PartitionIndexes": [499]}])
    return [one["CommittedOffset"] for found in reply["Topics"] for one in found["Partitions"]] == [1]


def restart(setting: Setting) -> Figures:
    """A million live offsets (2,000 groups of 500), each written three times; then SIGKILL and a start."""
    with setting.lab() as lab:
        topic, groups = lab.topic(partitions=500), [lab.name("group") for _ in range(2000)]
        some = groups[:300]  # Enough to touch every partition of the log.
        for group in some:
            lab.coordinator(group).close()
        connection = lab.coordinator(groups[0])
        commit_alike(connection, commit(connection, groups[0], topic, 500, 1), groups[0], groups * 3)
        lab.front.kill() if isinstance(lab.front, Dogear) else lab.front.kill(1)
        started = time.monotonic()
        lab.front.start()
        with contextlib.closing(until(lambda: Connection(connection.address), "the port to open", 300)) as again:
            for group in some:
                until(functools.partial(_has_loaded, again, group, topic), "the offsets to load", 300)
        seconds = time.monotonic() - started
        return {"restart s": seconds, "resident MB": system.resident_memory(servers(lab)[0]) / 2**20}
