"""Uncompressed record batches in Kafka's format 2."""

import struct
from collections.abc import Sequence

from .wire import varint

_TIMESTAMP = 1_700_000_000_000


def _table_entry(crc: int) -> int:
    for _ in range(8):
        crc = crc >> 1 ^ (0x82F63B78 if crc & 1 else 0)
    return crc


_TABLE = [_table_entry(byte) for byte in range(256)]


def crc32c(data: bytes) -> int:
    crc = 0xFFFFFFFF
    for byte in data:
        crc = _TABLE[(crc ^ byte) & 255] ^ crc >> 8
    return crc ^ 0xFFFFFFFF


def _zigzag(number: int) -> bytes:
    return varint(number << 1 ^ number >> 63)


def _record(index: int, value: bytes) -> bytes:
    body = b"\0" + _zigzag(0) + _zigzag(index) + _zigzag(-1) + _zigzag(len(value)) + value + _zigzag(0)
    return _zigzag(len(body)) + body


def batch(values: Sequence[bytes], time_ms: int = _TIMESTAMP) -> bytes:
    """One batch of keyless records from a producer without an id. Equal values give equal bytes."""
    checked = struct.pack(">hiqqqhii", 0, len(values) - 1, time_ms, time_ms, -1, -1, -1, len(values))
    checked += b"".join(_record(index, value) for index, value in enumerate(values))
    return struct.pack(">qiibI", 0, len(checked) + 9, 0, 2, crc32c(checked)) + checked


def stored(sent: bytes, offset: int) -> bytes:
    """The batch as a partition's first leader stores it at `offset`."""
    return struct.pack(">q", offset) + sent[8:]
