"""Options, the order of tests, and the fixtures that they share."""

from contextlib import closing

import pytest

from harness import system
from harness.clusters import KINDS, Clusters
from harness.dogear import Dogear
from harness.lab import Lab


def pytest_addoption(parser):
    parser.addoption("--full", action="store_true", help="add the slow matrices and repeats")
    parser.addoption("--kafka-only", action="store_true", help="run scenarios and clients against Kafka alone")
    parser.addoption("--show", action="store_true", help="print what Kafka answered in each scenario")


def pytest_configure():
    system.allow_all_descriptors()


def pytest_generate_tests(metafunc):
    if marker := metafunc.definition.get_closest_marker("cluster"):
        metafunc.parametrize("kind", marker.args)


@pytest.hookimpl(tryfirst=True)  # Before xdist reads the groups.
def pytest_collection_modifyitems(config, items):
    def wanted(item):
        if config.option.kafka_only and ("configure" in item.fixturenames or item.path.parent.name != "coordinator"):
            return False
        return config.option.full or not item.get_closest_marker("full")

    def kind_of(item):
        parameters = item.callspec.params if hasattr(item, "callspec") else {}
        return parameters.get("kind", "single")

    # Tests that run side by side start each kind of cluster once, and the commonest once for each folder.
    for item in items:
        folder = item.path.parent.name if kind_of(item) == "single" else ""
        item.add_marker(pytest.mark.xdist_group(kind_of(item) + folder))

    config.hook.pytest_deselected(items=[item for item in items if not wanted(item)])
    items[:] = sorted(filter(wanted, items), key=lambda item: list(KINDS).index(kind_of(item)))


@pytest.fixture(scope="session")
def clusters():
    with closing(Clusters()) as clusters:
        yield clusters


@pytest.fixture
def kind():
    """The kind of cluster, unless the `cluster` marker names others."""
    return "single"


@pytest.fixture
def kafka(clusters, kind):
    """A cluster that other tests use too."""
    return clusters.get(kind)


@pytest.fixture
def configure():
    """Makes instances of dogear, not yet started. A test fails if one of them dies, and then shows their logs."""
    made = []

    def make(upstream, **options):
        made.append(Dogear(upstream, **options))
        return made[-1]

    yield make
    try:
        for instance in made:
            print(instance.log[-4000:])
            instance.check_alive()
    finally:
        for instance in made:
            instance.close()


@pytest.fixture
def usual_flags(kafka):
    """A folder may have others. Without the mirror, any offset that the cluster holds has leaked."""
    return {"config": kafka.dogear_config, "mirror": "off"}


@pytest.fixture
def flags():
    """What a test adds to the usual flags, by parametrizing this."""
    return {}


@pytest.fixture
def upstream(kafka):
    return kafka.bootstrap


@pytest.fixture
def unstarted(upstream, configure, usual_flags, flags):
    return configure(upstream, **usual_flags | flags)


@pytest.fixture
def dogear(unstarted):
    """The test's own running dogear."""
    return unstarted.start()


@pytest.fixture
def lab(request, kafka, flags):
    """A lab whose front is `dogear`."""
    front = kafka if request.config.option.kafka_only else request.getfixturevalue("dogear")
    with closing(Lab(kafka, front)) as lab:
        yield lab


@pytest.fixture
def direct(kafka):
    """A lab that bypasses dogear."""
    with closing(Lab(kafka, kafka)) as lab:
        yield lab
