"""The link between instances: its secret, TLS, and what happens when a call over it fails or is abandoned."""

import http.client
import itertools
import os
import signal
import socket
import socketserver
import struct
import threading
from contextlib import ExitStack, closing, suppress

import pytest

from harness.admin import group_path
from harness.certificates import Authority
from harness.deployment import SECRET
from harness.groups import committing
from harness.loopback import LoopbackServer
from harness.sasl import CLOSED, outcome
from harness.sides import Side
from harness.waiting import until

NEW = "the-secret-that-comes-next"
WRONG = "a-secret-of-somebody-else"
CALL = 7  # The kind of a message on the link.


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


def start_shut_out(instance, complaint):
    instance.launch()
    until(lambda: complaint in instance.readiness(), "the instance to say why it is not ready")
    assert instance.status("/readyz") == 503


def check_shut_out(deployment, through, topic, complaint):
    """The second instance can neither change nor read a group of the first, and says why."""
    owner, stranger = deployment.instances
    lab = through(owner.start())
    group = Side(lab, lab.name("group"), topic)
    group.commit({0: 1})
    start_shut_out(stranger, complaint)
    with deployment.connect(stranger) as writing, deployment.connect(stranger) as reading:
        writing.send("OffsetCommit", 9, GroupId=group.id, Topics=[committing(topic, {0: 2})])
        reading.send("OffsetFetch", 7, GroupId=group.id, Topics=None)
        assert [outcome(one.receive) for one in (writing, reading)] == [CLOSED, CLOSED]
    group.expect({0: 1})
    assert [one.metric("dogear_instance_ready") for one in (owner, stranger)] == [1, 0]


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
    start_shut_out(stranger, "another DOGEAR_PEER_SECRET")
    complaint = stranger.admin.refused("groups", "list")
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


@pytest.fixture
def pair(plan):
    return plan(partitions=2, mirror="off")


@pytest.fixture
def roll(pair, through, topic):
    """Restarts the instances in turn with a change. After each, both must serve the groups of both."""
    offsets = itertools.count()

    def restart_each(change):
        for instance in pair.instances:
            assert instance.stop() == 0
            change(instance)
            pair.start()
            for front in pair.instances:
                for number in "01":  # One in each partition.
                    group, offset = Side(through(front), pair.topic + number, topic), next(offsets)
                    group.commit({0: offset})
                    group.expect({0: offset})

    return restart_each


def test_the_secret_is_changed_and_tls_turned_on_one_instance_at_a_time(pair, roll, authority):
    def begin(instance):
        instance.secret, instance.previous_secret = NEW, SECRET
        use_tls(instance, authority)
        instance.flags["peer_tls_optional"] = True

    def finish(instance):
        instance.previous_secret = ""
        del instance.flags["peer_tls_optional"]

    pair.start()
    roll(begin)
    roll(finish)
    assert not any(secret in one.log for secret in (SECRET, NEW) for one in pair.instances)


@pytest.mark.full
def test_the_authority_is_changed_and_tls_turned_off_one_instance_at_a_time(pair, roll, authority, tmp_path):
    successor, bundle = Authority(tmp_path, "successor"), tmp_path / "bundle.pem"
    bundle.write_text(authority.file.read_text() + successor.file.read_text())

    def change_certificate(instance):
        use_tls(instance, successor)
        instance.flags["peer_ca"] = bundle

    def turn_off(instance):
        instance.flags = {key: value for key, value in instance.flags.items() if not key.startswith("peer_")}

    for instance in pair.instances:
        use_tls(instance, authority)
    pair.start()
    roll(lambda instance: instance.flags.update(peer_ca=bundle))
    roll(change_certificate)
    roll(lambda instance: instance.flags.update(peer_ca=successor.file, peer_tls_optional=True))
    roll(turn_off)


@pytest.mark.full
def test_a_second_secret_lets_no_third_one_in(deployment, through, topic):
    owner, stranger = deployment.instances
    owner.previous_secret, stranger.secret = NEW, WRONG
    check_shut_out(deployment, through, topic, "another DOGEAR_PEER_SECRET")


@pytest.mark.full
def test_optional_tls_does_not_hide_a_bad_certificate(deployment, authority, tmp_path):
    for instance, issuer in zip(deployment.instances, (Authority(tmp_path, "unknown"), authority), strict=True):
        use_tls(instance, issuer)
        instance.flags["peer_tls_optional"] = True
    owner, other = deployment.instances
    owner.start()
    start_shut_out(other, "its certificate is not trusted")
    assert str(owner.peer) in other.readiness()


