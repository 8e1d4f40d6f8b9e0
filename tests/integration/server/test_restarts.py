"""A graceful restart keeps the ports and the clients' connections open: on SIGUSR2, and under systemd."""

import os
import shutil
import signal
import subprocess
import sys
import time
from contextlib import ExitStack, closing
from pathlib import Path

import pytest

from harness import system
from harness.certificates import Authority, encrypt
from harness.consumer import follow
from harness.descriptor_store import DescriptorStore
from harness.dogear import binary
from harness.groups import Group, Member, committing, error_codes
from harness.java import Jvm
from harness.lab import Lab
from harness.waiting import until
from harness.wire import Connection
from harness.workload import Workload

BOOTSTRAPS_AGAIN = "Rebootstrapping"
JAVA_DEFAULTS = {
    "auto.commit.interval.ms": 5000,
    "heartbeat.interval.ms": 3000,
    "reconnect.backoff.max.ms": 1000,
    "session.timeout.ms": 45_000,
}


@pytest.fixture
def store(unstarted):
    with closing(DescriptorStore(unstarted)) as store:
        yield store


@pytest.fixture
def authority(tmp_path):
    return Authority(tmp_path, "lab")


@pytest.fixture
def secured(kafka, unstarted, authority):
    """A lab whose front speaks TLS."""
    chain, key = authority.issue("dogear")
    unstarted.flags |= {"tls_certificate": chain, "tls_key": key}
    with closing(Lab(kafka, unstarted.start())) as lab:
        lab.dial = lambda address: encrypt(Connection(address), authority.context())
        yield lab


