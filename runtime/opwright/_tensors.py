"""Constant tensors: NumPy arrays to `TensorProto` and back, bit for bit."""

from __future__ import annotations

import math
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from opwright import _dtypes, _shapes
from opwright._dtypes import DType
from opwright._errors import Misfit, brief
from opwright_proto.tensor_pb2 import TensorProto

# Where TensorFlow itself puts a lone value, which keeps text graphs readable.
_SCALAR_FIELDS: dict[type[DType], str] = {
    _dtypes.Bool: "bool_val",
    _dtypes.Int32: "int_val",
    _dtypes.Int64: "int64_val",
    _dtypes.Float32: "float_val",
    _dtypes.Float64: "double_val",
}
_TYPED_FIELDS: dict[type[DType], str] = {
    **_SCALAR_FIELDS,
    _dtypes.UInt32: "uint32_val",
    _dtypes.UInt64: "uint64_val",
    _dtypes.Complex64: "scomplex_val",
    _dtypes.Complex128: "dcomplex_val",
}
_BY_NAME = {dtype.name: dtype for dtype in _dtypes.ALL if dtype._kind != "opaque"}


@cache
def numpy_dtype(dtype: type[DType]) -> np.dtype[Any]:
    """The NumPy dtype that TensorFlow uses for `dtype`."""
    if dtype._kind == "opaque":
        raise Misfit(f"{dtype} values have no NumPy form; only ops make and read them")
    if dtype._kind == "string":
        return np.dtype(object)
    if dtype._kind == "quantized":
        return np.dtype([(dtype.name, dtype.name.removeprefix("q"))])
    if dtype.name in np.sctypeDict:
        return np.dtype(dtype.name)
    import ml_dtypes

    scalar_type: type[np.generic] = getattr(ml_dtypes, dtype.name)
    return np.dtype(scalar_type)


@cache
def dtype_of(numpy: np.dtype[Any]) -> type[DType]:
    """The dtype that an array of numbers keeps."""
    name = numpy.names[0] if numpy.names else numpy.name
    dtype = _BY_NAME.get(name)
    if dtype is None or numpy_dtype(dtype) not in (numpy, numpy.newbyteorder()):
        raise Misfit(f"TensorFlow has no dtype for NumPy's {numpy}")
    return dtype


class Tensor:
    """An immutable constant, as the value of a tensor attr."""

    __slots__ = ("_content", "_shape", "dtype")

    dtype: type[DType]
    _shape: tuple[int, ...]
    _content: bytes | tuple[bytes, ...] | TensorProto

    @classmethod
    def of_array(cls, array: NDArray[Any], dtype: type[DType]) -> Tensor:
        """Copies an array whose NumPy dtype is already that of `dtype`."""
        tensor = cls()
        tensor.dtype, tensor._shape = dtype, array.shape
        is_string = dtype is _dtypes.String
        tensor._content = tuple(array.ravel()) if is_string else array.tobytes()
        return tensor

    @classmethod
    def of_proto(cls, proto: TensorProto) -> Tensor:
        """Copies a proto, and keeps its encoding."""
        tensor = cls()
        tensor.dtype, tensor._shape = _header(proto)
        tensor._content = TensorProto()
        tensor._content.CopyFrom(proto)
        return tensor

    @property
    def size(self) -> int:
        return math.prod(self._shape)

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
        if isinstance(self._content, TensorProto):
            return decode(self._content)
        if isinstance(self._content, tuple):
            return np.array(self._content, dtype=object).reshape(self._shape)
        flat = np.frombuffer(self._content, numpy_dtype(self.dtype))
        return flat.reshape(self._shape)

    def write(self, proto: TensorProto) -> None:
        if isinstance(self._content, TensorProto):
            proto.CopyFrom(self._content)
            return
        proto.dtype = self.dtype.enum
        _shapes.write(self._shape, proto.tensor_shape)
        if isinstance(self._content, tuple):
            proto.string_val.extend(self._content)
        elif self._is_plain_scalar():
            getattr(proto, _SCALAR_FIELDS[self.dtype]).append(self.to_array().item())
        else:
            proto.tensor_content = self._content

    def _is_plain_scalar(self) -> bool:
        # A NaN would lose its payload on the way through a Python float.
        is_scalar = not self._shape and self.dtype in _SCALAR_FIELDS
        return is_scalar and not math.isnan(self.to_array().item())

    def __repr__(self) -> str:
        return f"<{self.dtype} tensor of shape {list(self._shape)}>"


