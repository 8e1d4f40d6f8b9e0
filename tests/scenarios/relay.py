"""What is relayed: record bytes, the order of replies, framing, and the addresses that replies reveal."""

import hashlib
import random
import struct
import time

from harness import records
from harness.groups import Group, committing, fetching
from harness.lab import Lab
from harness.partitions import (
    addresses,
    broker,
    check_endpoints,
    end_offset,
    fetch,
    fetched,
    leader,
    partition_state,
    produce,
    produced,
    reassign,
)
from harness.scenario import scenario
from harness.waiting import until
from harness.wire import Message, codec, framed, versions

NOT_LEADER = 6
SOFTWARE = {"ClientSoftwareName": "lab", "ClientSoftwareVersion": "1"}


def digest(data: bytes) -> tuple[int, str]:
    return len(data), hashlib.sha256(data).hexdigest()[:16]


@scenario(cluster="three")
def produced_batches_come_back_byte_for_byte_at_every_version(lab: Lab) -> None:
    topic, log = lab.topic(partitions=1), b""
    connection = leader(lab, topic)
    for version in versions("Produce"):
        batch = records.batch([f"sent at v{version}".encode(), bytes(range(256))])
        reply = produced(connection.call("Produce", version, **produce(topic, batch)))
        lab.see(f"Produce v{version}", (reply["ErrorCode"], reply["BaseOffset"]))
        log += records.stored(batch, reply["BaseOffset"])
    replies = [fetched(connection.call("Fetch", version, **fetch(topic))) for version in lab.offered("Fetch")]
    lab.see("fetched", {(one["ErrorCode"], one["HighWatermark"], one["Records"] == log) for one in replies})


@scenario()
def the_apis_that_clients_need_are_offered_at_every_version(lab: Lab) -> None:
    relayed = "Produce Metadata FindCoordinator ListOffsets InitProducerId EndTxn CreateTopics DescribeCluster"
    local = "OffsetCommit OffsetFetch JoinGroup SyncGroup Heartbeat LeaveGroup DescribeGroups ListGroups"
    for api in relayed.split() + local.split():
        lab.see(api, lab.offered(api))
    lab.see("Fetch", (lab.offered("Fetch")[0], 15 in lab.offered("Fetch")))


@scenario()
def a_fetch_of_many_megabytes_arrives_whole(lab: Lab) -> None:
    topic, batch = lab.topic(partitions=1), records.batch([random.Random(1).randbytes(900_000)])
    connection = leader(lab, topic)
    replies = [produced(connection.call("Produce", 13, **produce(topic, batch))) for _ in range(20)]
    lab.see("produce errors", {one["ErrorCode"] for one in replies})
    log = b"".join(records.stored(batch, offset) for offset in range(20))
    for version in (4, 12, 15):
        got = fetched(connection.call("Fetch", version, **fetch(topic)))["Records"]
        lab.see(f"v{version}", (digest(got), got == log))


@scenario()
def an_offset_fetch_is_answered_after_the_long_poll_before_it(lab: Lab) -> None:
    group, topic = Group(lab), lab.topic()
    group.commit(committing(topic, {0: 10}))
    leader(lab, topic)
    connection = group.connection
    connection.send("Fetch", 12, MaxWaitMs=1000, MinBytes=1, **fetch(topic))
    connection.send("OffsetFetch", 9, Groups=[{"GroupId": group.id, "Topics": [fetching(topic, [0])]}])
    lab.see("first", fetched(connection.receive()))
    lab.see("second", connection.receive())


@scenario()
def produces_without_acknowledgement_get_no_reply(lab: Lab) -> None:
    topic = lab.topic(partitions=1)
    connection, request = leader(lab, topic), produce(topic, records.batch([b"unacknowledged"]), acks=0)
    connection.client_id = None
    for version in (3, 8, 9, 13):
        connection.socket.sendall(connection.frame("Produce", version, **request) * 250)
    lab.see("the only reply", connection.call("Metadata", 12, Topics=[{"Name": topic.name}])["Topics"])
    lab.see("all were written", until(lambda: end_offset(connection, topic) == 1000, "1000 records", 10))


@scenario()
def an_api_versions_request_that_is_too_new_is_refused_in_the_oldest_format(lab: Lab) -> None:
    connection = lab.connect()
    frame = codec("RequestHeader", 2).encode({"RequestApiKey": 18, "RequestApiVersion": 99, "CorrelationId": 77})
    frame += codec("ApiVersionsRequest", 4).encode(SOFTWARE)
    connection.socket.sendall(framed(frame))
    reply = connection.read_frame()
    refusal = codec("ApiVersionsResponse", 0).decode(reply[4:])
    [offered] = [one for one in refusal["ApiKeys"] if one["ApiKey"] == 18]
    lab.see("refused", (struct.unpack(">i", reply[:4]), refusal["ErrorCode"], offered))
    lab.see("retried", connection.call("ApiVersions", offered["MaxVersion"], **SOFTWARE)["ErrorCode"])


@scenario()
def two_requests_in_the_first_write_get_two_replies(lab: Lab) -> None:
    group = Group(lab).id
    seconds: dict[str, tuple[int, Message]] = {
        "ApiVersions": (3, SOFTWARE),
        "Metadata": (13, {"Topics": []}),
        "OffsetFetch": (7, {"GroupId": group, "Topics": None}),
    }
    for second, (version, fields) in seconds.items():
        connection = lab.connect()
        first = connection.frame("ApiVersions", 3, **SOFTWARE)
        connection.socket.sendall(first + connection.frame(second, version, **fields))
        lab.see(f"ApiVersions, {second}", (connection.receive()["ErrorCode"], connection.receive()["ErrorCode"]))


