"""scripts/run, with the binary under test."""

import os
import signal
import subprocess
from pathlib import Path

import pytest

from harness import dogear as product
from harness import system
from harness.system import HOST
from harness.waiting import until
from harness.wire import Address, Connection

RUN = product.CHECKOUT / "scripts/run"


@pytest.fixture
def options(tmp_path):
    """Runs it from an empty folder, which also takes its temporary files."""
    return {"cwd": tmp_path, "env": os.environ | {"DOGEAR": str(product.binary()), "TMPDIR": str(tmp_path)}}


def brokers_at(address):
    with Connection(address) as connection:
        return connection.call("Metadata", 12, Topics=[])["Brokers"]


def test_the_demo_passes_and_leaves_nothing(options, tmp_path):
    done = subprocess.run([RUN, "--demo"], capture_output=True, text=True, timeout=180, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    assert [done.stdout.count(f"page {number}\n") for number in range(1, 7)] == [1] * 6
    assert "This reverses the reset" in done.stdout
    assert "without a rebalance, and steady never stopped" in done.stdout
    assert list(tmp_path.iterdir()) == []


def test_ctrl_c_stops_dogear_and_its_throw_away_kafka(options, tmp_path):
    listen = Address(HOST, system.free_ports(3))
    process = system.spawn(RUN, "--listen", listen, "--http", Address(HOST, system.free_ports()), **options)
    try:
        assert [one["Port"] for one in until(lambda: brokers_at(listen), "dogear", 120)] == [listen.port + 2]
        children = Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()
        os.killpg(process.pid, signal.SIGINT)
        assert process.wait(60) == 0
    finally:
        system.kill(process)
    assert [Path("/proc", child).exists() for child in children] == [False, False]
    assert list(tmp_path.iterdir()) == []


def test_with_an_upstream_it_becomes_dogear(kafka, configure, options):
    dogear = configure(kafka.bootstrap)
    process = system.spawn(RUN, *dogear.arguments()[1:], **options)
    try:
        dogear.wait_until_ready()
        assert Path(f"/proc/{process.pid}/comm").read_text().strip() == product.binary().name[:15]
    finally:
        system.kill(process)
