"""Each key of [limits] on both sides of its edge, with dogear's memory and time capped and a bystander connected."""

import http.client
import select
import time
from contextlib import closing

import pytest

from harness import records, sockets
from harness.acls import GROUP, GROUP_DENIED, READ, grant
from harness.admin import Admin
from harness.certificates import encrypt
from harness.groups import committing
from harness.partitions import fetch, leader, produce
from harness.sasl import CLOSED, log_in, outcome
from harness.waiting import until, until_equal

pytestmark = [pytest.mark.cluster("secured"), pytest.mark.release_build]

UNKNOWN_MEMBER_ID, MEMBER_ID_REQUIRED, GROUP_MAX_SIZE_REACHED = 25, 79, 81


@pytest.fixture
def limited(behind, connect, new_offset):
    """Starts a dogear with those limits. The bystander takes one connection and one group."""
    bystanders = []

    def start(flags=None, **limits):
        dogear = behind(limits=limits, mirror="off", threads=1, **flags or {})
        dogear.wrapper = ["prlimit", f"--data={384 << 20}", "--cpu=30"]
        bystanders.append((new_offset(), connect(dogear.start())))
        bystanders[-1][0].check(bystanders[-1][1])
        return dogear

    yield start
    for offset, connection in bystanders:
        offset.check(connection)


def padded(connection, size, api, version, **fields):
    """Sends a request of exactly that size, by way of its client id."""
    connection.client_id = ""
    frame = connection.frame(api, version, **fields)
    padding = size - (len(frame) - 4)
    connection.socket.sendall(size.to_bytes(4) + frame[4:12] + padding.to_bytes(2) + bytes(padding) + frame[14:])
    return outcome(connection.receive)


def sync(connection, size):
    """The frame of a SyncGroup that is within 100 bytes above that size."""
    return connection.frame("SyncGroup", 3, GroupId="none", MemberId="m", Assignments=[{"Assignment": bytes(size)}])


def answer(connection, frame):
    def attempt():
        connection.socket.sendall(frame)
        return connection.receive()["ErrorCode"]

    return outcome(attempt)


def test_request_bytes(limited, connect):
    connection = connect(dogear := limited(request_bytes=5000))
    assert padded(connection, 5000, "Metadata", 12, Topics=[])["Brokers"]
    assert padded(connection, 5001, "Metadata", 12, Topics=[]) == CLOSED
    assert "the limit is 5000" in dogear.log


def test_group_request_bytes(limited, connect):
    connection = connect(dogear := limited(group_request_bytes=5000))
    assert padded(connection, 5000, "Heartbeat", 4, GroupId="none")["ErrorCode"] == UNKNOWN_MEMBER_ID
    assert padded(connection, 5001, "Metadata", 12, Topics=[])["Brokers"]
    assert padded(connection, 5001, "Heartbeat", 4, GroupId="none") == CLOSED
    assert "the limit is 5000" in dogear.log


def test_request_bytes_before_login(limited, connect):
    dogear = limited(request_bytes_before_login=5000)
    assert padded(connect(dogear, None), 5000, "SaslHandshake", 1, Mechanism="PLAIN")["ErrorCode"] == 0
    assert padded(connect(dogear, None), 5001, "SaslHandshake", 1, Mechanism="PLAIN") == CLOSED
    anonymous = connect(dogear, None)
    anonymous.socket.sendall(sync(anonymous, 5000)[:100])
    assert anonymous.closed_by_peer()
    assert padded(connect(dogear), 5001, "Heartbeat", 4, GroupId="none")["ErrorCode"] == UNKNOWN_MEMBER_ID


def test_reply_bytes_of_a_rewritten_reply(limited, connect, direct):
    def size(connection, length):
        connection.send("Metadata", 8, Topics=[{"Name": "x" * length}], AllowAutoTopicCreation=False)
        return outcome(lambda: len(connection.read_frame()))

    connection, length = connect(limited(reply_bytes=5000)), 5001 - size(direct.connect(), 1)
    assert (size(connection, length), size(connection, length + 1)) == (5000, CLOSED)


