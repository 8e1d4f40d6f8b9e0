"""A Kerberos login passes through when each broker has a name of its own."""

import os
import socket
import subprocess
from contextlib import closing

import pytest

from harness import jars, partitions, system
from harness.admin import Admin
from harness.certificates import Authority
from harness.kafka import Kafka
from harness.lab import Lab
from harness.secured import table
from harness.system import HOST
from harness.waiting import until

pytestmark = pytest.mark.full

REALM = "KAFKA.TEST"
LOGIN = (
    'com.sun.security.auth.module.Krb5LoginModule required useKeyTab=true storeKey=true keyTab="{}" principal="{}" {};'
)


@pytest.fixture
def realm(tmp_path):
    """A KDC that knows alice and two brokers. Gives its configuration and their keys."""
    port, config, keytab = system.free_ports(), tmp_path / "krb5.conf", tmp_path / "keytab"
    config.write_text(f"""
[libdefaults]
default_realm = {REALM}
dns_lookup_kdc = false
dns_canonicalize_hostname = false
udp_preference_limit = 1
[realms]
{REALM} = {{
  kdc = {HOST}:{port}
  kdc_listen = {HOST}:{port}
  kdc_tcp_listen = {HOST}:{port}
  database_name = {tmp_path}/principals
  key_stash_file = {tmp_path}/stash
}}
""")
    environment = os.environ | {"KRB5_CONFIG": str(config), "KRB5_KDC_PROFILE": str(config)}
    commands = [["kdb5_util", "create", "-s", "-P", "for-this-test"]]
    for name in ("alice", "kafka/b1.kafka.test", "kafka/b2.kafka.test"):
        commands += [["kadmin.local", "addprinc", "-randkey", name], ["kadmin.local", "ktadd", "-k", keytab, name]]
    for program, *words in commands:
        subprocess.run([f"/usr/sbin/{program}", *words], env=environment, check=True, capture_output=True)
    kdc = system.spawn("/usr/sbin/krb5kdc", "-n", env=environment)
    try:
        until(lambda: socket.create_connection((HOST, port)).close() is None, "the KDC")
        yield config, keytab
    finally:
        system.kill(kdc)


class KerberosKafka(Kafka):
    """Each broker has a further listener, on which it is the service of the name that dogear gives it."""

    def __init__(self, config, keytab):
        super().__init__(brokers=2)
        self.jvm_flags = (*self.jvm_flags, f"-Djava.security.krb5.conf={config}")
        self.keytab, self.kerberos = keytab, {node: f"{HOST}:{system.free_ports()}" for node in self.nodes}

    def _properties(self, node):
        properties = super()._properties(node)
        for key in ("listeners", "advertised.listeners"):
            properties[key] += f",KERBEROS://{self.kerberos[node]}"
        properties["listener.security.protocol.map"] += ",KERBEROS:SASL_PLAINTEXT"
        login = LOGIN.format(self.keytab, f"kafka/b{node}.kafka.test@{REALM}", "isInitiator=false")
        return properties | {
            "sasl.kerberos.service.name": "kafka",
            "listener.name.kerberos.gssapi.sasl.jaas.config": login,
        }


def test_a_java_consumer_reads_both_brokers_and_commits(realm, configure, tmp_path):
    config, keytab = realm
    authority = Authority(tmp_path, "authority")
    chain, key = authority.issue("dogear", "DNS:*.kafka.test")
    (hosts := tmp_path / "hosts").write_text(f"{HOST} b1.kafka.test\n{HOST} b2.kafka.test\n")
    settings = {"security.protocol": "SASL_SSL", "sasl.kerberos.service.name": "kafka", "ssl.truststore.type": "PEM"}
    settings |= {"ssl.truststore.location": authority.file, "sasl.jaas.config": LOGIN.format(keytab, "alice", "")}
    (file := tmp_path / "client.properties").write_text("".join(f"{key}={value}\n" for key, value in settings.items()))

    with KerberosKafka(config, keytab) as kafka, closing(Lab(kafka, kafka)) as direct:
        topic = direct.topic(partitions=2)
        for index, node in enumerate(kafka.nodes):
            partitions.reassign(direct, topic, node, index)
        partitions.append(direct, topic, 3, range(2))
        flags = {"advertise_brokers": "b{id}.kafka.test", "tls_certificate": chain, "tls_key": key}
        own = table("client", {"bootstrap.servers": kafka.bootstrap})
        dogear = configure(kafka.kerberos[1], config=own, **flags).start()

        words = ["--bootstrap-server", f"b1.kafka.test:{dogear.address().port}", "--command-config", file]
        words += [
            "--topic",
            topic.name,
            "--group",
            "g",
            "--from-beginning",
            "--max-messages",
            6,
            "--timeout-ms",
            60_000,
        ]
        jvm = (*jars.QUICK_START, f"-Djava.security.krb5.conf={config}", f"-Djdk.net.hosts.file={hosts}")
        command = jars.java("org.apache.kafka.tools.consumer.ConsoleConsumer", *words, flags=jvm)
        done = subprocess.run(command, capture_output=True, text=True, timeout=120)
        assert len(done.stdout.splitlines()) == 6, done.stderr
        group = Admin(dogear).describe("g")
        assert (group["owner"], [one["offset"] for one in group["offsets"]]) == ("local", [3, 3])
