"""The data folder as operators meet it: Kafka's own tool, verify, dump, repair, backup, and earlier releases."""

import json
import shutil
from contextlib import closing
from pathlib import Path

import pytest

from harness.consumer_groups import ClassicConsumer, NewMember, indexes, settle
from harness.dogear import run
from harness.groups import Group, Member, committing
from harness.kafka import Kafka
from harness.lab import Lab

KEPT = Path(__file__).with_name("kept")
ORDERS_PARTITION = 31


def dump(folder):
    done = run("log", "dump", "--json", "--data-dir", folder)
    assert done.returncode == 0, done.stderr
    return [json.loads(line) for line in done.stdout.splitlines()]


def offsets_in(folder):
    return {(one["group"], one["partition"]): one["offset"] for one in dump(folder) if "offset" in one}


def flip_bit(path, position):
    data = bytearray(path.read_bytes())
    data[position] ^= 1
    path.write_bytes(data)


def refusal(done):
    assert done.returncode != 0
    [line] = done.stderr.splitlines()
    return line


def decoded_by_kafka(kafka, segment):
    """The key and value of each record that Kafka's tool knows, except tombstones."""
    printed = kafka.tool("org.apache.kafka.tools.DumpLogSegments", "--offsets-decoder", "--files", segment)
    pairs = [line.split(" key: ")[1].split(" payload: ") for line in printed.splitlines() if " payload: " in line]
    return [(json.loads(key), json.loads(value)) for key, value in pairs if key[:1] == value[:1] == "{"]


def test_after_a_clean_stop_kafkas_tool_reads_every_live_offset_and_group(lab, dogear, kafka):
    group, topic = Group(lab, group_id="orders"), lab.topic()
    group.form(member := Member(group, "member", protocol_type="connect"))
    for offset in (1, 2, 41):
        member.commit(committing(topic, {0: offset, 1: offset + 1}, "note"))
    assert dogear.stop() == 0

    [segment] = dogear.data.glob("__consumer_offsets-*/*.log")
    assert segment.parent.name == f"__consumer_offsets-{ORDERS_PARTITION}"
    records = [(key["data"], value["data"]) for key, value in decoded_by_kafka(kafka, segment)]
    offsets = {key["partition"]: (value["offset"], value["metadata"]) for key, value in records if "topic" in key}
    assert offsets == {0: (41, "note"), 1: (42, "note")}
    [stored] = [value for key, value in records if key == {"group": "orders"}]
    assert [one["memberId"] for one in stored["members"]] == [member.id]


def test_kafkas_tool_and_dump_read_a_group_of_the_consumer_protocol(lab, dogear, kafka):
    group, topic = Group(lab), lab.topic(partitions=4)
    details = {"InstanceId": "host", "RackId": "east", "ServerAssignor": "range", "RebalanceTimeoutMs": 12_345}
    new = NewMember(group, "new", SubscribedTopicRegex=topic.name + ".*", **details).join()
    settle(4, new)
    old = ClassicConsumer(group, "old", topics=(topic,), session_ms=54_321).rejoin()
    settle(4, new, old)
    assert dogear.stop() == 0

    [segment] = dogear.data.glob("__consumer_offsets-*/*.log")
    records = {
        (int(key["type"]), key["data"].get("memberId")): value["data"]
        for key, value in decoded_by_kafka(kafka, segment)
    }
    of_members = {(kind, member.id) for kind in (5, 7, 8) for member in (new, old)}
    assert set(records) == {(3, None), (6, None), (16, None)} | of_members
    assert records[3, None]["epoch"] == records[6, None]["assignmentEpoch"] == new.epoch
    assert records[16, None]["topics"] == [topic.name]
    keys = "instanceId", "rackId", "serverAssignor", "rebalanceTimeoutMs", "subscribedTopicRegex"
    assert [records[5, new.id][key] for key in keys] == [*details.values(), topic.name + ".*"]
    classic = records[5, old.id]["classicMemberMetadata"]
    assert (classic["sessionTimeoutMs"], [one["name"] for one in classic["supportedProtocols"]]) == (54_321, ["range"])
    for member in (new, old):
        [target], current = records[7, member.id]["topicPartitions"], records[8, member.id]
        [assigned] = current["assignedPartitions"]
        assert sorted(target["partitions"]) == sorted(assigned["partitions"]) == indexes(member.owned, topic)
        assert (current["memberEpoch"], current["state"], len(assigned["assignmentEpochs"])) == (new.epoch, 0, 2)

    dumped = [one for one in dump(dogear.data) if one.get("group") == group.id]
    for member in (new, old):
        kinds = sorted(one["record"] for one in dumped if member.id in json.dumps(one))
        assert kinds == ["current_assignment", "member", "rebalance", "target_assignment"]
    assert len(dumped) >= len(records)
    assert len(run("log", "dump", dogear.data).stdout.splitlines()) == len(dump(dogear.data))
    assert "is sound" in run("log", "verify", "--data-dir", dogear.data).stdout