def test_reply_bytes_of_dogears_own_reply(limited, connect, offset):
    connection = connect(limited(reply_bytes=8000))
    for length, expected in ((3900, 1), (4001, CLOSED)):
        topics = [committing(offset.topic, {0: 1, 1: 1}, "m" * length)]
        connection.call("OffsetCommit", 9, GroupId=offset.group, Topics=topics)
        assert outcome(lambda: offset.read(connection)) == expected


def test_buffered_request_bytes_are_shared_and_given_back(limited, connect):
    dogear = limited(buffered_request_bytes=1_000_000)
    first, second = connect(dogear), connect(dogear)
    assert [answer(first, sync(first, 999_900)) for _ in range(2)] == [UNKNOWN_MEMBER_ID] * 2
    held = sync(first, 600_000)
    first.socket.sendall(held[:-1])
    until(lambda: sockets.all_read(first), "dogear to read the request")
    assert answer(second, sync(second, 399_800)) == UNKNOWN_MEMBER_ID
    assert answer(second, sync(second, 600_000)) == CLOSED
    assert answer(first, held[-1:]) == UNKNOWN_MEMBER_ID
    assert answer(first, sync(first, 999_900)) == UNKNOWN_MEMBER_ID
    assert answer(first, sync(first, 1_000_000)) == CLOSED


def test_requests_that_are_announced_and_never_sent_take_nothing_from_others(limited, connect):
    dogear = limited(buffered_request_bytes=1_000_000)
    for silent in [connect(dogear) for _ in range(8)]:
        silent.socket.sendall((100 << 20).to_bytes(4) + sync(silent, 0)[4:])
        until(lambda silent=silent: sockets.all_read(silent), "dogear to read the start")
    connection = connect(dogear)
    assert answer(connection, sync(connection, 400_000)) == UNKNOWN_MEMBER_ID


@pytest.mark.parametrize(("mebibytes", "paused"), [(32, False), (16, True)])
def test_unsent_bytes(limited, connect, offset, mebibytes, paused):
    """The replies take 31 MiB. The kernel's own buffers hold some, which blurs the edge."""
    dogear = limited(unsent_bytes=mebibytes << 20)
    stalled, other, count = connect(dogear), connect(dogear), 1000
    filling = [committing(offset.topic, dict.fromkeys(range(8), 1), "m" * 4000)]
    other.call("OffsetCommit", 9, GroupId=offset.group, Topics=filling)
    for _ in range(count):
        stalled.send("OffsetFetch", 7, GroupId=offset.group, Topics=None)
    stalled.send("OffsetCommit", 9, GroupId=offset.group, Topics=[committing(offset.topic, dict.fromkeys(range(8), 2))])
    if paused:
        assert {offset.read(other) for _ in range(count)} == {1}
        for _ in range(count + 1):
            stalled.receive()
    until_equal(lambda: offset.read(other), 2)


def test_connections(limited, connect, offset):
    dogear = limited(connections=3)
    inside = [connect(dogear), connect(dogear)]
    assert outcome(lambda: connect(dogear)) == CLOSED
    assert "3 connections" in dogear.log
    inside.pop().close()
    offset.check(until(lambda: connect(dogear), "room for a connection"))
    offset.check(inside.pop())


def test_requests_in_flight(kafka, limited, connect, direct, topic):
    """While a Fetch waits the broker reads no further, so what dogear has relayed lies in the broker's socket."""
    dogear, producer, port = limited(requests_in_flight=3), leader(direct, topic), kafka.address().port
    before, connection = sockets.connected(dogear.pid, port), connect(dogear)
    [upstream] = sockets.connected(dogear.pid, port) - before
    frames = [connection.frame("Fetch", 12, MaxWaitMs=60_000, MinBytes=1, **fetch(topic))]
    frames += [connection.frame("Metadata", 12, Topics=[]) for _ in range(5)]
    connection.socket.sendall(b"".join(frames))
    relayed = [2 * len(frames[1])]
    until_equal(lambda: [end.unread for end in sockets.ends() if (end.port, end.peer) == (port, upstream)], relayed)
    producer.call("Produce", 9, **produce(topic, records.batch([b"wakes the fetch"])))
    assert connection.receive()["Responses"]
    assert all(connection.receive()["Brokers"] for _ in range(5))


