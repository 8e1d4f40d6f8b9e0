"""Groups of the consumer protocol (KIP-848), and members of both protocols in them, driven one request at a time.

Epoch numbers, and who gets which partition, are the server's choice. What is here reduces them to relations and counts.
"""

import base64
import secrets
import struct
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, Self

from .groups import LONG_MS, MEMBER_ID_REQUIRED, REBALANCE_IN_PROGRESS, Group, Member, committing, error_codes, listed
from .lab import Lab, Topic
from .waiting import until
from .wire import Message, codec

Partitions = frozenset[tuple[bytes, int]]  # Topic id and index.
LEAVING, RESTARTING = -1, -2  # The member epochs that say so.
_TOPIC_RESOURCE, _GROUP_RESOURCE = 2, 32


def assignable(lab: Lab, alias: str = "topic", partitions: int = 3, name: str | None = None) -> Topic:
    """A new topic that the first broker's group coordinator knows too, which is later than Metadata shows it.

    A broker applies changes one at a time, so it has finished with the topic once it shows a later change.
    """
    topic = lab.topic(alias, partitions, name)
    resource, setting = {"ResourceType": _TOPIC_RESOURCE, "ResourceName": topic.name}, "file.delete.delay.ms"
    with lab.kafka.connect() as direct:
        direct.call("IncrementalAlterConfigs", 1, Resources=[resource | {"Configs": [{"Name": setting, "Value": "1"}]}])

        def shown() -> bool:
            reply = direct.call("DescribeConfigs", 4, Resources=[resource | {"ConfigurationKeys": [setting]}])
            return [one["Value"] for one in reply["Results"][0]["Configs"]] == ["1"]

        until(shown, f"the broker to finish with {topic.name}")
    return topic


def flatten(assignment: Message) -> Partitions:
    return frozenset((one["TopicId"], index) for one in assignment["TopicPartitions"] for index in one["Partitions"])


def by_topic(partitions: Partitions) -> list[Message]:
    """The TopicPartitions field of a heartbeat."""
    topics = {topic for topic, _ in partitions}
    return [{"TopicId": one, "Partitions": [index for topic, index in partitions if topic == one]} for one in topics]


def indexes(partitions: Partitions, topic: Topic) -> list[int]:
    return sorted(index for owner, index in partitions if owner == topic.id)


def describe(group: Group, version: int = 1, **fields: Any) -> Message:
    return dict(group.call("ConsumerGroupDescribe", version, GroupIds=[group.id], **fields)["Groups"][0])


def describe_any(group: Group) -> Message:
    """The answer of whichever describe call knows the group. Both have its state, and members with ids and hosts."""
    classic = group.describe()
    if classic["GroupState"] != "Dead":
        return classic
    newer = describe(group, 0)
    return classic if newer["ErrorCode"] else newer


def outline(group: Group, version: int = 1) -> Message:
    """The description, without the server's own choices."""
    described = describe(group, version)
    epoch, assigned = described.pop("GroupEpoch"), described.pop("AssignmentEpoch")
    for member in described["Members"]:
        own = member["MemberEpoch"]
        member["MemberEpoch"] = own if own <= 0 else "current" if own == assigned else "behind"
        for key in ("Assignment", "TargetAssignment"):
            member[key] = len(flatten(member[key]))
    return described | {"AssignmentIsCurrent": epoch == assigned}


def kind_of(group: Group) -> tuple[str, ...]:
    """The group's type, protocol type and state, or nothing if there is no such group."""
    rows = listed(group.connection, [group])
    return tuple(row[key] for row in rows for key in ("GroupType", "ProtocolType", "GroupState"))


def member_ids(group: Group) -> set[str]:
    return {one["MemberId"] for one in describe(group)["Members"]}


def configure_group(group: Group, settings: dict[str, int | None]) -> None:
    """Sets the group's own settings directly on the cluster. None removes one."""
    changes = [
        {"Name": name, "ConfigOperation": int(value is None), "Value": None if value is None else str(value)}
        for name, value in settings.items()
    ]
    resource = {"ResourceType": _GROUP_RESOURCE, "ResourceName": group.id, "Configs": changes}
    with group.lab.kafka.connect() as direct:
        reply = direct.call("IncrementalAlterConfigs", 1, Resources=[resource])
        assert reply["Responses"][0]["ErrorCode"] == 0, reply


