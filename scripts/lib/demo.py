"""A short tour with kcat: produce, consume in a group, kill dogear, resume. Exits 1 if a step goes wrong."""

import shlex
import signal
import subprocess
import sys
from contextlib import closing

from harness.dogear import Dogear
from harness.groups import Group
from harness.kafka import Kafka
from harness.lab import Lab

TOPIC, GROUP = "book", "readers"
PAGES = [f"page {number}" for number in range(1, 7)]


def step(text: str) -> None:
    print(f"\n== {text}", flush=True)


def expect(actual: object, expected: object) -> None:
    if actual != expected:
        sys.exit(f"The demo failed: expected {expected}, but got {actual}")


def kcat(dogear: Dogear, *arguments: str, lines: str = "") -> list[str]:
    command = ["kcat", "-q", "-b", dogear.bootstrap, *arguments]
    print("$", shlex.join(command), flush=True)
    output = subprocess.run(command, input=lines, stdout=subprocess.PIPE, text=True, timeout=60, check=True).stdout
    print(output, end="")
    return output.splitlines()


def read_three(dogear: Dogear) -> list[str]:
    return kcat(dogear, "-G", GROUP, "-X", "auto.offset.reset=earliest", "-c", "3", TOPIC)


def bookmark(kafka: Kafka, front: Kafka | Dogear) -> int | None:
    with closing(Lab(kafka, front)) as lab:
        return Group(lab, group_id=GROUP).offsets().get(TOPIC, {}).get(0)


def tour(kafka: Kafka, dogear: Dogear) -> None:
    print(f"Kafka {kafka.release} is on {kafka.bootstrap}, and dogear on {dogear.bootstrap}.")
    with closing(Lab(kafka, dogear)) as lab:
        lab.topic(name=TOPIC, partitions=1)

    step(f"Produce {len(PAGES)} records through dogear")
    kcat(dogear, "-P", "-t", TOPIC, lines="\n".join(PAGES) + "\n")

    step(f"Read three of them in the group '{GROUP}'")
    expect(read_three(dogear), PAGES[:3])

    step("Ask for the group's offset (with --mirror off, dogear keeps it to itself)")
    bookmarks = bookmark(kafka, dogear), bookmark(kafka, kafka)
    print(f"dogear: {bookmarks[0]}\nKafka:  {bookmarks[1]}")
    expect(bookmarks, (3, None))

    step("Kill dogear, and start it again")
    print("$ kill -9", dogear.pid)
    dogear.crash_and_restart()

    step("The group resumes where it stopped")
    expect(read_three(dogear), PAGES[3:])
    print("\nEach record was read once. To try your own clients on localhost:9092, start scripts/run.")


def main() -> None:
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda caught, _: sys.exit(128 + caught))
    step("Start a throw-away Kafka, and dogear in front of it")
    with Kafka() as kafka, Dogear(kafka.bootstrap, mirror="off") as dogear:
        tour(kafka, dogear)


if __name__ == "__main__":
    main()
