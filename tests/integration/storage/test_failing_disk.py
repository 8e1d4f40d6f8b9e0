"""A disk that fills up, and one that stops syncing."""

import contextlib
import errno
import json
import subprocess
from contextlib import closing
from pathlib import Path

import pytest

from harness.dogear import run
from harness.groups import Group, Member, committing, error_codes
from harness.lab import Lab
from harness.partitions import append
from harness.waiting import until, until_equal

COORDINATOR_NOT_AVAILABLE, NOT_COORDINATOR = 15, 16

pytestmark = pytest.mark.release_build


@pytest.fixture(scope="session")
def failing_disk(tmp_path_factory):
    library = tmp_path_factory.mktemp("preload") / "failing_disk.so"
    subprocess.run(["g++", "-shared", "-fPIC", "-o", library, Path(__file__).with_name("failing_disk.cpp")], check=True)
    return library


@pytest.fixture
def dogear(kafka, configure, failing_disk):
    instance = configure(kafka.bootstrap, mirror="off")
    instance.wrapper = ["env", f"LD_PRELOAD={failing_disk}", f"FAILING_DISK={instance.home}"]
    return instance.start()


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


@pytest.mark.full
def test_the_same_on_a_file_system_that_really_has_no_byte_left(kafka, configure):
    dogear = configure(kafka.bootstrap, mirror="off")
    dogear.data.mkdir()
    mount = f'mount -t tmpfs -o size=128m small {dogear.data} && exec "$@"'
    dogear.wrapper = ["unshare", "--map-root-user", "--mount", "sh", "-c", mount, "sh"]
    filler = Path(f"/proc/{dogear.start().pid}/root{dogear.data}/filler")

    def fill():
        with pytest.raises(OSError, check=lambda error: error.errno == errno.ENOSPC):
            filler.write_bytes(bytes(128 << 20))

    with closing(Lab(kafka, dogear)) as lab:
        check_full_disk(lab, dogear, fill, filler.unlink)


def test_a_failed_sync_is_never_acknowledged_and_stops_writes_and_readiness(lab, dogear):
    group, topic = Group(lab), lab.topic()
    group.commit(committing(topic, {0: 1}))

    (dogear.home / "broken").touch()
    with contextlib.suppress(ConnectionError):
        assert error_codes(group.commit(committing(topic, {0: 2}))) != [0]
    until(lambda: dogear.status("/readyz") == 503, "dogear to give up")
    assert "Input/output error" in log_status(dogear)["error"]

    (dogear.home / "broken").unlink()  # A later success would prove nothing.
    group.connection = lab.open(group.connection.address)
    assert error_codes(group.commit(committing(topic, {0: 3}))) == [NOT_COORDINATOR]
    assert group.fetch()["Groups"][0]["ErrorCode"] == NOT_COORDINATOR
    append(lab, topic, 1, [0])
    assert (dogear.status("/healthz"), dogear.status("/readyz")) == (200, 503)

    dogear.crash_and_restart()
    assert Group(lab, group_id=group.id).offsets()[topic.name][0] in (1, 2)
