"""The ways of running dogear along which tests repeat."""

import pytest

ON, OFF = pytest.param({}, id="mirror on"), pytest.param({"mirror": "off"}, id="mirror off")

without_mirror = pytest.mark.parametrize("flags", [OFF])
with_and_without_mirror = pytest.mark.parametrize("flags", [ON, OFF])
also_on_kafka_3 = pytest.mark.cluster(
    "single",
    "kafka3.9",
    pytest.param("three", marks=pytest.mark.full),
    pytest.param("zookeeper", marks=pytest.mark.full),
)
fully_on_other_clusters = pytest.mark.cluster(
    "single", pytest.param("kafka3.9", marks=pytest.mark.full), pytest.param("three", marks=pytest.mark.full)
)
