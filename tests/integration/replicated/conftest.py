"""Here the lab's front is a deployment of several instances. Each module says which, as `deployment`."""

from contextlib import ExitStack, closing

import pytest

from harness.deployment import Deployment
from harness.lab import Lab


@pytest.fixture
def plan(kafka, configure):  # `configure` marks the test as one of dogear's, for --kafka-only.
    """Makes deployments, not yet started. A test fails if an instance dies, and then shows the logs."""
    made = []

    def make(size=2, **options):
        made.append(cleanup.enter_context(closing(Deployment(kafka, size, **options))))
        return made[-1]

    with ExitStack() as cleanup:
        yield make
        for deployment in made:
            print(deployment.log)
            deployment.check_alive()


@pytest.fixture
def deployment(plan):
    return plan().start()


@pytest.fixture
def lab(kafka, deployment):
    with closing(Lab(kafka, deployment)) as lab:
        yield lab


@pytest.fixture
def through(kafka):
    """Makes a lab whose front is one instance, or a deployment."""
    with ExitStack() as cleanup:
        yield lambda front: cleanup.enter_context(closing(Lab(kafka, front)))
