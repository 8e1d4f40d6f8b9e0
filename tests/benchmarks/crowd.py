"""Forms groups of thousands of members from one thread. Each step is sent for all of them before a reply is read."""

import secrets
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from benchmarks import load
from benchmarks.pace import Routine
from harness.consumer_groups import Partitions, by_topic, flatten, indexes
from harness.groups import MEMBER_ID_REQUIRED, UNKNOWN_MEMBER_ID, error_codes
from harness.lab import Lab, Topic
from harness.waiting import until
from harness.wire import Address, Connection, Message, codec, framed

HEARTBEAT_S, KIP848_HEARTBEAT_S, COMMIT_S = 3, 5, 5  # The defaults of the clients and of Kafka.
SESSION_MS = 180_000  # Longer than the default, because members send no heartbeats while the others are set up.
REBALANCE_MS = 300_000
FENCED_INSTANCE_ID = 82
_WAVE = 1000  # Static members whose joins have a connection at one time.

BROKER_SETTINGS: dict[str, object] = {
    "group.consumer.heartbeat.interval.ms": KIP848_HEARTBEAT_S * 1000,
    "group.consumer.assignment.interval.ms": 1000,  # Kafka's default, which the harness turns off.
    "group.consumer.session.timeout.ms": SESSION_MS,
    "group.consumer.max.session.timeout.ms": SESSION_MS,
    "socket.listen.backlog.size": 4096,  # With the default of 50, a burst of connections waits for TCP to retry.
}


@dataclass(eq=False)
class Member:
    connection: Connection
    group: str
    topic: Topic
    instance: str | None = None
    id: str = ""
    epoch: int = 0  # Or the generation.
    owned: Partitions = field(default_factory=frozenset)


def coordinator(lab: Lab, groups: Sequence[str]) -> Address:
    """The one broker's address for these groups, once it has loaded their partitions of its log."""
    for group in groups[:300]:
        (connection := lab.coordinator(group)).close()
    return connection.address


def ask(members: Sequence[Member], api: str, version: int, fields: Callable[[Member], Message]) -> list[load.Exchange]:
    requests = []
    for one in members:
        requests.append(one.connection.frame(api, version, GroupId=one.group, **fields(one)))
        one.connection.socket.sendall(requests[-1])
    done = []
    for one, request in zip(members, requests, strict=True):
        reply = one.connection.read_frame()
        done.append(load.Exchange(one.connection.address, request, framed(reply), one.connection.parse(reply)))
    return done


def _replies(done: list[load.Exchange], code: int = 0) -> list[Message]:
    for one in done:
        assert one.decoded["ErrorCode"] == code, one.decoded
    return [one.decoded for one in done]


def _identity(member: Member) -> Message:
    return {"MemberId": member.id, "GroupInstanceId": member.instance, "GenerationId": member.epoch}


def _joining(member: Member) -> Message:
    """The subscription has the last generation, so a leader's second join always starts a rebalance."""
    subscription = {"Topics": [member.topic.name], "GenerationId": member.epoch or -1}
    metadata = b"\0\3" + codec("ConsumerProtocolSubscription", 3).encode(subscription)
    return {
        "MemberId": member.id,
        "GroupInstanceId": member.instance,
        "SessionTimeoutMs": SESSION_MS,
        "RebalanceTimeoutMs": REBALANCE_MS,
        "ProtocolType": "consumer",
        "Protocols": [{"Name": "range", "Metadata": metadata}],
    }


def _ask_for_ids(members: Sequence[Member]) -> None:
    replies = _replies(ask(members, "JoinGroup", 9, _joining), MEMBER_ID_REQUIRED)
    for one, reply in zip(members, replies, strict=True):
        one.id = reply["MemberId"]


def _join(members: Sequence[Member]) -> list[Message]:
    replies = _replies(ask(members, "JoinGroup", 9, _joining))
    for one, reply in zip(members, replies, strict=True):
        one.id, one.epoch = reply["MemberId"], reply["GenerationId"]
    return replies


def _assignment(member: Member) -> bytes:
    owned = [{"Topic": member.topic.name, "Partitions": indexes(member.owned, member.topic)}] if member.owned else []
    return b"\0\3" + codec("ConsumerProtocolAssignment", 3).encode({"AssignedPartitions": owned})


def _sync(members: Sequence[Member], given: dict[Member, list[Message]]) -> None:
    common = {"ProtocolType": "consumer", "ProtocolName": "range"}
    done = ask(members, "SyncGroup", 5, lambda one: _identity(one) | common | {"Assignments": given.get(one, [])})
    assert [reply["Assignment"] for reply in _replies(done)] == [_assignment(one) for one in members]


def _deal(groups: Sequence[Sequence[Member]], partitions: int) -> None:
    """The first member of each group leads it."""
    given = {}
    for group in groups:
        for first, one in enumerate(group):
            one.owned = frozenset((one.topic.id, index) for index in range(first, partitions, len(group)))
        given[group[0]] = [{"MemberId": one.id, "Assignment": _assignment(one)} for one in group]
    _sync(list(given), given)
    _sync([one for group in groups for one in group[1:]], {})


def form_classic(groups: Sequence[Sequence[Member]], partitions: int) -> None:
    """Each member needs a connection of its own, on which its join waits.

    The leaders join alone. The second rebalance then takes in all the others, as it waits for whoever was given an id.
    """
    leaders = [group[0] for group in groups]
    _ask_for_ids(leaders)
    _join(leaders)
    _ask_for_ids([one for group in groups for one in group[1:]])
    replies = _join([one for group in groups for one in group])
    assert {one["GenerationId"] for one in replies} == {2}
    _deal(groups, partitions)


