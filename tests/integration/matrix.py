"""The dimensions along which tests with real consumers repeat."""

import pytest

one_and_three_brokers = pytest.mark.cluster(
    "single",
    "three",
    pytest.param("kafka3.9", marks=pytest.mark.full),
    pytest.param("three3.9", marks=pytest.mark.full),
)
every_cluster = pytest.mark.cluster(
    "single",
    "three",
    "kafka3.9",
    pytest.param("three3.9", marks=pytest.mark.full),
    pytest.param("zookeeper", marks=pytest.mark.full),
)
each_client = pytest.mark.parametrize("client", ["kcat", "java"])
each_rebalancing = pytest.mark.parametrize("rebalancing", ["eager", "cooperative"])
