"""What the commands for policies, pauses, drains and skips say, and what they refuse."""

import json

import confluent_kafka
import pytest
from prometheus_client.parser import text_string_to_metric_families

from harness import partitions
from harness.admin import group_path
from harness.consumer_groups import NewMember
from harness.producers import Producer
from harness.waiting import until, until_equal

ILLEGAL_GENERATION = 22


def metrics(api, group):
    families = text_string_to_metric_families(api.ask("GET", "/metrics"))
    samples = [one for family in families for one in family.samples if one.labels.get("consumergroup") == group.id]
    return {one.name.removeprefix("dogear_group_"): one.labels.get("status", one.value) for one in samples}


def reader(group, name):
    member = NewMember(group.proxied.group(), name, group.topic)
    member.group.connection.client_id = name
    return member.join()


def owned(member):
    assert member.beat() == 0
    return sorted(index for _, index in member.owned)


def write(kafka, topic, *records, abort=None):
    """Each record is a key, a value and headers. `abort` makes them a transaction, and says how it ends."""
    settings = {"bootstrap.servers": str(kafka.address())} | ({} if abort is None else {"transactional.id": topic.name})
    producer = confluent_kafka.Producer(settings)
    if abort is not None:
        producer.init_transactions(30)
        producer.begin_transaction()
    for key, value, headers in records:
        producer.produce(topic.name, value, key, partition=0, headers=headers, timestamp=1_700_000_000_000)
    assert producer.flush(30) == 0
    if abort is not None:
        (producer.abort_transaction if abort else producer.commit_transaction)(30)


def test_each_setting_of_a_group_comes_from_its_own_policy(admin, api, dogear, group):
    group.proxied.commit({0: 0})
    admin.do("policy", "set", "group-*", "--calm", "30s", "--retention", "90d")
    admin.do("retention", "set", group.id, "forever")
    dogear.crash_and_restart()
    assert admin.describe(group.id)["policy"] == {
        "calm_ms": 30_000,
        "calm_pattern": "group-*",
        "retention_ms": None,
        "retention_pattern": group.id,
    }
    assert "30s, by policy group-*" in admin.do("groups", "describe", group.id)
    assert [line.split()[:3] for line in admin.do("policy", "list").splitlines()[1:3]] == [
        [group.id, "-", "forever"],
        ["group-*", "30s", "90d"],
    ]

    admin.do("policy", "set", group.id, "--calm", "off")
    admin.do("retention", "remove", "group-*")
    assert api.ask("GET", "/v1/policies")["policies"] == [
        {"pattern": group.id, "retention_ms": None, "calm_ms": 0},
        {"pattern": "group-*", "calm_ms": 30_000},
    ]
    assert api.ask("GET", "/v1/retention")["rules"] == [{"pattern": group.id, "retention_ms": None}]
    assert "no rule" in admin.refused("retention", "remove", "group-*")
    admin.do("policy", "remove", group.id)
    assert "no policy" in admin.refused("policy", "remove", group.id)
    assert "from 1 s to 1 h" in admin.refused("policy", "set", "x", "--calm", "2h")
    assert "needs --calm" in admin.attempt("policy", "set", "x").stderr


def test_seats_are_described_and_counted(admin, api, group):
    ada = reader(group, "ada")
    until_equal(lambda: owned(ada), [0, 1, 2])
    admin.do("policy", "set", group.id, "--calm", "1m")
    bob = reader(group, "bob")
    assert "(waits for a seat)" in admin.do("groups", "describe", group.id)
    until_equal(lambda: metrics(api, group).get("waiting_members"), 1)
    ada.leave()
    assert f"{group.topic.name}[0,1,2], left by client ada" in admin.do("groups", "describe", group.id)
    assert metrics(api, group)["empty_seats"] == 1
    until_equal(lambda: owned(bob), [0, 1, 2])
    wanted = {"rebalances_total": 1, "rebalances_avoided_total": 2, "empty_seats": 0, "waiting_members": 0}
    assert wanted.items() <= metrics(api, group).items()
    assert 'took the seat that client "ada" had left' in admin.do("groups", "timeline", group.id)


