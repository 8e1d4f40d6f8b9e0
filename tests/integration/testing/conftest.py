"""Fixtures for the test bench: a dogear with faults, and clients that a test drives by hand."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import confluent_kafka
import pytest

from harness.bench import Bench, Bystander

PROMPT = {"reconnect.backoff.ms": 20, "reconnect.backoff.max.ms": 100, "retry.backoff.ms": 20}


@pytest.fixture
def usual_flags():
    return {"mirror": "off", "enable_faults": True, "exclude_groups": "upstream-*"}


@pytest.fixture
def bench(dogear):
    return Bench(dogear)


@pytest.fixture
def bystander(bench, workload):
    """Settled before the test, and checked after it, when the test's rules are still there."""
    bystander = Bystander(bench, workload(1))
    bystander.settle()
    yield bystander
    bystander.check()


@pytest.fixture
def consumer(dogear):
    """Makes confluent-kafka consumers that commit only when told to."""

    def make(group):
        settings = {"bootstrap.servers": dogear.bootstrap, "group.id": group, "client.id": "victim"}
        settings |= {"enable.auto.commit": False, "auto.offset.reset": "earliest", "fetch.wait.max.ms": 100}
        return cleanup.enter_context(closing(confluent_kafka.Consumer(settings | PROMPT)))

    with ExitStack() as cleanup:
        yield make


@pytest.fixture
def producer(dogear):
    common = {"bootstrap.servers": dogear.bootstrap, "client.id": "victim"} | PROMPT
    return lambda **settings: confluent_kafka.Producer(common | settings)


@pytest.fixture
def background(bench):
    """Runs a call that a rule will hold."""
    with ThreadPoolExecutor() as pool:
        yield pool.submit
        bench.do("faults", "clear")
