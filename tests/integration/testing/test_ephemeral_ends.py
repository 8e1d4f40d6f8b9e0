"""An ephemeral instance neither hangs a test nor outlives it."""

import json
import os
import select
import signal
import subprocess

import pytest

from harness import system
from harness.dogear import binary, run
from harness.ephemeral import Ephemeral
from harness.kafka import Kafka
from harness.wire import Connection


def test_it_gives_up_on_a_missing_broker():
    unused_address = f"{system.HOST}:{system.free_ports()}"
    done = run("serve", "--ephemeral", "--upstream", unused_address, "--start-timeout-ms", "500")
    assert (done.returncode, done.stdout, unused_address in done.stderr) == (1, "", True), done.stderr


@pytest.mark.full
def test_a_broker_that_has_never_had_a_group_has_a_coordinator_once_it_is_ready():
    with Kafka() as fresh, Ephemeral(fresh.bootstrap) as instance, Connection(instance.address()) as connection:
        assert connection.call("FindCoordinator", 0, Key="g")["ErrorCode"] == 0


def test_it_ends_with_its_parent(kafka):
    serve = f"{binary()} serve --ephemeral --exit-with-parent --upstream {kafka.bootstrap} & wait"
    with subprocess.Popen(["sh", "-c", serve], stdout=subprocess.PIPE) as parent:
        instance = os.pidfd_open(json.loads(parent.stdout.readline())["pid"])
        assert not select.select([instance], [], [], 0.5)[0]
        parent.kill()
        if not select.select([instance], [], [], 30)[0]:
            signal.pidfd_send_signal(instance, signal.SIGKILL)
            raise AssertionError("it is still running")
