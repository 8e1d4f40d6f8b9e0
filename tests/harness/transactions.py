"""A transaction that holds nothing but a group's offsets."""

from .groups import committing, error_codes
from .sides import Side
from .waiting import until
from .wire import Address, Message

_TRANSACTION = 1


class OffsetTransaction:
    """Its offsets are pending from the start. A member's may be refused instead, which `codes` tells."""

    def __init__(self, side: Side, offsets: dict[int, int], member: tuple[str, int] | None = None) -> None:
        self._id = side.lab.name("transaction")
        self._identity = until(lambda: self._begin(side), "a producer id")
        added = self._coordinator.call("AddOffsetsToTxn", 3, GroupId=side.id, **self._identity)
        assert added["ErrorCode"] == 0, added
        topics = [committing(side.topic, offsets)]
        sender = {"MemberId": member[0], "GenerationIdOrMemberEpoch": member[1]} if member else {}
        reply = side.group().call("TxnOffsetCommit", 3, GroupId=side.id, Topics=topics, **self._identity | sender)
        self.codes = error_codes(reply)
        assert member or not any(self.codes), reply

    def commit(self) -> None:
        ended = self._coordinator.call("EndTxn", 3, Committed=True, **self._identity)
        assert ended["ErrorCode"] == 0, ended

    def _begin(self, side: Side) -> Message | None:
        found = side.lab.connect().call("FindCoordinator", 3, Key=self._id, KeyType=_TRANSACTION)
        if found["ErrorCode"]:
            return None
        self._coordinator = side.lab.open(Address(found["Host"], found["Port"]))
        reply = self._coordinator.call("InitProducerId", 4, TransactionalId=self._id, TransactionTimeoutMs=60_000)
        producer = {key: reply[key] for key in ("ProducerId", "ProducerEpoch")}
        return None if reply["ErrorCode"] else {"TransactionalId": self._id} | producer
