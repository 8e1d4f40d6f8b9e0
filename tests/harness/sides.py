"""One group, as clients see it through dogear and on the cluster itself."""

from typing import Any

from .groups import (
    COORDINATOR_NOT_AVAILABLE,
    MEMBER_ID_REQUIRED,
    UNKNOWN_MEMBER_ID,
    Group,
    Member,
    committing,
    error_codes,
    fetching,
)
from .lab import Lab, Topic
from .waiting import until_equal
from .wire import Message

PARTITIONS = range(3)


class Side:
    """Every call finds the coordinator anew, so a side outlives restarts."""

    def __init__(self, lab: Lab, group_id: str, topic: Topic) -> None:
        self.lab, self.id, self.topic = lab, group_id, topic

    def group(self) -> Group:
        return Group(self.lab, group_id=self.id)

    def commit(self, offsets: dict[int, int], metadata: str = "", epoch: int = -1) -> None:
        group = self.group()
        with group.connection:
            codes = error_codes(group.commit(committing(self.topic, offsets, metadata, epoch)))
        assert codes == [0] * len(offsets), codes

    def rows(self, named: bool = True) -> dict[int, Message]:
        """The committed partitions: as a consumer asks for them, or else as a tool asks for everything."""
        group = self.group()
        with group.connection:
            [reply] = group.fetch([fetching(self.topic, PARTITIONS)] if named else None)["Groups"]
        rows = [one for topic in reply["Topics"] if topic["Name"] == self.topic.name for one in topic["Partitions"]]
        assert not any(one["ErrorCode"] for one in (reply, *rows)), reply
        return {one["PartitionIndex"]: one for one in rows if one["CommittedOffset"] != -1}

    def offsets(self, named: bool = True) -> dict[int, int]:
        return {index: row["CommittedOffset"] for index, row in self.rows(named).items()}

    def expect(self, offsets: dict[int, int]) -> None:
        """Asserts that both ways of asking give these offsets."""
        given = self.offsets(), self.offsets(named=False)
        assert given == (offsets, offsets), f"expected {offsets}, but fetched {given}"

    def wait_for(self, offsets: dict[int, int]) -> None:
        until_equal(self.offsets, offsets)

    def describe(self) -> Message:
        group = self.group()
        with group.connection:
            return group.describe()

    def members(self) -> list[str]:
        return sorted(one["ClientId"] for one in self.describe()["Members"])

    def join(self, alias: str, **options: Any) -> Member:
        """Makes the group Stable with this one member, whoever coordinates it."""
        for _ in range(3):  # A broker's expiry can remove a new group during either step of a join, or between them.
            member = Member(self.group(), alias, topics=(self.topic,), **options)
            reply = member.join()
            if reply["ErrorCode"] == MEMBER_ID_REQUIRED:
                reply = member.join()
            if reply["ErrorCode"] not in (UNKNOWN_MEMBER_ID, COORDINATOR_NOT_AVAILABLE):
                break
        assert reply["ErrorCode"] == 0, reply
        member.group.assign(member)
        return member


class Sides:
    def __init__(self, lab: Lab, direct: Lab, group_id: str, topic: Topic) -> None:
        self.id, self.topic = group_id, topic
        self.proxied, self.direct = Side(lab, group_id, topic), Side(direct, group_id, topic)

    def mirror(self, offsets: dict[int, int]) -> None:
        """Commits through dogear, and waits until the cluster has those offsets."""
        self.proxied.commit(offsets)
        self.direct.wait_for(self.proxied.offsets())
