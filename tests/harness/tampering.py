"""A relay in front of one real broker, for the answers that brokers give only for moments, or when they are cut off."""

import contextlib
import functools
import socket
import socketserver
import struct
from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

from .kafka import Kafka
from .loopback import LoopbackServer
from .wire import Message, codec, framed, specs

Edit = Callable[[Message], None]
_EDITABLE = ("Metadata", "ListOffsets", "FindCoordinator", "OffsetCommit", "DeleteGroups", "ListGroups")


class Exchange(NamedTuple):
    client_id: str
    api: str
    response_bytes: int


@functools.cache
def _api_names() -> dict[int, str]:
    return {spec["apiKey"]: name.removesuffix("Request") for name, spec in specs().items() if name.endswith("Request")}


class Tamperer(LoopbackServer):
    """Names itself as the broker. `requests` and `responses` hold, by API, functions that change messages in place."""

    def __init__(self, kafka: Kafka) -> None:
        super().__init__(_Session)
        self.broker = kafka.address()
        self.requests: dict[str, Edit] = {}
        self.responses: dict[str, Edit] = {}
        self.takes_connections = True  # Otherwise it closes new ones, as a broker does at its limit.
        self.relayed: Counter[str] = Counter()
        self.exchanges: list[Exchange] = []  # Of every API.

    def edit_request(self, api: str, version: int, frame: bytes) -> bytes:
        if not (edit := self.requests.get(api)):
            return frame
        layout = codec(api + "Request", version)
        start = 10 + max(int.from_bytes(frame[8:10], signed=True), 0) + layout.flexible
        edit(request := layout.decode(frame[start:]))
        return frame[:start] + layout.encode(request)

    def edit_response(self, api: str, version: int, frame: bytes) -> bytes:
        layout = codec(api + "Response", version)
        start = 4 + layout.flexible
        response = layout.decode(frame[start:])
        for one in (response, *response.get("Brokers", ()), *response.get("Coordinators", ())):
            if one.get("Port") == self.broker.port:
                one["Port"] = self.address.port
        if edit := self.responses.get(api):
            edit(response)
        self.relayed[api] += 1
        return frame[:start] + layout.encode(response)


class _Session(socketserver.StreamRequestHandler):
    server: Tamperer

    def handle(self) -> None:
        if not self.server.takes_connections:
            return
        with contextlib.suppress(OSError), socket.create_connection(self.server.broker) as broker:
            responses = broker.makefile("rb")
            while len(size := self.rfile.read(4)) == 4:
                request = self.rfile.read(int.from_bytes(size))
                key, version, _, id_size = struct.unpack_from(">hhih", request)
                api = _api_names()[key]
                broker.sendall(framed(self.server.edit_request(api, version, request)))
                if not (response := responses.read(int.from_bytes(responses.read(4)))):
                    return
                self.server.exchanges.append(Exchange(request[10:][: max(id_size, 0)].decode(), api, len(response)))
                edited = self.server.edit_response(api, version, response) if api in _EDITABLE else response
                self.wfile.write(framed(edited))
