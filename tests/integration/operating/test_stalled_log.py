"""Standard error is a pipe that nobody reads."""

import os
import re
import signal
from contextlib import suppress

import pytest

from harness.waiting import until


@pytest.fixture
def pipe(dogear):
    """Restarts dogear with its log in a full pipe, and gives a function that reads what is there."""
    dogear.stop()
    path = dogear.home / "pipe"
    os.mkfifo(path)
    descriptor = os.open(path, os.O_RDWR | os.O_NONBLOCK)
    with suppress(BlockingIOError):
        while True:
            os.write(descriptor, b"\n" * 4096)
    dogear.wrapper = ["sh", "-c", f'ulimit -c 0; exec "$@" 2>{path}', "sh"]
    dogear.flags["mirror"] = "off"
    dogear.start()
    seen = bytearray()

    def read():
        with suppress(BlockingIOError):
            while True:
                seen.extend(os.read(descriptor, 1 << 20))
        return seen.decode()

    yield read
    os.close(descriptor)


def test_groups_are_served_and_dogear_stops(dogear, pipe, group):
    group.proxied.commit({0: 1})
    group.proxied.join("ada")
    group.proxied.expect({0: 1})
    assert dogear.stop() == 0


def test_the_log_says_how_many_lines_it_dropped(dogear, pipe, api, new_group):
    group = new_group(id="g" * 32_000)
    group.proxied.commit({0: 1})
    for _ in range(600):
        api.post(group.id, "resume")
    [dropped] = until(lambda: re.findall(r"dropped (\d+) lines", pipe()), "the count")
    assert int(dropped) + pipe().count("not paused") >= 600 > pipe().count("not paused")


def test_queued_lines_are_written_before_an_abort(dogear, pipe):
    os.kill(dogear.pid, signal.SIGABRT)
    until(lambda: "serving on" in pipe(), "the last lines")
    assert os.waitid(os.P_PID, dogear.pid, os.WEXITED | os.WNOWAIT).si_status == signal.SIGABRT
    dogear.kill()
