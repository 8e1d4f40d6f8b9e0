"""Helm installs the chart on a real API server, whose controllers roll real instances of dogear."""

from contextlib import closing
from time import monotonic
from types import SimpleNamespace

import pytest
from chart import CHART, EVERYTHING, LEAST, MONITORED, NAMESPACE, SECRET, helm, succeed
from control_plane import ControlPlane
from node import CORE, Node

from harness import partitions, system
from harness.lab import Lab
from harness.system import HOST
from harness.waiting import until
from harness.wire import Address
from harness.workload import Workload, span

pytestmark = pytest.mark.full
MONITORING = "monitoring.coreos.com"


def definition(kind):
    """In place of the Prometheus Operator's own. It takes any fields."""
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    names = {"kind": kind, "plural": kind.lower() + "s"}
    versions = [{"name": "v1", "served": True, "storage": True, "schema": schema}]
    spec = {"group": MONITORING, "scope": "Namespaced", "names": names, "versions": versions}
    return {"metadata": {"name": f"{names['plural']}.{MONITORING}"}, "spec": spec}


@pytest.fixture(scope="module")
def plane(tmp_path_factory):
    with closing(ControlPlane(tmp_path_factory.mktemp("kubernetes"))) as plane:
        plane.start()
        labels = {"pod-security.kubernetes.io/enforce": "restricted"}
        plane.ask("POST", "/api/v1/namespaces", {"metadata": {"name": NAMESPACE, "labels": labels}})
        plane.ask("POST", f"{CORE}/secrets", {"metadata": {"name": "dogear"}, "stringData": SECRET})
        for kind in ("ServiceMonitor", "PrometheusRule"):
            plane.ask("POST", "/apis/apiextensions.k8s.io/v1/customresourcedefinitions", definition(kind))
            until(lambda kind=kind: kind.encode() in plane.call("GET", f"/apis/{MONITORING}/v1")[1], kind)
        yield plane


def test_the_api_server_takes_every_option_and_refuses_a_wrong_field(plane):
    words, values = ("upgrade", "--install", "everything", CHART), EVERYTHING | {"replicas": 0}
    done = helm(*words, values=values, kubeconfig=plane.kubeconfig)
    assert done.returncode == 0 and "Warning" not in done.stderr, done.stderr
    done = helm(*words, values=values | {"resources": {"request": {}}}, kubeconfig=plane.kubeconfig)
    assert done.returncode == 1 and "resources.request" in done.stderr, done.stderr


class Release:
    def __init__(self, plane, node, kafka):
        self._plane, self._node = plane, node
        port, http_port = system.free_ports(max(kafka.nodes) + 2), system.free_ports(2)
        self.front = SimpleNamespace(
            bootstrap=f"{HOST}:{port}",
            address=lambda node=None: Address(HOST, port + (0 if node is None else 1 + node)),
        )
        ports = {"port": port, "http": {"port": http_port}, "peerPort": http_port + 1}
        own = {"upstream": [kafka.bootstrap], "brokerIds": kafka.nodes, "advertise": HOST, "bindAddress": "$(POD_IP)"}
        self._values = LEAST | MONITORED | ports | own
        self._topic = f"journal-{port}"

    def deploy(self, config=""):
        values = self._values | {"config": f'{config}\n[storage]\ntopic = "{self._topic}"'}
        succeed("upgrade", "--install", "dogear", CHART, values=values, kubeconfig=self._plane.kubeconfig)

    def get(self, group, kind):
        return self._plane.ask("GET", f"/apis/{group}/v1/namespaces/{NAMESPACE}/{kind}/dogear")

    def rolled_out(self):
        self._node.step()
        deployment = self.get("apps", "deployments")
        wanted = {"observedGeneration": deployment["metadata"]["generation"]}
        wanted |= dict.fromkeys(("replicas", "updatedReplicas", "availableReplicas"), 3)
        return wanted.items() <= deployment["status"].items() and len(self._node.pods) == 3


def check_scrapes(plane, node, release):
    """The ServiceMonitor leads to every pod, with a token that reads and changes nothing."""
    monitor = release.get(MONITORING, "servicemonitors")["spec"]
    selector = ",".join(map("=".join, monitor["selector"]["matchLabels"].items()))
    [service] = [one["spec"] for one in plane.ask("GET", f"{CORE}/services?labelSelector={selector}")["items"]]
    [endpoint] = monitor["endpoints"]
    [port] = [one["targetPort"] for one in service["ports"] if one["name"] == endpoint["port"]]
    token = SECRET[endpoint["authorization"]["credentials"]["key"]]
    assert len(node.endpoints(service)) == 3
    for pod in node.endpoints(service):
        assert pod.call("GET", port, endpoint["path"])[0] == 401
        assert "\ndogear_instances 3\n" in pod.call("GET", port, endpoint["path"], token)[1]
        assert pod.call("DELETE", port, "/v1/groups/none", token)[0] == 403
        assert pod.call("DELETE", port, "/v1/groups/none", SECRET["admin-token"])[0] == 404


def check_evictions(plane, node, release):
    def evict(name):
        body = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": name}}
        return plane.call("POST", f"{CORE}/pods/{name}/eviction", body)[0]

    until(lambda: release.get("policy", "poddisruptionbudgets")["status"]["disruptionsAllowed"] == 1, "the budget")
    assert [evict(name) for name in list(node.pods)[:2]] == [201, 429]


def test_a_rolling_upgrade_keeps_groups_served(plane, kafka, jvm, tmp_path, capsys):
    with closing(Node(plane, tmp_path)) as node:
        release = Release(plane, node, kafka)
        release.deploy()
        until(release.rolled_out, "the first pods", 120)
        node.expose(plane.ask("GET", f"{CORE}/services/dogear")["spec"])
        check_scrapes(plane, node, release)

        with closing(Lab(kafka, release.front)) as lab, closing(Lab(kafka, kafka)) as direct:
            topic = direct.topic(partitions=2)
            with closing(Workload(lab, jvm, topic, 2)) as work:
                # With a single broker, Java would forget its metadata when its connections break, and then rebalance.
                settings = {"metadata.recovery.strategy": "none"}
                members = work.consumer("java", "ada", settings=settings), work.consumer("confluent", "bob")
                work.settle(*members)
                rebalances, old, waits = [list(one.rebalances) for one in members], set(node.pods), []

                def served():
                    """One more record of each partition is read and committed, while the rollout goes on."""
                    began = monotonic()
                    partitions.append(direct, topic, 1, work.partitions)
                    expected = dict.fromkeys(work.partitions, len(waits) + 1)
                    until(lambda: node.step() or work.committed() == expected, "the commits", 20)
                    waits.append(monotonic() - began)
                    return release.rolled_out()

                release.deploy("threads = 1")
                until(served, "the upgrade", 240)
                assert old.isdisjoint(node.pods) and [pod.process.returncode for pod in node.ended] == [0] * 3
                assert [one.rebalances for one in members] == rebalances
                assert sorted(members[0].records + members[1].records) == span(0, len(waits), work.partitions)
        check_evictions(plane, node, release)
    with capsys.disabled():
        print(f"\nof {len(waits)} rounds, the longest from a record to its commit took {max(waits):.1f} s")
