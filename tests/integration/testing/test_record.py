"""The record of what has happened to a group."""

import json

import pytest

from harness.groups import Group, Member, committing
from harness.producers import V1, V2, Producer
from harness.waiting import until


def test_commits_faults_and_events_are_kept_in_order(bench, lab, topic):
    group = Group(lab)
    ada = Member(group, "ada")
    group.form(ada)
    assert any(one["member"] == ada.id for one in bench.record(group.id, "event"))
    bench.do("groups", "record", group.id, "--clear")
    bench.add(api="OffsetCommit", error="NOT_COORDINATOR", skip=1, times=1)

    ada.commit(committing(topic, {0: 1, 9: 2}))
    ada.commit(committing(topic, {0: 3}))
    ada.commit(committing(topic, {0: 4}), version=10)
    bench.do("faults", "evict", group.id, "ada")
    ada.commit(committing(topic, {0: 5}))

    assert bench.story(group.id) == [
        ("commit", "UNKNOWN_TOPIC_OR_PARTITION", 1, 2),
        ("fault", "NOT_COORDINATOR", 3),
        ("commit", "NONE", 4),
        ("commit", "UNKNOWN_MEMBER_ID", 5),
    ]
    entries = bench.record(group.id)
    assert [one["number"] for one in entries] == list(range(1, len(entries) + 1))
    assert {one["kind"] for one in entries[3:-1]} == {"event"}
    assert [one["error"] for one in entries[0]["offsets"]] == ["NONE", "UNKNOWN_TOPIC_OR_PARTITION"]
    for one in entries[:3]:
        who = (one["api"], one["client_id"], one["member"], one["generation"], one["offsets"][0]["topic"])
        assert who == ("OffsetCommit", "lab", ada.id, ada.generation, topic.name)
    assert json.loads(bench.do("groups", "record", group.id, "--after", "2", "--json"))["entries"] == entries[2:]
    assert f"{topic.name}:0:3 in OffsetCommit, by rule" in bench.do("groups", "record", group.id)
    assert "no such group" in bench.refused("groups", "record", "another")


@pytest.mark.parametrize("version", [V1, V2])
def test_each_transaction_has_its_outcome(bench, lab, topic, version):
    group, producer = Group(lab), Producer(lab, version)
    outcomes = {1: "committed", 2: "committed", 3: "aborted", 4: "committed", 5: "aborted"}

    for offset, outcome in outcomes.items():
        assert producer.stage(group, topic, {0: offset}) == (0,)
        assert producer.end(commit=outcome == "committed") == 0
        if outcome == "aborted":  # The record may miss an abort that the next transaction overtakes.
            until(lambda end=("transaction", outcome, offset): end in bench.story(group.id), "the abort's record")
    producer.stage(group, topic, {1: 6})

    story = bench.story(group.id)
    assert {offset: outcome for kind, outcome, offset in story if kind == "transaction"} == outcomes
    assert [offset for kind, outcome, offset in story if (kind, outcome) == ("commit", "NONE")] == [1, 2, 3, 4, 5, 6]