def test_cached_verdicts(kafka, limited, connect, new_offset):
    """A verdict that is still cached shows by outliving its ACL."""
    dogear, offsets = limited(cached_verdicts=2), [new_offset() for _ in range(3)]
    for offset in offsets:
        offset.check(connect(dogear))  # Makes the group local.

    def first_verdict_after(count):
        acls = [grant(kafka, "alice", READ, GROUP, offset.group) for offset in offsets[:count]]
        connection = connect(dogear, "alice")
        for acl in acls:
            assert connection.call("Heartbeat", 4, GroupId=acl.name)["ErrorCode"] == UNKNOWN_MEMBER_ID
        acls[0].delete(kafka)
        return connection.call("Heartbeat", 4, GroupId=acls[0].name)["ErrorCode"]

    until_equal(lambda: first_verdict_after(2), UNKNOWN_MEMBER_ID)
    assert first_verdict_after(3) == GROUP_DENIED


def test_handshake_seconds(kafka, limited, serving, offset):
    dogear, start = limited(serving, handshake_seconds=2), time.monotonic()
    with dogear.connect(1) as silent, dogear.connect(1) as slow:
        assert not select.select([silent.socket, slow.socket], [], [], 1)[0]
        log_in(encrypt(slow, kafka.authority.context()), "admin")
        assert silent.closed_by_peer()
        assert time.monotonic() - start >= 2
        offset.check(slow)
    assert "the handshake has taken over 2 s" in dogear.log


def test_frame_seconds(limited, connect):
    dogear, start = limited(frame_seconds=2), time.monotonic()
    slow, silent, relayed, trickling = (connect(dogear) for _ in range(4))
    frame = sync(slow, 1000)
    slow.socket.sendall(frame[:-1])
    silent.socket.sendall(frame[:2])
    relayed.socket.sendall(relayed.frame("Metadata", 8, Topics=[{"Name": "x" * 1000}] * 100)[:-1])
    trickling.socket.sendall(frame[:20])
    assert not select.select([slow.socket, silent.socket, relayed.socket], [], [], 1)[0]
    assert answer(slow, frame[-1:]) == UNKNOWN_MEMBER_ID
    until(lambda: outcome(lambda: trickling.socket.send(b"\0")) == CLOSED, "the trickle to be cut off")
    assert time.monotonic() - start >= 2
    assert silent.closed_by_peer() and relayed.closed_by_peer()
    assert "a frame has taken over 2 s" in dogear.log


def test_groups(limited, connect, new_offset):
    dogear = limited(groups=2)
    connection, inside, past, later = connect(dogear), new_offset(), new_offset(), new_offset()
    assert (inside.commit(connection, 10), past.commit(connection, 20)) == (0, 0)
    assert (inside.copy(), past.copy()) == (None, 20)
    assert "2 groups are local" in dogear.log
    Admin(dogear).do("groups", "release", inside.group)
    assert (later.commit(connection, 30), later.copy()) == (0, None)


def test_members(limited, connect, offset):
    connection = connect(limited(members=2))
    joining = {"SessionTimeoutMs": 60_000, "ProtocolType": "consumer", "Protocols": [{"Name": "range"}]}
    replies = [connection.call("JoinGroup", 9, GroupId=offset.group, **joining) for _ in range(3)]
    assert [one["ErrorCode"] for one in replies] == [MEMBER_ID_REQUIRED, MEMBER_ID_REQUIRED, GROUP_MAX_SIZE_REACHED]
    admitted = connection.call("JoinGroup", 9, GroupId=offset.group, MemberId=replies[0]["MemberId"], **joining)
    assert admitted["ErrorCode"] == 0


def test_http_body_bytes(limited):
    dogear = limited(http_body_bytes=5000)
    for size, expected in ((5000, 200), (5001, 413)):
        for body in (bytes(size), iter([bytes(size)])):  # With a length, then chunked.
            with closing(http.client.HTTPConnection(*dogear.http, timeout=30)) as connection:
                connection.request("POST", "/v1/adopt-all", body)
                assert connection.getresponse().status == expected
