"""Constant tensors, to and from `TensorProto`, bit for bit."""

from __future__ import annotations

import math
import struct
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from opwright._schema import _dtypes, _shapes
from opwright._schema._dtypes import DType
from opwright._schema._errors import Misfit
from opwright_proto.tensor_pb2 import TensorProto

if TYPE_CHECKING:
    from numpy.typing import NDArray

# The dtypes that need no NumPy, with their codes in `struct`.
STRUCT_CODES: dict[type[DType], str] = {
    _dtypes.Bool: "?",
    _dtypes.Int32: "i",
    _dtypes.Int64: "q",
    _dtypes.Float32: "f",
    _dtypes.Float64: "d",
}
# Where TensorFlow itself puts a lone value, which keeps text graphs readable.
SCALAR_FIELDS: dict[type[DType], str] = {
    _dtypes.Bool: "bool_val",
    _dtypes.Int32: "int_val",
    _dtypes.Int64: "int64_val",
    _dtypes.Float32: "float_val",
    _dtypes.Float64: "double_val",
}


class Tensor:
    """An immutable constant, as the value of a tensor attr."""

    __slots__ = ("_content", "_shape", "dtype")

    def __init__(
        self,
        dtype: type[DType],
        shape: tuple[int, ...],
        content: bytes | tuple[bytes, ...] | TensorProto,
    ) -> None:
        self.dtype, self._shape, self._content = dtype, shape, content

    @classmethod
    def of_array(cls, array: NDArray[Any], dtype: type[DType]) -> Tensor:
        """Copies an array whose NumPy dtype is already that of `dtype`."""
        content = tuple(array.ravel()) if dtype is _dtypes.String else array.tobytes()
        return cls(dtype, array.shape, content)

    @classmethod
    def of_proto(cls, proto: TensorProto) -> Tensor:
        """Copies a proto, and keeps its encoding."""
        copy = TensorProto()
        copy.CopyFrom(proto)
        return cls(*header(proto), copy)

    @property
    def shape(self) -> tuple[int, ...]:
        return self._shape

    @property
    def size(self) -> int:
        return math.prod(self._shape)

    def strings(self) -> Sequence[bytes]:
        """The elements of a tensor of strings. The usual encoding needs no NumPy."""
        content = self._content
        if isinstance(content, TensorProto) and len(content.string_val) == self.size:
            return content.string_val
        return self.elements()

    @property
    def byte_size(self) -> int:
        """How many bytes its elements take in a proto, at least."""
        if isinstance(self._content, TensorProto):
            return self._content.ByteSize()
        is_string = isinstance(self._content, tuple)
        parts: Any = self._content if is_string else [self._content]
        return len(parts) + sum(map(len, parts))

    def to_array(self) -> NDArray[Any]:
        """The elements, possibly as a read-only view."""
        from opwright._schema import arrays

        if isinstance(self._content, TensorProto):
            return arrays.decode(self._content)
        return arrays.view(self._content, self.dtype).reshape(self._shape)

    def elements(self) -> tuple[Any, ...]:
        """The elements of a small tensor, flat, as Python's values."""
        if isinstance(self._content, bytes) and self.dtype in STRUCT_CODES:
            return struct.unpack(
                f"<{self.size}{STRUCT_CODES[self.dtype]}", self._content
            )
        return tuple(self.to_array().ravel().tolist())

    def write(self, proto: TensorProto) -> None:
        if isinstance(self._content, TensorProto):
            proto.CopyFrom(self._content)
            return
        proto.dtype = self.dtype.enum
        _shapes.write(self._shape, proto.tensor_shape)
        if isinstance(self._content, tuple):
            proto.string_val.extend(self._content)
        elif self._is_plain_scalar():
            getattr(proto, SCALAR_FIELDS[self.dtype]).extend(self.elements())
        else:
            proto.tensor_content = self._content

    def _is_plain_scalar(self) -> bool:
        # A NaN would lose its payload on the way through a Python float.
        is_scalar = not self._shape and self.dtype in SCALAR_FIELDS
        return is_scalar and not math.isnan(self.elements()[0])

    def __repr__(self) -> str:
        return f"<{self.dtype} tensor of shape {list(self._shape)}>"


def header(proto: TensorProto) -> tuple[type[DType], tuple[int, ...]]:
    dtype, declared = _dtypes.BY_ENUM.get(proto.dtype), proto.tensor_shape
    if dtype is None:
        raise Misfit(f"a tensor cannot have the DataType number {proto.dtype}")
    # Iterating over a repeated field is slow to start, and scalars are common.
    shape = tuple([dim.size for dim in declared.dim]) if declared.dim else ()
    if declared.unknown_rank or (shape and min(shape) < 0):
        raise Misfit("a tensor's shape must be fully known")
    return dtype, shape
