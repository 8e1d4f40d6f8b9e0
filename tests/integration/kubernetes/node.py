"""Stands in for a kubelet and for kube-proxy: pods are processes, each on a loopback address of its own."""

import base64
import http.client
import itertools
import selectors
import socket
import socketserver
import threading
from contextlib import ExitStack, closing, suppress
from datetime import UTC, datetime
from time import monotonic

from chart import NAMESPACE, prepare

from harness import system
from harness.dogear import binary
from harness.system import HOST
from harness.wire import Address

CORE = f"/api/v1/namespaces/{NAMESPACE}"


class Pod:
    def __init__(self, described, address, folder, config_maps, secrets):
        self.address, self.labels, self.log = address, described["metadata"]["labels"], folder / "log"
        [self.container] = described["spec"]["containers"]
        self.ready, self.deleted_at, self.signalled = False, None, False
        arguments, variables = prepare(described["spec"], address, folder, config_maps, secrets)
        with open(self.log, "w") as log:
            self.process = system.spawn(binary(), *arguments, cwd=folder, env=variables, stderr=log)

    def port(self, name):
        return next((one["containerPort"] for one in self.container["ports"] if one["name"] == name), name)

    def call(self, method, port, path, token=None):
        with closing(http.client.HTTPConnection(self.address, self.port(port), timeout=30)) as connection:
            connection.request(method, path, headers={"Authorization": f"Bearer {token}"} if token else {})
            response = connection.getresponse()
            return response.status, response.read().decode()

    def passes(self, probe):
        target = self.container[probe]["httpGet"]
        with suppress(ConnectionError):
            return self.call("GET", target["port"], target["path"])[0] == 200
        return False


class Node:
    """Does nothing between calls of `step`, apart from forwarding connections."""

    def __init__(self, plane, folder):
        self._plane, self._folder, self._cleanup = plane, folder, ExitStack()
        self.pods, self.ended = {}, []

    def step(self):
        for described in self._plane.ask("GET", f"{CORE}/pods")["items"]:
            name = described["metadata"]["name"]
            pod = self.pods.get(name) or self._start(name, described)
            if "deletionTimestamp" in described["metadata"]:
                self._stop(name, pod)
                continue
            assert pod.process.poll() is None, pod.log.read_text()
            if pod.ready != pod.passes("readinessProbe"):
                assert pod.passes("startupProbe") and pod.passes("livenessProbe")
                pod.ready = not pod.ready
                now = datetime.now(UTC).strftime("%FT%TZ")
                conditions = [{"type": "Ready", "status": str(pod.ready), "lastTransitionTime": now}]
                self._plane.ask(
                    "PATCH", f"{CORE}/pods/{name}/status", {"status": {"phase": "Running", "conditions": conditions}}
                )

    def endpoints(self, service):
        chosen = [pod for pod in list(self.pods.values()) if service["selector"].items() <= pod.labels.items()]
        return [pod for pod in chosen if pod.ready and not pod.deleted_at]

    def expose(self, service):
        """Forwards a Service's ports from HOST, to each of its endpoints in turn."""
        turns, endpoints = itertools.count(), self.endpoints

        class Forwarder(socketserver.BaseRequestHandler):
            def handle(self):
                if pods := endpoints(service):
                    pod = pods[next(turns) % len(pods)]
                    with (
                        suppress(OSError),
                        socket.create_connection((pod.address, pod.port(self.server.target))) as other,
                    ):
                        _relay({self.request: other, other: self.request})

        for port in service["ports"]:
            server = self._cleanup.enter_context(
                socketserver.ThreadingTCPServer(Address(HOST, port["port"]), Forwarder)
            )
            server.daemon_threads, server.target = True, port["targetPort"]
            threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
            self._cleanup.callback(server.shutdown)

    def close(self):
        self._cleanup.close()

    def _start(self, name, described):
        self._plane.ask("POST", f"{CORE}/pods/{name}/binding", {"metadata": {"name": name}, "target": {"name": "node"}})
        config_maps, secrets = (
            {one["metadata"]["name"]: one["data"] for one in self._plane.ask("GET", f"{CORE}/{kind}")["items"]}
            for kind in ("configmaps", "secrets?fieldSelector=type=Opaque")
        )
        secrets = {
            name: {key: base64.b64decode(text).decode() for key, text in one.items()} for name, one in secrets.items()
        }
        address = f"127.0.0.{11 + len(self.pods) + len(self.ended)}"
        pod = self.pods[name] = Pod(described, address, self._folder / name, config_maps, secrets)
        self._cleanup.callback(lambda: print(f"--- {name}\n{pod.log.read_text()[-2000:]}"))
        self._cleanup.callback(system.kill, pod.process)
        return pod

    def _stop(self, name, pod):
        pod.deleted_at = pod.deleted_at or monotonic()
        if (
            not pod.signalled
            and monotonic() > pod.deleted_at + pod.container["lifecycle"]["preStop"]["sleep"]["seconds"]
        ):
            pod.process.terminate()
            pod.signalled = True
        if pod.process.poll() is not None:
            self._plane.ask("DELETE", f"{CORE}/pods/{name}?gracePeriodSeconds=0")
            self.ended.append(self.pods.pop(name))


def _relay(others):
    with selectors.DefaultSelector() as selector:
        for one in others:
            one.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            selector.register(one, selectors.EVENT_READ)
        while True:
            for key, _ in selector.select():
                if not (data := key.fileobj.recv(1 << 16)):
                    return
                others[key.fileobj].sendall(data)
