"""Offsets expire as on Kafka. The shortest retention is a minute, so all cases share that one minute."""

import time

import pytest

from harness.consumer_groups import NewMember, describe_any
from harness.groups import committing, delete_topic, error_codes
from harness.waiting import until, until_equal

FOREVER_MS = 600_000
EXPECTED = {
    "idle": ("Dead", {}),
    "half renewed": ("Empty", {1: 2}),
    "left at first": ("Dead", {}),
    "left later": ("Empty", {0: 1, 1: 1}),
    "subscribed": ("Stable", {0: 1, 1: 1}),
    "subscribed elsewhere": ("Stable", {}),
    "new, left": ("Dead", {}),
    "new, left and half renewed": ("Empty", {1: 2}),
    "new, subscribed": ("Stable", {0: 1, 1: 1}),
    "new, subscribed elsewhere": ("Stable", {}),
}


class Cases:
    """The same history, for groups on one side."""

    def __init__(self, new_side, elsewhere):
        self.sides = sides = {name: new_side() for name in EXPECTED}
        for side in sides.values():
            side.commit({0: 1, 1: 1})
        sides["left at first"].join("ada").leave()
        self._leaving = sides["left later"].join("ada", session_ms=FOREVER_MS)
        sides["subscribed"].join("ada", session_ms=FOREVER_MS)
        member = sides["subscribed elsewhere"].join("ada", session_ms=FOREVER_MS)
        member.topics = (elsewhere,)
        member.join()
        member.group.assign(member)
        for name in ("new, left", "new, left and half renewed"):
            NewMember(sides[name].group(), "ada", sides[name].topic).join().leave()
        self._new_members = [
            NewMember(sides[name].group(), "ada", topic).join()
            for name, topic in (("new, subscribed", sides["idle"].topic), ("new, subscribed elsewhere", elsewhere))
        ]

    def keep_alive(self):
        assert [member.beat() for member in self._new_members] == [0, 0]

    def halfway(self):
        self._leaving.leave()
        self.sides["half renewed"].commit({1: 2})
        self.sides["left at first"].commit({1: 2})
        self.sides["new, left and half renewed"].commit({1: 2})

    def outcome(self):
        return {name: (describe_any(side.group())["GroupState"], side.offsets()) for name, side in self.sides.items()}


@pytest.mark.cluster("policed")
@pytest.mark.parametrize("flags", [{"config": "[limits]\nunknown_topic_seconds = 1\n"}], ids=["topics go soon"])
def test_offsets_and_groups_expire_as_on_kafka_and_the_copies_of_live_ones_do_not(new_group, direct, admin, dogear):
    # Left alone, the cluster would drop these three a minute after their old members left.
    inherited, by_operator, released = formerly_joined = [new_group() for _ in range(3)]
    for group in formerly_joined:
        old = group.direct.join("old")
        assert error_codes(old.commit(committing(group.topic, {0: 4}))) == [0]
        old.leave()
    for group in (by_operator, released):
        admin.do("groups", "adopt", group.id)
    *_, leaving = [group.proxied.join("ada", session_ms=FOREVER_MS) for group in formerly_joined]

    orphaned, doomed, elsewhere = new_group(), direct.topic(), direct.topic()
    assert error_codes(orphaned.proxied.group().commit(committing(doomed, {0: 1}))) == [0]
    delete_topic(direct, doomed)
    began, watcher = time.monotonic(), inherited.direct.group()
    theirs, ours = Cases(lambda: new_group().direct, elsewhere), Cases(lambda: new_group().proxied, elsewhere)

    def watch(seconds):
        def elapsed():
            assert watcher.offsets() == {inherited.topic.name: {0: 4}}
            theirs.keep_alive()
            ours.keep_alive()
            return time.monotonic() - began >= seconds

        until(elapsed, "time to pass", seconds + 30)

    watch(40)
    assert orphaned.id not in admin.listed()  # It lost its one offset with the topic, and so expired.
    theirs.halfway()
    ours.halfway()
    assert ours.outcome() == theirs.outcome() and all(offsets for _, offsets in ours.outcome().values())
    assert error_codes(leaving.commit(committing(released.topic, {0: 5}))) == [0]
    leaving.leave()
    admin.do("groups", "release", released.id)

    watch(60)
    until_equal(theirs.outcome, EXPECTED)
    until_equal(ours.outcome, EXPECTED)
    watch(0)
    dogear.crash_and_restart()
    assert ours.outcome() == EXPECTED
    for name, side in ours.sides.items():
        new_group(id=side.id).direct.wait_for(EXPECTED[name][1])
    by_operator.direct.wait_for({0: 4})
    assert admin.status()["conflicts"] == 0
    released.direct.expect({0: 5})
