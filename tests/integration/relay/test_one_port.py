"""Every broker on the bootstrap port: by its name with TLS, or the only one without."""

import shlex
import socket
import subprocess
from contextlib import closing

import pytest

from harness import jars, partitions, system
from harness.admin import Admin
from harness.certificates import Authority
from harness.dogear import run
from harness.ephemeral import Ephemeral
from harness.kafka import Kafka
from harness.lab import Lab
from harness.waiting import until
from harness.wire import Connection

NAMES = "b{id}.kafka.test"


@pytest.fixture
def authority(tmp_path):
    return Authority(tmp_path, "authority")


@pytest.fixture
def named(configure, authority):
    chain, key = authority.issue("dogear", "DNS:*.kafka.test")
    return lambda kafka: configure(kafka.bootstrap, advertise_brokers=NAMES, tls_certificate=chain, tls_key=key).start()


def brokers_in(connection):
    return {one["NodeId"]: (one["Host"], one["Port"]) for one in connection.call("Metadata", 12, Topics=[])["Brokers"]}


def own_id(connection):
    """Only the broker itself tells its settings."""
    for node in brokers_in(connection):
        resource = {"ResourceType": 4, "ResourceName": str(node), "ConfigurationKeys": ["node.id"]}
        if not connection.call("DescribeConfigs", 4, Resources=[resource])["Results"][0]["ErrorCode"]:
            return node


@pytest.mark.cluster("three")
def test_a_name_leads_to_its_broker_and_any_other_to_the_bootstrap(kafka, named, authority):
    dogear, context = named(kafka), authority.context()

    def connect(name):
        connection = Connection(dogear.address())
        connection.socket = context.wrap_socket(connection.socket, server_hostname=name)
        return connection

    for name in ("any.kafka.test", "b01.kafka.test", "b77.kafka.test", "b99999999999.kafka.test"):
        with connect(name) as connection:
            assert brokers_in(connection) == {id: (NAMES.format(id=id), dogear.address().port) for id in kafka.nodes}
    for node in kafka.nodes:
        with connect(NAMES.format(id=node).upper()) as connection:
            assert own_id(connection) == node
        with pytest.raises(ConnectionRefusedError):
            socket.create_connection(dogear.address(node))


@pytest.mark.full
def test_real_clients_find_a_broker_that_is_added_under_load(named, authority, tmp_path):
    (hosts := tmp_path / "hosts").write_text(
        "".join(f"{system.HOST} {NAMES.format(id=id)}\n" for id in ("oot", *range(1000, 1004)))
    )
    with Kafka(brokers=3, first_id=1000) as kafka, closing(Lab(kafka, kafka)) as direct:
        topic, bootstrap = direct.topic(partitions=3), f"boot.kafka.test:{named(kafka).address().port}"
        with_hosts = ["unshare", "--map-root-user", "--mount", "sh", "-c"]
        with_hosts += [f'mount --bind {shlex.quote(str(hosts))} /etc/hosts && exec "$@"', "sh"]
        kcat = [*with_hosts, "kcat", "-q", "-b", bootstrap, "-X", "security.protocol=ssl"]
        kcat += ["-X", f"ssl.ca.location={authority.file}", "-X", "ssl.endpoint.identification.algorithm=https"]
        (settings := tmp_path / "java.properties").write_text(
            f"security.protocol=SSL\nssl.truststore.type=PEM\nssl.truststore.location={authority.file}\n"
        )
        count = 8000
        java = ["--bootstrap-server", bootstrap, "--command-config", settings, "--topic", topic.name]
        writing = ["--num-records", count, "--throughput", 100, "--record-size", 10]
        reading = ["--from-beginning", "--group", "java", "--max-messages", count, "--timeout-ms", 120_000]
        commands = [
            [*with_hosts, *jars.java("org.apache.kafka.tools.ProducerPerformance", *java, *writing)],
            [*with_hosts, *jars.java("org.apache.kafka.tools.consumer.ConsoleConsumer", *java, *reading)],
            [*kcat, "-X", "auto.offset.reset=earliest", "-c", count, "-G", "kcat", topic.name],
        ]
        clients = [system.spawn(*one, stdout=subprocess.PIPE) for one in commands]
        try:
            until(lambda: partitions.end_offset(partitions.leader(direct, topic), topic) > 0, "the load", 60)
            added = kafka.add_broker()
            for index in range(3):
                partitions.reassign(direct, topic, added, index)
            # Some records were still to come, so the clients cannot finish without the new broker.
            assert all(one.poll() is None for one in clients)
            _, *read = (one.communicate(timeout=180)[0] for one in clients)
            assert [len(one.splitlines()) for one in read] == [count, count]
        finally:
            for one in clients:
                system.kill(one)


def test_a_single_port_takes_its_address_after_the_start(kafka, topic, direct):
    with Ephemeral(kafka.bootstrap, single_port=True) as instance:
        with instance.connect() as connection:
            assert brokers_in(connection) == {1: tuple(instance.address())}
        partitions.append(direct, topic, 2)
        reading = ["kcat", "-b", instance.bootstrap, "-X", "auto.offset.reset=earliest", "-e", "-G", "g", topic.name]
        assert len(subprocess.run(reading, capture_output=True, timeout=60).stdout.splitlines()) == 2
        Admin(instance).do("advertise", "mapped.test:32768")
        with instance.connect() as connection:
            found = connection.call("FindCoordinator", 3, Key="g")
            assert (found["Host"], found["Port"]) == brokers_in(connection)[1] == ("mapped.test", 32768)


@pytest.mark.cluster("three")
def test_config_check_refuses_the_ports_that_serve_would(kafka, dogear, admin, tmp_path):
    port = system.free_ports(5)
    (tmp_path / "file").touch()
    for words, cause in (
        (["--listen", "127.0.0.1:65534"], "out of range"),
        (["--http", f"127.0.0.1:{port + 2}"], str(port + 2)),
        (["--http", f"127.0.0.1:{port}"], str(port)),
        (["--single-port"], "--single-port"),
        (["--advertise-brokers", NAMES], "--tls-certificate"),
        (["--advertise-brokers", "kafka.test"], "{id}"),
        (["--data-dir", str(tmp_path / "file/data")], "file"),
    ):
        usual = {
            "--upstream": kafka.bootstrap,
            "--listen": f"127.0.0.1:{port}",
            "--http": f"127.0.0.1:{system.free_ports()}",
        }
        usual.pop(words[0], None)
        for command in (["config", "check"], ["serve"]):
            done = run(*command, *(word for pair in usual.items() for word in pair), *words)
            assert (done.returncode != 0, cause in done.stderr) == (True, True), (command, words, done.stderr)
    (tmp_path / "seven.toml").write_text("storage.partitions = 7")
    done = run("config", "check", tmp_path / "seven.toml", "--upstream", kafka.bootstrap, "--data-dir", dogear.data)
    assert (done.returncode != 0, "has 50 partitions" in done.stderr) == (True, True), done.stderr
    assert "only with --single-port" in admin.refused("advertise", "host.test:1")
