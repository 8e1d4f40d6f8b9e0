"""Rules that drop what they hold, fail part of a request, or fail one that has been applied."""

import pytest

from harness import partitions, records
from harness.groups import committing, error_codes
from harness.waiting import until

NOT_ENOUGH_REPLICAS, TIMED_OUT, POLICY_VIOLATION = 19, 7, 44


def write(connection, topic, indexes, version=9):
    """Gives each partition's error."""
    request = partitions.produce(topic, b"")
    request["TopicData"][0]["PartitionData"] = [{"Index": one, "Records": records.batch([b"x"])} for one in indexes]
    [answer] = connection.call("Produce", version, **request)["Responses"]
    return {one["Index"]: one["ErrorCode"] for one in answer["PartitionResponses"]}


def ends(direct, topic):
    return [partitions.end_offset(direct.connect(), topic, index) for index in range(3)]


@pytest.mark.parametrize("words", [("remove", "held"), ("release", "held"), ("clear",)])
def test_a_dropped_write_never_arrives(bench, lab, direct, topic, background, words):
    bench.add(id="held", api="Produce", topic=topic.name, hold=True, times=1)
    held = background(write, lab.connect(), topic, [0])
    bench.wait(rule="held")
    bench.do("faults", *words, "--drop")
    with pytest.raises(ConnectionError):
        held.result(30)
    assert (write(lab.connect(), topic, [1]), ends(direct, topic)) == ({1: 0}, [0, 1, 0])


def test_one_partition_of_a_write_fails_and_the_record_shows_it(bench, lab, direct, group, topic):
    group.proxied.commit({0: 0})
    connection = lab.connect()
    bench.add(api="Produce", topic=f"{topic.name}:1", error="NOT_ENOUGH_REPLICAS")
    versions = [one for one in lab.offered("Produce") if one >= 3]
    for version in versions:
        assert write(connection, topic, range(3), version) == {0: 0, 1: NOT_ENOUGH_REPLICAS, 2: 0}, version
    assert write(connection, topic, [1]) == {1: NOT_ENOUGH_REPLICAS}
    assert ends(direct, topic) == [len(versions), 0, len(versions)]
    fault = bench.record(group.id, "fault")[-1]
    assert (fault["api"], fault["partitions"]) == ("Produce", [{"topic": topic.name, "partition": 1}])


@pytest.mark.parametrize("prefix", ["local", "upstream"])
def test_one_partition_of_a_commit_fails(bench, new_group, topic, prefix):
    group = new_group(prefix)
    bench.add(api="OffsetCommit", topic=f"{topic.name}:0", error="POLICY_VIOLATION")
    reply = group.proxied.group().commit(committing(topic, {0: 1, 1: 2}))
    codes = {one["PartitionIndex"]: one["ErrorCode"] for one in reply["Topics"][0]["Partitions"]}
    assert codes == {0: POLICY_VIOLATION, 1: 0}
    group.proxied.expect({1: 2})


def test_one_partition_of_a_read_fails_at_every_version(bench, lab, topic):
    partitions.append(lab, topic, 2, [0, 1])
    connection = lab.connect()
    bench.add(api="Fetch,ListOffsets", topic=f"{topic.name}:1", error="POLICY_VIOLATION")
    for version in (one for one in lab.offered("Fetch") if one >= 4):
        rows = connection.call("Fetch", version, **partitions.fetch(topic, [0, 1]))["Responses"][0]["Partitions"]
        assert [(one["ErrorCode"], bool(one["Records"])) for one in rows] == [(0, True), (POLICY_VIOLATION, False)]
    wanted = [{"Name": topic.name, "Partitions": [{"PartitionIndex": one, "Timestamp": -1} for one in (0, 1)]}]
    for version in (one for one in lab.offered("ListOffsets") if one >= 1):
        rows = connection.call("ListOffsets", version, ReplicaId=-1, Topics=wanted)["Topics"][0]["Partitions"]
        assert [(one["ErrorCode"], one["Offset"]) for one in rows] == [(0, 2), (POLICY_VIOLATION, -1)]


def test_a_request_is_applied_and_then_fails(bench, lab, direct, group, topic):
    bench.add(api="Produce,OffsetCommit", topic=topic.name, error="REQUEST_TIMED_OUT", applied=True, times=2)
    assert (write(lab.connect(), topic, [0]), ends(direct, topic)) == ({0: TIMED_OUT}, [1, 0, 0])
    assert error_codes(group.proxied.group().commit(committing(topic, {0: 1}))) == [TIMED_OUT]
    group.proxied.expect({0: 1})


def test_metadata_fails_for_one_topic_and_still_hides_the_cluster(bench, lab, topic):
    other, connection, ports = lab.topic(), lab.connect(), {one.port for one in partitions.addresses(lab).values()}
    bench.add(api="Metadata", topic=topic.name, error="LEADER_NOT_AVAILABLE")
    for version in lab.offered("Metadata"):
        reply = connection.call("Metadata", version, Topics=[{"Name": topic.name}, {"Name": other.name}])
        assert {one["Name"]: one["ErrorCode"] for one in reply["Topics"]} == {topic.name: 5, other.name: 0}, version
        assert {one["Port"] for one in reply["Brokers"]} == ports


def test_a_real_transaction_lives_through_an_error_of_add_partitions(bench, lab, producer, direct, topic):
    client = producer(**{"transactional.id": lab.name("txn")})
    client.init_transactions(30)
    rule = bench.add(api="AddPartitionsToTxn", error="CONCURRENT_TRANSACTIONS", times=2)
    client.begin_transaction()
    client.produce(topic.name, b"x", partition=0)
    client.commit_transaction(30)
    bench.wait(rule=rule, hits=2)
    until(lambda: ends(direct, topic) == [2, 0, 0], "the record and its marker")


@pytest.mark.parametrize("kind", ["three"])
def test_a_rule_matches_one_broker(bench, lab, kafka):
    chosen = max(kafka.nodes)
    bench.add(api="ListGroups", broker=chosen, client_id="lab", error="POLICY_VIOLATION")
    codes = {node: partitions.broker(lab, node).call("ListGroups", 4)["ErrorCode"] for node in kafka.nodes}
    assert codes == {node: POLICY_VIOLATION if node == chosen else 0 for node in kafka.nodes}
