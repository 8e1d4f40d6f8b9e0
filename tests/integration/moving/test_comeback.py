"""Consumers go on without dogear, and come back. They replay nothing, and nobody runs a command."""

from contextlib import ExitStack, closing

import pytest

from harness.admin import Admin
from harness.deployment import Deployment
from harness.lab import Lab
from harness.transactions import OffsetTransaction
from harness.waiting import until, until_equal
from harness.workload import Workload, span
from modes import fully_on_other_clusters, with_and_without_mirror

full = pytest.mark.full


class Fleet:
    """One Java and one librdkafka consumer, which an operator points at dogear or at the cluster."""

    def __init__(self, work, direct, protocol):
        self.work, self.direct, self.protocol = work, direct, protocol
        self.running, self.all, self.end = {}, [], 0

    def point(self, client, bootstrap):
        self.stop(client)
        self.running[client] = self.work.consumer(client, client, bootstrap=bootstrap, protocol=self.protocol)
        self.all.append(self.running[client])

    def stop(self, client):
        if client in self.running:
            self.running.pop(client).close()

    def read_more(self, lab):
        """They share the partitions, and read and commit some new records."""
        self.work.lab = lab
        self.work.settle(*self.running.values())
        self.work.append(3)
        self.end += 3
        self.work.wait_for_commits(self.end)

    def records(self):
        return sorted(record for consumer in self.all for record in consumer.records)


@pytest.fixture
def front(request, kafka, configure):
    """dogear with either storage, and its instances."""
    storage, mirror = request.param
    with ExitStack() as cleanup:
        if storage == "local":
            front = configure(kafka.bootstrap, mirror=mirror).start()
            yield front, [front]
        else:
            front = cleanup.enter_context(Deployment(kafka, 2, mirror=mirror))
            yield front, front.instances
            print(front.log)


def incidents():
    usual = {
        ("local", "on", "classic", "all at once"),
        ("local", "on", "consumer", "one by one"),
        ("replicated", "on", "consumer", "all at once"),
    }
    for storage in ("local", "replicated"):
        for mirror in ("on", "off"):
            for protocol in ("classic", "consumer"):
                for how in ("all at once", "one by one"):
                    case = (storage, mirror, protocol, how)
                    marks = () if case in usual else full
                    yield pytest.param((storage, mirror), protocol, how, id="-".join(case), marks=marks)


@pytest.mark.parametrize(("front", "protocol", "how"), list(incidents()), indirect=["front"])
def test_consumers_that_sit_out_an_outage_on_the_cluster_replay_nothing(front, kafka, direct, jvm, protocol, how):
    dogear, instances = front
    mirrors = instances[0].flags["mirror"] == "on"
    with (
        closing(Lab(kafka, dogear)) as lab,
        closing(Workload(lab, jvm, lab.topic(partitions=2), 2)) as work,
    ):
        fleet, clients = Fleet(work, direct, protocol), ("java", "confluent")
        for client in clients:
            fleet.point(client, dogear.bootstrap)
        fleet.read_more(lab)
        if mirrors:
            until_equal(lambda: work.committed(direct), {0: 3, 1: 3})
        for client in clients:
            fleet.stop(client)
        for instance in instances:
            instance.kill()

        for client in clients:
            fleet.point(client, kafka.bootstrap)
        fleet.read_more(direct)
        if how == "all at once":
            for client in clients:
                fleet.stop(client)
        before = fleet.records()
        assert sorted(set(before)) == span(0, 6, (0, 1))
        assert not mirrors or before == span(0, 6, (0, 1))

        dogear.start()
        for client in clients:
            fleet.point(client, dogear.bootstrap)
            fleet.read_more(lab)
        assert fleet.records() == sorted(before + span(6, 12, (0, 1)))
        admin = Admin(instances[0])
        assert admin.owner(work.group) == ("local" if how == "all at once" else "upstream")
        assert admin.status()["conflicts_raised"] == 0
        if mirrors:
            until_equal(lambda: work.committed(direct), {0: 12, 1: 12})
        if how == "one by one":
            until(lambda: admin.listed()[work.group]["ready_to_adopt"], "the group to be ready to adopt")


@pytest.mark.parametrize("client", ["java", pytest.param("kcat", marks=full)])
def test_consumers_that_bypass_a_running_dogear_replay_nothing_when_they_return(workload, kafka, direct, admin, client):
    work = workload(1)
    work.append(9)
    assert work.take(client, 3) == span(0, 3)
    until_equal(lambda: work.committed(direct), {0: 3})
    if client == "kcat":  # Its commits have no leader epoch, so it must be seen as a member.
        member = work.kcat("slow", bootstrap=kafka.bootstrap, limit=7)
        assert "members" in admin.wait_for_conflict(work.group)
        work.append(3)
        member.close()
        assert work.take(client, 2) == span(10, 12)
    else:
        assert work.take(client, 3, bootstrap=kafka.bootstrap) == span(3, 6)
        assert work.take(client, 3) == span(6, 9)
    assert admin.status()["conflicts"] == 0
    until_equal(lambda: work.committed(direct), work.committed())


@fully_on_other_clusters
@with_and_without_mirror
def test_the_first_request_after_a_start_gets_the_side_that_is_ahead(group, dogear, admin):
    group.direct.commit({0: 100, 1: 100, 2: 100})
    group.proxied.commit({0: 110, 1: 110, 2: 110})
    dogear.kill()
    group.direct.commit({0: 900, 1: 112})
    dogear.start()
    group.proxied.expect({0: 900, 1: 112, 2: 110})
    assert admin.status()["conflicts_raised"] == 0
    admin.do("offsets", "undo", group.id, "--execute")
    assert group.proxied.offsets() == {0: 110, 1: 110, 2: 110}


def test_a_member_that_outlives_the_outage_is_made_to_fetch_again(group, dogear):
    member = group.proxied.join("ada")
    dogear.kill()
    group.direct.commit({0: 900})
    dogear.start()
    member.group = group.proxied.group()
    assert member.heartbeat()["ErrorCode"] == 25
    group.proxied.expect({0: 900})


def test_a_restored_backup_goes_on_from_the_clusters_copy(new_group, dogear, admin):
    plain, transactional = new_group(), new_group()
    plain.mirror({0: 10})
    transactional.mirror({0: 10})
    admin.do("backup", str(dogear.home / "backup"))
    plain.mirror({0: 20})
    OffsetTransaction(transactional.proxied, {0: 20}).commit()
    transactional.direct.wait_for({0: 20})
    dogear.kill()
    dogear.flags["data_dir"] = dogear.home / "backup"
    dogear.start()
    for group in (plain, transactional):
        group.proxied.expect({0: 20})
        group.mirror({0: 30})
    assert admin.status()["conflicts_raised"] == 0


@with_and_without_mirror
def test_consumers_that_assign_their_own_partitions_move_in_one_by_one(group, admin):
    group.direct.commit({0: 100, 1: 100, 2: 100})
    group.proxied.commit({0: 200})
    for offset in (300, 400, 500):
        group.direct.commit({1: offset, 2: offset})
        group.proxied.expect({0: 200, 1: offset, 2: offset})
    group.direct.commit({1: 600})
    group.proxied.commit({1: 601})
    group.direct.commit({2: 700})
    until_equal(lambda: [one["offset"] for one in admin.describe(group.id)["offsets"]], [200, 601, 700])
    assert (admin.owner(group.id), admin.status()["conflicts_raised"]) == ("local", 0)
