"""The base of the tests' own TCP servers."""

import socketserver
import threading
from typing import Self

from .system import HOST
from .wire import Address


class LoopbackServer(socketserver.ThreadingTCPServer):
    """Listens on a free port, and serves during a `with` block."""

    daemon_threads = True

    def __init__(self, handler: type[socketserver.BaseRequestHandler]) -> None:
        super().__init__((HOST, 0), handler)
        self.address = Address(HOST, self.server_address[1])

    def __enter__(self) -> Self:
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self.shutdown()
        self.server_close()
