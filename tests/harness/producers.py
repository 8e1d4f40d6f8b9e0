"""A transactional producer, driven one request at a time."""

from typing import Any

from .groups import Group, Member, committing, error_codes, fetching
from .lab import COORDINATOR_NOT_READY, Lab, Topic
from .waiting import until
from .wire import Address, Connection, Message

V1, V2 = 4, 5  # The versions of TxnOffsetCommit on either side of the change of transaction protocol.
UNSTABLE = "error 88"
_TRANSIENT = COORDINATOR_NOT_READY | {51}
_TRANSACTION = 1


def _patiently(connection: Connection, api: str, version: int, **fields: Any) -> Message:
    """Repeats a request while a coordinator is loading or the previous transaction is still completing."""

    def attempt() -> Message | None:
        reply = connection.call(api, version, **fields)
        partitions = [one for topic in reply.get("Topics", []) for one in topic["Partitions"]]
        return None if _TRANSIENT & {one.get("ErrorCode") for one in [reply, *partitions]} else reply

    return until(attempt, f"an answer to {api}")


def as_member(member: Member) -> Message:
    """The fields by which a TxnOffsetCommit names that member."""
    return {"GenerationIdOrMemberEpoch": member.generation, "MemberId": member.id, "GroupInstanceId": member.instance}


def read(group: Group, topic: Topic, *, stable: bool) -> tuple[int | str, ...]:
    """The offset, or else the error, of each of three partitions."""
    wanted = [{"GroupId": group.id, "Topics": [fetching(topic, range(3))]}]
    [reply] = group.call("OffsetFetch", 9, Groups=wanted, RequireStable=stable)["Groups"]
    assert reply["ErrorCode"] == 0, reply
    rows = sorted(reply["Topics"][0]["Partitions"], key=lambda row: row["PartitionIndex"])
    return tuple(f"error {row['ErrorCode']}" if row["ErrorCode"] else row["CommittedOffset"] for row in rows)


def settled(group: Group, topic: Topic) -> tuple[int | str, ...]:
    """The offsets, once no transaction has any of them pending."""

    def attempt() -> tuple[int | str, ...] | None:
        offsets = read(group, topic, stable=True)
        return None if UNSTABLE in offsets else offsets

    return until(attempt, "stable offsets")


class Producer:
    """Sends TxnOffsetCommit at `version` on the group's connection, and all else through `lab`."""

    def __init__(self, lab: Lab, version: int = V1, id: str | None = None, timeout_ms: int = 60_000) -> None:
        self.id, self.version = id or lab.name("producer"), version
        found = _patiently(lab.connect(), "FindCoordinator", 3, Key=self.id, KeyType=_TRANSACTION)
        self.connection = lab.open(Address(found["Host"], found["Port"]))
        self.identity: Message = {"TransactionalId": self.id}
        reply = _patiently(self.connection, "InitProducerId", 5, TransactionTimeoutMs=timeout_ms, **self.identity)
        assert reply["ErrorCode"] == 0, reply
        self._take_epoch(reply)

    def add(self, group: Group) -> None:
        """Makes the group part of the transaction, where the protocol takes a request for that."""
        if self.version < V2:
            reply = _patiently(self.connection, "AddOffsetsToTxn", 4, GroupId=group.id, **self.identity)
            assert reply["ErrorCode"] == 0, reply

    def send(self, group: Group, *topics: Message, **who: Any) -> Message:
        """TxnOffsetCommit alone."""
        fields = self.identity | who | {"GroupId": group.id, "Topics": list(topics)}
        return _patiently(group.connection, "TxnOffsetCommit", self.version, **fields)

    def stage(
        self, group: Group, topic: Topic, offsets: dict[int, int], metadata: str | None = "", **who: Any
    ) -> tuple[int, ...]:
        """Adds the offsets to the transaction, beginning one if need be. Gives the error codes."""
        self.add(group)
        return tuple(error_codes(self.send(group, committing(topic, offsets, metadata), **who)))

    def end(self, *, commit: bool) -> int:
        reply = _patiently(self.connection, "EndTxn", 5 if self.version >= V2 else 4, Committed=commit, **self.identity)
        if self.version >= V2 and reply["ErrorCode"] == 0:
            self._take_epoch(reply)
        return int(reply["ErrorCode"])

    def _take_epoch(self, reply: Message) -> None:
        self.identity |= {key: reply[key] for key in ("ProducerId", "ProducerEpoch")}
