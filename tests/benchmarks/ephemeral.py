"""Shows how soon `dogear serve --ephemeral` can be used, in front of a broker that is already running."""

import argparse
import statistics
import sys
import time
from contextlib import closing

from harness.ephemeral import Ephemeral
from harness.groups import committing, error_codes
from harness.kafka import Kafka
from harness.lab import Lab, Topic
from harness.wire import Address, Connection

STAGES = ("exec to the JSON line", "exec to an answered OffsetCommit", "SIGTERM to exit")


def measure(kafka: Kafka, topic: Topic) -> tuple[float, ...]:
    """The seconds of each stage."""
    with closing(Ephemeral(kafka.bootstrap, enable_faults=True)) as dogear:
        began = time.monotonic()
        dogear.start()
        announced = time.monotonic()
        with dogear.connect() as bootstrap:
            found = bootstrap.call("FindCoordinator", 3, Key="group")
        with Connection(Address(found["Host"], found["Port"])) as coordinator:
            reply = coordinator.call("OffsetCommit", 9, GroupId="group", Topics=[committing(topic, {0: 1})])
        committed = time.monotonic()
        assert error_codes(reply) == [0], reply
        assert dogear.stop() == 0
        return announced - began, committed - began, time.monotonic() - committed


def report(kafka: Kafka, starts: int) -> None:
    with closing(Lab(kafka, kafka)) as lab:
        topic = lab.topic()
        lab.coordinator("group")  # A fresh cluster first has to create its offsets topic.
    measure(kafka, topic)  # And its JVM has to load the code of these requests.
    samples = [measure(kafka, topic) for _ in range(starts)]
    print(f"{f'{starts} starts':34}{'median ms':>11}{'worst ms':>10}")
    for stage, seconds in zip(STAGES, zip(*samples, strict=True), strict=True):
        print(f"{stage:34}{statistics.median(seconds) * 1000:11.0f}{max(seconds) * 1000:10.0f}")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("starts", nargs="?", type=int, default=20, help="how many times to start it")
    starts = parser.parse_args().starts
    with Kafka() as kafka:
        report(kafka, starts)
    return 0


if __name__ == "__main__":
    sys.exit(main())
