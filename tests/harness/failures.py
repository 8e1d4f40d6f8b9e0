"""The ways in which one instance of a deployment fails. Each lasts for a `with` block."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from .deployment import Deployment, Instance
from .machines import Machine

CUTS = ("cut from peers", "cut from brokers", "cut from all")
ALL = ("none", "SIGTERM", "kill", "freeze", *CUTS)


@contextmanager
def failure(way: str, deployment: Deployment, victim: Instance, machines: Sequence[Machine] = ()) -> Iterator[None]:
    if way in CUTS:
        machine = machines[deployment.instances.index(victim)]
        peers = [one for one in machines if one is not machine and way != "cut from brokers"]
        with machine.cut_off(peers, brokers=way != "cut from peers", balancer=way == "cut from all"):
            yield
    elif way == "freeze":
        victim.freeze()
        yield
        victim.thaw()
    elif way == "kill":
        victim.kill()
        yield
    else:
        assert way == "none" or victim.stop() == 0
        yield
    deployment.start()
