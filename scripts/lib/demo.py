"""A short tour with kcat: a crash of dogear, a reset and its undo, and a deploy without a rebalance.

Exits 1 if a step goes wrong.
"""

import re
import shlex
import signal
import subprocess
import sys
from contextlib import ExitStack, closing

from harness import system
from harness.admin import Admin
from harness.dogear import Dogear
from harness.kafka import Kafka
from harness.lab import Lab
from harness.waiting import until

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


def ask(dogear: Dogear, command: str) -> None:
    print("$ dogear", command, flush=True)
    print(Admin(dogear).do(*command.split()), end="")


def read_two(dogear: Dogear) -> list[str]:
    return kcat(dogear, "-G", "readers", "-X", "auto.offset.reset=earliest", "-c", "2", "book")


def crash(dogear: Dogear) -> None:
    step(f"Produce {len(PAGES)} records through dogear, and read two in the group 'readers'")
    kcat(dogear, "-P", "-t", "book", lines="\n".join(PAGES) + "\n")
    expect(read_two(dogear), PAGES[:2])

    step("Kill dogear and start it again: the group resumes where it stopped")
    print("$ kill -9", dogear.pid)
    dogear.crash_and_restart()
    expect(read_two(dogear), PAGES[2:4])


def reset_and_undo(dogear: Dogear) -> None:
    step("Reset the group by mistake, past two unread records")
    ask(dogear, "offsets reset readers --topic book --to-latest --execute")

    step("Undo the reset: the group reads those records after all")
    ask(dogear, "offsets undo readers --execute")
    expect(read_two(dogear), PAGES[4:])


class Member:
    """A kcat that runs in the group 'billing'."""

    def __init__(self, dogear: Dogear, name: str) -> None:
        self.name, self._log = name, dogear.home / f"{name}.log"
        settings = ["-X", f"client.id={name}", "-X", "heartbeat.interval.ms=500"]
        command = ["kcat", "-b", dogear.bootstrap, "-G", "billing", *settings, "orders"]
        print("$", shlex.join(command), "&", flush=True)
        with open(self._log, "w") as log:
            self._process = system.spawn(*command, stderr=log)

    def changes(self) -> list[str]:
        """What kcat has reported so far, such as "assigned: orders [0]"."""
        return re.findall(r"((?:assigned|revoked): .*)\n", self._log.read_text())

    def only_partition(self) -> str:
        """Waits until it has exactly one."""
        latest = until(lambda: re.fullmatch(r"assigned: (orders \[\d\])", "".join(self.changes()[-1:])), self.name)
        return latest[1]

    def stop(self) -> None:
        print("$ kill", self._process.pid, f" # {self.name}", flush=True)
        self._process.terminate()
        self._process.wait(30)

    def close(self) -> None:
        system.kill(self._process)


def deploy(dogear: Dogear) -> None:
    with ExitStack() as running:
        step("Start two consumers in the group 'billing', and turn calm deploys on")
        steady, old = (running.enter_context(closing(Member(dogear, name))) for name in ("steady", "old"))
        kept, passed_on = steady.only_partition(), old.only_partition()
        print(f"steady reads {kept}, and old reads {passed_on}.")
        ask(dogear, "policy set billing --calm 30s")
        before = steady.changes()

        step("Replace one of them, which on Kafka takes two rebalances")
        old.stop()
        new = running.enter_context(closing(Member(dogear, "new")))
        expect(new.only_partition(), passed_on)
        expect(steady.changes(), before)
        print(f"new took over {passed_on} without a rebalance, and steady never stopped reading {kept}.")
        ask(dogear, "groups timeline billing")


def main() -> None:
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda caught, _: sys.exit(128 + caught))
    step("Start a throw-away Kafka, and dogear in front of it")
    # Without the mirror, only dogear's own log can have kept an offset through the crash.
    with Kafka() as kafka, Dogear(kafka.bootstrap, mirror="off") as dogear:
        print(f"Kafka {kafka.release} is on {kafka.bootstrap}, and dogear on {dogear.bootstrap}.")
        with closing(Lab(kafka, dogear)) as lab:
            lab.topic(name="book", partitions=1)
            lab.topic(name="orders", partitions=2)
        crash(dogear)
        reset_and_undo(dogear)
        deploy(dogear)
    print("\nTo try it yourself, start scripts/run and follow docs/tutorial.md.")


if __name__ == "__main__":
    main()
