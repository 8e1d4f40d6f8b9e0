"""Unmodified clients process every record exactly once while they and dogear are killed."""

import random
import sys
from collections import Counter
from contextlib import closing
from pathlib import Path

import pytest
from pipeline import Pipeline

from harness import jars
from harness.consumer_groups import configure_group
from harness.groups import Group
from harness.java import compiled

RECORDS = 15_000  # Far more than small transactions get through before the last kill.
SMALL, LARGE = 5, 1000


@pytest.fixture
def pipeline(lab):
    with closing(Pipeline(lab)) as pipeline:
        yield pipeline


def java_copier(dogear, pipeline, name, size):
    options = {
        "--broker-list": dogear.bootstrap,
        "--consumer-group": pipeline.group_id,
        "--transactional-id": f"{pipeline.group_id}-{name}",
        "--input-topic": pipeline.input.name,
        "--input-partition": -1,
        "--output-topic": pipeline.output.name,
        "--transaction-size": size,
    }
    flags = [f"{key}={value}" for key, value in options.items()]
    modes = ["--group-mode", "--use-group-metadata", "--enable-random-aborts"]
    return jars.java("org.apache.kafka.tools.TransactionalMessageCopier", *flags, *modes)


def librdkafka_copier(dogear, pipeline, name, size):
    program = Path(__file__).with_name("librdkafka_copier.py")
    names = pipeline.group_id, f"{pipeline.group_id}-{name}", pipeline.input.name, pipeline.output.name
    return [sys.executable, program, dogear.bootstrap, *names, size]


def new_protocol_copier(dogear, pipeline, name, size):
    return [*librdkafka_copier(dogear, pipeline, name, size), "consumer"]


@pytest.mark.parametrize(
    ("kind", "copier", "rounds"),
    [
        ("single", java_copier, 1),
        ("single", librdkafka_copier, 2),
        ("single", new_protocol_copier, 1),
        ("kafka3.9", librdkafka_copier, 1),
        pytest.param("kafka3.9", java_copier, 2, marks=pytest.mark.full),
        pytest.param("three", java_copier, 3, marks=pytest.mark.full),
        pytest.param("three", librdkafka_copier, 6, marks=pytest.mark.full),
        pytest.param("three", new_protocol_copier, 4, marks=pytest.mark.full),
    ],
)
def test_two_copiers_deliver_every_record_once(pipeline, dogear, admin, direct, copier, rounds):
    if copier is new_protocol_copier:
        configure_group(Group(direct, group_id=pipeline.group_id), {"consumer.session.timeout.ms": 3000})
    values = [str(number) for number in range(RECORDS * rounds)]
    pipeline.send(values)
    for name in "ab":
        pipeline.start(name, copier(dogear, pipeline, name, SMALL))
    pipeline.wait_for_members(2)
    for name in ("ab" * rounds)[:rounds]:
        pipeline.wait_for_more(50)
        dogear.crash_and_restart()
        pipeline.wait_for_more(50)
        before = pipeline.member_ids()
        pipeline.start(name, copier(dogear, pipeline, name, SMALL))
        pipeline.wait(lambda before=before: not set(before) <= set(pipeline.member_ids()), "the session to end")
        pipeline.wait_for_members(2)
    pipeline.wait_for_more(50)
    print(f"{len(pipeline.received)} of {len(values)} records are copied before the last kill")
    assert len(pipeline.received) < len(values), "the copiers finished before the last kill"

    killed = pipeline.member_ids()
    dogear.kill()
    for name in "ab":
        pipeline.start(name, copier(dogear, pipeline, name, LARGE))
    dogear.start()
    pipeline.evict(killed)
    pipeline.finish(len(values))
    counts = Counter(pipeline.received)
    assert {value: counts[value] for value in {*values, *counts} if counts[value] != 1} == {}
    assert (admin.owner(pipeline.group_id), admin.status()["conflicts"]) == ("local", 0)


def test_a_streams_word_count_is_exact(pipeline, dogear, admin, tmp_path):
    expected, words = Counter(), random.Random(1)

    def feed():
        lines = [[f"word{words.randrange(20)}" for _ in range(3)] for _ in range(3)]
        expected.update(word for line in lines for word in line)
        pipeline.send(" ".join(line) for line in lines)

    def start(name):
        properties = {
            "bootstrap.servers": dogear.bootstrap,
            "application.id": pipeline.group_id,
            "processing.guarantee": "exactly_once_v2",
            "state.dir": tmp_path / name,
            "statestore.cache.max.bytes": 0,  # so that every count comes out
            "heartbeat.interval.ms": 300,
            "reconnect.backoff.max.ms": 200,
        }
        arguments = pipeline.input.name, pipeline.output.name, *(f"{key}={value}" for key, value in properties.items())
        pipeline.start(name, jars.java("WordCount", *arguments, classes=compiled("WordCount")))

    start("a")
    pipeline.wait_for_more(100, feed)
    start("b")
    pipeline.wait_for_members(2, feed)
    pipeline.wait_for_more(200, feed)
    dogear.crash_and_restart()
    pipeline.wait_for_more(200, feed)

    # Whoever takes over its tasks starts from offsets that dogear recovered.
    members = pipeline.member_ids()
    dogear.kill()
    start("a")
    dogear.start()
    pipeline.evict(members)
    feed()
    pipeline.finish(expected.total())
    every_count = [f"{word} {count}" for word, total in expected.items() for count in range(1, total + 1)]
    assert sorted(pipeline.received) == sorted(every_count)
    assert (admin.owner(pipeline.group_id), admin.status()["conflicts"]) == ("local", 0)
