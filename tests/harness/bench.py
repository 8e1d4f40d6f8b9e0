"""What a user's test does to a running dogear: rules, waits and the record, through the command line."""

import http.client
import itertools
import json
from contextlib import closing

from .admin import Admin, Json
from .consumer import Consumer
from .workload import Workload, span


def flags(**options: object) -> list[str]:
    """`drop_reply=True, times=1` gives `--drop-reply --times 1`."""
    pairs = (
        ["--" + name.replace("_", "-"), *([] if value is True else [str(value)])] for name, value in options.items()
    )
    return [word for pair in pairs for word in pair]


class Bench(Admin):
    def add(self, **rule: object) -> str:
        """Gives the rule's id."""
        return self.do("faults", "add", *flags(**rule)).strip()

    def rule(self, id: str) -> Json:
        return dict(next(one for one in self.get("/v1/faults")["rules"] if one["id"] == id))

    def wait(self, *group: str, **condition: object) -> str:
        return self.do("wait", *group, *flags(**{"timeout": "25s"} | condition))

    def timed_out(self, *group: str, **condition: object) -> str:
        """The complaint of a wait whose condition does not hold."""
        return self.refused("wait", *group, *flags(timeout="20ms", **condition))

    def record(self, group: str, *kinds: str) -> list[Json]:
        entries = json.loads(self.do("groups", "record", group, "--json"))["entries"]
        return [one for one in entries if not kinds or one["kind"] in kinds]

    def story(self, group: str) -> list[tuple[object, ...]]:
        """The kind, outcome and offsets of each entry but the events."""
        entries = self.record(group, "commit", "fault", "transaction")
        return [(one["kind"], one["outcome"], *(row["offset"] for row in one["offsets"])) for one in entries]

    def post(self, path: str, **body: object) -> tuple[int, Json]:
        with closing(http.client.HTTPConnection(*self._dogear.http, timeout=60)) as connection:
            connection.request("POST", path, json.dumps(body))
            response = connection.getresponse()
            return response.status, json.load(response)


class Bystander:
    """A real consumer with a group and a topic of its own, which no fault is meant for."""

    def __init__(self, bench: Bench, workload: Workload) -> None:
        self._bench, self._workload, self._written = bench, workload, 0
        self._consumer: Consumer = workload.consumer("confluent", "bystander")

    def settle(self) -> None:
        self._advance()
        self._events = self._bench.record(self._workload.group, "event")

    def check(self) -> None:
        """It reads and commits one more record, and nothing else has ever happened to it."""
        self._advance()
        group = self._workload.group
        assert self._consumer.records == span(0, self._written)
        assert self._consumer.rebalances == [("assigned", frozenset({0}))]
        # librdkafka repeats an automatic commit that is not answered within its interval.
        story = [entry for entry, _ in itertools.groupby(self._bench.story(group))]
        assert story == [("commit", "NONE", offset + 1) for offset in range(self._written)], story
        assert self._bench.record(group, "event") == self._events

    def _advance(self) -> None:
        self._workload.append(1)
        self._written += 1
        self._consumer.wait_for_records(self._written)
        self._workload.wait_for_commits(self._written)
