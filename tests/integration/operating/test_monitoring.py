"""/metrics, the alert rules, and the OpenAPI description."""

import re

import pytest
from openapi_spec_validator import validate
from prometheus_client.parser import text_string_to_metric_families

from harness import promtool
from harness.admin import group_path
from harness.dogear import CHECKOUT
from harness.waiting import until, until_equal

HOSTILE = '=x"} 1\n# <b>\\ grüße {{ $value }} '
RULES = CHECKOUT / "deploy/alerts.yml"


def scrape(api):
    text = api.ask("GET", "/metrics")
    return [sample for family in text_string_to_metric_families(text) for sample in family.samples]


def values(samples, name, **labels):
    return [one.value for one in samples if one.name == name and labels.items() <= one.labels.items()]


def test_metrics_have_kafka_exporters_names_and_promtool_accepts_them(api, behind, new_group):
    hostile, topic = new_group(id=HOSTILE + behind.id), behind.topic.name
    hostile.mirror({0: 1})
    hostile.proxied.join("ada")
    until_equal(lambda: values(scrape(api), "kafka_consumergroup_lag", consumergroup=hostile.id), [9])
    promtool.accepts("check", "metrics", text=api.ask("GET", "/metrics"))

    samples = scrape(api)
    of_group, of_topic = {"consumergroup": behind.id, "topic": topic}, {"topic": topic}
    for name, labels, expected in [
        ("kafka_consumergroup_lag", of_group | {"partition": "1"}, 3),
        ("kafka_consumergroup_current_offset", of_group | {"partition": "1"}, 7),
        ("kafka_consumergroup_lag_sum", of_group, 9),
        ("kafka_consumergroup_current_offset_sum", of_group, 21),
        ("kafka_consumergroup_members", {"consumergroup": hostile.id}, 1),
        ("kafka_topic_partitions", of_topic, 3),
        ("kafka_topic_partition_current_offset", of_topic | {"partition": "1"}, 10),
        ("kafka_topic_partition_oldest_offset", of_topic | {"partition": "1"}, 0),
        ("kafka_brokers", {}, 1),
        ("dogear_requests_total", {"api": "OffsetCommit", "way": "answered"}, 2),
        ("dogear_requests_total", {"api": "Produce", "way": "relayed"}, 3),
        ("dogear_request_duration_seconds_count", {"api": "OffsetCommit", "way": "answered"}, 2),
        ("dogear_local_groups", {}, 2),
        ("dogear_mirror_enabled", {}, 1),
        ("dogear_conflicts", {}, 0),
    ]:
        assert [one.value for one in samples if (one.name, one.labels) == (name, labels)] == [expected], name
    assert values(samples, "dogear_log_syncs_total")[0] >= 2


def test_promtool_accepts_the_rules_and_they_use_only_metrics_that_exist():
    promtool.accepts("check", "rules", RULES)
    source = (CHECKOUT / "proxy/admin/metrics/metrics.cpp").read_text()
    used = set(re.findall(r"\b((?:dogear|kafka)_\w+?)(?:_bucket)?\b", RULES.read_text()))
    assert "dogear_group_status" in used
    assert {name for name in used if f'"{name}"' not in source} == set()


@pytest.mark.parametrize("flags", [{"metrics_groups": "bounded-*", "metrics_series": 16}], ids=["16 series"])
def test_series_are_bounded_and_detail_goes_first(api, new_group):
    shown, hidden = [new_group("bounded") for _ in range(2)], new_group()
    for group in (hidden, *shown):
        group.proxied.commit({0: 0, 1: 0, 2: 0})
    until(lambda: len(values(scrape(api), "kafka_consumergroup_lag_sum")) == 2, "both groups' lag")
    samples = scrape(api)
    named = [one for one in samples if one.labels.keys() & {"consumergroup", "topic"}]
    assert {one.labels.get("consumergroup") for one in named} == {group.id for group in shown}
    assert len(named) == 16
    assert values(samples, "dogear_metrics_dropped_series")[0] >= 10


def test_the_description_is_valid_and_has_exactly_the_routes_that_exist(api):
    validate(api.description)
    source = "".join(path.read_text() for path in (CHECKOUT / "proxy/admin/routes").glob("*_routes.cpp"))
    routes = re.findall(r'\{"([A-Z]+)",\s+"(v1/[^"]+)",\s+(?![\w:]*(?:between_instances|owner_step))\S', source)
    described = {
        (method.upper(), path.removeprefix("/").replace("{group}", "*"))
        for path, methods in api.description["paths"].items()
        for method in methods
        if path.startswith("/v1/")
    }
    assert described == set(routes)


def test_the_other_routes_answer_as_described(api, behind, new_group, tmp_path):
    """`api` checks each answer, here and in every other test of this folder."""
    running, theirs = new_group(), new_group()
    running.proxied.join("ada")
    theirs.direct.join("bob")
    for method, path, status in [
        *(("GET", path, 200) for path in ("/", "/healthz", "/readyz", "/v1/status", "/v1/groups")),
        *(("GET", group_path(group.id), 200) for group in (behind, running, theirs)),
        ("GET", group_path("nobody"), 404),
        ("POST", f"/v1/backup?directory={tmp_path}/copy", 200),
        ("DELETE", "/v1/retention?pattern=x", 404),
        ("POST", group_path(behind.id, "release"), 200),
        ("POST", group_path(behind.id, "adopt"), 200),
        ("DELETE", group_path(behind.id), 200),
        ("DELETE", group_path(running.id), 409),
        ("POST", "/v1/adopt-all", 200),
    ]:
        assert api.call(method, path)[0] == status, path
