"""The parts of a tensor that was saved in slices."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TypeAlias

from opwright._formats._sorted_table import Damaged
from opwright_proto.tensor_bundle_pb2 import TensorSliceProto

# The positions that a part covers on each axis.
Region: TypeAlias = tuple[range, ...]


def region_of(part: TensorSliceProto, shape: Sequence[int]) -> Region:
    return _region(_extents(part), shape)


def parse_spec(spec: str) -> tuple[tuple[int, ...], Region]:
    """The whole shape and the region that a restore op spells as "4 5 0,2:-"."""
    *sizes, axes = spec.split(" ")
    try:
        shape = tuple(map(int, sizes))
        pairs = [("0,-1" if x == "-" else x).split(",") for x in axes.split(":")]
        extents = [(int(start), int(length)) for start, length in pairs]
    except ValueError:
        raise Damaged(f"{spec!r} spells no slice") from None
    return shape, _region(extents, shape)


def slice_index(spec: str) -> tuple[slice, ...]:
    """What picks a restore op's slice from the whole array."""
    return tuple(slice(axis.start, axis.stop) for axis in parse_spec(spec)[1])


def slice_key(key: bytes, part: TensorSliceProto) -> bytes:
    """The key of the part's own entry, in an encoding that sorts as its values do."""
    escapes = {0: b"\0\xff", 255: b"\xff\0"}
    name = b"".join(escapes.get(byte, bytes([byte])) for byte in key)
    numbers = [_signed(number) for extent in _extents(part) for number in extent]
    return b"".join([b"\0", name, b"\0\1", _unsigned(len(part.extent)), *numbers])


def overlap(left: Region, right: Region) -> Region:
    return tuple(
        range(max(a.start, b.start), min(a.stop, b.stop))
        for a, b in zip(left, right, strict=True)
    )


def size_of(region: Region) -> int:
    return math.prod(map(len, region))


def within(inner: Region, outer: Region) -> tuple[slice, ...]:
    """What picks `inner` from an array that holds `outer`."""
    return tuple(
        slice(a.start - b.start, a.stop - b.start)
        for a, b in zip(inner, outer, strict=True)
    )


def _extents(part: TensorSliceProto) -> list[tuple[int, int]]:
    return [(x.start, x.length if x.HasField("length") else -1) for x in part.extent]


def _region(extents: Sequence[tuple[int, int]], shape: Sequence[int]) -> Region:
    region = tuple(
        range(size) if length == -1 else range(start, start + length)
        for (start, length), size in zip(extents, shape, strict=False)
    )
    if len(extents) != len(shape) or not all(
        0 <= axis.start <= axis.stop <= size
        for axis, size in zip(region, shape, strict=True)
    ):
        raise Damaged("a slice lies outside its tensor")
    return region


def _unsigned(number: int) -> bytes:
    size = (number.bit_length() + 7) // 8
    return bytes([size]) + number.to_bytes(size)


def _signed(number: int) -> bytes:
    """Two's complement, with its size in unary at the front."""
    size = max(number, ~number).bit_length() // 7 + 1
    front = ((1 << size) - 1) << 7 * size
    return (number % (1 << 8 * size) ^ front).to_bytes(size)
