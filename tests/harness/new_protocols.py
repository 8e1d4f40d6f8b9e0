"""Members of the groups that a broker drives by heartbeats alone: KIP-848, share and streams groups."""

import uuid
from typing import Any, Literal

from .groups import committing, error_codes
from .sides import Side
from .waiting import until
from .wire import Message

Kind = Literal["Consumer", "Share", "Streams"]
LEAVING = -1


class HeartbeatingMember:
    def __init__(self, side: Side, kind: Kind = "Consumer") -> None:
        self._side, self._kind = side, kind
        self.id, self.epoch = str(uuid.uuid4()), 0

    def try_to_join(self) -> Message:
        topics = [self._side.topic.name]
        if self._kind == "Share":
            return self.heartbeat(SubscribedTopicNames=topics)
        if self._kind == "Consumer":
            return self.heartbeat(SubscribedTopicNames=topics, RebalanceTimeoutMs=60_000, TopicPartitions=[])
        topology = {"Subtopologies": [{"SubtopologyId": "0", "SourceTopics": topics}]}
        tasks: Message = {"ActiveTasks": [], "StandbyTasks": [], "WarmupTasks": []}
        return self.heartbeat(Topology=topology, ProcessId=self.id, RebalanceTimeoutMs=60_000, **tasks)

    def join(self) -> "HeartbeatingMember":
        reply = self.try_to_join()
        assert reply["ErrorCode"] == 0, reply
        return self

    def heartbeat(self, **fields: Any) -> Message:
        group = self._side.group()
        identity = {"GroupId": group.id, "MemberId": self.id, "MemberEpoch": self.epoch}
        with group.connection:
            reply = group.call(f"{self._kind}GroupHeartbeat", 1, **identity | fields)
        self.epoch = self.epoch if reply["ErrorCode"] else reply["MemberEpoch"]
        return reply

    def wait_for_partitions(self) -> list[int]:
        """For a consumer or a share member."""

        def assigned() -> list[int]:
            described = self.describe()["Members"][0]["Assignment"]["TopicPartitions"]
            self.heartbeat()
            return sorted(number for topic in described for number in topic["Partitions"])

        return until(assigned, "an assignment")

    def describe(self) -> Message:
        group = self._side.group()
        with group.connection:
            return dict(group.call(f"{self._kind}GroupDescribe", 1, GroupIds=[group.id])["Groups"][0])

    def commit(self, offsets: dict[int, int]) -> list[int]:
        identity: Message = {"MemberId": self.id, "GenerationIdOrMemberEpoch": self.epoch}
        return error_codes(self._side.group().commit(committing(self._side.topic, offsets), **identity))

    def leave(self) -> None:
        reply = self.heartbeat(MemberEpoch=LEAVING)
        assert reply["ErrorCode"] == 0, reply
