"""Parses `tf.train.Example` records into dense tensors."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Generic, TypeVar, overload

from opwright import (
    DTypeOf,
    Float32,
    Int64,
    Operand,
    ShapeLike,
    String,
    StringLike,
    TensorLike,
)
from opwright._schema._attr_values import CHECKS
from opwright._schema._errors import Misfit, blaming, brief
from opwright_data._handles import reported_as
from opwright_data._padding import zero_of
from opwright_tf import Ops

_A = TypeVar("_A", bound=Int64 | Float32 | String)
_B = TypeVar("_B", bound=Int64 | Float32 | String)
_C = TypeVar("_C", bound=Int64 | Float32 | String)
_D = TypeVar("_D", bound=Int64 | Float32 | String)


@dataclass(frozen=True, eq=False)
class Feature(Generic[_A]):
    """Describes one feature of a `tf.train.Example`.

    Attributes:
        key: Its name in the record.
        dtype: Int64, Float32 or String.
        shape: Its shape in one record. If the first size is None, its length varies, and
            a record that lacks it has the length 0.
        default: What a record that lacks it has; with None that is an error. If the
            length varies, this scalar pads a batch's shorter rows, in place of 0 or "".
    """

    key: str
    dtype: DTypeOf[_A]
    shape: ShapeLike = ()
    default: TensorLike | None = None

    def __post_init__(self) -> None:
        with blaming("Feature", "key"):
            CHECKS["string"](self.key)
        with blaming("Feature", "dtype"):
            if (dtype := CHECKS["type"](self.dtype)) not in (Int64, Float32, String):
                raise Misfit(f"it must be Int64, Float32 or String, but got {dtype}")
        with blaming("Feature", "shape"):
            shape = CHECKS["shape"](self.shape)
            if not isinstance(shape, tuple) or None in shape[1:]:
                raise Misfit(f"only its first size may be None, but got {brief(shape)}")

    def _default(self, ops: Ops) -> Operand[Any]:
        """The default in the op's form, in which an empty tensor stands for none."""
        shape = CHECKS["shape"](self.shape)
        varies = None in shape
        if self.default is None:
            return ops.constant(zero_of(self.dtype) if varies else [], self.dtype)
        with reported_as(f"Feature {self.key!r}", value="default"):
            value = ops.constant(self.default, self.dtype)
        if value.shape == (wanted := () if varies else shape):
            return value
        with blaming(f"Feature {self.key!r}", "default"):
            if value.shape:
                other = f" or have the shape {[*wanted]}" if wanted else ""
                raise Misfit(f"it must be a scalar{other}, but has {[*value.shape]}")
        return ops.fill(shape, value)


@overload
def parse_example(
    ops: Ops, serialized: Operand[String] | StringLike, a: Feature[_A], /
) -> tuple[Operand[_A]]: ...
@overload
def parse_example(
    ops: Ops,
    serialized: Operand[String] | StringLike,
    a: Feature[_A],
    b: Feature[_B],
    /,
) -> tuple[Operand[_A], Operand[_B]]: ...
@overload
def parse_example(
    ops: Ops,
    serialized: Operand[String] | StringLike,
    a: Feature[_A],
    b: Feature[_B],
    c: Feature[_C],
    /,
) -> tuple[Operand[_A], Operand[_B], Operand[_C]]: ...
@overload
def parse_example(
    ops: Ops,
    serialized: Operand[String] | StringLike,
    a: Feature[_A],
    b: Feature[_B],
    c: Feature[_C],
    d: Feature[_D],
    /,
) -> tuple[Operand[_A], Operand[_B], Operand[_C], Operand[_D]]: ...
@overload
def parse_example(
    ops: Ops, serialized: Operand[String] | StringLike, /, *features: Feature[Any]
) -> tuple[Any, ...]: ...
def parse_example(
    ops: Ops, serialized: Operand[String] | StringLike, /, *features: Feature[Any]
) -> tuple[Any, ...]:
    """Returns an operand for each feature of a serialized `tf.train.Example`.

    Args:
        serialized: One record, or a vector of them. A vector adds a first axis to each result.
    """
    with blaming("parse_example", "features"):
        if not features or not all(isinstance(x, Feature) for x in features):
            raise Misfit(f"they must be `Feature`s, but got {brief(features)}")
        keys = [x.key for x in features]
        if len({*keys}) < len(keys):
            raise Misfit(f"each key may come only once, but got {brief(keys)}")
    defaults, shapes = [x._default(ops) for x in features], [x.shape for x in features]
    with reported_as("parse_example"):
        parsed = ops.io.parse_example(
            serialized, [], [], keys, [], defaults, 0, [], [], [], shapes
        )
    return (*parsed.dense_values,)
