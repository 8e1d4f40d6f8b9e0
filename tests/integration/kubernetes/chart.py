"""Helm, and a container of the chart's as a process on this machine."""

import json
import os
import re
import subprocess
import tempfile
from pathlib import Path

import yaml

from harness import conda
from harness.dogear import CHECKOUT

CHART = CHECKOUT / "deploy/helm/dogear"
NAMESPACE = "kafka"
SECRET = {
    "peer-secret": "what-the-peers-share",
    "admin-token": "the-operators-token",
    "metrics-token": "the-scrapers-token",
}
LEAST = {"image": {"repository": "example.com/dogear"}, "upstream": ["127.0.0.1:1"], "secret": "dogear"}
PER_BROKER = LEAST | {"brokerIds": [0, 1, 1000]}
ONE_PORT = LEAST | {"advertiseBrokers": "b{id}.kafka.example.com", "tlsSecret": "certificate"}
MONITORED = {name: {"enabled": True} for name in ("serviceMonitor", "prometheusRule", "dashboard")}
PEERS = [{"ipBlock": {"cidr": "192.0.2.0/24"}}]
POOLED = {"matchExpressions": [{"key": "pool", "operator": "Exists"}]}
EVERYTHING = ONE_PORT | {
    "image": {"repository": "example.com/dogear", "tag": "1.0", "pullSecrets": ["registry"]},
    "advertise": "kafka.example.com",
    "proxyProtocol": True,
    "extraSecrets": ["login"],
    "config": 'threads = 2\n[client]\nsasl.password_file = "secrets/login/password"\n',
    "http": {"tlsSecret": "certificate"},
    "service": {
        "type": "LoadBalancer",
        "annotations": {"example.com/scheme": "internal"},
        "loadBalancerClass": "example.com/tcp",
        "loadBalancerSourceRanges": ["192.0.2.0/24"],
    },
    "networkPolicy": {"clientsFrom": PEERS, "httpFrom": PEERS},
    "serviceMonitor": {"enabled": True, "labels": {"release": "metrics"}, "tlsConfig": {"serverName": "dogear"}},
    "prometheusRule": {"enabled": True, "labels": {"release": "metrics"}},
    "dashboard": {"enabled": True},
    "podAnnotations": {"note": "true"},
    "podLabels": {"team": "data"},
    "priorityClassName": "high",
    "nodeSelector": {"pool": "kafka"},
    "tolerations": [{"key": "pool", "operator": "Exists"}],
    "affinity": {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [POOLED]}}},
}


def helm(*words, values=None, kubeconfig=os.devnull):
    """It sees none of the user's settings, and so no cluster but the one that is given."""
    with tempfile.TemporaryDirectory() as home:
        command = [conda.program("helm"), *words, "--namespace", NAMESPACE, *(["--values", "-"] if values else [])]
        environment = {"HOME": home, "KUBECONFIG": str(kubeconfig)}
        return subprocess.run(command, input=json.dumps(values), env=environment, capture_output=True, text=True)


def succeed(*words, **options):
    done = helm(*words, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def render(values, chart=CHART):
    """The objects of a release named dogear, by kind and name."""
    objects = yaml.safe_load_all(succeed("template", "dogear", chart, values=values))
    return {(one["kind"], one["metadata"]["name"]): one for one in objects}


def prepare(pod, address, folder, config_maps, secrets):
    """Puts a pod's volumes below `folder`, which stands for its working directory. Gives arguments and variables."""
    [container] = pod["containers"]
    volumes = {one["name"]: one for one in pod["volumes"]}
    for mount in container["volumeMounts"]:
        volume = volumes[mount["name"]]
        files = (
            secrets[volume["secret"]["secretName"]] if "secret" in volume else config_maps[volume["configMap"]["name"]]
        )
        (place := folder / Path(mount["mountPath"]).relative_to(container["workingDir"])).mkdir(parents=True)
        for name, text in files.items():
            (place / name).write_text(text)

    def value(source):
        if key := source.get("secretKeyRef"):
            held = secrets[key["name"]]
            return held.get(key["key"], "") if key.get("optional") else held[key["key"]]
        assert source["fieldRef"]["fieldPath"] == "status.podIP"
        return address

    variables = {one["name"]: value(one["valueFrom"]) for one in container["env"]}
    return [re.sub(r"\$\((\w+)\)", lambda found: variables[found[1]], word) for word in container["args"]], variables
