"""The Grafana dashboard asks for what dogear has, in queries that Prometheus understands."""

import json
import re

from prometheus_client.parser import text_string_to_metric_families

from harness import promtool
from harness.api import Api
from harness.certificates import Authority
from harness.dogear import CHECKOUT
from harness.waiting import until_equal

DASHBOARD = json.loads((CHECKOUT / "deploy/grafana.json").read_text())
VARIABLES = [one["query"] for one in DASHBOARD["templating"]["list"] if one["type"] == "query"]
TARGETS = [target for panel in DASHBOARD["panels"] for target in panel.get("targets", [])] + [
    {"expr": re.sub(r"label_values\((.*), (\w+)\)", r"count by (\2) (\1)", one)} for one in VARIABLES
]


def test_promtool_parses_every_query(tmp_path):
    rules = [{"record": "query", "expr": one["expr"].replace("$__rate_interval", "2m")} for one in TARGETS]
    groups = [{"name": str(index), "rules": [rule]} for index, rule in enumerate(rules)]
    (file := tmp_path / "rules.yml").write_text(json.dumps({"groups": groups}))
    promtool.accepts("check", "rules", "--lint=none", file)


def test_every_metric_and_label_exists(api, admin, behind, new_group, kafka, configure, tmp_path):
    certificate = Authority(tmp_path, "authority").issue("dogear")
    replicated = {
        "storage": "replicated",
        "storage_topic": f"journal-{behind.id}",
        "config": "[storage]\npartitions = 1",
    }
    other = configure(kafka.bootstrap, tls_certificate=certificate.chain, tls_key=certificate.key, **replicated)
    apis = api, Api(other.start())
    new_group().proxied.commit({0: 1000})  # Past the end, for a warning.
    (running := new_group()).proxied.join("ada")
    admin.do("policy", "set", running.id, "--calm", "1m")
    admin.do("groups", "pause", running.id)

    def missing():
        families = [family for one in apis for family in text_string_to_metric_families(one.ask("GET", "/metrics"))]
        there = {
            (one.name, label)
            for family in families
            for one in family.samples
            for label in ("job", "instance", *one.labels)
        }
        wanted = set()
        for target in TARGETS:
            [name] = re.findall(r"\b(?:dogear|kafka)_\w+", target["expr"])
            grouped = " ".join(
                re.findall(r"by \((.*?)\)", target["expr"]) + re.findall(r"{{(\w+)}}", target.get("legendFormat", ""))
            )
            wanted |= {
                (name, label) for label in re.findall(r"\w+", grouped) + re.findall(r'(\w+)=~?"', target["expr"])
            }
        return wanted - there

    until_equal(missing, set())
