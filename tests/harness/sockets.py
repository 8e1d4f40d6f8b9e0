"""What the kernel knows of loopback connections."""

import contextlib
import os
from pathlib import Path
from typing import NamedTuple

from .wire import Connection

_ESTABLISHED = "01"


class End(NamedTuple):
    """One end of an established connection."""

    port: int
    peer: int
    unsent: int
    unread: int
    inode: int


def ends() -> set[End]:
    rows = [line.split() for table in Path("/proc/net").glob("tcp*") for line in table.read_text().splitlines()[1:]]
    return {
        End(int(row[1][-4:], 16), int(row[2][-4:], 16), int(row[4][:8], 16), int(row[4][9:], 16), int(row[9]))
        for row in rows
        if row[3] == _ESTABLISHED
    }


def connected(pid: int, port: int) -> set[int]:
    """The local ports of the process's connections to `port`."""
    held = set()
    for descriptor in Path(f"/proc/{pid}/fd").iterdir():
        with contextlib.suppress(FileNotFoundError):
            held.add(os.readlink(descriptor))
    return {end.port for end in ends() if end.peer == port and f"socket:[{end.inode}]" in held}


def all_read(connection: Connection) -> bool:
    """Whether the peer has read every byte that was sent to it."""
    pair = connection.socket.getsockname()[1], connection.address.port
    return not any(
        end.unsent if (end.port, end.peer) == pair else end.unread for end in ends() if {end.port, end.peer} == {*pair}
    )
