"""The main job, by $DOGEAR in a root without libraries. test_static.py runs this in a network namespace of its own.

The broker and the OIDC provider have names that only a resolver in that namespace knows.
"""

import shutil
import socket
import subprocess
from contextlib import ExitStack, closing
from pathlib import Path

from harness import system
from harness.dogear import Dogear, binary
from harness.lab import Lab
from harness.secured import SecuredKafka, credentials, table
from harness.sides import Side
from harness.system import HOST
from harness.token_server import TokenServer
from harness.waiting import until

BROKER, PROVIDER = "broker.dogear.test", "login.dogear.test"
RESOLVER = "127.0.0.2"  # Not the default, so that resolv.conf must be read.
PAGES = [f"page {number}" for number in range(6)]


class NamedKafka(SecuredKafka):
    """Its TLS listener is advertised and certified as BROKER."""

    def _properties(self, node):
        properties = super()._properties(node)
        return properties | {
            "advertised.listeners": properties["advertised.listeners"].replace(f",TLS://{HOST}", f",TLS://{BROKER}"),
            "listener.name.tls.ssl.keystore.location": self._keystore("named", f"DNS:{BROKER}"),
        }


def start_resolver(cleanup):
    command = ["dnsmasq", "--no-daemon", "--conf-file=/dev/null", "--no-resolv", "--no-hosts", "--bind-interfaces"]
    names = [f"--host-record={name},{HOST}" for name in (BROKER, PROVIDER)]
    cleanup.callback(system.kill, system.spawn(*command, f"--listen-address={RESOLVER}", "--local=/test/", *names))
    until(lambda: socket.create_connection((RESOLVER, 53)), "the resolver").close()


def confined(kafka, client, files):
    """A dogear whose root is its own folder, with the binary, a certificate and those files."""
    upstream = f"{BROKER}:{kafka.listeners['tls'].port}"
    dogear = Dogear(upstream, config=table("client", client), tls_certificate="/own.pem", tls_key="/own.key")
    root, own = dogear.home, kafka.authority.issue("dogear")
    shutil.copy(binary(), root / "dogear")
    settings = {"own.pem": own.chain.read_text(), "own.key": own.key.read_text()}
    for name, text in (settings | {"etc/resolv.conf": f"nameserver {RESOLVER}\n"} | files).items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    same_path = root / root.relative_to("/")  # The harness names files as they are outside.
    same_path.parent.mkdir(parents=True, exist_ok=True)
    same_path.symlink_to("/")
    dogear.wrapper = ["sh", "-c", 'shift; exec unshare --root "$0" /dogear "$@"', str(root)]
    return dogear


def main_job(kafka, dogear):
    """kcat produces and consumes over TLS. The mirror shows that dogear's own client has logged in."""
    settings = credentials("admin", "SASL_SSL", "PLAIN") | {"ssl.ca.location": kafka.authority.file}
    settings |= {"auto.offset.reset": "earliest"}

    def kcat(*arguments, lines=""):
        command = ["kcat", "-q", "-b", dogear.bootstrap, *(f"-X{key}={value}" for key, value in settings.items())]
        done = subprocess.run([*command, *arguments], input=lines, capture_output=True, text=True, timeout=60)
        assert done.returncode == 0, done.stderr
        return done.stdout.splitlines()

    with closing(dogear), closing(Lab(kafka, kafka)) as direct:
        try:
            dogear.start()
            assert Path(f"/proc/{dogear.pid}/root").readlink() == dogear.home
            topic, group = direct.topic(partitions=1), direct.name("group")
            kcat("-P", "-t", topic.name, lines="\n".join(PAGES))
            assert kcat("-G", group, "-c3", topic.name) == PAGES[:3]
            dogear.crash_and_restart()
            assert kcat("-G", group, "-c3", topic.name) == PAGES[3:]
            Side(direct, group, topic).wait_for({0: len(PAGES)})
            assert dogear.stop() == 0
        finally:
            print(dogear.log)


def main():
    assert [name for _, name in socket.if_nameindex() if name.startswith(("eth", "en"))] == [], "not in a namespace"
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    with ExitStack() as cleanup:
        start_resolver(cleanup)
        kafka = cleanup.enter_context(NamedKafka())
        authority = kafka.authority.file.read_text()

        scram = credentials("admin", "SASL_SSL") | {"ssl.ca.location": "/ca.pem"}
        main_job(kafka, confined(kafka, scram, {"ca.pem": authority}))

        # As on a Red Hat host: the authorities are elsewhere, and name services are modules that cannot be loaded.
        host = {"etc/pki/tls/certs/ca-bundle.crt": authority, "etc/nsswitch.conf": "hosts: resolve myhostname\n"}
        provider = cleanup.enter_context(TokenServer(600, kafka.authority.issue("login", f"DNS:{PROVIDER}"), PROVIDER))
        main_job(kafka, confined(kafka, provider.credentials("admin") | {"security.protocol": "SASL_SSL"}, host))
        assert provider.issued


if __name__ == "__main__":
    main()