class NewMember:
    """Speaks the consumer protocol, on the group's connection. `joining` has further fields of its first heartbeat."""

    def __init__(self, group: Group, alias: str, *topics: Topic, version: int = 1, **joining: Any) -> None:
        self.group, self.alias, self.version = group, alias, version
        names = [topic.name for topic in topics]
        self.joining = {"RebalanceTimeoutMs": LONG_MS, "SubscribedTopicNames": names, "TopicPartitions": []} | joining
        invented = base64.urlsafe_b64encode(secrets.token_bytes(16)).decode().rstrip("=")
        self.id: str = group.lab.alias(invented, alias) if version else ""
        self.epoch = 0
        self.assigned: Partitions = frozenset()  # What it was last told.
        self.owned: Partitions = frozenset()  # What it last reported.

    @property
    def identity(self) -> Message:
        """The fields by which a commit names this member."""
        return {"MemberId": self.id, "GenerationIdOrMemberEpoch": self.epoch}

    def send(self, **fields: Any) -> Message:
        """One heartbeat, whose reply the member does not act on."""
        usual = {"GroupId": self.group.id, "MemberId": self.id, "MemberEpoch": self.epoch}
        static = {"InstanceId": self.joining.get("InstanceId")}
        return self.group.call("ConsumerGroupHeartbeat", self.version, **usual | static | fields)

    def probe(self, **fields: Any) -> Message:
        """As `send`, with the epoch and the assignment compared to the member's own."""
        reply = self.send(**fields)
        if reply["MemberEpoch"] > 0:
            reply["MemberEpoch"] = "the same" if reply["MemberEpoch"] == self.epoch else "another"
        if reply["Assignment"] is not None:
            given = flatten(reply["Assignment"])
            reply["Assignment"] = "the same" if given == self.assigned else len(given)
        return reply

    def try_to_join(self, **fields: Any) -> int:
        self.owned = frozenset()
        return self._follow(self.send(**{"MemberEpoch": 0} | self.joining | fields))

    def join(self) -> Self:
        code = self.try_to_join()
        assert code == 0, f"{self.alias} could not join: error {code}"
        return self

    def beat(self, release: bool = True, **fields: Any) -> int:
        """Reports what the member owns, having first given up what it was told to unless `release` is false."""
        self.owned = self.assigned if release else self.owned | self.assigned
        return self._follow(self.send(TopicPartitions=by_topic(self.owned), **fields))

    def await_revocation(self) -> None:
        """Sends heartbeats until it is told to give up a partition, which it does not do."""
        until(lambda: self.beat(release=False) == 0 and self.owned - self.assigned, "a revocation")

    def commit(self, topic: Topic, offsets: dict[int, int], version: int = 9, **overrides: Any) -> tuple[int, ...]:
        reply = self.group.commit(committing(topic, offsets), version=version, **self.identity | overrides)
        return tuple(error_codes(reply))

    def leave(self, epoch: int = LEAVING) -> Message:
        return self.send(MemberEpoch=epoch)

    def _follow(self, reply: Message) -> int:
        if reply["ErrorCode"] == 0:
            self.id, self.epoch = self.group.lab.alias(reply["MemberId"] or self.id, self.alias), reply["MemberEpoch"]
            if reply["Assignment"] is not None:
                self.assigned = flatten(reply["Assignment"])
        return int(reply["ErrorCode"])


