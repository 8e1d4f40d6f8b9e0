"""How long groups go unserved when an instance fails, and whether a busy machine alone causes a failover.

Three brokers, three instances on machines of their own, and HAProxy with the shipped file. For each partition of the
log, three clients commit and read back in turn through HAProxy, 100 ms apart, and connect again 50 ms after a failure.
The figure is the longest that any of them took over a request, retries included, from the failure until the instance
has its share back. Java and librdkafka consumers of both protocols run meanwhile, and count errors and rebalances.
"""

import argparse
import functools
import os
import statistics
import subprocess
import sys
import time
from contextlib import ExitStack, closing

from benchmarks import load
from benchmarks.setting import Setting, Side, commit, commit_alike, committers
from harness import failures, system
from harness.committers import Committer, Committers, groups_on_each
from harness.consumer import Consumer
from harness.deployment import Deployment
from harness.java import Jvm
from harness.lab import Lab
from harness.machines import Machine, isolated, lay_bridge
from harness.waiting import until
from harness.workload import Workload

FAILURE_SECONDS = 7


def total(deployment: Deployment, metric: str) -> float:
    return sum(instance.metric(metric) for instance in deployment.instances)


def store_a_million(lab: Lab) -> None:
    topic, groups = lab.topic(partitions=500), [lab.name("group") for _ in range(2000)]
    for group in groups[:300]:  # Until every partition of the brokers' own log has loaded.
        lab.coordinator(group).close()
    found = lab.connect().call("FindCoordinator", 4, CoordinatorKeys=groups)["Coordinators"]
    for node in lab.kafka.nodes:
        some = [one["Key"] for one in found if one["NodeId"] == node]
        connection = lab.coordinator(some[0])
        commit_alike(connection, commit(connection, some[0], topic, 500, 1), some[0], some * 2)


def start_members(lab: Lab, cleanup: ExitStack) -> list[Consumer]:
    jvm = cleanup.enter_context(closing(Jvm()))
    members = []
    for protocol in ("classic", "consumer"):
        work = cleanup.enter_context(closing(Workload(lab, lambda: jvm, lab.topic(partitions=2), 2)))
        settings = {"auto.commit.interval.ms": 1000}
        pair = [work.consumer(client, client, protocol=protocol, settings=settings) for client in ("java", "confluent")]
        work.append(1)
        work.settle(*pair)
        members += pair
    return members


def measure_failovers(
    deployment: Deployment,
    machines: list[Machine],
    clients: Committers,
    members: list[Consumer],
    ways: list[str],
    rounds: int,
) -> None:
    partitions = total(deployment, "dogear_log_partitions")
    for way in ways:
        waits, rebalances = [], sum(len(one.rebalances) for one in members)
        for _ in range(rounds):
            until(lambda: total(deployment, "dogear_log_standby_partitions") == partitions, "the standbys", 60)
            victim, began = deployment.owner(clients.all[0].group), time.monotonic()
            with failures.failure(way, deployment, victim, machines):
                time.sleep(FAILURE_SECONDS if way == "freeze" or way in failures.CUTS else 3)
                clients.wait_for_progress()
            clients.wait_for_progress()
            waits.append(clients.longest_wait(began))
        rebalances = sum(len(one.rebalances) for one in members) - rebalances
        errors = [error for one in members for error in one.failures]
        print(
            f"{way:18} median {statistics.median(waits):.2f} s, worst {max(waits):.2f} s;"
            f" {rebalances} changes of assignment; errors so far: {errors}",
            flush=True,
        )


def measure_load(lab: Lab, deployment: Deployment, clients: Committers, seconds: int) -> None:
    """64 connections commit in a loop, and a busy loop competes for each core."""
    plan = committers(lab)[1]
    before, began = total(deployment, "dogear_log_takeovers_total"), time.monotonic()
    with ExitStack() as cleanup:
        for _ in range(os.cpu_count() or 1):
            cleanup.callback(system.kill, system.spawn("sh", "-c", "while :; do :; done"))
        result = load.run(plan, 1, seconds)
    print(
        f"{seconds} s at {result.rate:.0f} commits/s: {total(deployment, 'dogear_log_takeovers_total') - before:.0f}"
        f" failovers, {sum(one.failures for one in clients.all)} failed requests,"
        f" longest wait {clients.longest_wait(began):.2f} s"
    )


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--million", action="store_true")
    parser.add_argument("--load", type=int)
    parser.add_argument("--way", dest="ways", action="append", choices=failures.ALL)
    options = parser.parse_args()
    if "DOGEAR_TEST_HOST" not in os.environ:
        Setting(Side.DOGEAR).kafka().tool("kafka.tools.StorageTool", "random-uuid")  # Fetches Kafka while it can.
        sys.exit(subprocess.call(isolated(sys.executable, "-m", "benchmarks.failover", *sys.argv[1:])))

    lay_bridge()
    with ExitStack() as cleanup:
        machines = [cleanup.enter_context(closing(Machine(number))) for number in (1, 2, 3)]
        kafka = cleanup.enter_context(Setting(Side.DOGEAR, {"group.consumer.heartbeat.interval.ms": 1000}).kafka(3))
        partitions = 1 if options.million else 6
        deployment = cleanup.enter_context(Deployment(kafka, balanced=True, partitions=partitions, machines=machines))
        if "DOGEAR_TRACE" in os.environ:
            cleanup.callback(lambda: print(deployment.log))
        lab = cleanup.enter_context(closing(Lab(kafka, deployment)))  # type: ignore[arg-type]
        members, topic = start_members(lab, cleanup), lab.topic()
        if options.million:
            store_a_million(lab)
            mirrored = functools.partial(deployment.instances[0].admin.get, "/v1/status")
            until(lambda: mirrored()["mirror"]["groups_behind"] < 10, "the mirror to catch up", 600)
        groups = groups_on_each(lab.name("group"), partitions)
        each = [Committer(group, number, lab.coordinator(group).address) for group in groups for number in range(3)]
        clients = cleanup.enter_context(closing(Committers(topic, each, pause=0.1)))
        clients.wait_for_progress()
        cleanup.callback(lambda: print(f"conflicts raised: {total(deployment, 'dogear_conflicts_raised_total'):.0f}"))
        if options.load:
            measure_load(lab, deployment, clients, options.load)
        else:
            time.sleep(2 * load.WARM_UP_S)
            measure_failovers(
                deployment, machines, clients, members, options.ways or list(failures.ALL), options.rounds
            )


if __name__ == "__main__":
    main()
