"""Shorthand for one side of a group."""

from harness import producers

PREFIX = "dogear-txn:"


def stage(producer, side, offsets, metadata=""):
    assert producer.stage(side.group(), side.topic, offsets, metadata) == (0,) * len(offsets)


def commit(producer, group):
    """Returns once the marker has reached the cluster's copy. It reads nothing through dogear."""
    assert producer.end(commit=True) == 0
    settled(group.direct)


def abort(producer, group):
    assert producer.end(commit=False) == 0
    settled(group.direct)


def stable(side):
    """One read that requires stability."""
    group = side.group()
    with group.connection:
        return producers.read(group, side.topic, stable=True)


def settled(side):
    return producers.settled(side.group(), side.topic)


def stored(side, named=True):
    """Each committed partition's offset and metadata."""
    return {index: (row["CommittedOffset"], row["Metadata"]) for index, row in side.rows(named).items()}
