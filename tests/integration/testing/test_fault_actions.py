"""Each action of a rule, as a real client meets it, on requests that dogear answers and on those that it relays."""

import time

import pytest
from confluent_kafka import KafkaError, KafkaException, TopicPartition

from harness import partitions
from harness.workload import span

pytestmark = pytest.mark.usefixtures("bystander")


def commit(client, topic, offset):
    [done] = client.commit(offsets=[TopicPartition(topic.name, 0, offset)], asynchronous=False)
    assert done.error is None


def send(client, topic):
    """Gives the record's error, or else its offset."""
    outcomes = []
    client.produce(
        topic.name, b"x", partition=0, on_delivery=lambda error, sent: outcomes.append(error or sent.offset())
    )
    assert client.flush(30) == 0
    return outcomes[0]


def length(direct, topic):
    return partitions.end_offset(direct.connect(), topic)


@pytest.mark.parametrize("prefix", ["local", "upstream"])
def test_an_error_fails_one_commit_which_is_not_applied(bench, consumer, new_group, topic, bystander, prefix):
    group = new_group(prefix)
    keeper = group.direct if prefix == "upstream" else group.proxied
    client = consumer(group.id)
    bench.add(api="OffsetCommit", group=group.id, error="OFFSET_METADATA_TOO_LARGE", skip=1, times=1)

    commit(client, topic, 1)
    bystander.check()
    with pytest.raises(KafkaException) as raised:
        commit(client, topic, 2)
    assert raised.value.args[0].code() == KafkaError.OFFSET_METADATA_TOO_LARGE
    keeper.expect({0: 1})
    commit(client, topic, 3)
    keeper.expect({0: 3})


def test_a_delay_makes_a_commit_slow(bench, consumer, group, topic):
    client = consumer(group.id)
    commit(client, topic, 1)
    bench.add(api="OffsetCommit", group=group.id, delay="600ms")

    began = time.monotonic()
    commit(client, topic, 2)

    assert time.monotonic() - began >= 0.6
    assert bench.story(group.id) == [("commit", "NONE", 1), ("fault", "delay", 2), ("commit", "NONE", 2)]


@pytest.mark.parametrize(("action", "applied"), [("close", 1), ("drop_reply", 2)])
def test_java_repeats_a_commit_whose_connection_closes(bench, workload, action, applied):
    work = workload(1)
    work.append(1)
    java = work.java("victim", auto_commit=False)
    java.wait_for_records(1)
    bench.add(api="OffsetCommit", group=work.group, times=1, **{action: True})

    java.commit()

    assert bench.story(work.group) == [("fault", action, 1), *[("commit", "NONE", 1)] * applied]


def test_a_held_commit_waits_for_its_release(bench, consumer, group, topic, background, bystander):
    client = consumer(group.id)
    rule = bench.add(api="OffsetCommit", group=group.id, hold=True)

    for offset, before, how in ((1, {}, "release"), (2, {0: 1}, "remove")):
        call = background(commit, client, topic, offset)
        bench.wait(rule=rule, hits=offset)
        bystander.check()
        assert (call.done(), bench.rule(rule)["held"], group.proxied.offsets()) == (False, 1, before)
        bench.do("faults", how, rule)
        call.result(30)
        group.proxied.expect({0: offset})


def test_a_producer_meets_each_action(bench, producer, topic, direct, background):
    client, once = producer(), {"api": "Produce", "topic": topic.name, "times": 1}

    bench.add(**once, error="MESSAGE_TOO_LARGE")
    assert send(client, topic).code() == KafkaError.MSG_SIZE_TOO_LARGE
    closing = bench.add(**once, close=True)
    assert (send(client, topic), bench.rule(closing)["hits"]) == (0, 1)
    bench.add(**once, drop_reply=True)
    assert send(client, topic) == 2, "without idempotence, the retry is a duplicate"

    holding = bench.add(**once, hold=True)
    call = background(send, client, topic)
    bench.wait(rule=holding)
    assert length(direct, topic) == 3
    assert bench.do("faults", "release") == "released 1 requests\n"
    assert call.result(30) == 3

    dropping = bench.add(**once, drop_reply=True)
    assert send(producer(**{"enable.idempotence": True}), topic) == 4
    assert (length(direct, topic), bench.rule(dropping)["hits"]) == (5, 1)


@pytest.mark.parametrize("client", ["confluent", "java"])
def test_a_consumer_reads_everything_once_through_failing_fetches(bench, workload, client):
    work = workload(1)
    work.append(3)
    mine = {"api": "Fetch", "topic": work.topic.name, "times": 1}
    rules = [bench.add(**mine, error="NOT_LEADER_OR_FOLLOWER"), bench.add(**mine, error="FETCH_SESSION_ID_NOT_FOUND")]
    rules.append(bench.add(**mine, drop_reply=True))

    assert work.consumer(client, "victim").wait_for_records(3) == span(0, 3)
    assert [bench.rule(rule)["hits"] for rule in rules] == [1, 1, 1]


def test_a_transaction_survives_a_lost_reply_and_not_a_fencing(bench, producer, consumer, group, topic, lab):
    client = producer(**{"transactional.id": lab.name("producer"), "metadata.recovery.strategy": "none"})
    client.init_transactions(30)
    identity = consumer(group.id).consumer_group_metadata()

    def transact(offset):
        client.begin_transaction()
        client.send_offsets_to_transaction([TopicPartition(topic.name, 0, offset)], identity, 30)
        client.commit_transaction(30)

    rule = bench.add(api="EndTxn", client_id="victim", drop_reply=True, times=1)
    transact(1)
    bench.wait(group.id, committed=f"{topic.name}:0:1")
    assert bench.rule(rule)["hits"] == 1

    bench.add(api="EndTxn", client_id="victim", error="PRODUCER_FENCED")
    with pytest.raises(KafkaException) as raised:
        transact(2)
    assert raised.value.args[0].fatal()
    assert "is at 1, and a transaction is open" in bench.timed_out(group.id, committed=f"{topic.name}:0:2")
