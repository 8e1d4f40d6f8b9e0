"""A disk that fills up, and one that stops syncing. Every request is answered, and the cluster's groups carry on."""

import contextlib
import errno
import json
import resource
import subprocess
from contextlib import closing
from pathlib import Path

import pytest

from harness.admin import Admin
from harness.consumer_groups import NewMember
from harness.dogear import run
from harness.groups import Group, Member, committing, error_codes, listed
from harness.lab import Lab
from harness.partitions import append
from harness.waiting import until, until_equal

COORDINATOR_NOT_AVAILABLE, NOT_COORDINATOR = 15, 16

# With one partition, every group shares it with the one whose change cannot be written.
FLAGS = {"mirror": "off", "exclude_groups": "excluded-*", "config": "[storage]\npartitions = 1\n"}

pytestmark = pytest.mark.release_build


@pytest.fixture(scope="session")
def failing_disk(tmp_path_factory):
    library = tmp_path_factory.mktemp("preload") / "failing_disk.so"
    subprocess.run(["g++", "-shared", "-fPIC", "-o", library, Path(__file__).with_name("failing_disk.cpp")], check=True)
    return library


@pytest.fixture
def unstarted(kafka, configure, failing_disk):
    instance = configure(kafka.bootstrap, **FLAGS)
    instance.wrapper = ["env", f"LD_PRELOAD={failing_disk}", f"FAILING_DISK={instance.home}"]
    return instance


def log_status(dogear):
    return json.loads(run("status", "--json", "--http", dogear.http).stdout)["log"]


def check_full_disk(lab, dogear, fill, free):
    group, topic = Group(lab), lab.topic()
    group.form(member := Member(group, "member"))
    assert error_codes(member.commit(committing(topic, {0: 1}))) == [0]

    fill()
    until_equal(lambda: log_status(dogear)["health"], "full")
    assert error_codes(member.commit(committing(topic, {0: 2}))) == [COORDINATOR_NOT_AVAILABLE]
    assert group.offsets() == {topic.name: {0: 1}}
    assert member.heartbeat()["ErrorCode"] == 0
    append(lab, topic, 1, [0])
    assert dogear.status("/readyz") == 200

    free()
    until_equal(lambda: error_codes(member.commit(committing(topic, {0: 3}))), [0])
    assert group.offsets() == {topic.name: {0: 3}}


def test_a_full_disk_refuses_commits_and_nothing_else_until_there_is_room(lab, dogear):
    switch = dogear.home / "full"
    check_full_disk(lab, dogear, switch.touch, switch.unlink)


@pytest.fixture
def small_disk(kafka, configure):
    """A lab whose dogear has a file system of its own, and the functions that fill and free that."""
    dogear = configure(kafka.bootstrap, **FLAGS)
    dogear.data.mkdir()
    mount = f'mount -t tmpfs -o size=128m small {dogear.data} && exec "$@"'
    dogear.wrapper = ["unshare", "--map-root-user", "--mount", "sh", "-c", mount, "sh"]
    filler = Path(f"/proc/{dogear.start().pid}/root{dogear.data}/filler")

    def fill():
        with pytest.raises(OSError, check=lambda error: error.errno == errno.ENOSPC):
            filler.write_bytes(bytes(128 << 20))

    with closing(Lab(kafka, dogear)) as lab:
        yield lab, fill, filler.unlink


@pytest.mark.full
def test_the_same_on_a_file_system_that_really_has_no_byte_left(small_disk):
    lab, fill, free = small_disk
    check_full_disk(lab, lab.front, fill, free)


def check_answers_without_the_log(lab, group, topic):
    """`group` is local. Every other group, of either protocol, is the cluster's or becomes so."""
    group.connection = lab.open(group.connection.address)
    assert error_codes(group.commit(committing(topic, {0: 3}))) == [NOT_COORDINATOR]
    assert group.fetch()["Groups"][0]["ErrorCode"] == NOT_COORDINATOR
    assert group.describe()["ErrorCode"] == NOT_COORDINATOR
    for other in (Group(lab, "excluded"), Group(lab, "new")):
        assert NewMember(other, "ada", topic).join().commit(topic, {0: 9}) == (0,)
        assert other.offsets() == {topic.name: {0: 9}}
        assert len(listed(other.connection, [other, group])) == 2


def test_a_hung_disk_gets_requests_refused_and_evicts_nobody(lab, dogear):
    group, topic, leaving = Group(lab), lab.topic(), Group(lab)
    group.form(member := Member(group, "member", session_ms=8000))
    leaving.commit(committing(topic, {0: 1}))
    (dogear.home / "hung").touch()
    with pytest.raises(ConnectionError):
        member.commit(committing(topic, {0: 2}))
    check_answers_without_the_log(lab, group, topic)
    assert "log" in Admin(dogear).refused("groups", "release", leaving.id)

    (dogear.home / "hung").unlink()
    until_equal(lambda: member.heartbeat()["ErrorCode"], 0)
    assert error_codes(member.commit(committing(topic, {0: 4}))) == [0]
    assert leaving.offsets() == {topic.name: {0: 1}}


@pytest.mark.full
def test_rebalances_that_use_up_the_last_journal_file_end_in_errors_until_there_is_room(small_disk):
    lab, fill, free = small_disk
    group, topic = Group(lab), lab.topic()
    group.commit(committing(topic, {0: 1}))
    fill()
    member = Member(group, "member", version=3)
    with pytest.raises(ConnectionError):
        for _ in range(5000):
            assert member.join(MemberId="")["ErrorCode"] == 0
            member.leave()
    check_answers_without_the_log(lab, group, topic)
    free()
    until_equal(lambda: group.fetch()["Groups"][0]["ErrorCode"], 0)
    assert group.offsets() == {topic.name: {0: 1}}


def test_a_limit_on_the_size_of_files_is_an_error_like_any_other(lab, dogear):
    group, topic = Group(lab), lab.topic()
    resource.prlimit(dogear.pid, resource.RLIMIT_FSIZE, (100_000, 100_000))
    with pytest.raises(ConnectionError):
        for offset in range(100):
            assert error_codes(group.commit(committing(topic, {0: offset}))) == [0]
    assert "File too large" in log_status(dogear)["error"]
    check_answers_without_the_log(lab, group, topic)


def test_a_failed_sync_is_never_acknowledged_and_stops_writes_and_readiness(lab, dogear):
    group, topic = Group(lab), lab.topic()
    group.commit(committing(topic, {0: 1}))

    (dogear.home / "broken").touch()
    with contextlib.suppress(ConnectionError):
        assert error_codes(group.commit(committing(topic, {0: 2}))) != [0]
    until(lambda: dogear.status("/readyz") == 503, "dogear to give up")
    assert "Input/output error" in log_status(dogear)["error"]

    (dogear.home / "broken").unlink()  # A later success would prove nothing.
    check_answers_without_the_log(lab, group, topic)
    append(lab, topic, 1, [0])
    assert (dogear.status("/healthz"), dogear.status("/readyz")) == (200, 503)

    dogear.crash_and_restart()
    assert Group(lab, group_id=group.id).offsets()[topic.name][0] in (1, 2)