def test_a_paused_partition_does_not_count_for_the_status(admin, api, lab, group):
    ada, topic = reader(group, "ada"), group.topic.name
    until_equal(lambda: owned(ada), [0, 1, 2])
    assert ada.commit(group.topic, {0: 0, 1: 0, 2: 0}) == (0, 0, 0)
    partitions.append(lab, group.topic, 5, [1])
    until_equal(lambda: metrics(api, group).get("status"), "STOP")
    admin.do("groups", "pause", group.id, "--topic", f"{topic}:1")
    assert {"status": "OK", "paused_partitions": 1, "kafka_consumergroup_lag_sum": 5}.items() <= metrics(
        api, group
    ).items()
    assert [one["paused"] for one in api.lag(group.id)["partitions"]] == [False, True, False]
    assert "partly paused" in admin.do("groups", "list")

    admin.do("groups", "pause", group.id, "--topic", topic)
    admin.do("groups", "resume", group.id, "--topic", f"{topic}:2")
    assert api.get(group.id, "")["paused_partitions"] == [{"topic": topic, "partitions": [0, 1]}]
    assert "end its pause" in admin.do("groups", "release", group.id, "--dry-run")
    admin.do("groups", "resume", group.id)
    assert metrics(api, group)["status"] == "STOP"


def test_orders_that_are_likely_mistakes_are_refused(admin, api, lab, group):
    ada, topic = reader(group, "ada"), group.topic.name
    for words, cause in [
        (("pause", "--topic", f"{topic}:3"), "does not exist"),
        (("pause", "--topic", "missing"), "no topic"),
        (("pause", "--topic", lab.topic().name), "does not read"),
        (("drain", "--member", "nobody"), "has no member"),
        (("drain", "--host", "127.*"), "every member"),
    ]:
        assert cause in admin.refused("groups", words[0], group.id, *words[1:])
    assert "fits 0 of 1" in admin.do("groups", "drain", group.id, "--client-id", "green-*")
    assert '"green-*"' in admin.refused("groups", "undrain", group.id, "--client-id", "green")
    assert api.call("POST", group_path(group.id, "pause"), {"topics": [{"topic": topic}]})[0] == 400
    until_equal(lambda: owned(ada), [0, 1, 2])


def test_a_transaction_cannot_undo_a_reset(api, lab, group):
    partitions.append(lab, group.topic, 10, range(3))
    ada, producer = reader(group, "ada"), Producer(lab)
    until_equal(lambda: owned(ada), [0, 1, 2])
    assert producer.stage(ada.group, group.topic, {0: 8, 1: 8}, **ada.identity) == (0, 0)
    topics = [{"topic": group.topic.name, "partitions": [0]}]
    plan = api.post(group.id, "reset", to="offset", value=2, topics=topics, live=True, execute=True)
    assert [one["client_id"] for one in plan["owners"]] == ["ada"]
    assert producer.end(commit=True) == 0
    group.proxied.wait_for({0: 2, 1: 8})
    assert producer.stage(ada.group, group.topic, {0: 9, 1: 9}, **ada.identity) == (ILLEGAL_GENERATION,) * 2


