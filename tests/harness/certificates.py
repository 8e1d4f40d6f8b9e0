"""A certificate authority that lasts for one run, through openssl's command line."""

import ssl
import subprocess
from pathlib import Path
from typing import NamedTuple

from .system import HOST
from .wire import Connection


class Certificate(NamedTuple):
    chain: Path
    key: Path


class Authority:
    def __init__(self, folder: Path, name: str) -> None:
        self._folder = folder / name
        self._folder.mkdir()
        self._own = self._make(name)
        self.file = self._own.chain

    def issue(self, name: str, host: str = f"IP:{HOST}") -> Certificate:
        """For a server or a client, with the subject "CN=name,O=lab"."""
        extensions = ["-addext", f"subjectAltName={host}", "-addext", "basicConstraints=CA:FALSE"]
        return self._make(name, "-CA", self._own.chain, "-CAkey", self._own.key, *extensions)

    def context(self, presenting: Certificate | None = None) -> ssl.SSLContext:
        """That of a client which trusts this authority alone."""
        context = ssl.create_default_context(cafile=self.file)
        context.verify_flags &= ~ssl.VERIFY_X509_STRICT
        if presenting:
            context.load_cert_chain(*presenting)
        return context

    def _make(self, name: str, *options: str | Path) -> Certificate:
        made = Certificate(self._folder / f"{name}.pem", self._folder / f"{name}.key")
        key: list[str | Path] = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-noenc", "-keyout", made.key]
        command = ["openssl", "req", "-x509", "-days", "2", "-subj", f"/O=lab/CN={name}", "-out", str(made.chain)]
        subprocess.run([*command, *key, *options], check=True, capture_output=True)
        return made


def encrypt(connection: Connection, context: ssl.SSLContext) -> Connection:
    """Does the client's side of a TLS handshake."""
    connection.socket = context.wrap_socket(connection.socket, server_hostname=HOST)
    return connection
