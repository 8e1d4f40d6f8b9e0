"""What the chart renders. Helm takes micromamba to install, so the default run has only the values' schema."""

import json
import subprocess
from contextlib import closing
from http.client import HTTPSConnection

import pytest
import yaml
from chart import CHART, EVERYTHING, LEAST, MONITORED, ONE_PORT, PER_BROKER, SECRET, helm, prepare, render, succeed
from jsonschema import Draft7Validator

from harness import promtool, system
from harness.certificates import Authority
from harness.dogear import CHECKOUT, binary, run
from harness.system import HOST
from harness.waiting import until
from harness.wire import Address, Connection


def container(values, address, folder, authority):
    objects, made = render(values), authority.issue("dogear", f"DNS:*.kafka.example.com,IP:{HOST}")
    certificate = {"tls.crt": made.chain.read_text(), "tls.key": made.key.read_text()}
    secrets = {"dogear": SECRET, "certificate": certificate, "login": {"password": "secret"}}
    pod, config = objects["Deployment", "dogear"]["spec"]["template"]["spec"], objects["ConfigMap", "dogear"]["data"]
    return prepare(pod, address, folder, {"dogear": config}, secrets)


def test_the_schema_has_every_value_and_asks_only_for_those_without_a_default():
    schema = json.loads((CHART / "values.schema.json").read_text())
    errors = Draft7Validator(schema).iter_errors(yaml.safe_load((CHART / "values.yaml").read_text()))
    assert {tuple(one.path) for one in errors} == {("image", "repository"), ("upstream",), ("secret",)}


def test_the_chart_has_this_release_and_no_copies():
    assert yaml.safe_load((CHART / "Chart.yaml").read_text())["appVersion"] == run("--version").stdout.split()[1]
    for name in ("alerts.yml", "grafana.json"):
        assert (CHART / "files" / name).resolve() == CHECKOUT / "deploy" / name


@pytest.mark.full
@pytest.mark.parametrize(
    ("values", "address"),
    [(PER_BROKER, "127.0.0.11"), (PER_BROKER | {"bindAddress": "[::]"}, "::1"), (EVERYTHING, "127.0.0.11")],
    ids=["least", "ipv6", "everything"],
)
def test_helm_and_dogear_accept_it(tmp_path, values, address):
    succeed("lint", "--strict", CHART, values=values)
    [verb, *flags], variables = container(values, address, tmp_path, Authority(tmp_path, "authority"))
    command = [binary(), "config", "check", "--offline", *flags]
    done = subprocess.run(command, cwd=tmp_path, env=variables, capture_output=True, text=True)
    assert (verb, done.returncode) == ("serve", 0), done.stdout + done.stderr


@pytest.mark.full
def test_with_every_option_it_serves_one_port_and_takes_probes_without_a_proxy_header(kafka, tmp_path):
    port, authority = system.free_ports(3), Authority(tmp_path, "authority")
    values = EVERYTHING | {"upstream": [kafka.bootstrap], "bindAddress": HOST, "port": port, "peerPort": port + 1}
    values["http"] = values["http"] | {"port": port + 2}
    values["config"] += f'[storage]\ntopic = "journal-{port}"'
    arguments, variables = container(values, HOST, tmp_path, authority)

    def ready():
        assert process.poll() is None
        with closing(HTTPSConnection(HOST, port + 2, context=authority.context(), timeout=10)) as probe:
            probe.request("GET", "/readyz")
            return probe.getresponse().status == 200

    process = system.spawn(binary(), *arguments, cwd=tmp_path, env=variables)
    try:
        until(ready, "dogear's /readyz")
        with Connection(Address(HOST, port)) as client:
            client.socket.sendall(b"PROXY UNKNOWN\r\n")
            client.socket = authority.context().wrap_socket(client.socket, server_hostname="b1.kafka.example.com")
            [broker] = client.call("Metadata", 12, Topics=[])["Brokers"]
        assert (broker["Host"], broker["Port"]) == ("b1.kafka.example.com", port)
    finally:
        system.kill(process)


@pytest.mark.full
def test_the_service_has_a_port_for_each_broker_or_one_for_all():
    before, after, one_port = map(render, (PER_BROKER | {"brokerIds": [0]}, PER_BROKER, ONE_PORT))
    for objects, expected in ((after, {9092, 9093, 9094, 10093}), (one_port, {9092})):
        assert {one["port"] for one in objects["Service", "dogear"]["spec"]["ports"]} == expected
        assert {one["port"] for one in objects["NetworkPolicy", "dogear"]["spec"]["ingress"][0]["ports"]} == expected
    assert before["Deployment", "dogear"] == after["Deployment", "dogear"]


@pytest.mark.full
def test_a_packaged_chart_has_the_rules_and_the_dashboard(tmp_path):
    succeed("package", CHART, "--destination", tmp_path)
    objects = render(PER_BROKER | MONITORED, *tmp_path.glob("*.tgz"))
    rules = objects["PrometheusRule", "dogear"]["spec"]
    assert rules["groups"][:-1] == yaml.safe_load((CHECKOUT / "deploy/alerts.yml").read_text())["groups"]
    dashboard = objects["ConfigMap", "dogear-dashboard"]["data"]["dogear.json"]
    assert dashboard == (CHECKOUT / "deploy/grafana.json").read_text()

    # The rules know the job that the ServiceMonitor names. Its one pod fails, and then goes.
    job = objects["ServiceMonitor", "dogear"]["spec"]["endpoints"][0]["relabelings"][0]["replacement"]
    firing = 'count by (alertname) (ALERTS{alertstate="firing"})'
    checks = [
        {"expr": firing, "eval_time": time, "exp_samples": [{"labels": f'{{alertname="{name}"}}', "value": 1}]}
        for time, name in (("9m", "DogearDown"), ("20m", "DogearAbsent"))
    ]
    case = {"input_series": [{"series": f'up{{job="{job}"}}', "values": "0x10 stale"}], "promql_expr_test": checks}
    (tmp_path / "rules.yml").write_text(json.dumps(rules))
    (tmp_path / "cases.yml").write_text(json.dumps({"rule_files": ["rules.yml"], "tests": [case | {"interval": "1m"}]}))
    promtool.accepts("test", "rules", tmp_path / "cases.yml")


@pytest.mark.full
@pytest.mark.parametrize(
    ("values", "complaint"),
    [
        (LEAST, "set either brokerIds"),
        (ONE_PORT | PER_BROKER, "set either brokerIds"),
        (ONE_PORT | {"tlsSecret": ""}, "needs tlsSecret"),
        (PER_BROKER | {"replica": 2}, "'replica' not allowed"),
        (PER_BROKER | {"brokerIds": [1_000_000]}, "broker-1000000 would need port 1009093"),
        (PER_BROKER | {"port": 9079}, "broker-0 and http.port both need port 9080"),
        (PER_BROKER | {"service": {"type": "LoadBalancer"}}, "needs advertise"),
    ],
)
def test_values_that_cannot_work_are_refused(values, complaint):
    done = helm("template", "dogear", CHART, values=values)
    assert done.returncode == 1 and complaint in done.stderr, done.stderr