@dataclass(eq=False)
class ClassicConsumer(Member):
    """A classic member whose subscriptions and assignments are real, so that a coordinator can convert them."""

    cooperative: bool = False
    embedded: int = 3  # The version of its subscription.
    rack: str | None = None
    user_data: bytes | None = None  # In the assignments that it makes as the leader.
    assigned: Partitions = field(default_factory=frozenset)

    @property
    def owned(self) -> Partitions:
        return self.assigned

    def metadata(self, protocol: str) -> bytes:
        subscription = {
            "Topics": [topic.name for topic in self.topics],
            "OwnedPartitions": self._by_name(self.assigned),
            "GenerationId": self.generation,
            "RackId": self.rack,
        }
        return struct.pack(">h", self.embedded) + codec("ConsumerProtocolSubscription", self.embedded).encode(
            subscription
        )

    def lead(self, partitions: int, *followers: "ClassicConsumer") -> Self:
        """Forms a classic group, and deals out that many partitions of each topic."""
        self.group.gather(self, *followers)
        self.deal(partitions, *followers)
        return self

    def deal(self, partitions: int, *followers: "ClassicConsumer") -> None:
        """Syncs as the leader of a classic group, and then syncs the followers."""
        members, assignments = (self, *followers), []
        for first, member in enumerate(members):
            share = [(topic.id, index) for topic in member.topics for index in range(first, partitions, len(members))]
            assignment = {"AssignedPartitions": member._by_name(share), "UserData": self.user_data}
            encoded = b"\0\3" + codec("ConsumerProtocolAssignment", 3).encode(assignment)
            assignments.append({"MemberId": member.id, "Assignment": encoded})
        self.take(self.sync(Assignments=assignments))
        for follower in followers:
            follower.take(follower.sync())

    def rejoin(self) -> Self:
        """Joins and syncs in a group whose coordinator assigns. A cooperative member repeats that after a loss."""
        before = self.assigned = self.assigned if self.cooperative else frozenset()
        joined = self.join()
        if joined["ErrorCode"] == MEMBER_ID_REQUIRED:
            joined = self.join()
        assert joined["ErrorCode"] == 0, joined
        synced = self.sync()
        if synced["ErrorCode"] == REBALANCE_IN_PROGRESS:
            return self.rejoin()
        self.take(synced)
        return self.rejoin() if before - self.assigned else self

    def take(self, synced: Message) -> None:
        assert synced["ErrorCode"] == 0, synced
        self.assigned = self.decode(synced["Assignment"])

    def decode(self, assignment: bytes) -> Partitions:
        ids = {topic.name: topic.id for topic in self.topics}
        given = codec("ConsumerProtocolAssignment", 0).decode(assignment[2:])["AssignedPartitions"]
        return frozenset((ids[one["Topic"]], index) for one in given for index in one["Partitions"])

    def beat(self) -> int:
        """A heartbeat, and a rejoin if the reply asks for one."""
        if (code := self.heartbeat()["ErrorCode"]) != REBALANCE_IN_PROGRESS:
            return int(code)
        self.rejoin()
        return 0

    def _by_name(self, partitions: Iterable[tuple[bytes, int]]) -> list[Message]:
        rows = [{"Topic": one.name, "Partitions": indexes(frozenset(partitions), one)} for one in self.topics]
        return [row for row in rows if row["Partitions"]]


def settle(partitions: int, *members: NewMember | ClassicConsumer) -> list[int]:
    """Sends heartbeats until the group is stable with that many partitions owned, and gives each member's count.

    No partition may be assigned to one member while another still owns it.
    """

    def settled() -> bool:
        for member in members:
            code = member.beat()
            assert code == 0, f"{member.alias} got error {code}"
            held = [one for other in members for one in other.owned | other.assigned]
            assert len(held) == len(set(held)), "a partition has two owners"
        described = describe(members[0].group)
        targets = {one["MemberId"]: flatten(one["TargetAssignment"]) for one in described["Members"]}
        agreed = all(one.owned == one.assigned == targets.get(one.id) for one in members)
        return described["GroupState"] == "Stable" and agreed and sum(len(one.owned) for one in members) == partitions

    until(settled, f"{partitions} partitions to be assigned")
    members[0].group.lab.coordinated_here(members[0].group.id)
    return [len(member.owned) for member in members]


def stable_group(group: Group, topic: Topic, partitions: int, *aliases: str) -> list[NewMember]:
    """Members that have joined one by one, and share the topic."""
    members: list[NewMember] = []
    for alias in aliases:
        members.append(NewMember(group, alias, topic).join())
        settle(partitions, *members)
    return members