def decode(proto: TensorProto) -> NDArray[Any]:
    """The elements of a proto in any of its encodings, possibly as a read-only view."""
    dtype, shape = _header(proto)
    size, element = math.prod(shape), numpy_dtype(dtype)
    content = proto.tensor_content
    try:
        if dtype is not _dtypes.String and 0 < len(content) == size * element.itemsize:
            return np.ndarray(shape, element, content)
        np.broadcast_to(np.empty((), element), shape)  # Only to check the shape.
    except ValueError:
        raise Misfit(f"NumPy cannot hold a tensor of shape {brief(shape)}") from None
    if content:
        if dtype is not _dtypes.String:
            raise Misfit(
                f"{len(content)} bytes do not fill a {dtype} tensor of shape {shape}"
            )
        return np.array(_split_strings(content, size), dtype=object).reshape(shape)
    values = _typed_values(proto, dtype)[:size]
    if not len(values):
        is_string = dtype is _dtypes.String
        values = np.array([b""], element) if is_string else np.zeros(1, element)
    if len(values) == 1:
        return np.broadcast_to(values.reshape(()), shape)
    padding = np.repeat(values[-1:], size - len(values))
    return np.concatenate([values, padding]).reshape(shape)


def _header(proto: TensorProto) -> tuple[type[DType], tuple[int, ...]]:
    dtype, declared = _dtypes.BY_ENUM.get(proto.dtype), proto.tensor_shape
    if dtype is None:
        raise Misfit(f"a tensor cannot have the DataType number {proto.dtype}")
    # Iterating over a repeated field is slow to start, and scalars are common.
    shape = tuple([dim.size for dim in declared.dim]) if declared.dim else ()
    if declared.unknown_rank or (shape and min(shape) < 0):
        raise Misfit("a tensor's shape must be fully known")
    return dtype, shape


def _typed_values(proto: TensorProto, dtype: type[DType]) -> NDArray[Any]:
    element = numpy_dtype(dtype)
    if dtype is _dtypes.String:
        return np.array(list(proto.string_val), dtype=object)
    if dtype._kind == "complex":
        parts = list(getattr(proto, _TYPED_FIELDS[dtype]))
        pairs = parts[: len(parts) // 2 * 2]
        return np.array(pairs, np.finfo(element).dtype).view(element)
    if dtype in _TYPED_FIELDS:
        return np.array(list(getattr(proto, _TYPED_FIELDS[dtype])), element)
    if dtype._kind == "float" and element.itemsize == 2:
        return np.array(list(proto.half_val), np.int32).astype(np.uint16).view(element)
    if dtype._kind == "float":
        return np.frombuffer(proto.float8_val, element)
    return np.array(list(proto.int_val), np.int32).astype(element)


def _split_strings(content: bytes, count: int) -> list[bytes]:
    """Reads `count` varint lengths, then the strings."""
    damaged = Misfit(f"{len(content)} bytes do not hold {count} strings")
    lengths: list[int] = []
    position = length = shift = 0
    while len(lengths) < count:
        if position == len(content) or shift > 63:
            raise damaged
        byte = content[position]
        position += 1
        length |= (byte & 0x7F) << shift
        shift += 7
        if byte < 0x80:
            lengths.append(length)
            length = shift = 0
    if position + sum(lengths) != len(content):
        raise damaged
    strings = []
    for length in lengths:
        strings.append(content[position : position + length])
        position += length
    return strings
