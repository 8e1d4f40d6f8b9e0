"""One member joins a stable group of 1,000, which reads 2,000 partitions. One thread plays all the members."""

import statistics
import time
from collections.abc import Callable
from typing import TypeVar

from benchmarks.setting import Figures, Setting, servers
from harness import system
from harness.consumer_groups import NewMember, assignable
from harness.groups import Group, Member
from harness.lab import Lab, Topic

MEMBERS, PARTITIONS, ROUNDS = 1000, 2000, 9
M = TypeVar("M")


def _classic_round(members: list[Member], newcomer: Member) -> None:
    newcomer.enter()
    if members:
        members[0].await_rebalance()
    for member in members:
        member.send_join()
    members.append(newcomer)
    leader = {member.reply()["Leader"] for member in members}.pop()
    for member in members:
        member.send_sync(*members if member.id == leader else ())
    assert not any(member.reply()["ErrorCode"] for member in members)


def _consumer_round(members: list[NewMember], newcomer: NewMember | None) -> None:
    members += [newcomer.join()] if newcomer else []
    share = PARTITIONS // len(members)
    while True:
        assert not any(member.beat() for member in members)
        if sum(len(one.owned) for one in members) == PARTITIONS and min(len(one.owned) for one in members) >= share:
            return


def _classic(lab: Lab, topic: Topic) -> list[tuple[float, float]]:
    group = Group(lab)
    first, *others = (Member(group, f"member-{number}", topics=(topic,)) for number in range(MEMBERS))
    group.form(first, *others[:1])
    for member in others[1:]:
        member.enter()
    group.reach("PreparingRebalance", MEMBERS)
    for member in (first, others[0]):
        member.send_join()
    members = [first, *others]
    assert not any(member.reply()["ErrorCode"] for member in members)
    group.assign(*members)
    newcomers = [Member(group, f"newcomer-{number}", topics=(topic,)) for number in range(ROUNDS)]
    return [_timed(lab, _classic_round, members, one) for one in newcomers]


def _consumer(lab: Lab, topic: Topic) -> list[tuple[float, float]]:
    group = Group(lab)
    members = [NewMember(group, f"member-{number}", topic).join() for number in range(MEMBERS)]
    _consumer_round(members, None)
    return [_timed(lab, _consumer_round, members, NewMember(group, f"new-{number}", topic)) for number in range(ROUNDS)]


def _timed(lab: Lab, step: Callable[[list[M], M], None], members: list[M], newcomer: M) -> tuple[float, float]:
    """Milliseconds on the clock, and of the coordinator's CPU."""
    [pid] = servers(lab)
    cpu, started = system.cpu_seconds(pid), time.monotonic()
    step(members, newcomer)
    return (time.monotonic() - started) * 1000, (system.cpu_seconds(pid) - cpu) * 1000


def rebalance(setting: Setting) -> Figures:
    figures: Figures = {}
    system.allow_all_descriptors()
    with setting.lab() as lab:
        topic = assignable(lab, partitions=PARTITIONS)
        for name, rounds in (("classic", _classic), ("consumer", _consumer)):
            times, cpu = zip(*rounds(lab, topic), strict=True)
            figures[f"{name} rebalance ms"] = statistics.median(times)
            figures[f"{name} rebalance CPU ms"] = statistics.mean(cpu)
    return figures
