"""Protobuf's limit on the size of a message."""

from __future__ import annotations

import heapq
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING

from google.protobuf.message import EncodeError, Message

if TYPE_CHECKING:
    from opwright._ir._operation import Operation

MOST_BYTES = 2**31 - 1


def check_nodes(operations: Sequence[Operation], other_bytes: int = 0) -> bool:
    """Refuses built nodes whose attrs alone are too large, before anything is copied.

    Returns:
        Whether they come so near the limit that the finished message needs checking.
    """
    operations = [op for op in operations if op._proto is None]
    size = other_bytes + sum([op._binding.size for op in operations])
    if size > MOST_BYTES:
        largest = heapq.nlargest(3, operations, key=lambda op: op._binding.size)
        names = ", ".join(f"'{op.name}' ({op._binding.size:,} bytes)" for op in largest)
        raise _too_large(f" Its largest new nodes are {names}.")
    return size > MOST_BYTES // 2


def serialize(message: Message) -> bytes:
    try:
        data = message.SerializeToString(deterministic=True)
    except EncodeError:
        raise _too_large("") from None
    if len(data) > MOST_BYTES:
        raise _too_large("")
    return data


def serialize_parts(parts: Iterable[Message]) -> Iterator[bytes]:
    """Serializes the parts of one message. Concatenating serialized messages merges them."""
    size = 0
    for data in map(serialize, parts):
        if (size := size + len(data)) > MOST_BYTES:
            raise _too_large("")
        yield data


def _too_large(details: str) -> ValueError:
    return ValueError(
        f"The graph is over 2 GiB, which is more than protobuf can hold.{details} "
        "Feed large values through placeholders, or read them from files with an op."
    )