@pytest.fixture
def sender(direct):
    """Starts offset_sender.py. Gives a function that has it begin a transaction, and the lines that it prints."""
    with ExitStack() as cleanup:

        def start(front, *properties):
            program = Path(__file__).with_name("offset_sender.py")
            arguments = front.bootstrap, direct.name("group"), direct.topic().name, *properties
            process = system.spawn(sys.executable, program, *arguments, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
            cleanup.callback(system.kill, process)
            lines = []
            follow(process.stdout, lines.append)
            return lambda offset: print(offset, file=process.stdin, flush=True), lines

        yield start


@pytest.fixture
def jvm(monkeypatch):
    """One that logs when a client bootstraps again, which not every time leads to a rebalance."""
    monkeypatch.setenv("JAVA_TOOL_OPTIONS", "-Dorg.slf4j.simpleLogger.log.org.apache.kafka.clients.Metadata=info")
    with closing(Jvm()) as jvm:
        monkeypatch.delenv("JAVA_TOOL_OPTIONS")
        yield lambda: jvm


def restart_and_close(dogear):
    """Also waits until the connections with TLS have been closed."""
    runs = dogear.log.count("could not be resumed")
    dogear.restart_in_place()
    until(lambda: dogear.log.count("could not be resumed") > runs, "the old connections to be closed")


def transact(begin, lines, offset):
    begin(offset)
    until(lambda: f"committed {offset}" in lines, f"transaction {offset}", 60)


def test_a_connection_goes_on_with_what_was_read_of_its_next_request(lab, dogear, topic):
    group = Group(lab)
    group.form(ada := Member(group, "ada"))
    idle = [lab.connect() for _ in range(300)]  # More than one message between processes holds.
    for connection in idle:
        connection.call("ApiVersions", 0)
    fields = {"GroupId": group.id, "MemberId": ada.id, "GenerationIdOrMemberEpoch": ada.generation}
    for cut in (2, 9):
        frame = group.connection.frame("OffsetCommit", 9, Topics=[committing(topic, {0: cut})], **fields)
        group.connection.socket.sendall(frame[:cut])
        dogear.restart_in_place()
        group.connection.socket.sendall(frame[cut:])
        assert error_codes(group.connection.receive()) == [0]
        assert (group.offsets(), ada.heartbeat()["ErrorCode"]) == ({topic.name: {0: cut}}, 0)
    assert {connection.call("ApiVersions", 0)["ErrorCode"] for connection in idle} == {0}


def test_systemd_keeps_the_sockets_across_a_restart_and_not_after_a_stop(kafka, unstarted, store):
    store.start()
    with unstarted.connect() as before:
        before.call("ApiVersions", 0)
        store.terminate()
        with unstarted.connect(kafka.nodes[0]) as meanwhile:
            store.start()
            assert [one.call("ApiVersions", 0)["ErrorCode"] for one in (before, meanwhile)] == [0, 0]
        store.terminate()
        store.close()
        assert before.closed_by_peer()
    with pytest.raises(ConnectionRefusedError):
        unstarted.connect()


def test_connections_with_tls_are_closed_in_steps(kafka, unstarted, secured):
    first, last = (secured.open(unstarted.address(node)) for node in (kafka.nodes[0], None))
    for connection in (first, last):
        connection.call("ApiVersions", 0)
    began = time.monotonic()
    os.kill(unstarted.pid, signal.SIGUSR2)
    assert last.closed_by_peer()
    assert time.monotonic() - began >= 2.5  # No request waits on it, so it is left to the last step.
    assert first.closed_by_peer()
    assert secured.connect().call("ApiVersions", 0)["ErrorCode"] == 0


def test_a_restart_that_would_fail_is_refused_and_a_new_binary_is_run(unstarted, tmp_path):
    (link := tmp_path / "dogear").symlink_to(binary())
    unstarted.config, unstarted.wrapper = "", ["bash", "-c", f'exec {link} "${{@:2}}"', "bash"]
    dogear, settings = unstarted.start(), unstarted.home / "dogear.toml"

    def refusal(words):
        os.kill(dogear.pid, signal.SIGUSR2)
        until(lambda: any("not restarting" in line and words in line for line in dogear.log.splitlines()), words)

    settings.write_text("nonsense = 1")
    refusal("nonsense")
    settings.write_text("")
    link.unlink()
    refusal(f"cannot start {link}")
    shutil.copy(binary(), link)
    dogear.restart_in_place()
    assert os.readlink(f"/proc/{dogear.pid}/exe") == str(link)
    assert dogear.stop() == 0


def test_a_restart_is_refused_if_the_settings_came_from_a_pipe(unstarted):
    unstarted.wrapper = ["bash", "-c", 'exec "$@" --config <(echo)', "bash"]
    os.kill(unstarted.start().pid, signal.SIGUSR2)
    until(lambda: "not restarting: a setting or a secret came from a pipe" in unstarted.log, "the refusal")
    assert unstarted.status("/readyz") == 200


@pytest.mark.parametrize("kind", ["single", pytest.param("three", marks=pytest.mark.full)])
def test_a_transactional_producer_does_not_notice(dogear, sender):
    begin, lines = sender(dogear)
    transact(begin, lines, 1)
    dogear.restart_in_place()
    transact(begin, lines, 2)
    assert "all down" not in lines


@pytest.mark.full
@pytest.mark.cluster("three")
def test_a_busy_transactional_producer_with_tls_carries_on(unstarted, secured, sender, authority):
    begin, lines = sender(unstarted, "security.protocol=ssl", f"ssl.ca.location={authority.file}")
    transact(begin, lines, 0)
    for offset in range(1, 10_000):
        begin(offset)
    for _ in range(3):
        restart_and_close(unstarted)
        wanted = len(lines) + 10
        until(lambda count=wanted: len(lines) >= count, "further transactions")
    assert "all down" not in lines


@pytest.mark.full
@pytest.mark.cluster("three")
def test_an_idle_transactional_producer_with_tls_carries_on(unstarted, secured, sender, authority):
    begin, lines = sender(unstarted, "security.protocol=ssl", f"ssl.ca.location={authority.file}")
    transact(begin, lines, 0)
    for offset in range(1, 4):
        restart_and_close(unstarted)
        transact(begin, lines, offset)
    assert "all down" not in lines


@pytest.mark.full
def test_pipelined_commits_are_each_answered_once_across_restarts(lab, dogear, topic):
    group = Group(lab)
    connection, offset = group.connection, 0
    while dogear.log.count("serving on") < 6:
        runs = dogear.log.count("serving on")
        os.kill(dogear.pid, signal.SIGUSR2)
        while dogear.log.count("serving on") == runs:
            for _ in range(50):
                offset += 1
                connection.send("OffsetCommit", 9, GroupId=group.id, Topics=[committing(topic, {0: offset})])
            assert [error_codes(connection.receive()) for _ in range(50)] == [[0]] * 50
    assert group.offsets() == {topic.name: {0: offset}}


def rebalances_in(restart, work, times, **settings):
    """Whether a group of two Java members rebalances in one of so many restarts."""
    members = [work.java(name, settings=JAVA_DEFAULTS | settings) for name in ("ada", "bob")]
    work.settle(*members)
    before = [list(member.rebalances) for member in members]
    for end in range(1, times + 1):
        restart()
        work.append(1)
        work.wait_for_commits(end)
        if [member.rebalances for member in members] != before:
            return True
    return False


@pytest.mark.full
@pytest.mark.cluster("single", "three")
def test_a_java_group_does_not_rebalance(dogear, workload, capfd):
    assert not rebalances_in(dogear.restart_in_place, workload(6), 3)
    assert BOOTSTRAPS_AGAIN not in capfd.readouterr().out


@pytest.mark.full
@pytest.mark.cluster("three")
def test_a_java_group_with_tls_does_not_rebalance(unstarted, secured, direct, jvm, authority, capfd):
    tls = {"security.protocol": "SSL", "ssl.truststore.type": "PEM", "ssl.truststore.location": authority.file}
    with closing(Workload(secured, jvm, direct.topic(partitions=6), 6)) as work:
        assert not rebalances_in(lambda: restart_and_close(unstarted), work, 3, **tls)
    assert BOOTSTRAPS_AGAIN not in capfd.readouterr().out


def restart_kafka(kafka, direct):
    kafka.stop(kafka.nodes[0])
    kafka.start()
    direct.coordinator("any").close()


@pytest.mark.full
@pytest.mark.cluster("interrupted")
def test_a_restart_of_kafkas_only_broker_makes_a_java_group_rebalance(kafka, direct, jvm, capfd):
    with closing(Workload(direct, jvm, direct.topic(partitions=2), 2)) as work:
        assert rebalances_in(lambda: restart_kafka(kafka, direct), work, 10)
    assert BOOTSTRAPS_AGAIN in capfd.readouterr().out


@pytest.mark.full
@pytest.mark.cluster("interrupted")
def test_a_restart_of_kafkas_only_broker_hangs_a_transactional_producer(kafka, direct, sender):
    begin, lines = sender(kafka)
    transact(begin, lines, 1)
    restart_kafka(kafka, direct)
    begin(2)
    until(lambda: lines.count("sending") == 2, "the records to be written", 60)
    assert "all down" in lines
    with pytest.raises(TimeoutError):
        until(lambda: "committed 2" in lines, "the transaction", 15)
