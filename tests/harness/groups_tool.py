"""Kafka's kafka-consumer-groups, run many times in one JVM through GroupsTool.java."""

import subprocess

from . import jars, system
from .java import compiled


class GroupsTool:
    def __init__(self, bootstrap: str) -> None:
        self._bootstrap = bootstrap
        command = jars.java("GroupsTool", classes=compiled("GroupsTool"))
        self._process = system.spawn(*command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)

    def run(self, *arguments: object) -> str:
        """Its output and its complaints."""
        assert self._process.stdout
        words = ("--bootstrap-server", self._bootstrap, "--timeout", 30_000, *arguments)
        print(*words, sep="\t", file=self._process.stdin, flush=True)
        output = ""
        while (line := self._process.stdout.readline()) != "\f\n":
            assert line, f"the tool exited:\n{output}"
            output += line
        return output

    def close(self) -> None:
        system.kill(self._process)
