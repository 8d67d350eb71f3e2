"""Turns literals into arrays of a dtype, and refuses to change their values."""

from __future__ import annotations

from collections.abc import Sequence
from importlib import import_module
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from opwright._schema._attr_values import CHECKS
from opwright._schema._dtypes import DType, Kind
from opwright._schema._errors import Misfit, spell
from opwright._schema._literals import NUMBER_KINDS
from opwright._schema.arrays import dtype_of, numpy_dtype

_MOST_NESTED_LISTS = 32  # The most axes that NumPy 1 allows.
_OBJECT_KINDS = "OSUT"  # NumPy's dtypes that may hold strings.
# By these, an operand, a `tf.Tensor` and a `tf.Variable` differ from an array.
_TENSOR_MARKS = ("_environment", "__tf_tensor__", "read_value")
_RAGGED = "the list is ragged: its rows differ in length"


def classify(value: object) -> tuple[NDArray[Any], Kind | None, type[DType] | None]:
    """The value as an array, the kind of its elements, and the dtype that it brings."""
    array = _as_array(value)
    if array.dtype.kind not in _OBJECT_KINDS:
        dtype = dtype_of(array.dtype)
        return array, dtype._kind, dtype
    array = array.astype(object, copy=False)
    is_empty_array = not array.size and hasattr(value, "__array__")
    return array, "string" if is_empty_array else _kind_of_objects(array), None


def convert(
    array: NDArray[Any], kind: Kind | None, dtype: type[DType], has_dtype: bool
) -> NDArray[Any]:
    element = numpy_dtype(dtype)
    if has_dtype or dtype._kind == "bool":
        return array.astype(element, copy=False)
    if not array.size:
        return np.empty(array.shape, element)
    if dtype._kind == "string":
        strings = [CHECKS["string"](item) for item in array.ravel()]
        return np.array(strings, dtype=object).reshape(array.shape)
    if dtype._kind in ("int", "quantized"):
        return _to_integers(array, dtype)
    return _to_floats(array, dtype, may_round=kind != "int")


def _as_array(value: object) -> NDArray[Any]:
    """Python's values as objects, so that NumPy merges no kinds and drops no NULs."""
    if hasattr(value, "__array__"):
        return np.asarray(value)
    _check_depth(value)
    shape: list[int] = []
    items: list[Any] = [value]
    while items:
        types = set(map(type, items))
        if array_types := set(filter(_is_array_type, types)):
            arrays = [np.asarray(x) for x in items if type(x) in array_types]
            forms = {(array.dtype, array.shape) for array in arrays}
            if len(arrays) == len(items) and len(forms) == 1:
                return np.stack(arrays).reshape(*shape, *arrays[0].shape)
            items = [_to_python(x) if type(x) in array_types else x for x in items]
            types = set(map(type, items))
        if not any(map(_is_list_type, types)):
            break
        if not all(map(_is_list_type, types)) or len(set(map(len, items))) > 1:
            raise Misfit(_RAGGED)
        shape.append(len(items[0]))
        items = list(chain.from_iterable(items))
    return np.fromiter(items, object, len(items)).reshape(shape)


def _check_depth(value: Any) -> None:
    for _ in range(_MOST_NESTED_LISTS + 1):
        if not _is_list_type(type(value)) or not len(value):
            return
        value = value[0]
    raise Misfit(f"lists can nest at most {_MOST_NESTED_LISTS} deep")


def _is_list_type(item_type: type) -> bool:
    return issubclass(item_type, Sequence) and not issubclass(item_type, str | bytes)


def _is_array_type(item_type: type) -> bool:
    if any(hasattr(item_type, name) for name in _TENSOR_MARKS):
        # A copy of their values would cut them off from a graph or a gradient tape.
        raise Misfit("a constant cannot hold operands; join them with `ops.stack`")
    # A type checker takes `np.float64` in a list for a float, and so do we.
    is_python = issubclass(item_type, float | complex | str | bytes)
    return hasattr(item_type, "__array__") and not is_python


