"""NumPy's side of tensors. Importing this loads NumPy, so the package itself does not."""

from __future__ import annotations

import math
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from opwright._schema import _dtypes
from opwright._schema._dtypes import DType
from opwright._schema._errors import Misfit, brief
from opwright._schema._tensors import SCALAR_FIELDS, header
from opwright_proto.tensor_pb2 import TensorProto

_TYPED_FIELDS: dict[type[DType], str] = {
    **SCALAR_FIELDS,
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

    if not hasattr(ml_dtypes, dtype.name):
        raise Misfit(
            f"{dtype} values need a later ml_dtypes than {ml_dtypes.__version__}, and so "
            "a TensorFlow that allows one"
        )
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


def view(content: bytes | tuple[bytes, ...], dtype: type[DType]) -> NDArray[Any]:
    if isinstance(content, tuple):
        return np.array(content, dtype=object)
    return np.frombuffer(content, numpy_dtype(dtype))


def decode(proto: TensorProto) -> NDArray[Any]:
    """The elements of a proto in any of its encodings, possibly as a read-only view."""
    dtype, shape = header(proto)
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
