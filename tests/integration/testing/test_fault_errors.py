"""The responses that rules make, read by Kafka's own specifications."""

import re
import subprocess

import pytest

from harness import jars, partitions, records, wire
from harness.groups import committing, fetching

CODE = 44


def requests(topic, version):
    """Every API that takes an error."""
    group, named = {"GroupId": "g"}, {"Name": topic.name, "Partitions": [{"PartitionIndex": 0}]}
    wanted = fetching(topic, [0])
    by_name = {"Name": topic.name, "PartitionIndexes": [0]}
    return {
        "OffsetCommit": group | {"Topics": [committing(topic, {0: 1})]},
        "TxnOffsetCommit": group | {"Topics": [committing(topic, {0: 1})]},
        "OffsetFetch": {"Groups": [group | {"Topics": [wanted]}]} if version >= 8 else group | {"Topics": [by_name]},
        "OffsetDelete": group | {"Topics": [named]},
        "FindCoordinator": {"CoordinatorKeys": ["g"]} if version >= 4 else {"Key": "g"},
        "JoinGroup": group,
        "SyncGroup": group,
        "Heartbeat": group,
        "LeaveGroup": group,
        "ConsumerGroupHeartbeat": group,
        "ConsumerGroupDescribe": {"GroupIds": ["g"]},
        "DescribeGroups": {"Groups": ["g"]},
        "DeleteGroups": {"GroupsNames": ["g"]},
        "ListGroups": {},
        "Produce": partitions.produce(topic, records.batch([b"x"])),
        "Fetch": partitions.fetch(topic),
        "ListOffsets": {"Topics": [named]},
        "InitProducerId": {"TransactionalId": "t"},
        "AddOffsetsToTxn": group,
        "EndTxn": {},
    }


def leaves(message):
    """Each plain field's name and value, at any depth."""
    for name, value in message.items():
        for item in value if isinstance(value, list) else [value]:
            yield from leaves(item) if isinstance(item, dict) else [(name, item)]


def described_by(release, api):
    """The versions that a release's specification describes."""
    low, _, high = wire.specs(release)[api + "Request"]["validVersions"].partition("-")
    return range(int(low), int(high or low) + 1)


@pytest.mark.parametrize("kind", ["single", pytest.param("kafka3.9", marks=pytest.mark.full)])
def test_an_error_decodes_at_every_version_of_every_api(bench, lab, topic, kafka):
    connection = lab.connect()
    connection.release = kafka.release
    offered = {one["ApiKey"] for one in connection.call("ApiVersions", 0)["ApiKeys"]}
    apis = [api for api in requests(topic, 0) if wire.api_key(api) in offered]
    bench.add(client_id="lab", error="POLICY_VIOLATION")

    for api in apis:
        versions = set(lab.offered(api)) & set(described_by(kafka.release, api))
        assert versions, api
        for version in versions:
            fields = known_to(kafka.release, api, requests(topic, version)[api])
            seen = list(leaves(connection.call(api, version, **fields)))
            assert [value for name, value in seen if name == "ErrorCode" and value] == [CODE], (api, version, seen)
            names = {value for name, value in seen if name in ("Name", "Topic", "TopicId", "GroupId", "Key")}
            assert names <= {topic.name, topic.id, "g"}, (api, version, seen)


def known_to(release, api, message, fields=None):
    """Without the fields that a later release added."""
    known = {one["name"]: one for one in fields or wire.specs(release)[api + "Request"]["fields"]}
    return {
        name: [known_to(release, api, item, known[name]["fields"]) for item in value]
        if "fields" in known[name]
        else value
        for name, value in message.items()
        if name in known
    }


def test_those_are_all_the_apis_that_take_an_error(bench, lab, topic):
    offered = {one["ApiKey"] for one in lab.connect().call("ApiVersions", 0)["ApiKeys"]}
    specs = [one for one in wire.specs().values() if one["type"] == "request" and one["apiKey"] in offered]
    names = [one["name"].removesuffix("Request") for one in specs]
    only_if_named = {"Metadata", "AddPartitionsToTxn"}
    answers = {name: bench.post("/v1/faults", api=name, error="POLICY_VIOLATION") for name in names}

    assert {name for name, (status, _) in answers.items() if status == 200} == set(requests(topic, 0)) | only_if_named
    assert not [name for name, (_, answer) in answers.items() if "has no API" in str(answer["error"])]


def test_every_error_has_the_name_that_kafka_gives_it(bench, lab):
    command = [
        "javap",
        "-cp",
        jars.libs() / f"kafka-clients-{jars.NEWEST}.jar",
        "org.apache.kafka.common.protocol.Errors",
    ]
    listing = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    codes = {name: code for code, name in enumerate(re.findall(r"Errors ([A-Z_]+);", listing), -1) if code}
    assert codes["POLICY_VIOLATION"] == CODE
    for name in codes:
        assert bench.post("/v1/faults", api="Heartbeat", error=name, times=1)[0] == 200, name

    connection = lab.connect()
    assert {name: connection.call("Heartbeat", 4)["ErrorCode"] for name in codes} == codes


def test_errors_stand_where_clients_look_for_them(bench, lab, topic):
    connection = lab.connect()

    def codes(api, version, error):
        bench.add(api=api, error=error, times=1)
        reply = connection.call(api, version, **requests(topic, version)[api])
        return [value for name, value in leaves(reply) if name == "ErrorCode"]

    assert codes("OffsetFetch", 9, "NOT_COORDINATOR") == [16]
    assert codes("OffsetFetch", 9, "UNSTABLE_OFFSET_COMMIT") == [88, 0], "the partition's, then the group's"
    assert codes("Fetch", 12, "INVALID_FETCH_SESSION_EPOCH") == [71]
    assert codes("Fetch", 12, "OFFSET_OUT_OF_RANGE") == [0, 1], "the whole's, then the partition's"