def _enter_and_hang_up(members: Sequence[Member]) -> None:
    def all_entered() -> bool:
        """A wrong member id is fenced once the instance is known."""
        done = ask(members, "Heartbeat", 4, lambda one: _identity(one) | {"MemberId": "nobody"})
        codes = {one.decoded["ErrorCode"] for one in done}
        assert codes <= {FENCED_INSTANCE_ID, UNKNOWN_MEMBER_ID}, codes
        return codes == {FENCED_INSTANCE_ID}

    connections = [Connection(one.connection.address) for one in members]
    for one, connection in zip(members, connections, strict=True):
        connection.send("JoinGroup", 9, GroupId=one.group, **_joining(one))
    until(all_entered, "the members to enter", 120)
    for connection in connections:
        connection.close()


def form_static(group: Sequence[Member], partitions: int) -> None:
    """For more members than there can be connections.

    The leader holds the rebalance open while the others join and hang up. They learn their ids from its reply.
    """
    leader, followers = group[0], group[1:]
    _join([leader])
    for start in range(0, len(followers), _WAVE):
        _enter_and_hang_up(followers[start : start + _WAVE])
    [joined] = _join([leader])
    ids = {one["GroupInstanceId"]: one["MemberId"] for one in joined["Members"]}
    for one in group:
        one.id, one.epoch = ids[one.instance], joined["GenerationId"]
    _deal([group], partitions)


def restart_static(member: Member) -> None:
    """It must get its partitions back without a rebalance."""
    generation, member.id, member.epoch = member.epoch, "", 0
    _join([member])
    assert member.epoch == generation, "a restart caused a rebalance"
    _sync([member], {})


def _kip848_round(members: Sequence[Member], fields: Callable[[Member], Message]) -> bool:
    """One heartbeat of each. Tells whether all stayed as they were."""
    before = [(one.epoch, one.owned) for one in members]
    done = ask(members, "ConsumerGroupHeartbeat", 1, lambda one: _kip848_identity(one) | fields(one))
    for one, reply in zip(members, _replies(done), strict=True):
        one.epoch = reply["MemberEpoch"]
        if reply["Assignment"] is not None:
            one.owned = flatten(reply["Assignment"])
    return before == [(one.epoch, one.owned) for one in members]


def _kip848_identity(member: Member) -> Message:
    return {"MemberId": member.id, "MemberEpoch": member.epoch}


def form_kip848(groups: Sequence[Sequence[Member]], partitions: int) -> None:
    """All join at once, and send heartbeats without a pause until every group is stable."""
    members = [one for group in groups for one in group]
    for one in members:
        one.id = secrets.token_urlsafe(16)
    joining = {"RebalanceTimeoutMs": REBALANCE_MS, "TopicPartitions": []}
    _kip848_round(members, lambda one: joining | {"SubscribedTopicNames": [one.topic.name]})

    def settled() -> bool:
        if not _kip848_round(members, lambda one: {"TopicPartitions": by_topic(one.owned)}):
            return False
        stable = members[0].connection.call("ListGroups", 5, StatesFilter=["Stable"])["Groups"]
        return {one["GroupId"] for one in stable} >= {group[0].group for group in groups}

    until(settled, "the groups to be stable", 300)
    for group in groups:
        assert sorted(index for one in group for _, index in one.owned) == list(range(partitions))


def classic_heartbeats(members: Sequence[Member]) -> list[Routine]:
    """Sends the first of each, which fails if a member has been evicted."""
    _replies(done := ask(members, "Heartbeat", 4, _identity))
    return [Routine(one.connection, first, HEARTBEAT_S) for one, first in zip(members, done, strict=True)]


def kip848_heartbeats(members: Sequence[Member]) -> list[Routine]:
    """As `classic_heartbeats`."""
    done = ask(members, "ConsumerGroupHeartbeat", 1, _kip848_identity)
    for one, reply in zip(members, _replies(done), strict=True):
        assert (reply["MemberEpoch"], reply["HeartbeatIntervalMs"]) == (one.epoch, KIP848_HEARTBEAT_S * 1000), reply
    return [Routine(one.connection, first, KIP848_HEARTBEAT_S) for one, first in zip(members, done, strict=True)]


def commits(members: Sequence[Member]) -> list[Routine]:
    """Each member commits its one partition. The first commit is of offset 0, so that all go forwards."""

    def committing(member: Member, offset: int) -> Message:
        [(_, index)] = member.owned
        topic = {"Name": member.topic.name, "Partitions": [{"PartitionIndex": index, "CommittedOffset": offset}]}
        return {"MemberId": member.id, "GenerationIdOrMemberEpoch": member.epoch, "Topics": [topic]}

    routines = []
    for one, first in zip(members, ask(members, "OffsetCommit", 9, lambda one: committing(one, 0)), strict=True):
        assert error_codes(first.decoded) == [0], first.decoded
        # The bodies are equally long, so the first request's header fits.
        body = codec("OffsetCommitRequest", 9).encode({"GroupId": one.group} | committing(one, load.COUNTER))
        repeated = replace(first, request=first.request[: -len(body)] + body)
        routines.append(Routine(one.connection, repeated, COMMIT_S, timed=True))
    return routines
