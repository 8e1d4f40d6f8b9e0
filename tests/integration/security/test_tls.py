"""TLS towards clients and towards brokers, mutual TLS, and reloading."""

import os
import random
import shutil
import signal

import pytest

from harness import records
from harness.acls import GROUP, GROUP_DENIED, READ, TOPIC, grant
from harness.certificates import Authority
from harness.partitions import fetch, leader
from harness.sasl import CLOSED, outcome
from harness.secured import table
from harness.waiting import until, until_equal

pytestmark = pytest.mark.cluster("secured")


def logs(dogear, text):
    until(lambda: text in dogear.log, f"{text!r} in the log")


@pytest.fixture(scope="module")
def batch():
    return records.batch([random.Random(1).randbytes(900_000)])


@pytest.mark.parametrize("sides", ["clients", "brokers", "clients and brokers"])
def test_frames_of_many_megabytes_pass_intact(behind, serving, connect, direct, offset, batch, sides):
    dogear = behind("tls" if "brokers" in sides else "client", **serving if "clients" in sides else {}).start()
    connection, topic, numbers = connect(dogear), offset.topic, range(8)
    for number in numbers:
        leader(direct, topic, number).close()
    data = [{"Name": topic.name, "PartitionData": [{"Index": number, "Records": batch} for number in numbers]}]
    reply = connection.call("Produce", 9, Acks=1, TimeoutMs=30_000, TopicData=data)
    assert {one["ErrorCode"] for one in reply["Responses"][0]["PartitionResponses"]} == {0}
    for _ in range(3):
        connection.send("Fetch", 12, **fetch(topic, numbers))
    for _ in range(3):
        assert [one["Records"] == batch for one in connection.receive()["Responses"][0]["Partitions"]] == [True] * 8
    assignments = [{"MemberId": "nobody", "Assignment": batch * 8}]
    assert connection.call("SyncGroup", 3, GroupId=offset.group, Assignments=assignments)["ErrorCode"] == 25
    offset.check(connection)


def test_an_untrusted_broker_is_named_and_a_reload_can_mend_that(kafka, behind, connect, offset, tmp_path):
    trusted = Authority(tmp_path, "other").file
    dogear = behind("tls", upstream_ca=trusted)
    dogear.launch()
    logs(dogear, "its certificate is not trusted")
    assert dogear.status("/readyz") == 503
    shutil.copy(kafka.authority.file, trusted)
    os.kill(dogear.pid, signal.SIGHUP)
    dogear.wait_until_ready()
    assert offset.commit(connect(dogear), 10) == 0
    until_equal(offset.copy, 10)


def test_a_brokers_name_is_verified_unless_that_is_turned_off(behind, connect, offset):
    strict = behind("misnamed")
    strict.launch()
    logs(strict, "IP address mismatch")
    assert strict.status("/readyz") == 503
    offset.check(connect(behind("misnamed", upstream_verify_name="off").start()))


def test_a_client_that_disagrees_about_tls_is_closed_with_the_cause(kafka, behind, serving, connect):
    plain, encrypted = behind().start(), behind(**serving).start()
    with plain.connect() as connection, pytest.raises(OSError):
        kafka.authority.context().wrap_socket(connection.socket, server_hostname=connection.address.host)
    logs(plain, "--tls-certificate")
    with encrypted.connect() as connection:
        connection.send("ApiVersions", 0)
        assert outcome(connection.receive) == CLOSED
    logs(encrypted, "TLS: ")


def test_a_reload_serves_the_new_certificate_and_a_failed_one_keeps_it(kafka, behind, serving, connect, offset):
    def served():
        return dict(part[0] for part in connect(dogear).socket.getpeercert()["subject"])["commonName"]

    dogear = behind("tls", **serving).start()
    older, renewed = connect(dogear), kafka.authority.issue("renewed")
    shutil.copy(renewed.chain, serving["tls_certificate"])
    os.kill(dogear.pid, signal.SIGHUP)
    logs(dogear, f"keeping the certificates that are loaded: cannot use {serving['tls_key']}")
    assert served() == "dogear"
    shutil.copy(renewed.key, serving["tls_key"])
    os.kill(dogear.pid, signal.SIGHUP)
    until_equal(served, "renewed")
    assert offset.commit(older, 10) == 0
    until_equal(offset.copy, 10)


@pytest.fixture
def mutual(kafka, configure):
    """Makes a dogear for the mutual listener, whose own certificate is the super user's."""
    own = kafka.authority.issue("admin")
    client = table("client", {"ssl.certificate.location": own.chain, "ssl.key.location": own.key})
    return lambda identities="", **flags: configure(
        str(kafka.listeners["mutual"]), config=client + identities, upstream_ca=kafka.authority.file, **flags
    )


def test_the_identity_map_decides_who_a_client_is(kafka, mutual, serving, connect, offset, tmp_path):
    def commit(certificate, value):
        return outcome(lambda: offset.commit(connect(dogear, None, kafka.authority.context(certificate)), value))

    clients, identities = Authority(tmp_path, "clients"), ""
    for name, user in (("billing", "alice"), ("reports", "bob")):
        chain, key = kafka.authority.issue(user)
        identities += table(f"identities.{name}", {"subject": f"CN={name},O=lab", "certificate": chain, "key": key})
    grant(kafka, "alice", READ, GROUP, offset.group)
    grant(kafka, "alice", READ, TOPIC, offset.topic.name)
    dogear = mutual(identities, tls_client_ca=clients.file, **serving).start()
    assert commit(clients.issue("billing"), 10) == 0
    assert commit(clients.issue("reports"), 99) == GROUP_DENIED
    assert commit(clients.issue("admin"), 99) == CLOSED
    logs(dogear, "CN=admin,O=lab")
    assert commit(Authority(tmp_path, "other").issue("billing"), 99) == CLOSED
    logs(dogear, "its certificate is not trusted")
    assert commit(None, 99) == CLOSED
    logs(dogear, "did not return a certificate")
    until_equal(offset.copy, 10)


@pytest.mark.parametrize("verified", [False, True])
def test_dogears_own_certificate_is_never_lent(kafka, mutual, serving, connect, offset, verified):
    dogear = mutual(**serving | {"tls_client_ca": kafka.authority.file} if verified else {}).start()
    context = kafka.authority.context(kafka.authority.issue("alice"))
    assert outcome(lambda: offset.commit(connect(dogear, None, context))) == CLOSED
    assert outcome(lambda: connect(dogear, None, context).call("Metadata", 12, Topics=[])) == CLOSED
    logs(dogear, "closing the connection")
