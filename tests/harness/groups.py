"""Groups and classic-protocol members, driven one request at a time."""

import select
import time
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from .lab import Lab, Topic
from .waiting import until
from .wire import Connection, Message, codec

COORDINATOR_NOT_AVAILABLE = 15
REBALANCE_IN_PROGRESS = 27
UNKNOWN_MEMBER_ID = 25
MEMBER_ID_REQUIRED = 79
LONG_MS = 60_000  # A timeout that never fires within a scenario.
SHORT_MS = 2_000  # One that does, yet leaves a busy machine time to set the scene.


def committing(topic: Topic, offsets: dict[int, int], metadata: str | None = "", epoch: int = -1) -> Message:
    """One topic of an OffsetCommit, at any version."""
    common = {"CommittedMetadata": metadata, "CommittedLeaderEpoch": epoch}
    partitions = [{"PartitionIndex": index, "CommittedOffset": offset} | common for index, offset in offsets.items()]
    return {"Name": topic.name, "TopicId": topic.id, "Partitions": partitions}


def fetching(topic: Topic, partitions: Iterable[int] = (0, 1)) -> Message:
    """One topic of an OffsetFetch, at any version."""
    return {"Name": topic.name, "TopicId": topic.id, "PartitionIndexes": list(partitions)}


def error_codes(reply: Message) -> list[int]:
    """Each partition's error code, in the reply to an OffsetCommit."""
    return [one["ErrorCode"] for topic in reply["Topics"] for one in topic["Partitions"]]


def missing_topic(lab: Lab, alias: str = "missing") -> Topic:
    return Topic(lab.name(alias), b"no such topic id")


def delete_topic(lab: Lab, topic: Topic, through: Connection | None = None) -> None:
    """Deletes directly on the cluster, unless given a connection, and waits until the cluster has forgotten it."""
    with lab.kafka.connect() as direct:
        reply = (through or direct).call("DeleteTopics", 5, TopicNames=[topic.name], TimeoutMs=10_000)
        assert reply["Responses"][0]["ErrorCode"] == 0, reply
        wanted = {"Topics": [{"Name": topic.name}], "AllowAutoTopicCreation": False}
        until(lambda: direct.call("Metadata", 9, **wanted)["Topics"][0]["ErrorCode"], "the topic to go")


def grow_topic(lab: Lab, topic: Topic, partitions: int) -> None:
    """Adds partitions directly on the cluster, up to that many."""
    with lab.kafka.connect() as direct:
        wanted = [{"Name": topic.name, "Count": partitions, "Assignments": None}]
        reply = direct.call("CreatePartitions", 3, Topics=wanted, TimeoutMs=10_000)
        assert reply["Results"][0]["ErrorCode"] == 0, reply


def listed(connection: Connection, groups: Iterable["Group"], version: int = 5, **filters: Any) -> list[Message]:
    """What ListGroups says of these groups. The cluster is shared, so all others are left out."""

    def attempt() -> Message | None:
        reply = connection.call("ListGroups", version, **filters)
        return None if reply["ErrorCode"] else reply

    ids = {group.id for group in groups}
    return [one for one in until(attempt, "a complete list of groups")["Groups"] if one["GroupId"] in ids]


