"""Consumers at the clients' default pace, and what they cost the broker with dogear and without.

Each side gets a fresh broker. The consumers begin at random moments, and every reply is compared byte for byte. After
20 s at four times the pace and 20 s at the pace, 30 s are measured. Requests are the broker's own counts, without its
traffic with the controller. About half of the broker's CPU time behind dogear is its JIT compiler, for which the
warm-up is too short at this load. Different users share no verdicts, so each costs two requests every 4 s.
"""

import contextlib
import functools
import sys
from collections.abc import Sequence

from benchmarks import crowd, jmx, tenants
from benchmarks.crowd import Member
from benchmarks.pace import Pace, Routine
from benchmarks.setting import Figures, Setting, Side, servers
from harness import acls, system
from harness.consumer_groups import assignable
from harness.kafka import Kafka
from harness.lab import Lab, Topic
from harness.sasl import log_in
from harness.wire import Connection

GROUPS, MEMBERS, TOPICS = 500, 4, 250  # A topic has one partition for each member of a group.
WARM_UP_S, WARM_UP_HASTE, RUN_S = 20, 4, 30


def _topics(lab: Lab) -> list[Topic]:
    wanted = [{"Name": lab.name("topic"), "NumPartitions": MEMBERS, "ReplicationFactor": 1} for _ in range(TOPICS - 1)]
    with lab.kafka.connect() as direct:
        created = direct.call("CreateTopics", 7, Topics=wanted, timeoutMs=30_000)["Topics"]
    assert not any(one["ErrorCode"] for one in created), created
    # Once the broker has finished with the last topic, it has with the others too.
    return [*(Topic(one["Name"], one["TopicId"]) for one in created), assignable(lab, partitions=MEMBERS)]


def _gather(lab: Lab, users: Sequence[str]) -> list[list[Member]]:
    """The groups take the topics in turn, and the users too."""
    topics, ids = _topics(lab), [lab.name("group") for _ in range(GROUPS)]
    address = crowd.coordinator(lab, ids)
    groups, rights = [], []
    for number, group in enumerate(ids):
        topic, connections = topics[number % TOPICS], [Connection(address) for _ in range(MEMBERS)]
        groups.append([Member(one, group, topic) for one in connections])
        if users:
            user = users[number % len(users)]
            rights += [(user, acls.GROUP, group), (user, acls.TOPIC, topic.name)]
            for one in connections:
                log_in(one, user)
    if rights:
        tenants.allow_reading(lab.kafka, rights)
    return groups


def _run(lab: Lab, routines: list[Routine], counts: jmx.RequestCounts) -> Figures:
    hasty = Pace(routines, WARM_UP_HASTE)
    hasty.keep(WARM_UP_S)
    hasty.finish()
    pace = Pace(routines)
    pace.keep(WARM_UP_S / 2)
    pace.keep_during(counts.read)  # The first reading makes the broker load and compile its JMX code.
    pace.keep(WARM_UP_S / 2)
    first = pace.keep_during(counts.read)
    window = pace.measure(RUN_S, list(dict.fromkeys(lab.kafka.pids + servers(lab))))
    last = pace.keep_during(counts.read)
    pace.finish()

    # The readings are outside the window, and so some seconds further apart than it is long.
    share = RUN_S / (last.seconds - first.seconds)
    served = {api: count * share for api, count in (last.served - first.served).most_common()}
    split = ", ".join(f"{api} {count:,.0f}" for api, count in served.items())
    print(f"With clients on {type(lab.front).__name__}, the broker served in {RUN_S} s: {split}", file=sys.stderr)
    latencies = window.latencies_us
    return {
        "broker requests": sum(served.values()),
        "broker CPU %": window.cpu_percent[0],
        "total CPU %": sum(window.cpu_percent),
        "commit p50 us": latencies[len(latencies) // 2],
        "commit p99 us": latencies[len(latencies) * 99 // 100],
    }


@functools.cache  # So that workloads with the same peer measure it once.
def _measure(setting: Setting, users: int = 0, kip848: bool = False, mirror: str = "on") -> Figures:
    system.allow_all_descriptors()
    names = [f"user{number}" for number in range(users)]
    kind, security = (tenants.SaslKafka, tenants.settings(names)) if users else (Kafka, {})
    kafka = setting.kafka(1, kind, **crowd.BROKER_SETTINGS, **security)
    counts = jmx.RequestCounts(kafka)
    with setting.lab(kafka, config=kafka.dogear_config, mirror=mirror) as lab, contextlib.ExitStack() as stack:
        groups = _gather(lab, names)
        members = [one for group in groups for one in group]
        for one in members:
            stack.enter_context(one.connection)
        (crowd.form_kip848 if kip848 else crowd.form_classic)(groups, MEMBERS)
        lab.coordinated_here(members[-1].group)
        heartbeats = (crowd.kip848_heartbeats if kip848 else crowd.classic_heartbeats)(members)
        return _run(lab, heartbeats + crowd.commits(members), counts)


def _named(name: str, figures: Figures) -> Figures:
    return {f"{name}: {label}": value for label, value in figures.items()}


def fleet(setting: Setting) -> Figures:
    """2,000 consumers in 500 classic groups. Each has its own connection, and commits one partition."""
    return _named("fleet", _measure(setting))


def fleet_secure(setting: Setting) -> Figures:
    """With SASL and an authorizer. One user has an ACL for each group and topic."""
    return _named("fleet_secure", _measure(setting, users=1))


def fleet_users(setting: Setting) -> Figures:
    """With 250 users, each of whom may read only one topic and its two groups."""
    return _named("fleet_users", _measure(setting, users=TOPICS))


def fleet_unmirrored(setting: Setting) -> Figures:
    """dogear copies no offsets to the cluster."""
    figures = _measure(setting) if setting.side is Side.PEER else _measure(setting, mirror="off")
    return _named("fleet_unmirrored", figures)


def fleet_kip848(setting: Setting) -> Figures:
    """With the consumer protocol of KIP-848."""
    return _named("fleet_kip848", _measure(setting, kip848=True))