def _to_python(value: object) -> object:
    array = np.asarray(value)
    if array.dtype.kind not in _OBJECT_KINDS:
        dtype = dtype_of(array.dtype)
        if dtype._kind == "quantized":
            raise Misfit(f"the list mixes {dtype} and other values, or is ragged")
    return array.tolist()


def _kind_of_objects(array: NDArray[Any]) -> Kind | None:
    kinds = {_kind_of_type(item_type) for item_type in set(map(type, array.ravel()))}
    if len(kinds) <= 1:
        return next(iter(kinds), None)
    if kinds <= set(NUMBER_KINDS):
        return max(kinds, key=NUMBER_KINDS.index)
    raise Misfit(f"the list mixes {' and '.join(sorted(kinds))} values")


def _kind_of_type(item_type: type) -> Kind:
    python_kinds: tuple[tuple[type, Kind], ...] = (
        (bool, "bool"),
        (int, "int"),
        (float, "float"),
        (complex, "complex"),
        (str, "string"),
        (bytes, "string"),
    )
    for base, kind in python_kinds:
        if issubclass(item_type, base):
            return kind
    if issubclass(item_type, np.generic) and item_type is not np.void:
        return dtype_of(np.dtype(item_type))._kind
    if _is_list_type(item_type) or _is_array_type(item_type):
        raise Misfit(_RAGGED)
    raise Misfit(
        "expected an operand, a number, a string, a list of those or a NumPy array, "
        f"but got {item_type.__name__}"
    )


def _home_of(element: np.dtype[Any]) -> Any:
    """NumPy or ml_dtypes, which is slow to import and so loads only for its own types."""
    return import_module(element.type.__module__.partition(".")[0])


def _to_integers(array: NDArray[Any], dtype: type[DType]) -> NDArray[Any]:
    element = numpy_dtype(dtype)
    storage = element[0] if element.names else element
    limits = _home_of(storage).iinfo(storage)
    for extreme in (int(array.min()), int(array.max())):
        if not limits.min <= extreme <= limits.max:
            raise Misfit(
                f"{spell(extreme)} does not fit {dtype}, "
                f"which holds {limits.min} to {limits.max}"
            )
    wide = array.astype(np.int64 if limits.min < 0 else np.uint64)
    return wide.astype(storage).view(element)


def _to_floats(
    array: NDArray[Any], dtype: type[DType], *, may_round: bool
) -> NDArray[Any]:
    element = numpy_dtype(dtype)
    widest = np.complex128 if dtype._kind == "complex" else np.float64
    with np.errstate(all="ignore"):
        try:
            wide = array.astype(widest)
        except OverflowError:
            raise Misfit(f"an integer is too large for {dtype}") from None
        narrow = wide.astype(element)
        back = narrow.astype(widest)
        _check_range(wide.ravel().view(float), back.ravel().view(float), dtype)
    if not may_round:
        _check_exact(array.ravel(), back.real.ravel(), dtype)
    return narrow


def _check_range(before: NDArray[Any], after: NDArray[Any], dtype: type[DType]) -> None:
    limits = _home_of(numpy_dtype(dtype)).finfo(numpy_dtype(dtype))
    largest = float(limits.max)
    changed = np.isnan(before) != np.isnan(after)
    changed |= np.isinf(before) != np.isinf(after)
    # The smallest floats have no infinity to overflow to, and saturate instead.
    half_a_step = float(limits.eps) * 2.0 ** (limits.maxexp - 2)
    changed |= np.isfinite(before) & (np.abs(before) > largest + half_a_step)
    if changed.any():
        raise Misfit(
            f"{before[changed][0]} does not fit {dtype}, "
            f"whose largest value is {largest:g}"
        )


def _check_exact(ints: NDArray[Any], floats: NDArray[Any], dtype: type[DType]) -> None:
    # NumPy compares as Float64, which itself rounds from 2**53 on. Python does not.
    doubtful = (ints.astype(float) != floats) | (np.abs(floats) >= 2.0**53)
    for before, after in zip(ints[doubtful], floats[doubtful], strict=True):
        if int(before) != int(after):
            raise Misfit(
                f"the int {spell(int(before))} would round to {spell(int(after))} as "
                f"{dtype}. Pass a float if it may round"
            )
