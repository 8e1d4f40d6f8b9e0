"""dogear's own client may use a listener that needs no login. No client is ever relayed to it."""

import pytest

from harness import system
from harness.dogear import run
from harness.groups import Group, committing
from harness.lab import Lab
from harness.secured import table
from harness.waiting import until, until_equal
from harness.wire import Address, Connection


def internal(kafka, node=1):
    return Address(system.HOST, kafka.address(node).port + 1)


def refuses_without_login(address):
    with Connection(address) as connection:
        connection.send("Metadata", 9, Topics=None)
        return connection.closed_by_peer()


@pytest.mark.cluster("secured")
@pytest.mark.parametrize("key", ["bootstrap.servers", "metadata.broker.list"])
def test_clients_must_log_in_on_every_port(kafka, direct, topic, configure, key):
    dogear = configure(kafka.bootstrap, config=table("client", {key: internal(kafka)})).start()
    ports = dogear.address(1), dogear.address()
    assert all(map(refuses_without_login, ports))

    group = Group(lab := Lab(kafka, dogear))
    group.commit(committing(topic, {0: 4}))
    until_equal(Group(direct, group_id=group.id).offsets, {topic.name: {0: 4}})
    assert all(map(refuses_without_login, ports))
    lab.close()


@pytest.mark.cluster("secured")
def test_the_two_listeners_may_differ_in_tls(kafka, configure):
    own = {"bootstrap.servers": internal(kafka), "security.protocol": "PLAINTEXT"}
    upstream = str(kafka.listeners["tls"])
    dogear = configure(upstream, config=table("client", own), upstream_ca=kafka.authority.file).start()
    checked = run("config", "check", *dogear.arguments()[1:])
    assert checked.returncode == 0, checked.stdout + checked.stderr
    assert refuses_without_login(dogear.address(1))
    with kafka.dial(dogear.address(1)) as connection:
        assert connection.call("Metadata", 9, Topics=[])["Brokers"][0]["Port"] == dogear.address(1).port


@pytest.mark.cluster("three")
def test_after_a_restart_a_client_finds_its_broker_without_the_bootstrap_port(kafka, configure):
    dogear = configure(str(kafka.address(1)), config=table("client", {"bootstrap.servers": internal(kafka)})).start()
    own_settings = {"ResourceType": 4, "ResourceName": "3", "ConfigurationKeys": ["node.id"]}

    def reaches_broker_3(connection):
        return connection.call("DescribeConfigs", 4, Resources=[own_settings])["Results"][0]["ErrorCode"] == 0

    with dogear.connect(3) as first:
        assert not reaches_broker_3(first)
        assert len(first.call("Metadata", 9, Topics=[])["Brokers"]) == 3
        assert first.closed_by_peer()
    with dogear.connect(3) as second:
        assert reaches_broker_3(second)
        until(lambda: kafka.address(3).port in system.peer_ports(dogear.pid), "the clients' listener to be used")
