"""What test_cut_off.py runs in a network namespace of its own. The arguments are the ways to cut."""

import sys
from contextlib import ExitStack, closing

from harness.committers import Committer, Committers, groups_on_each
from harness.deployment import Deployment
from harness.failures import failure
from harness.kafka import Kafka
from harness.lab import Lab
from harness.machines import Machine, lay_bridge
from harness.waiting import until

COMPLAINTS = {"cut from peers": "cannot reach the instance at", "cut from brokers": "cannot read the topic"}

lay_bridge()
with ExitStack() as cleanup:
    machines = [cleanup.enter_context(closing(Machine(number))) for number in (1, 2, 3)]
    kafka = cleanup.enter_context(Kafka())
    deployment = cleanup.enter_context(Deployment(kafka, balanced=True, partitions=3, machines=machines))
    cleanup.callback(lambda: print(deployment.log))
    lab = cleanup.enter_context(closing(Lab(kafka, deployment)))
    groups = groups_on_each(lab.name("group"), 3)
    each = [Committer(group, number, lab.coordinator(group).address) for group in groups for number in range(3)]
    clients = cleanup.enter_context(closing(Committers(lab.topic(), each, pause=0.1)))

    for way, victim in zip(sys.argv[1:], deployment.instances, strict=False):
        clients.wait_for_progress()
        others = deployment.others(victim)
        with failure(way, deployment, victim, machines):
            if way in COMPLAINTS:
                until(lambda one=victim, why=COMPLAINTS[way]: why in one.readiness(), "the instance to say why")
                assert victim.status("/readyz") == 503
            until(lambda some=others: sum(one.metric("dogear_log_partitions") for one in some) == 3, "the failover")
            clients.wait_for_progress()
            until(lambda some=others: all(one.status("/readyz") == 200 for one in some), "the others to be ready")
        clients.wait_for_progress()
        deployment.check_alive()
    assert not any("conflict:" in instance.log for instance in deployment.instances)