def test_verify_and_dump_read_a_crashed_folder_without_changing_it(lab, dogear):
    group, topic = Group(lab, group_id=lab.name('a "b"\n\x1b[2J')), lab.topic()
    group.commit(committing(topic, {0: 5, 2: 7}, "żółć"))
    assert "locked" in refusal(run("log", "verify", "--data-dir", dogear.data))
    dogear.kill()
    before = {path: path.read_bytes() for path in dogear.data.rglob("*") if path.is_file()}

    assert "is sound" in run("log", "verify", "--data-dir", dogear.data).stdout
    assert offsets_in(dogear.data) == {(group.id, 0): 5, (group.id, 2): 7}
    text = run("log", "dump", dogear.data).stdout
    assert len(text.splitlines()) == len(dump(dogear.data))
    assert 'offset=7 leader_epoch=-1 metadata="żółć"' in text
    assert "\x1b" not in text
    assert before == {path: path.read_bytes() for path in dogear.data.rglob("*") if path.is_file()}


def test_damage_is_refused_with_its_place_and_repair_keeps_the_rest(lab, dogear):
    topic = lab.topic()
    for name in ("orders", "my-consumer-group"):
        Group(lab, group_id=name).commit(committing(topic, {0: 9}))
    dogear.stop()
    [segment] = dogear.data.glob(f"__consumer_offsets-{ORDERS_PARTITION}/*.log")
    flip_bit(segment, 70)

    for line in refusal(run(*dogear.arguments())), refusal(run("log", "verify", "--data-dir", dogear.data)):
        assert str(segment) in line
        assert "position 0" in line
        assert "dogear log repair" in line
    assert "lost: " in run("log", "repair", "--data-dir", dogear.data).stdout
    dogear.start()
    assert Group(lab, group_id="my-consumer-group").offsets() == {topic.name: {0: 9}}


def test_a_backup_of_a_running_dogear_opens_as_it_is(lab, dogear, kafka, configure, tmp_path):
    group, topic, target = Group(lab), lab.topic(), tmp_path / "nightly copy"
    group.commit(committing(topic, {0: 5}))
    assert run("backup", target, "--http", dogear.http).returncode == 0
    group.commit(committing(topic, {0: 6}))
    assert "empty" in refusal(run("backup", target, "--http", dogear.http))

    restored = configure(kafka.bootstrap, mirror="off", data_dir=target).start()
    with closing(Lab(kafka, restored)) as there:
        assert Group(there, group_id=group.id).offsets() == {topic.name: {0: 5}}


@pytest.mark.parametrize("version", ["1"])
def test_a_folder_that_an_earlier_release_wrote_opens_whole(version, configure, tmp_path):
    """Each has every kind of record, in both segments and a journal. Never rewrite one: add the next."""
    folder = shutil.copytree(KEPT / version / "data", tmp_path / "data")
    expected = json.loads((KEPT / version / "groups.json").read_text())
    records = [json.loads(line) for line in (KEPT / version / "records.jsonl").read_text().splitlines()]
    assert [{field: now[field] for field in then} for now, then in zip(dump(folder), records, strict=True)] == records
    kafka = Kafka()
    kafka.cluster_id = json.loads(run("log", "verify", "--json", folder).stdout)["cluster_id"]
    with kafka:
        dogear = configure(kafka.bootstrap, mirror="off", data_dir=folder).start()
        for group in expected:
            described = json.loads(run("groups", "describe", group["group"], "--json", "--http", dogear.http).stdout)
            assert {field: described[field] for field in group} == group
        assert json.loads(run("status", "--json", "--http", dogear.http).stdout)["adoptions"] == "stopped"
