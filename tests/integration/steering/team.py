"""A group of real consumers of one kind, and an account of what they read and what was taken from them."""

import pytest

from harness.admin import group_path
from harness.consumer_groups import configure_group
from harness.groups import Group
from harness.waiting import until, until_equal
from harness.workload import span

_COOPERATIVE, _CONSUMER = {"rebalancing": "cooperative"}, {"protocol": "consumer"}
_VARIANTS = {"": {}, "cooperative": _COOPERATIVE, "consumer": _CONSUMER}

JAVA = ("java", "java cooperative", "java consumer")
CONFLUENT = ("confluent", "confluent cooperative", "confluent consumer")
LIBRDKAFKA = ("librdkafka", "librdkafka cooperative", "librdkafka consumer")  # The same, as processes.
KCAT = ("kcat", "kcat cooperative")
FRANZ_GO = ("franz-go", "franz-go cooperative")
KAFKA_PYTHON = ("kafka-python", "kafka-python cooperative")
EVERY = (*JAVA, *CONFLUENT, *KCAT, "kafka-go", "sarama", "kafkajs", *FRANZ_GO, *KAFKA_PYTHON, "aiokafka")

RARE_COMMITS = {"auto.commit.interval.ms": 3_600_000}


def clients(*usual, among=EVERY):
    """Repeats a test for each client. All but the usual ones are left to --full."""
    assert set(usual) <= set(among)
    rows = [pytest.param(name, marks=[] if name in usual else [pytest.mark.full]) for name in among]
    return pytest.mark.parametrize("client", rows)


class Team:
    def __init__(self, work, admin, client, settings):
        self.work, self.admin, self.group = work, admin, work.group
        self._program, _, self.variant = client.partition(" ")
        self._settings = dict(settings)
        self.running, self.everyone = [], []
        self.end = 0  # Of every partition.
        self._revoked_before, self._rebalances_before = {}, 0

    def start(self, name, **options):
        member = self.work.consumer(self._program, name, settings=self._settings, **_VARIANTS[self.variant] | options)
        self.running.append(member)
        self.everyone.append(member)
        return member

    def form(self, *names, **options):
        """Starts members that share the partitions and have read from each. Counts begin there."""
        members = [self.start(name, **options) for name in names]
        self.settle()
        self.flow()
        self.count_afresh()
        return members

    def stop(self, member):
        """Nothing may have been taken from it since the counts began."""
        assert member.options.name not in self.taken(), self.taken()
        member.close()
        self.running.remove(member)

    def shorten_sessions(self, milliseconds):
        """Call before any member starts."""
        if self.variant == "consumer":
            configure_group(Group(self.work.lab, group_id=self.group), {"consumer.session.timeout.ms": milliseconds})
        else:
            self._settings["session.timeout.ms"] = milliseconds

    def calm(self, grace):
        self.admin.do("policy", "set", self.group, "--calm", grace)

    def do(self, noun, verb, *words):
        return self.admin.do(noun, verb, self.group, *words)

    def partition(self, number):
        """The flag that names it."""
        return "--topic", f"{self.work.topic.name}:{number}"

    def settle(self):
        self.work.settle(*self.running)

    def append(self, count):
        self.work.append(count)
        self.end += count

    def flow(self):
        """Adds records. Each so far must have been read exactly once."""
        self.append(2)
        self.expect(self.written())
        if self._program != "kcat" and not RARE_COMMITS.items() <= self._settings.items():
            self.work.wait_for_commits(self.end)

    def written(self, without=()):
        return [record for record in span(0, self.end, self.work.partitions) if record not in without]

    def read(self):
        return sorted(record for member in self.everyone for record in member.records)

    def expect(self, records):
        """Waits until each record has been read as often as it is listed, by whichever member."""
        until_equal(self.read, sorted(records))
        failures = [failure for member in self.everyone for failure in member.failures]
        assert not failures, failures

    def count_afresh(self):
        self._revoked_before = {member: len(member.rebalances) for member in self.running}
        self._rebalances_before = len(self.timeline()["rebalances"])

    def taken(self):
        """The partitions revoked from each running member that has lost any, by its name."""
        lost = {one.options.name: one.revoked(self._revoked_before.get(one, 0)) for one in self.running}
        return {name: numbers for name, numbers in lost.items() if numbers}

    def timeline(self):
        return self.admin.get(group_path(self.group, "timeline"))

    def rebalances(self):
        """The cause of each real one. The later rounds of a cooperative one, which hand over, do not count."""
        causes = [one["cause"] for one in self.timeline()["rebalances"][self._rebalances_before :]]
        if self.variant != "cooperative":
            return causes
        return causes[:1] + [cause for cause in causes[1:] if "changed its subscription" not in cause]

    def describe(self):
        return {"policy": {}, "paused_partitions": [], "drains": [], "empty_seats": []} | self.admin.describe(
            self.group
        )

    def members_that_are(self, field):
        return sorted(one["client_id"] for one in self.describe()["members"] if field in one)

    def wait_for_seats(self, empty=0, waiting=()):
        names = sorted(member.options.name for member in waiting)
        until_equal(lambda: (len(self.describe()["empty_seats"]), self.members_that_are("waiting")), (empty, names))
        assert not any(member.partitions for member in waiting), "a waiting member has partitions"

    def wait_for_shares(self, shares):
        """`shares` has the number of partitions for each running member, by its name."""

        def state():
            owned = sorted(number for member in self.running for number in member.partitions)
            described = self.describe()
            names = sorted(one["client_id"] for one in described["members"])
            return described["state"], names, {one.options.name: len(one.partitions) for one in self.running}, owned

        until_equal(
            state, ("Stable", sorted(shares), shares, list(self.work.partitions) if any(shares.values()) else [])
        )

    def owner(self, number):
        return until(lambda: next((one for one in self.running if number in one.partitions), None), "an owner")