def test_a_skip_shows_the_records_and_copies_them_exactly(admin, api, lab, kafka, group):
    records = [
        (b"k", b"\x1b[2J\n" + "é".encode() * 2000, [("trace", b"7"), ("empty", None)]),
        (None, b"\x00\xff\x01", []),
        (b"gone", None, []),
        (b"next", b"fine", []),
    ]
    write(kafka, group.topic, *records)
    group.proxied.commit({0: 0})
    dead = lab.topic("dead", 1)
    words = "offsets", "skip", group.id, "--topic", f"{group.topic.name}:0", "--count", "3", "--dead-letter", dead.name

    shown = admin.do(*words)
    assert "\x1b" not in shown
    for text in ("2023-11-14T22:13:20Z", "trace=7, empty=(null)", "(4005 bytes)", "0x00ff01", "--from 0 --execute"):
        assert text in shown
    rows = api.post(group.id, "skip", topic=group.topic.name, partition=0, count=3)["records"]
    assert [(one["offset"], one["key"], one["skipped"]) for one in rows] == [
        (0, "k", True),
        (1, None, True),
        (2, "gone", True),
        (3, "next", False),
    ]
    assert "at offset 0, not 1" in admin.refused(*words, "--from", "1", "--execute")
    group.proxied.expect({0: 0})

    admin.do(*words, "--from", "0", "--execute")
    group.proxied.expect({0: 3})
    consumer = confluent_kafka.Consumer({"bootstrap.servers": str(kafka.address()), "group.id": lab.name("check")})
    assert consumer.get_watermark_offsets(confluent_kafka.TopicPartition(dead.name, 0), 30) == (0, 3)
    consumer.assign([confluent_kafka.TopicPartition(dead.name, 0, 0)])
    copies = consumer.consume(3, 30)
    consumer.close()
    assert [(one.key(), one.value(), one.headers()[:-5]) for one in copies] == records[:3]
    assert dict(copies[2].headers()) == {
        "dogear.group": group.id.encode(),
        "dogear.topic": group.topic.name.encode(),
        "dogear.partition": b"0",
        "dogear.offset": b"2",
        "dogear.timestamp": b"1700000000000",
    }
    assert [one["kind"] for one in api.events(group.id)] == ["skip"]
    admin.do("offsets", "undo", group.id, "--execute")
    group.proxied.expect({0: 0})


@pytest.mark.parametrize(("options", "offset"), [((), 4), (("--uncommitted",), 1)], ids=["committed", "uncommitted"])
def test_a_skip_counts_the_records_that_the_consumer_gets(admin, kafka, group, options, offset):
    write(kafka, group.topic, (b"a", b"aborted", []), (b"b", b"aborted", []), abort=True)
    write(kafka, group.topic, (b"c", b"bad", []), abort=False)
    group.proxied.commit({0: 0})
    words = "offsets", "skip", group.id, "--topic", f"{group.topic.name}:0", *options
    until(lambda: admin.attempt(*words).returncode == 0, "the transaction's marker")
    assert json.loads(admin.do(*words, "--execute", "--json"))["changes"][0]["new"] == offset


def test_a_skip_that_cannot_be_done_changes_nothing(admin, lab, kafka, group):
    topic, small = group.topic.name, lab.topic("small", 1)
    write(kafka, group.topic, (b"k", bytes(range(256)), []))
    resource = {"ResourceType": 2, "ResourceName": small.name}
    with kafka.connect() as direct:
        limit = [{"Name": "max.message.bytes", "Value": "100"}]
        direct.call("IncrementalAlterConfigs", 1, Resources=[resource | {"Configs": limit}])
        asked = [resource | {"ConfigurationKeys": ["max.message.bytes"]}]
        until(
            lambda: direct.call("DescribeConfigs", 4, Resources=asked)["Results"][0]["Configs"][0]["Value"] == "100",
            "it",
        )
    group.proxied.commit({0: 0})
    for name, words, cause in [
        (group.id, ("--topic", f"{topic}:0", "--count", "2"), "has 1 unread"),
        (group.id, ("--topic", f"{topic}:1"), "nothing to skip"),
        (group.id, ("--topic", f"{topic}:0", "--count", "10001"), "count"),
        (group.id, ("--topic", f"{topic}:0", "--dead-letter", "missing"), "create it first"),
        (group.id, ("--topic", f"{topic}:0", "--dead-letter", topic), "whose records are skipped"),
        (group.id, ("--topic", f"{topic}:0", "--dead-letter", small.name), "nothing was skipped"),
        ("mistyped", ("--topic", f"{topic}:0"), "no such group"),
    ]:
        assert cause in admin.refused("offsets", "skip", name, *words, "--execute")
    group.proxied.expect({0: 0})
    assert "mistyped" not in admin.listed()