class Group:
    """A group id, and a connection to its coordinator for the requests that are answered at once."""

    def __init__(self, lab: Lab, alias: str = "group", group_id: str | None = None) -> None:
        self.lab, self.id = lab, lab.name(alias) if group_id is None else group_id
        self.connection = lab.coordinator(self.id)

    def call(self, api: str, version: int, **fields: Any) -> Message:
        return self.connection.call(api, version, **fields)

    def commit(self, *topics: Message, version: int = 9, **fields: Any) -> Message:
        """Without a member or generation in `fields`, this is how a manual assigner commits."""
        return self.call("OffsetCommit", version, GroupId=self.id, Topics=list(topics), **fields)

    def fetch(self, topics: list[Message] | None = None, version: int = 9, **fields: Any) -> Message:
        if version >= 8:
            return self.call("OffsetFetch", version, Groups=[{"GroupId": self.id, "Topics": topics} | fields])
        named = topics and [{"Name": one["Name"], "PartitionIndexes": one["PartitionIndexes"]} for one in topics]
        return self.call("OffsetFetch", version, GroupId=self.id, Topics=named)

    def offsets(self, topics: list[Message] | None = None) -> dict[str, dict[int, int]]:
        """Just the offsets, by topic name and partition."""
        reply = self.fetch(topics)["Groups"][0]
        assert reply["ErrorCode"] == 0, reply
        return {
            topic["Name"]: {one["PartitionIndex"]: one["CommittedOffset"] for one in topic["Partitions"]}
            for topic in reply["Topics"]
        }

    def await_writes(self) -> None:
        """Kafka refuses a join before it has stored what the join did. A stable fetch is answered only after that."""
        self.call("OffsetFetch", 9, Groups=[{"GroupId": self.id, "Topics": None}], RequireStable=True)

    def knows(self, topic: Topic) -> bool:
        """Whether the coordinator takes the topic's id for that of an existing topic."""
        return not self.fetch([fetching(topic, [0])], 10)["Groups"][0]["Topics"][0]["Partitions"][0]["ErrorCode"]

    def describe(self, version: int = 5, **fields: Any) -> Message:
        described: Message = self.call("DescribeGroups", version, Groups=[self.id], **fields)["Groups"][0]
        for member in described["Members"]:
            self.lab.alias(member["MemberId"], member["ClientId"])
        return described

    def reach(self, state: str, size: int) -> Message:
        """Waits for that state and number of members. This is what orders requests on different connections."""

        def attempt() -> Message | None:
            described = self.describe()
            return described if (described["GroupState"], len(described["Members"])) == (state, size) else None

        return until(attempt, f"a group that is {state} with {size} members")

    def delete(self, version: int = 2) -> Message:
        return self.call("DeleteGroups", version, GroupsNames=[self.id])

    def delete_offsets(self, wanted: dict[Topic, list[int]]) -> Message:
        topics = [
            {"Name": topic.name, "Partitions": [{"PartitionIndex": index} for index in partitions]}
            for topic, partitions in wanted.items()
        ]
        return self.call("OffsetDelete", 0, GroupId=self.id, Topics=topics)

    def gather(self, leader: "Member", *followers: "Member") -> tuple[Message, ...]:
        """Takes a new group to CompletingRebalance, in generation 1 alone or 2 with followers. Gives the replies."""
        for _ in range(
            3
        ):  # Expiry can remove a new group between the two steps of a join, and clients then start again.
            leader.enter()
            replies: tuple[Message, ...] = (leader.reply(),)
            if replies[0]["ErrorCode"] != UNKNOWN_MEMBER_ID:
                break
            leader.id = ""
        if followers:
            for size, follower in enumerate(followers, 2):
                follower.enter()
                self.reach("PreparingRebalance", size)
            replies = (leader.join(), *(follower.reply() for follower in followers))
        self.reach("CompletingRebalance", len(replies))
        self.lab.coordinated_here(self.id)
        return replies

    def form(self, leader: "Member", *followers: "Member") -> tuple[Message, ...]:
        """As `gather`, and on to Stable."""
        replies = self.gather(leader, *followers)
        self.assign(leader, *followers)
        return replies

    def assign(self, leader: "Member", *followers: "Member") -> tuple[Message, ...]:
        replies = (leader.sync(leader, *followers), *(follower.sync() for follower in followers))
        assert not any(reply["ErrorCode"] for reply in replies), replies
        return replies