@scenario()
def requests_may_arrive_one_byte_at_a_time(lab: Lab) -> None:
    group, topic = Group(lab), lab.topic()
    group.commit(committing(topic, {0: 10}))
    connection = leader(lab, topic)
    frames = connection.frame("Produce", 9, **produce(topic, records.batch([b"slow"])))
    frames += connection.frame("OffsetFetch", 7, GroupId=group.id, Topics=None)
    for byte in frames:
        connection.socket.sendall(bytes([byte]))
        time.sleep(0.003)
    lab.see("produced", connection.receive())
    lab.see("fetched", connection.receive())


@scenario(cluster="three")
def metadata_and_describe_cluster_give_one_address_for_each_broker(lab: Lab) -> None:
    topic = lab.topic()
    lab.see("distinct addresses", len(set(addresses(lab).values())))
    for connection in (lab.connect(), broker(lab, 3)):
        for version in versions("Metadata"):
            reply = connection.call("Metadata", version, Topics=[{"Name": topic.name}])
            replicas = [one["ReplicaNodes"] for one in reply["Topics"][0]["Partitions"]]
            lab.see(f"Metadata v{version}", (check_endpoints(lab, reply["Brokers"]), reply.get("ClusterId"), replicas))
        for version in versions("DescribeCluster"):
            reply = connection.call("DescribeCluster", version, IncludeFencedBrokers=True)
            nodes = check_endpoints(lab, reply["Brokers"], "BrokerId")
            lab.see(f"DescribeCluster v{version}", (nodes, reply["ClusterId"]))


@scenario(cluster="three")
def find_coordinator_gives_the_addresses_that_metadata_gives(lab: Lab) -> None:
    connection = lab.connect()
    names = [lab.name(f"key{index}") for index in range(6)]
    shares = [f"{name}:AAAAAAAAAAAAAAAAAAAAAg:0" for name in names]

    def find(version: int, kind: int, keys: list[str]) -> list[Message]:
        if version >= 4:
            found = connection.call("FindCoordinator", version, KeyType=kind, CoordinatorKeys=keys)["Coordinators"]
        else:
            found = [connection.call("FindCoordinator", version, KeyType=kind, Key=key) for key in keys]
        return [] if any(one["ErrorCode"] for one in found) else found

    for kind, oldest, keys in ((0, 0, names), (1, 1, names), (2, 6, shares)):
        until(lambda kind=kind, keys=keys: find(6, kind, keys), "the coordinators", 30)
        for version in versions("FindCoordinator")[oldest:]:
            lab.see(f"key type {kind}, v{version}", len(check_endpoints(lab, find(version, kind, keys))))
    lab.see("no coordinator", connection.call("FindCoordinator", 6, KeyType=2, CoordinatorKeys=["malformed"]))


@scenario(cluster="three")
def a_former_leader_reveals_no_other_address_for_the_new_one(lab: Lab) -> None:
    topic = lab.topic(partitions=1)
    former = leader(lab, topic)
    reassign(lab, topic, partition_state(former, topic)["LeaderId"] % 3 + 1)
    until(lambda: fetched(former.call("Fetch", 12, **fetch(topic)))["ErrorCode"] == NOT_LEADER, "the old leader", 20)
    for version in versions("Produce")[-5:]:
        reply = former.call("Produce", version, **produce(topic, records.batch([b"astray"])))
        check_endpoints(lab, reply.get("NodeEndpoints", []))
        lab.see(f"Produce v{version}", produced(reply)["ErrorCode"])
    for version in lab.offered("Fetch")[-4:]:
        reply = former.call("Fetch", version, **fetch(topic))
        check_endpoints(lab, reply.get("NodeEndpoints", []))
        lab.see("Fetch", fetched(reply)["ErrorCode"])


@scenario(cluster="three")
def share_consumers_are_shown_no_other_address_for_a_leader(lab: Lab) -> None:
    group, topic = Group(lab), lab.topic(partitions=1)
    member = {"GroupId": group.id, "MemberId": "c2hhcmUtZ3JvdXAtbWVtYg"}
    epoch = 0

    def assigned() -> bool:
        nonlocal epoch
        fields = member | {"MemberEpoch": epoch, "SubscribedTopicNames": [topic.name]}
        reply = group.connection.call("ShareGroupHeartbeat", 1, **fields)
        epoch = reply["MemberEpoch"]
        return bool(reply["Assignment"] and reply["Assignment"]["TopicPartitions"])

    until(assigned, "a share assignment", 30)
    follower = broker(lab, partition_state(group.connection, topic)["LeaderId"] % 3 + 1)

    def ask(api: str, version: int, session: int, batches: list[Message], **limits: int) -> int:
        wanted = [{"TopicId": topic.id, "Partitions": [{"PartitionIndex": 0, "AcknowledgementBatches": batches}]}]
        reply = follower.call(api, version, ShareSessionEpoch=session, Topics=wanted, **member, **limits)
        check_endpoints(lab, reply["NodeEndpoints"])
        return reply["Responses"][0]["Partitions"][0]["ErrorCode"]

    for version in versions("ShareFetch"):
        lab.see(f"ShareFetch v{version}", ask("ShareFetch", version, 0, [], MaxWaitMs=100, MaxRecords=1, BatchSize=1))
        accepted = [{"FirstOffset": 0, "LastOffset": 0, "AcknowledgeTypes": [1]}]
        lab.see(f"ShareAcknowledge v{version} fails", ask("ShareAcknowledge", version, 1, accepted) != 0)
