"""Shapes as attr values."""

from collections.abc import Sequence
from enum import Enum
from typing import Final, TypeAlias

from opwright_proto.tensor_shape_pb2 import TensorShapeProto


class UnknownRank(Enum):
    """The type of `UNKNOWN_RANK`."""

    __module__ = "opwright"  # A pickle then holds its public name.

    UNKNOWN_RANK = "UNKNOWN_RANK"

    def __repr__(self) -> str:
        return "UNKNOWN_RANK"

    __str__ = __repr__


UNKNOWN_RANK: Final = UnknownRank.UNKNOWN_RANK

ShapeLike: TypeAlias = Sequence[int | None] | UnknownRank
Shape: TypeAlias = tuple[int | None, ...] | UnknownRank


def fits(shape: Shape, declared: Shape) -> bool:
    """Whether every tensor of this shape has the declared one."""
    if isinstance(declared, UnknownRank):
        return True
    if isinstance(shape, UnknownRank) or len(shape) != len(declared):
        return False
    return all(b in (None, a) for a, b in zip(shape, declared, strict=True))


def write(shape: Shape, proto: TensorShapeProto) -> None:
    proto.SetInParent()
    if isinstance(shape, UnknownRank):
        proto.unknown_rank = True
        return
    for size in shape:
        proto.dim.add(size=-1 if size is None else size)


def read(proto: TensorShapeProto) -> Shape:
    if proto.unknown_rank:
        return UNKNOWN_RANK
    return tuple(None if dim.size < 0 else dim.size for dim in proto.dim)
