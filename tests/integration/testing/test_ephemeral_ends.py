"""An ephemeral instance neither hangs a test nor outlives it."""

import json
import os
import select
import signal
import subprocess

from harness import system
from harness.dogear import binary, run


def test_it_gives_up_on_a_missing_broker():
    unused_address = f"{system.HOST}:{system.free_ports()}"
    done = run("serve", "--ephemeral", "--upstream", unused_address, "--start-timeout-ms", "500")
    assert (done.returncode, done.stdout, unused_address in done.stderr) == (1, "", True), done.stderr


def test_it_ends_with_its_parent(kafka):
    serve = f"{binary()} serve --ephemeral --exit-with-parent --upstream {kafka.bootstrap} & wait"
    with subprocess.Popen(["sh", "-c", serve], stdout=subprocess.PIPE) as parent:
        instance = os.pidfd_open(json.loads(parent.stdout.readline())["pid"])
        assert not select.select([instance], [], [], 0.5)[0]
        parent.kill()
        if not select.select([instance], [], [], 30)[0]:
            signal.pidfd_send_signal(instance, signal.SIGKILL)
            raise AssertionError("it is still running")
