"""A rolling deploy of 12 librdkafka consumers on 48 partitions, at the default heartbeats, and then a scale-down.

A group of each kind reads the same topic at the same time, and follows the same schedule. dogear's groups are calm.

One member is replaced every 6 to 9 s. For the first six the old process stops 2 s before the new one starts; for the
others the new one comes first.
"""

import random
import statistics
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from typing import Any

from benchmarks.setting import Figures, Setting
from benchmarks.traffic import Service, Tally, Traffic
from harness.admin import Admin
from harness.dogear import Dogear

MEMBERS, PARTITIONS, GRACE = 12, 48, "30s"
START_UP_S = 2  # From the old one's end to the new one's start.

_KINDS: dict[str, dict[str, object]] = {
    "eager": {"partition.assignment.strategy": "range"},
    "cooperative": {"partition.assignment.strategy": "cooperative-sticky"},
    "KIP-848": {"group.protocol": "consumer"},
    "static": {"partition.assignment.strategy": "range"},
}
_KAFKA_DEFAULTS: dict[str, Any] = {
    "group.initial.rebalance.delay.ms": 3000,
    "group.consumer.heartbeat.interval.ms": 5000,
    "group.consumer.assignment.interval.ms": 1000,
}


def _old_first(service: Service, place: int, _: random.Random) -> None:
    service.stop(service.members[place])
    time.sleep(START_UP_S)
    service.members[place] = service.start(place)


def _new_first(service: Service, place: int, pace: random.Random) -> None:
    old, service.members[place] = service.members[place], service.start(place)
    time.sleep(pace.uniform(2, 5))
    service.stop(old)


def _roll(service: Service, replace: Callable[[Service, int, random.Random], None], places: range) -> Tally:
    """One member every 6 to 9 s. An even pace would always meet the heartbeats at the same point."""
    pace, tally = random.Random(places.start), service.count_afresh()
    for place in places:
        due = time.monotonic() + pace.uniform(6, 9)
        replace(service, place, pace)
        time.sleep(max(0, due - time.monotonic()))
    tally.end = time.time()
    service.settle()
    return tally


def _figures(label: str, tallies: Sequence[Tally]) -> Figures:
    return {
        f"{label} taken": sum(one.taken for one in tallies),
        f"{label} repeats": sum(one.repeats for one in tallies),
        f"{label} mean delay ms": 1000 * statistics.mean(delay for one in tallies for delay in one.delays),
        f"{label} unread s": sum(one.unread for one in tallies),
    }


def _play(kind: str, service: Service, settled: Callable[[], object]) -> Figures:
    with closing(service):
        for place in range(MEMBERS):
            service.members.append(service.start(place))
            time.sleep(3 / MEMBERS)  # Members that start at one instant would keep their timers in step.
        service.settle()
        settled()
        old_first = _roll(service, _old_first, range(MEMBERS // 2))
        figures = _figures(f"{kind} old-first", [old_first])
        if kind != "static":  # A second process with the same instance id would fence the first.
            figures |= _figures(kind, [old_first, _roll(service, _new_first, range(MEMBERS // 2, MEMBERS))])

        shrinking = service.count_afresh()
        service.stop(service.members.pop())
        service.settle()
        return figures | {f"{kind} scale-down taken": shrinking.taken, f"{kind} scale-down unread s": shrinking.unread}


def deploy(setting: Setting) -> Figures:
    with setting.lab(setting.kafka(**_KAFKA_DEFAULTS)) as lab:
        front, topic = lab.front, lab.topic(partitions=PARTITIONS)
        lab.coordinator("any").close()

        def play(kind: str) -> Figures:
            group = lab.name("group")
            service = Service(traffic, group, _KINDS[kind], static=kind == "static")
            if isinstance(front, Dogear):
                return _play(kind, service, lambda: Admin(front).do("policy", "set", group, "--calm", GRACE))
            return _play(kind, service, lambda: None)

        kinds = [kind for kind in _KINDS if kind != "static" or not isinstance(front, Dogear)]
        with closing(Traffic(front.bootstrap, topic.name, PARTITIONS)) as traffic, ThreadPoolExecutor(4) as pool:
            return {label: figure for figures in pool.map(play, kinds) for label, figure in figures.items()}
