"""The link between instances: its secret, and TLS."""

import select
import socket

import pytest

from harness.certificates import Authority
from harness.deployment import SECRET
from harness.groups import committing
from harness.sides import Side
from harness.waiting import until

WRONG = "a-secret-of-somebody-else"


@pytest.fixture
def deployment(plan):
    """Its first instance to start owns every group."""
    return plan(partitions=1, log_level="debug")


@pytest.fixture
def authority(tmp_path):
    return Authority(tmp_path, "peers")


def use_tls(instance, authority, named=None):
    certificate = authority.issue(instance.peer.host, f"IP:{named or instance.peer.host}")
    instance.flags |= {"peer_certificate": certificate.chain, "peer_key": certificate.key, "peer_ca": authority.file}


def check_shut_out(deployment, through, topic, complaint):
    """The second instance can neither change nor read a group of the first, which logs `complaint`."""
    owner, stranger = (instance.start() for instance in deployment.instances)
    lab = through(owner)
    group = Side(lab, lab.name("group"), topic)
    group.commit({0: 1})
    with deployment.connect(stranger) as writing, deployment.connect(stranger) as reading:
        writing.send("OffsetCommit", 9, GroupId=group.id, Topics=[committing(topic, {0: 2})])
        reading.send("OffsetFetch", 7, GroupId=group.id, Topics=None)
        until(lambda: owner.log.count(complaint) >= 10, "repeated refusals")
        assert select.select([writing.socket, reading.socket], [], [], 0)[0] == []
    group.expect({0: 1})


def test_an_instance_without_the_secret_does_not_start(deployment):
    instance = deployment.instances[0]
    instance.secret = ""
    assert "--peer needs --peer-secret-file or DOGEAR_PEER_SECRET" in instance.refusal()


def test_another_secret_is_refused_and_neither_is_logged(deployment, through, topic):
    deployment.instances[1].secret = WRONG
    check_shut_out(deployment, through, topic, "another DOGEAR_PEER_SECRET")
    for instance in deployment.instances:
        assert SECRET not in instance.log and WRONG not in instance.log


@pytest.mark.full
def test_an_operator_is_told_that_the_secrets_differ(deployment):
    owner, stranger = deployment.instances
    stranger.secret = WRONG
    owner.start()
    complaint = stranger.start().admin.refused("groups", "list")
    assert "another DOGEAR_PEER_SECRET" in complaint and str(owner.peer) in complaint


def test_requests_and_commands_pass_over_tls(deployment, through, topic, authority):
    for instance in deployment.instances:
        use_tls(instance, authority)
    owner, other = (instance.start() for instance in deployment.instances)
    lab = through(other)
    group = Side(lab, lab.name("group"), topic)
    group.commit({0: 1})
    group.expect({0: 1})
    assert other.admin.describe(group.id)["instance"] == str(owner.peer)
    with authority.context().wrap_socket(socket.create_connection(owner.peer), server_hostname=owner.peer.host) as link:
        assert b"dogear link" in link.recv(100)


@pytest.mark.parametrize("flaw", ["authority", pytest.param("name", marks=pytest.mark.full)])
def test_an_instance_with_a_bad_certificate_is_not_trusted(deployment, through, topic, authority, tmp_path, flaw):
    owner, other = deployment.instances
    use_tls(other, authority)
    if flaw == "name":
        use_tls(owner, authority, named="127.0.0.99")
    else:
        use_tls(owner, Authority(tmp_path, "unknown"))
    check_shut_out(deployment, through, topic, "TLS: ")
