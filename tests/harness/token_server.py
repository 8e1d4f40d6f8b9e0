"""An OIDC provider's token endpoint, for the client credentials grant."""

import base64
import json
import ssl
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from .certificates import Certificate
from .sasl import bearer_token, password
from .system import HOST


class TokenServer(ThreadingHTTPServer):
    """A client's id is its Kafka user, and its secret that user's password. Tokens last for `lifetime` seconds."""

    def __init__(self, lifetime: int, certificate: Certificate | None = None, host: str = HOST) -> None:
        super().__init__((HOST, 0), _Endpoint)
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(*certificate)
            self.socket = context.wrap_socket(self.socket, server_side=True)
        self.lifetime = lifetime
        self.url = f"{'https' if certificate else 'http'}://{host}:{self.server_address[1]}/token"
        self.requests = 0
        self.issued: list[str] = []
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def server_close(self) -> None:
        self.shutdown()
        super().server_close()

    def credentials(self, user: str, secret: str | None = None) -> dict[str, object]:
        """As librdkafka's properties."""
        return {
            "security.protocol": "SASL_PLAINTEXT",
            "sasl.mechanism": "OAUTHBEARER",
            "sasl.oauthbearer.method": "oidc",
            "sasl.oauthbearer.token.endpoint.url": self.url,
            "sasl.oauthbearer.client.id": user,
            "sasl.oauthbearer.client.secret": secret or password(user),
        }


class _Endpoint(BaseHTTPRequestHandler):
    server: TokenServer

    def do_POST(self) -> None:
        self.server.requests += 1
        form = self.rfile.read(int(self.headers["Content-Length"]))
        user, _, secret = base64.b64decode(self.headers["Authorization"].removeprefix("Basic ")).decode().partition(":")
        if form == b"grant_type=client_credentials" and secret == password(user):
            self.server.issued.append(token := bearer_token(user, self.server.lifetime))
            self._reply(200, {"access_token": token, "token_type": "Bearer"})
        else:  # A careless provider, which quotes what it was sent.
            self._reply(401, {"error": "invalid_client", "error_description": f"{secret} is wrong"})

    def log_message(self, *_: object) -> None:
        pass

    def _reply(self, status: int, content: dict[str, str]) -> None:
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(content, indent=1).encode())