@pytest.mark.full
def test_a_newcomer_with_anothers_address_says_so_and_does_not_keep_partitions_moving(plan):
    first, second, twin = plan(3).instances
    twin.flags["peer_advertise"] = first.peer
    first.start()
    second.start()
    until(lambda: second.metric("dogear_log_partitions") == 3, "the handover")
    takeovers = first.metric("dogear_log_takeovers_total")
    twin.launch()
    until(lambda: "has not reached this instance's --peer-advertise" in twin.log, "some seconds of that")
    assert "another instance has the same address" in twin.log and twin.status("/readyz") == 503
    assert first.metric("dogear_log_takeovers_total") <= takeovers + 3


def threads(instance):
    return len(os.listdir(f"/proc/{instance.pid}/task"))


def begin_waits(instance, count):
    """They wait for an hour, on the group's owner."""
    callers = [http.client.HTTPConnection(*instance.http, timeout=60) for _ in range(count)]
    for caller in callers:
        caller.request("POST", group_path("nobody", "wait"), b'{"members": 1, "timeout_ms": 3600000}')
    return callers


def test_the_owner_stops_waiting_when_the_other_instances_caller_has_gone(deployment):
    owner, other = (instance.start() for instance in deployment.instances)
    usual = threads(owner)
    callers = begin_waits(other, 20)
    until(lambda: threads(owner) >= usual + 15, "the waits to reach the owner")
    for caller in callers:
        caller.close()
    until(lambda: threads(owner) <= usual + 5, "the waits to end")


def test_an_instance_stops_while_another_ones_call_waits_for_a_broker(kafka, deployment):
    owner, other = (instance.start() for instance in deployment.instances)
    usual = threads(owner)
    [broker] = kafka.pids
    with ExitStack() as cleanup:
        os.kill(broker, signal.SIGSTOP)
        cleanup.callback(os.kill, broker, signal.SIGCONT)
        for _ in range(10):
            cleanup.enter_context(closing(http.client.HTTPConnection(*other.http))).request("GET", "/v1/groups")
        until(lambda: threads(owner) >= usual + 5, "the calls to reach the owner")
        assert owner.stop() == 0, owner.log


@pytest.fixture
def cleanup():
    with ExitStack() as stack:
        yield stack


def refusing_calls_to(port):
    """A handler that passes a link on to that peer port, but closes it at an operator's call."""

    class Handler(socketserver.StreamRequestHandler):
        def handle(self):
            with suppress(OSError), socket.create_connection(port) as peer:
                threading.Thread(target=self.pass_back, args=(peer,), daemon=True).start()
                while prefix := self.rfile.read(4):
                    [size] = struct.unpack(">i", prefix)
                    body = self.rfile.read(abs(size))
                    if size < 0 and body[0] == CALL:
                        break
                    peer.sendall(prefix + body)
                peer.shutdown(socket.SHUT_RDWR)

        def pass_back(self, peer):
            with suppress(OSError):
                while data := peer.recv(65536):
                    self.request.sendall(data)
                self.request.shutdown(socket.SHUT_RDWR)

    return Handler


def test_a_retention_rule_that_missed_an_instance_expires_nothing_until_all_partitions_have_it(
    plan, through, topic, cleanup
):
    deployment = plan(partitions=2, mirror="off")
    first, second = deployment.instances
    lab = through(first.start())
    name = lab.name("group")
    groups = [Side(lab, name + suffix, topic) for suffix in "01"]  # One in each partition.
    for group in groups:
        group.commit({0: 1})
    blocker = cleanup.enter_context(LoopbackServer(refusing_calls_to(second.peer)))
    second.flags["peer_advertise"] = blocker.address
    second.start()
    until(lambda: [one.metric("dogear_log_partitions") for one in (first, second)] == [1, 1], "the handover", 60)

    assert "no answer from the instance" in first.admin.refused("retention", "set", "*", "1s")
    until(lambda: first.metric("dogear_expiry_delay_seconds") > 1, "expiry to be held back")
    assert first.metric("dogear_local_groups") == 1

    second.stop()
    until(lambda: "reconciled the retention rules" in first.log, "the rules to be reconciled", 60)
    listed = first.admin.get("/v1/retention")
    assert listed["rules"] == [{"pattern": "*", "retention_ms": 1000}]
    assert (listed["differences"], listed["comparison_error"]) == ([], None)
    until(lambda: first.metric("dogear_local_groups") == 0, "both groups to expire")
