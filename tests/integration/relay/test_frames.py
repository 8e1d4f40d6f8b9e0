"""A bad frame closes its own connection and no other. Good ones are answered in order."""

import contextlib
import random
import socket
import struct

import pytest

from harness.groups import Group, Member, committing, error_codes, fetching
from harness.wire import api_key, codec, framed, varint, versions


def request(api, version, body=b""):
    """A frame with a null client id. At flexible versions, `body` starts with the header's tagged fields."""
    return framed(struct.pack(">hhih", api_key(api) if isinstance(api, str) else api, version, 1, -1) + body)


BAD_FRAMES = {
    "negative size": struct.pack(">i", -1),
    "empty": framed(b""),
    "shorter than a header": framed(b"\0\x08\0"),
    "larger than 100 MiB": struct.pack(">ihhih", (100 << 20) + 1, api_key("OffsetCommit"), 2, 1, -1),
    "a produce of 2 GiB": struct.pack(">ihhih", 2**31 - 1, api_key("Produce"), 3, 1, -1),
    "HTTP": b"GET / HTTP/1.1\r\nHost: localhost\r\n\r\n",
    "unknown key": request(30_000, 0),
    "negative key": request(-1, 0),
    "local API too new": request("Heartbeat", 99, bytes(20)),
    "local API negative version": request("Heartbeat", -1, bytes(20)),
    "local API too old": request("OffsetCommit", 1, bytes(20)),
    "relayed API too new": request("Metadata", 99, bytes(20)),
    "client id past the end": framed(struct.pack(">hhih", api_key("Heartbeat"), 0, 1, 500)),
    "no body": request("JoinGroup", 0),
    "string past the end": request("Heartbeat", 0, struct.pack(">h", 30_000) + b"group"),
    "null group id": request("Heartbeat", 0, struct.pack(">hih", -1, 1, 0)),
    "huge array": request("DescribeGroups", 0, struct.pack(">i", 2**31 - 1)),
    "huge compact array": request("DescribeGroups", 5, b"\0" + varint(2**31 - 1)),
    "endless varint": request("DescribeGroups", 5, b"\0" + b"\xff" * 12),
    "tagged field past the end": request("DescribeGroups", 5, b"\0\1\0" + b"\1\7" + varint(9999)),
    "truncated relayed request": request("Metadata", 4, struct.pack(">i", 5)),
}


@pytest.fixture
def bystander(lab):
    group = Group(lab)
    group.form(member := Member(group, "bystander"))
    return member


@pytest.mark.parametrize("name", BAD_FRAMES)
def test_a_bad_frame_closes_only_its_own_connection(lab, bystander, name):
    fresh, used = lab.connect(), lab.coordinator(bystander.group.id)
    used.call("DescribeGroups", 5, Groups=[bystander.group.id])
    for connection in (fresh, used):
        connection.socket.sendall(BAD_FRAMES[name])
        assert connection.closed_by_peer()
    assert bystander.heartbeat()["ErrorCode"] == 0


def test_a_version_of_fetch_that_is_not_offered_closes_the_connection(lab):
    connection = lab.connect()
    version = lab.offered("Fetch")[-1] + 1
    connection.socket.sendall(request("Fetch", version, b"\0" + codec("FetchRequest", 16).encode({})))
    assert connection.closed_by_peer()


def test_a_commit_that_is_cut_short_stores_nothing(lab):
    group, topic = Group(lab), lab.topic()
    frame = lab.connect().frame("OffsetCommit", 9, GroupId=group.id, Topics=[committing(topic, {0: 1, 1: 1})])
    for size in range(1, len(frame) - 4):
        with lab.coordinator(group.id) as connection:
            connection.socket.sendall(framed(frame[4 : 4 + size]))
            assert connection.closed_by_peer(), f"{size} bytes were answered"
    with lab.coordinator(group.id) as connection:
        connection.socket.sendall(frame[:-1])
        connection.socket.shutdown(socket.SHUT_WR)
        assert connection.closed_by_peer()
    assert group.offsets() == {}


@pytest.mark.parametrize("rounds", [40, pytest.param(1000, marks=pytest.mark.full)])
def test_damaged_group_requests_disturb_no_other_group(lab, dogear, bystander, rounds):
    chance, topic = random.Random(rounds), lab.topic()
    named = {"GroupId": lab.name("damaged")}
    joining = {"SessionTimeoutMs": 1000, "ProtocolType": "consumer", "Protocols": [{"Name": "range"}]}
    samples = {
        "OffsetCommit": named | {"Topics": [committing(topic, {0: 1})]},
        "OffsetFetch": named | {"Topics": [], "Groups": [named | {"Topics": [fetching(topic)]}]},
        "JoinGroup": named | joining,
        "SyncGroup": named | {"Assignments": [{"MemberId": "m"}]},
        "LeaveGroup": named | {"Members": [{"MemberId": "m"}]},
        "DescribeGroups": {"Groups": [named["GroupId"]]},
        "ListGroups": {"StatesFilter": ["Stable"]},
    }
    for api, fields in list(samples.items()) * rounds:
        with dogear.connect() as connection:
            frame = bytearray(connection.frame(api, chance.choice(versions(api)), **fields))
            for _ in range(chance.randint(1, 3)):
                frame[chance.randrange(8, len(frame))] = chance.choice((0, 1, 127, 128, 255))  # Never the key.
            connection.socket.sendall(frame)
            connection.socket.settimeout(0.2)
            with contextlib.suppress(TimeoutError):  # A join may be parked.
                connection.closed_by_peer()
        assert bystander.heartbeat()["ErrorCode"] == 0  # Each time, since the rounds can outlast a session.


def test_a_join_that_lists_a_protocol_twice_is_answered(lab):
    """Kafka 4.4 never answers it, so no scenario can compare the two."""
    group = Group(lab)
    [joined] = group.form(Member(group, "ada", protocols=("range", "range")))
    assert (joined["ErrorCode"], joined["ProtocolName"]) == (0, "range")


def test_pipelined_local_and_relayed_requests_are_answered_in_order(lab):
    topic, groups = lab.topic(), [Group(lab, f"group{number}") for number in range(5)]
    connection, frames = groups[0].connection, []
    for offset in range(200):
        group = groups[offset % len(groups)].id
        frames.append(connection.frame("OffsetCommit", 9, GroupId=group, Topics=[committing(topic, {0: offset})]))
        frames.append(connection.frame("OffsetFetch", 7, GroupId=group, Topics=None))
        if offset % 10 == 0:
            frames.append(connection.frame("Metadata", 12, Topics=[{"Name": topic.name}]))
    connection.socket.sendall(b"".join(frames))
    for offset in range(200):
        assert error_codes(connection.receive()) == [0]
        assert connection.receive()["Topics"][0]["Partitions"][0]["CommittedOffset"] == offset
        if offset % 10 == 0:
            assert connection.receive()["Topics"][0]["TopicId"] == topic.id


def test_of_many_pipelined_commits_the_last_wins(lab):
    group, topic = Group(lab), lab.topic()
    offsets = random.Random(1).sample(range(10_000), 1000)
    for offset in offsets:
        group.connection.send("OffsetCommit", 9, GroupId=group.id, Topics=[committing(topic, {0: offset})])
    assert [error_codes(group.connection.receive()) for _ in offsets] == [[0]] * len(offsets)
    assert group.offsets() == {topic.name: {0: offsets[-1]}}
