"""The client's side of SASL, one step at a time."""

import base64
import hashlib
import hmac
import json
import secrets
import ssl
import time
from collections.abc import Callable, Generator
from contextlib import suppress
from typing import TypeVar

from .wire import Connection, framed

T = TypeVar("T")
SCRAM = "SCRAM-SHA-256"
CLOSED = "closed"


class LoginRefused(Exception):
    """Its arguments are the broker's error code and message."""


def password(user: str) -> str:
    return f"{user}-s3cret"


def bearer_token(user: str, seconds: int = 600) -> str:
    """An unsigned JWT, which a broker's default validator accepts until it expires."""
    now = int(time.time())
    parts = ({"alg": "none"}, {"sub": user, "iat": now - 600, "exp": now + seconds})
    return "".join(base64.urlsafe_b64encode(json.dumps(part).encode()).decode().rstrip("=") + "." for part in parts)


def salted(secret: str, salt: bytes, iterations: int) -> bytes:
    return hashlib.pbkdf2_hmac("sha256", secret.encode(), salt, iterations)


def tokens(mechanism: str, user: str, secret: str | None = None) -> Generator[bytes, bytes, None]:
    """Yields each of the client's tokens, and is sent the broker's answer to it."""
    if mechanism == "PLAIN":
        yield f"\0{user}\0{secret or password(user)}".encode()
    elif mechanism == "OAUTHBEARER":
        if (yield f"n,,\1auth=Bearer {secret or bearer_token(user)}\1\1".encode()):
            yield b"\1"  # Acknowledges an error.
    else:
        first = f"n={user},r={secrets.token_hex(12)}"
        challenge = (yield f"n,,{first}".encode()).decode()
        given = dict(one.split("=", 1) for one in challenge.split(","))
        key = hmac.digest(
            salted(secret or password(user), base64.b64decode(given["s"]), int(given["i"])), b"Client Key", "sha256"
        )
        final = f"c=biws,r={given['r']}"
        signature = hmac.digest(hashlib.sha256(key).digest(), f"{first},{challenge},{final}".encode(), "sha256")
        proof = bytes(one ^ other for one, other in zip(key, signature, strict=True))
        yield f"{final},p={base64.b64encode(proof).decode()}".encode()


def log_in(
    connection: Connection, user: str, mechanism: str = "PLAIN", version: int | None = 2, secret: str | None = None
) -> Connection:
    """`version` is that of SaslAuthenticate. None stands for SaslHandshake v0, after which tokens are bare."""

    def exchange(token: bytes) -> bytes:
        if version is None:
            connection.socket.sendall(framed(token))
            return connection.read_frame()
        reply = connection.call("SaslAuthenticate", version, AuthBytes=token)
        if reply["ErrorCode"]:
            raise LoginRefused(reply["ErrorCode"], reply["ErrorMessage"])
        return bytes(reply["AuthBytes"])

    handshake = connection.call("SaslHandshake", 0 if version is None else 1, Mechanism=mechanism)
    assert handshake["ErrorCode"] == 0, handshake
    steps = tokens(mechanism, user, secret)
    token = next(steps)
    with suppress(StopIteration):
        while True:
            token = steps.send(exchange(token))
    return connection


def outcome(request: Callable[[], T]) -> T | str:
    """What `request` gives, or CLOSED if the peer hangs up instead."""
    try:
        return request()
    except (ConnectionError, ssl.SSLError):
        return CLOSED
