"""Each broker has one address behind dogear, whatever happens to the cluster."""

from contextlib import closing

import pytest

from harness import system
from harness.groups import Group, Member, committing, error_codes
from harness.lab import Lab
from harness.partitions import addresses, append, end_offset, reassign
from harness.system import HOST
from harness.waiting import until, until_equal
from harness.wire import Connection


def revealed(connection):
    """The addresses in Metadata, by broker id, having checked that FindCoordinator gives one of them."""
    brokers = connection.call("Metadata", 12, Topics=[])["Brokers"]
    given = {one["NodeId"]: (one["Host"], one["Port"]) for one in brokers}
    found = until(lambda: (one := connection.call("FindCoordinator", 3, Key="g"))["NodeId"] > 0 and one, "coordinator")
    assert (found["Host"], found["Port"]) == given[found["NodeId"]]
    return given


def topic_on(lab, node):
    """A topic of one record that only that broker has."""
    topic = lab.topic(partitions=1)
    reassign(lab, topic, node)
    append(lab, topic, 1)
    return topic


def serves(address, topic):
    with Connection(address) as connection:
        return end_offset(connection, topic) == 1


@pytest.mark.cluster("three")
def test_a_brokers_port_is_the_listen_port_plus_one_plus_its_id(lab, dogear):
    first = dogear.address().port
    assert revealed(lab.connect()) == {1: (HOST, first + 2), 2: (HOST, first + 3), 3: (HOST, first + 4)}


@pytest.mark.cluster("three")
def test_the_file_maps_a_broker_to_another_port(kafka, configure, direct):
    port = system.free_ports()
    dogear = configure(kafka.bootstrap, config=f"[broker_ports]\n2 = {port}").start()
    with dogear.connect() as connection:
        assert revealed(connection) == {1: dogear.address(1), 2: (HOST, port), 3: dogear.address(3)}
    assert serves((HOST, port), topic_on(direct, 2))


def test_an_advertised_host_replaces_the_listening_one(kafka, configure):
    dogear = configure(kafka.bootstrap, advertise="localhost").start()
    with dogear.connect() as connection:
        assert revealed(connection) == {1: ("localhost", dogear.address(1).port)}


def test_an_advertised_port_shifts_the_brokers_ports_but_not_the_listeners(kafka, configure):
    outer = system.free_ports(3)
    dogear = configure(kafka.bootstrap, advertise=f"localhost:{outer}").start()
    with dogear.connect(1) as connection:
        assert revealed(connection) == {1: ("localhost", outer + 2)}


@pytest.mark.cluster("changing")
def test_a_restarted_broker_closes_its_clients_and_returns_on_the_same_port(kafka, dogear, lab):
    topic, connection = topic_on(lab, 2), lab.open(dogear.address(2))
    assert end_offset(connection, topic) == 1
    kafka.stop(2)
    assert connection.closed_by_peer()
    with pytest.raises(ConnectionError):  # Its port does not fail over.
        serves(dogear.address(2), topic)
    kafka.start()
    assert until(lambda: serves(dogear.address(2), topic), "the restarted broker")


@pytest.mark.cluster("changing")
def test_a_broker_that_moves_keeps_its_address_behind_dogear(kafka, dogear, lab):
    topic, before = topic_on(lab, 2), addresses(lab)
    kafka.move(2)
    until(lambda: serves(dogear.address(2), topic), "the moved broker")
    assert addresses(lab) == before


@pytest.mark.cluster("changing")
def test_the_bootstrap_port_fails_over_and_groups_carry_on(kafka, configure):
    dogear = configure(str(kafka.address(2))).start()  # The only broker that it is told of goes away.
    with closing(Lab(kafka, dogear)) as lab:
        group, topic = Group(lab), lab.topic()
        group.form(ada := Member(group, "ada"))
        kafka.stop(2)
        try:
            for _ in range(4):
                assert 1 in addresses(lab)
            assert dogear.status("/readyz") == 200
            group.connection = lab.coordinator(group.id)
            until_equal(lambda: error_codes(ada.commit(committing(topic, {0: 5}))), [0])
        finally:
            kafka.start()


def test_it_starts_when_its_first_upstream_is_down(kafka, configure):
    dogear = configure(f"{HOST}:{system.free_ports()},{kafka.bootstrap}").start()
    with closing(Lab(kafka, dogear)) as lab:
        assert [addresses(lab) for _ in range(4)] == [{1: dogear.address(1)}] * 4


@pytest.mark.cluster("changing")
def test_an_added_broker_listens_as_soon_as_its_address_is_revealed(kafka, dogear, lab):
    assert set(addresses(lab)) == set(kafka.nodes)
    node = kafka.add_broker()
    address = addresses(lab)[node]
    assert lab.open(address).call("ApiVersions", 0)["ErrorCode"] == 0
    assert address == dogear.address(node)
    assert serves(address, topic_on(lab, node))
