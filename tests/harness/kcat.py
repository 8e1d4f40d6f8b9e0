"""kcat, as a member of a group."""

import re
import subprocess

from . import system
from .consumer import Consumer, Options, follow

_STRATEGIES = {"eager": "range", "cooperative": "cooperative-sticky"}


class Kcat(Consumer):
    """With a limit, it commits and exits once it has that many records. `flags` are kcat's own.

    It commits every five seconds: kcat takes auto.commit.interval.ms for the topic property of that name.
    """

    def __init__(self, options: Options, *flags: object) -> None:
        super().__init__(options)
        own = {"partition.assignment.strategy": _STRATEGIES[options.rebalancing], "fetch.wait.max.ms": 100}
        settings = [f"-X{key}={value}" for key, value in (options.properties() | own).items()]
        limit = ["-c", options.limit] if options.limit else []
        command = ["kcat", "-E", "-u", "-f", r"%p %o %s\n", "-b", options.bootstrap, "-G", options.group]
        self._process = system.spawn(
            *command, *settings, *limit, *flags, options.topic, stdout=subprocess.PIPE, stderr=subprocess.PIPE
        )
        self.at_end = False  # Whether it has ever caught up with a partition.
        self._readers = [
            follow(self._process.stdout, lambda line: self._received(*line.split(" ", 2))),
            follow(self._process.stderr, self._logged),
        ]

    @property
    def pid(self) -> int:
        return self._process.pid

    def close(self) -> None:
        if not self.options.limit:
            self._process.terminate()
        status = self._process.wait(30)
        for reader in self._readers:
            reader.join()
        assert status == 0, f"kcat exited with {status}"

    def kill(self) -> None:
        system.kill(self._process)

    def _logged(self, line: str) -> None:
        print(f"{self.options.name}: {line}")
        self.at_end |= "Reached end of topic" in line
        if change := re.search(r"rebalanced.*?: (?:incremental )?(assign|revoke)(.*)", line):
            self._rebalanced("assigned" if change[1] == "assign" else "revoked", re.findall(r"\[(\d+)\]", change[2]))
