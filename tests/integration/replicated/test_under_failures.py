"""Three brokers, three instances and HAProxy, with clients at work while instances and a broker fail."""

import itertools
import sys
from contextlib import closing
from time import monotonic

import pytest
from clients import Clients
from history import History
from integration.transactions.pipeline import PARTITIONS, Pipeline
from spread import group_on_each

from harness.dogear import CHECKOUT
from harness.kafka import CONTROLLER

COPIER = CHECKOUT / "tests/integration/transactions/librdkafka_copier.py"
SHORT = ["kill_broker", "kill", "freeze", "stop"]
LONG = [*["kill", "freeze", "stop"] * 3, "kill_broker", "kill", "freeze", "start_broker", "kill_two", "kill_all"]


class Run:
    """Each way to fail lasts until all clients have made progress without what failed."""

    def __init__(self, lab, deployment, pipeline, history, clients):
        self._kafka, self._deployment, self._pipeline = lab.kafka, deployment, pipeline
        self._history, self._clients = history, clients
        self._fed_at = 0.0
        self._groups = [side.id for side in group_on_each(lab, deployment, lab.topic())]
        self._targets = itertools.cycle([pipeline.group_id, *self._groups])
        for group, protocol in zip(self._groups, itertools.cycle(["classic", "consumer"])):
            clients.consume(group, protocol)
        for instance in deployment.instances:
            clients.watch(instance, self._groups)
        names = pipeline.group_id, f"{pipeline.group_id}-copier", pipeline.input.name, pipeline.output.name
        pipeline.start("copier", [sys.executable, COPIER, deployment.bootstrap, *names, 100])

    def progress(self):
        """Waits until a record that is sent from now on has been copied, and committed by every group."""
        fresh = len(self._history.sent)

        def done():
            self._feed()
            ahead = {one.key[0] for one in self._history.commits[-100:] if one.offset > fresh // PARTITIONS}
            return ahead == set(self._groups) and any(int(value) >= fresh for value in self._pipeline.received[-50:])

        self._pipeline.wait(done, "every client to make progress")

    def suffer(self, failure):
        """Gives the longest time for which a group could not be read."""
        victim = self._deployment.start().owner(next(self._targets))
        self.progress()
        began = monotonic()
        getattr(self, "_" + failure)(victim)
        self.progress()
        silence = self._history.longest_silence(began, monotonic())
        if failure == "freeze":
            victim.thaw()
        return silence

    def finish(self):
        """Waits until all that was sent is copied and committed, and every instance has shown the last commits."""
        self._deployment.start()
        self._pipeline.finish(len(self._history.sent))
        self._history.copied = self._pipeline.received
        end = len(self._history.sent) // PARTITIONS
        last = {((group, partition), end) for group in self._groups for partition in range(PARTITIONS)}
        self._pipeline.wait(lambda: last <= {one[:2] for one in self._history.commits}, "the last commits")
        done = monotonic()
        self._pipeline.wait(
            lambda: {key for key, _ in last} <= {one.key for one in self._history.reads[-100:] if one.began > done},
            "the last reads",
        )

    def _feed(self):
        self._clients.check()
        if monotonic() > self._fed_at + 0.2:
            values = [str(len(self._history.sent) + index) for index in range(PARTITIONS)]
            self._pipeline.send(values)
            self._history.sent += values
            self._fed_at = monotonic()

    def _kill(self, victim):
        victim.kill()

    def _freeze(self, victim):
        victim.freeze()

    def _stop(self, victim):
        assert victim.stop() == 0

    def _kill_two(self, victim):
        victim.kill()
        self._deployment.running[0].kill()

    def _kill_all(self, _):
        for instance in self._deployment.instances:
            instance.kill()
        self._deployment.start()

    def _kill_broker(self, _):
        """If it can, one that coordinates a group, so that the mirror's calls time out. Never the only controller."""
        with self._kafka.connect() as broker:
            keys = [*self._groups, self._pipeline.group_id]
            found = broker.call("FindCoordinator", 4, CoordinatorKeys=keys)["Coordinators"]
        self._kafka.kill(max({one["NodeId"] for one in found} - {CONTROLLER, -1}, default=3))

    def _start_broker(self, _):
        self._kafka.start()


@pytest.mark.cluster("failing")
@pytest.mark.parametrize(
    ("failures", "partitions"),
    [pytest.param(SHORT, 6, id="short"), pytest.param(LONG, 50, id="long", marks=pytest.mark.full)],
)
def test_no_commit_is_lost_no_read_is_stale_and_no_record_is_copied_twice(
    plan, kafka, through, capsys, failures, partitions
):
    kafka.start()
    deployment, history = plan(3, balanced=True, partitions=partitions).start(), History()
    lab = through(deployment)
    with (
        closing(Pipeline(lab)) as pipeline,
        closing(Clients(deployment, pipeline.input, PARTITIONS, history)) as clients,
    ):
        run = Run(lab, deployment, pipeline, history, clients)
        run.progress()
        times = [f"{failure} {run.suffer(failure):.1f} s" for failure in failures]
        run.finish()

    with capsys.disabled():
        print(f"\nthe longest that a group was not served: {', '.join(times)}")
        print(f"checked {len(history.commits)} commits, {len(history.reads)} reads and {len(history.sent)} records")
    assert history.problems() == []
    assert deployment.instances[0].admin.status()["conflicts"] == 0
