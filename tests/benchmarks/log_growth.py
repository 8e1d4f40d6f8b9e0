"""Shows that disk use, memory and restart time follow live keys, not the commits ever made."""

import argparse
import contextlib
import re
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from harness.dogear import Dogear
from harness.groups import Group, committing, error_codes, fetching
from harness.kafka import Kafka
from harness.lab import Lab, Topic
from harness.wire import Connection

MEGABYTE = 1e6
PARTITIONS = 500
TEMPLATE_GROUP = "group-0000000"


def disk_use(folder: Path) -> int:
    total = 0
    for path in list(folder.glob("*")) + list(folder.glob("*/*")):
        with contextlib.suppress(FileNotFoundError):
            total += path.stat().st_blocks * 512
    return total


@contextlib.contextmanager
def peak_disk_use(folder: Path) -> Iterator[list[int]]:
    samples, done = [0], threading.Event()

    def watch() -> None:
        while not done.wait(0.01):
            with contextlib.suppress(FileNotFoundError):
                samples.append(disk_use(folder))

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        yield samples
    finally:
        done.set()
        watcher.join()


def commit_all(connection: Connection, topic: Topic, partitions: int, offset: int, groups: list[str]) -> None:
    """One commit of every partition for each of `groups`, whose ids are as long as the template's."""
    topics = [committing(topic, dict.fromkeys(range(partitions), offset))]
    request = connection.frame("OffsetCommit", 8, GroupId=TEMPLATE_GROUP, Topics=topics)
    replies = set()
    for start in range(0, len(groups), 50):
        batch = groups[start : start + 50]
        connection.socket.sendall(b"".join(request.replace(TEMPLATE_GROUP.encode(), one.encode()) for one in batch))
        replies |= {connection.read_frame() for _ in batch}
    [reply] = replies
    assert set(error_codes(connection.parse(reply))) == {0}


def churn(kafka: Kafka) -> None:
    offsets, keys, rounds = 20_000_000, 100, 100
    with Dogear(kafka.bootstrap) as dogear, closing(Lab(kafka, dogear)) as lab:
        topic, group = lab.topic(partitions=keys), Group(lab, group_id=TEMPLATE_GROUP)
        with peak_disk_use(dogear.data) as samples:
            for offset in range(1, rounds + 1):
                commit_all(group.connection, topic, keys, offset, [group.id] * (offsets // keys // rounds))
        assert set(group.offsets()[topic.name].values()) == {rounds}
        print(f"{offsets:,} offsets written to {keys} keys: at most {max(samples) / MEGABYTE:.0f} MB of disk")


def restart(dogear: Dogear) -> str:
    """Starts a dogear that is not running, and gives its disk use, resident memory and time to ready."""
    disk, started = disk_use(dogear.data), time.monotonic()
    dogear.start()
    seconds = time.monotonic() - started
    [kibibytes] = re.findall(r"VmRSS:\s*(\d+)", Path(f"/proc/{dogear.pid}/status").read_text())
    return f"{disk / MEGABYTE:10.0f}{int(kibibytes) * 1024 / MEGABYTE:13.0f}{seconds:11.2f}"


def growth(kafka: Kafka, millions: list[int]) -> None:
    print(f"{'live offsets':>14}{'after':>9}{'disk MB':>10}{'resident MB':>13}{'restart s':>11}")
    with Dogear(kafka.bootstrap, mirror="off") as dogear, closing(Lab(kafka, dogear)) as lab:
        topic, last = lab.topic(partitions=PARTITIONS), PARTITIONS - 1
        for size in millions:
            groups = [f"growth{number:07}" for number in range(size * 1_000_000 // PARTITIONS)]
            for offset in (size, size + 1):
                commit_all(lab.coordinator(groups[0]), topic, PARTITIONS, offset, groups)
            for signal, end in (("SIGKILL", dogear.kill), ("SIGTERM", dogear.stop)):
                end()
                print(f"{size * 1_000_000:14,}{signal:>9}{restart(dogear)}", flush=True)
                stored = Group(lab, group_id=groups[-1]).offsets([fetching(topic, [last])])
                assert stored == {topic.name: {last: size + 1}}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("millions", nargs="*", type=int, default=[1, 3, 10], help="sizes, in millions of live offsets")
    millions = parser.parse_args().millions
    with Kafka() as kafka:
        churn(kafka)
        growth(kafka, sorted(millions))
    return 0


if __name__ == "__main__":
    sys.exit(main())
