"""Machines whose links can be cut: network namespaces on a bridge, all inside one more namespace with no way out.

Brokers, HAProxy and clients run in that outer one. Each machine reaches the brokers over one subnet, and HAProxy and
the other machines over a second, so that either can fail alone.
"""

import os
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from . import system
from .waiting import until

_BROKERS, _FRONT = "192.0.2", "198.51.100"  # Reserved for examples.
_NOBODY = "02:00:00:00:00:01"


def isolated(*command: object) -> list[str]:
    """Makes a command run in the outer namespace."""
    variables = [f"DOGEAR_TEST_HOST={_BROKERS}.1", f"PYTHONPATH={Path(__file__).parents[1]}"]
    return ["unshare", "--map-root-user", "--net", "env", *variables, *map(str, command)]


def _ip(commands: str, enter: Sequence[str] = ()) -> None:
    environment = os.environ | {"PATH": os.environ["PATH"] + ":/usr/sbin"}
    subprocess.run([*enter, "ip", "-batch", "-"], input=commands, text=True, env=environment, check=True)


def lay_bridge() -> None:
    """Call it first, in a command that `isolated` has made."""
    assert system.HOST.startswith(_BROKERS), "this is not the outer namespace"
    _ip(f"""link set lo up
        link add bridge0 address 02:00:00:00:00:02 type bridge
        address add {_BROKERS}.1/24 dev bridge0
        address add {_FRONT}.1/24 dev bridge0
        link set bridge0 up
        """)


class Machine:
    def __init__(self, number: int) -> None:
        self.host, self._towards_brokers = f"{_FRONT}.{10 + number}", f"{_BROKERS}.{10 + number}"
        self._holder = system.spawn("unshare", "--net", "sleep", "infinity")
        namespace = f"/proc/{self._holder.pid}/ns/net"
        until(lambda: os.readlink(namespace) != os.readlink("/proc/self/ns/net"), "the namespace")
        self.enter = ["nsenter", f"--net={namespace}"]  # It execs its arguments on this machine.
        _ip(f"link add port{number} up master bridge0 type veth peer name eth0 netns {self._holder.pid}\n")
        _ip(
            f"""link set lo up
            address add {self.host}/24 dev eth0
            address add {self._towards_brokers}/24 dev eth0
            link set eth0 up
            """,
            self.enter,
        )

    @contextmanager
    def cut_off(self, peers: Sequence["Machine"] = (), brokers: bool = False, balancer: bool = False) -> Iterator[None]:
        """Packets vanish both ways, with no error, since they are sent to a hardware address that nobody has."""
        ends: list[tuple[Sequence[str], str, str]] = []
        for peer in peers:
            ends += [(self.enter, peer.host, "eth0"), (peer.enter, self.host, "eth0")]
        if brokers:
            ends += [(self.enter, f"{_BROKERS}.1", "eth0"), ((), self._towards_brokers, "bridge0")]
        if balancer:
            ends += [(self.enter, f"{_FRONT}.1", "eth0"), ((), self.host, "bridge0")]
        for enter, address, device in ends:
            _ip(f"neighbour replace {address} lladdr {_NOBODY} dev {device} nud permanent\n", enter)
        try:
            yield
        finally:
            for enter, address, device in ends:
                _ip(f"neighbour delete {address} dev {device}\n", enter)

    def close(self) -> None:
        system.kill(self._holder)
