"""Scenarios. Each runs once against Kafka and once through dogear, and what it `see`s must be equal."""

import difflib
import importlib
import pkgutil
import pprint
import traceback
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from types import ModuleType

from .admin import Admin, group_path
from .dogear import Dogear
from .kafka import Kafka
from .lab import Lab

Script = Callable[[Lab], None]


@dataclass(frozen=True)
class Transcript:
    lines: list[str]
    failure: list[str]  # The traceback, if the scenario did not reach its end.

    def problems(self, expected: "Transcript") -> list[str]:
        """What is wrong with this one, given Kafka's."""
        if expected.failure or not expected.lines:
            return ["it fails or sees nothing on Kafka itself", *expected.failure]
        return [*difflib.unified_diff(expected.lines, self.lines, "kafka", "dogear", n=1, lineterm=""), *self.failure]


@dataclass(frozen=True)
class Scenario:
    script: Script
    cluster: str

    @property
    def name(self) -> str:
        return f"{self.script.__module__.rpartition('.')[2]}.{self.script.__name__}"

    def play(self, kafka: Kafka, front: Kafka | Dogear) -> Transcript:
        failure = []
        with closing(Lab(kafka, front)) as lab:
            try:
                self.script(lab)
                if isinstance(front, Dogear):
                    check_ownership(lab, front)
            except Exception:
                failure = traceback.format_exc().splitlines()
        shown = [(label, pprint.pformat(value, width=110)) for label, value in lab.seen]
        return Transcript([f"{label}: {line}" for label, text in shown for line in text.splitlines()], failure)


def check_ownership(lab: Lab, dogear: Dogear) -> None:
    """A plain relay would give Kafka's answers too. A group that has been deleted since has no owner."""
    for group in lab.committed_groups() - lab.left_to_cluster:
        status, described = Admin(dogear).call("GET", group_path(group))
        assert status == 404 or described.get("owner") == "local", f"dogear does not own {group!r:.80}: {described}"


def scenario(cluster: str = "single") -> Callable[[Script], Scenario]:
    """Declares a scenario, for one of `clusters.KINDS`."""
    return lambda script: Scenario(script, cluster)


def discover(package: ModuleType) -> list[Scenario]:
    names = [f"{package.__name__}.{module.name}" for module in pkgutil.iter_modules(package.__path__)]
    values = [value for name in names for value in vars(importlib.import_module(name)).values()]
    return [value for value in values if isinstance(value, Scenario)]