@dataclass(eq=False)
class Member:
    """Joins and syncs on a connection of its own, where they may wait. `alias` is also its client id."""

    group: Group
    alias: str
    instance: str | None = None
    protocol_type: str = "consumer"
    protocols: tuple[str, ...] = ("range",)
    topics: tuple[Topic, ...] = ()
    session_ms: int = LONG_MS
    rebalance_ms: int = LONG_MS
    version: int = 9  # Of JoinGroup.
    id: str = ""
    generation: int = -1
    chosen: str = "range"  # The protocol of that generation.

    def __post_init__(self) -> None:
        self.connection = self.group.lab.coordinator(self.group.id)
        self.connection.client_id = self.alias

    def metadata(self, protocol: str) -> bytes:
        label = f"{self.alias} {protocol}"
        if self.protocol_type != "consumer":
            return label.encode()
        subscription = {"Topics": [topic.name for topic in self.topics], "UserData": label.encode()}
        encoded = b"\0\0" + codec("ConsumerProtocolSubscription", 0).encode(subscription)
        return self.group.lab.alias(encoded, f"{label}, {len(self.topics)} topics")

    def send_join(self, **overrides: Any) -> None:
        fields = {
            "GroupId": self.group.id,
            "MemberId": self.id,
            "GroupInstanceId": self.instance,
            "SessionTimeoutMs": self.session_ms,
            "RebalanceTimeoutMs": self.rebalance_ms,
            "ProtocolType": self.protocol_type,
            "Protocols": [{"Name": name, "Metadata": self.metadata(name)} for name in self.protocols],
        }
        self.connection.send("JoinGroup", self.version, **fields | overrides)

    def join(self, **overrides: Any) -> Message:
        self.send_join(**overrides)
        return self.reply()

    def enter(self) -> None:
        """Sends the join that makes this a member, first asking for an id where the version requires it."""
        if not self.id and self.version >= 4 and self.instance is None:
            reply = self.join()
            assert reply["ErrorCode"] == MEMBER_ID_REQUIRED, reply
        self.send_join()

    def send_sync(self, *assigned: "Member", version: int = 5, **overrides: Any) -> None:
        fields = self._identity() | {
            "ProtocolType": self.protocol_type,
            "ProtocolName": self.chosen,
            "Assignments": [
                {"MemberId": one.id, "Assignment": f"for {one.alias} in {self.generation}".encode()} for one in assigned
            ],
        }
        self.connection.send("SyncGroup", version, **fields | overrides)

    def sync(self, *assigned: "Member", version: int = 5, **overrides: Any) -> Message:
        self.send_sync(*assigned, version=version, **overrides)
        return self.reply()

    def reply(self) -> Message:
        """The answer to the join or sync that was sent. A join's id, generation and protocol are remembered."""
        reply = self.connection.receive()
        if "GenerationId" in reply and reply["ErrorCode"] in (0, MEMBER_ID_REQUIRED):
            self.id, self.generation = self.group.lab.alias(reply["MemberId"], self.alias), reply["GenerationId"]
            self.chosen = reply["ProtocolName"] or self.chosen
        return reply

    def waiting(self, seconds: float = 0.3) -> bool:
        """Whether the request that was sent stays unanswered for that long."""
        return not select.select([self.connection.socket], [], [], seconds)[0]

    def heartbeat(self, version: int = 4, **overrides: Any) -> Message:
        return self.group.call("Heartbeat", version, **self._identity() | overrides)

    def await_rebalance(self) -> None:
        """Sends heartbeats until one is told to rejoin."""
        until(lambda: self.heartbeat()["ErrorCode"] == REBALANCE_IN_PROGRESS, "a rebalance")

    def keep_alive(self, seconds: float) -> list[int]:
        """Sends heartbeats for that long, and gives the distinct error codes."""
        codes, deadline = set(), time.monotonic() + seconds
        while time.monotonic() < deadline:
            codes.add(self.heartbeat()["ErrorCode"])
            time.sleep(0.1)
        return list(codes)

    def commit(self, *topics: Message, version: int = 9, **overrides: Any) -> Message:
        fields = {"MemberId": self.id, "GenerationIdOrMemberEpoch": self.generation, "GroupInstanceId": self.instance}
        return self.group.commit(*topics, version=version, **fields | overrides)

    def leave(self, version: int = 5) -> Message:
        members = [{"MemberId": self.id, "GroupInstanceId": self.instance}]
        return self.group.call("LeaveGroup", version, GroupId=self.group.id, MemberId=self.id, Members=members)

    def _identity(self) -> Message:
        member = {"MemberId": self.id, "GroupInstanceId": self.instance}
        return {"GroupId": self.group.id, "GenerationId": self.generation} | member
