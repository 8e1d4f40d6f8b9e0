"""A calm deploy while the instance that serves the group dies."""

from contextlib import closing

import pytest
from team import Team, clients

from harness.deployment import Deployment
from harness.lab import Lab
from harness.waiting import until, until_equal


@pytest.fixture
def deployment(kafka, configure):  # `configure` marks the test as one of dogear's, for --kafka-only.
    with Deployment(kafka, balanced=True, partitions=1) as deployment:
        yield deployment
        print(deployment.log)
        deployment.check_alive()


@pytest.fixture
def lab(kafka, deployment):
    with closing(Lab(kafka, deployment)) as lab:
        yield lab


@clients(among=["confluent", "confluent consumer"])
def test_the_policy_and_an_empty_seat_survive_a_failover(deployment, workload, client):
    team = Team(workload(4), deployment.instances[0].admin, client, {})
    ada, bob = team.form("ada", "bob")
    team.calm("10m")
    share = ada.partitions
    team.stop(ada)
    team.wait_for_seats(empty=1)

    owner = deployment.owner(team.group)
    [survivor] = deployment.others(owner)
    owner.kill()
    team.admin = survivor.admin
    until(lambda: team.admin.call("GET", f"/v1/groups/{team.group}")[0] == 200, "the takeover", 60)
    team.wait_for_seats(empty=1)
    newcomer = team.start("ada-next")
    until_equal(lambda: newcomer.partitions, share)
    team.flow()

    team.wait_for_seats(waiting=[team.start("bob-next")])
    team.stop(bob)
    team.settle()
    team.flow()
    assert (team.taken(), team.rebalances()) == ({}, [])
