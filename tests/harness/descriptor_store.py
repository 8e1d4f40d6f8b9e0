"""What systemd does for a service with FileDescriptorStoreMax=, as sd_notify(3) and sd_listen_fds(3) describe it."""

import contextlib
import os
import socket

from .dogear import Dogear


class DescriptorStore:
    def __init__(self, dogear: Dogear) -> None:
        self._dogear = dogear
        self._notify = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM | socket.SOCK_NONBLOCK)
        self._notify.bind(str(dogear.home / "notify"))
        self._stored: dict[str, int] = {}

    def start(self) -> None:
        self._dogear.inherited = list(self._stored.values())
        moves = " ".join(f"{3 + index}<&{number}-" for index, number in enumerate(self._dogear.inherited))
        variables = [f"NOTIFY_SOCKET={self._notify.getsockname()}"]
        if self._stored:
            variables += [f"LISTEN_FDS={len(self._stored)}", f"LISTEN_FDNAMES={':'.join(self._stored)}"]
        self._dogear.wrapper = ["env", *variables, "bash", "-c", f'LISTEN_PID=$$ exec "$@" {moves}', "bash"]
        self._dogear.start()
        self._receive()
        assert not self._stored, "the store has no room for the next restart"

    def terminate(self) -> None:
        """The first half of both `systemctl restart` and `systemctl stop`."""
        assert self._dogear.stop() == 0
        self._receive()

    def close(self) -> None:
        """The second half of `systemctl stop`."""
        self._notify.close()
        while self._stored:
            os.close(self._stored.popitem()[1])

    def _receive(self) -> None:
        with contextlib.suppress(BlockingIOError):
            while True:
                text, descriptors, _, _ = socket.recv_fds(self._notify, 4096, 1)
                fields = dict(line.split("=") for line in text.decode().splitlines())
                if fields.get("FDSTOREREMOVE") == "1":
                    os.close(self._stored.pop(fields["FDNAME"]))
                elif (fields["FDSTORE"], fields["FDPOLL"]) == ("1", "0"):
                    [self._stored[fields["FDNAME"]]] = descriptors
