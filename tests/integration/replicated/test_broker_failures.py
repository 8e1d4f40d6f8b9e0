"""A broker fails under all instances alike."""

from contextlib import closing

import pytest

from harness.committers import Committer, Committers, groups_on_each
from harness.kafka import CONTROLLER
from harness.sides import Side
from harness.waiting import until


def leaders(kafka, topic):
    with kafka.connect() as broker:
        [found] = broker.call("Metadata", 9, Topics=[{"Name": topic}], AllowAutoTopicCreation=False)["Topics"]
    return {one["PartitionIndex"]: one["LeaderId"] for one in found["Partitions"]}


@pytest.mark.full
@pytest.mark.cluster("failing")
def test_losing_the_leader_of_the_presence_records_moves_nothing_and_all_stay_ready(plan, kafka, through):
    kafka.start()

    def with_presence_off_the_controller():
        deployment = plan(3).start()
        return deployment if leaders(kafka, deployment.topic)[6] != CONTROLLER else deployment.close()

    deployment = until(with_presence_off_the_controller, "a suitable leader", 120)
    lab, victim = through(deployment), leaders(kafka, deployment.topic)[6]
    each = [Committer(group, 0, deployment.address(CONTROLLER)) for group in groups_on_each(lab.name("group"), 6)]
    topic = lab.topic()
    for one in each:
        Side(lab, one.group, topic).commit({0: 0})
    with closing(Committers(topic, each)) as clients:
        clients.wait_for_progress()
        takeovers = [one.metric("dogear_log_takeovers_total") for one in deployment.instances]
        kafka.kill(victim)

        def recovered():
            assert [one.readiness() for one in deployment.instances] == ["ready\n"] * 3
            elected = victim not in leaders(kafka, deployment.topic).values()
            return elected and all("working again" in one.log for one in deployment.instances)

        until(recovered, "new leaders", 60)
        clients.wait_for_progress()
    assert [one.metric("dogear_log_takeovers_total") for one in deployment.instances] == takeovers
    kafka.start()
