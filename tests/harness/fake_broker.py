"""A stand-in for a broker that is too old. It answers ApiVersions and Metadata, and hangs up on anything else."""

import socketserver
import struct

from .loopback import LoopbackServer
from .wire import Message, api_key, codec, framed, specs, versions

UNSUPPORTED_VERSION = 35


class FakeBroker(LoopbackServer):
    """Offers every API up to its newest version, or up to the one given for it. -1 leaves an API out."""

    def __init__(self, **newest: int) -> None:
        super().__init__(_Session)
        apis = [name.removesuffix("Request") for name, spec in specs().items() if "broker" in spec.get("listeners", ())]
        self._newest = {api: versions(api)[-1] for api in apis} | {"ApiVersions": 3} | newest

    def answer(self, key: int, version: int) -> bytes | None:
        """What follows the correlation id in the reply."""
        if key == api_key("ApiVersions"):
            offered = [(api_key(api), newest) for api, newest in self._newest.items() if newest >= 0]
            reply: Message = {"ApiKeys": [{"ApiKey": one, "MaxVersion": newest} for one, newest in offered]}
            if version > self._newest["ApiVersions"]:
                reply["ErrorCode"], version = UNSUPPORTED_VERSION, 0
            return codec("ApiVersionsResponse", version).encode(reply)
        if key == api_key("Metadata") and version <= self._newest["Metadata"]:
            brokers = [{"NodeId": 1, "Host": self.address.host, "Port": self.address.port}]
            response = codec("MetadataResponse", version)
            return b"\0" * response.flexible + response.encode({"Brokers": brokers, "ClusterId": "an-old-cluster"})
        return None


class _Session(socketserver.StreamRequestHandler):
    server: FakeBroker

    def handle(self) -> None:
        while len(size := self.rfile.read(4)) == 4:
            request = self.rfile.read(int.from_bytes(size))
            if (reply := self.server.answer(*struct.unpack_from(">hh", request))) is None:
                return
            self.wfile.write(framed(request[4:8] + reply))
