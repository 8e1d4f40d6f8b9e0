"""A real etcd, API server and controller manager, on loopback. There is no scheduler and no kubelet."""

import http.client
import json
import secrets
from contextlib import ExitStack, closing

from harness import conda, system
from harness.certificates import Authority
from harness.system import HOST
from harness.waiting import until


class ControlPlane:
    def __init__(self, folder):
        self._folder, self._cleanup, self._processes = folder, ExitStack(), {}
        self._authority, self._token = Authority(folder, "kubernetes"), secrets.token_hex(16)
        self._port = system.free_ports(3)
        self.kubeconfig = folder / "kubeconfig"
        cluster = {"server": f"https://{HOST}:{self._port}", "certificate-authority": str(self._authority.file)}
        config = {
            "clusters": [{"name": "lab", "cluster": cluster}],
            "users": [{"name": "lab", "user": {"token": self._token}}],
            "contexts": [{"name": "lab", "context": {"cluster": "lab", "user": "lab"}}],
            "current-context": "lab",
        }
        self.kubeconfig.write_text(json.dumps(config))

    def start(self):
        store, peers = (f"http://{HOST}:{self._port + index}" for index in (1, 2))
        certificate = self._authority.issue("apiserver")
        (self._folder / "tokens").write_text(f"{self._token},lab,lab,system:masters\n")
        self._run(
            "etcd",
            data_dir="etcd",
            listen_client_urls=store,
            advertise_client_urls=store,
            listen_peer_urls=peers,
            initial_advertise_peer_urls=peers,
            initial_cluster=f"default={peers}",
        )
        self._run(
            "kube-apiserver",
            etcd_servers=store,
            bind_address=HOST,
            advertise_address=HOST,
            secure_port=self._port,
            endpoint_reconciler_type="none",
            tls_cert_file=certificate.chain,
            tls_private_key_file=certificate.key,
            token_auth_file="tokens",
            authorization_mode="RBAC",
            service_account_issuer="lab",
            service_account_key_file=certificate.chain,
            service_account_signing_key_file=certificate.key,
            service_cluster_ip_range="192.0.2.0/24",
        )
        until(lambda: self.call("GET", "/readyz")[0] == 200, "the API server", 180)
        self._run(
            "kube-controller-manager",
            kubeconfig=self.kubeconfig,
            secure_port=0,
            leader_elect="false",
            controllers="deployment,replicaset,disruption,serviceaccount",
        )

    def call(self, method, path, body=None):
        for name, process in self._processes.items():
            assert process.poll() is None, (self._folder / f"{name}.log").read_text()[-2000:]
        media = "application/merge-patch+json" if method == "PATCH" else "application/json"
        headers = {"Authorization": f"Bearer {self._token}", "Content-Type": media}
        context = self._authority.context()
        with closing(http.client.HTTPSConnection(HOST, self._port, context=context, timeout=60)) as connection:
            connection.request(method, path, body and json.dumps(body), headers)
            response = connection.getresponse()
            return response.status, response.read()

    def ask(self, method, path, body=None):
        status, answer = self.call(method, path, body)
        assert status < 300, answer
        return json.loads(answer)

    def close(self):
        self._cleanup.close()

    def _run(self, name, **flags):
        words = [f"--{flag.replace('_', '-')}={value}" for flag, value in flags.items()]
        with open(self._folder / f"{name}.log", "w") as log:
            self._processes[name] = system.spawn(conda.program(name), *words, cwd=self._folder, stdout=log, stderr=log)
        self._cleanup.callback(system.kill, self._processes[name])
