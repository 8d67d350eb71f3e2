"""Python values and NumPy arrays on their way to becoming tensors."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from contextlib import suppress
from importlib import import_module
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from opwright import _dtypes
from opwright._attr_values import CHECKS
from opwright._binding import Binding
from opwright._dtypes import DType, Kind
from opwright._errors import Misfit, brief, one_of
from opwright._operand import Operand
from opwright._tensors import Tensor, dtype_of, numpy_dtype

_MOST_NESTED_LISTS = 32  # The most axes that NumPy 1 allows.
_OBJECT_KINDS = "OSUT"  # NumPy's dtypes that may hold strings.
_TENSORFLOW_METHODS = ("__tf_tensor__", "read_value")  # Of tensors and variables.
_RAGGED = "the list is ragged: its rows differ in length"

# A value may move up this ladder, never down: a float does not become an integer.
_NUMBER_KINDS: tuple[Kind, ...] = ("int", "float", "complex")
_TARGET_KINDS: dict[Kind, tuple[Kind, ...]] = {
    "bool": ("bool",),
    "string": ("string",),
    "quantized": (),
    "int": ("quantized", *_NUMBER_KINDS),
    "float": _NUMBER_KINDS[1:],
    "complex": _NUMBER_KINDS[2:],
}
_NATURAL: dict[Kind | None, type[DType]] = {
    None: _dtypes.Float32,
    "bool": _dtypes.Bool,
    "string": _dtypes.String,
    "int": _dtypes.Int32,
    "float": _dtypes.Float32,
    "complex": _dtypes.Complex64,
}
# For an op that does not allow a literal's natural dtype, as in `sin(1)`.
_SECOND_CHOICES: tuple[type[DType], ...] = (
    _dtypes.Int32,
    _dtypes.Int64,
    _dtypes.Float32,
    _dtypes.Float64,
    _dtypes.Complex64,
    *reversed(_dtypes.ALL),
)


class Literal:
    """A value whose shape and kind are known, but not yet its dtype.

    Attributes:
        kind: What its elements are; None for an empty list, which fits any dtype.
        own_dtype: The dtype of a NumPy array.
        constants: The `Const` bindings made from it, since common numbers recur.
    """

    __slots__ = ("_array", "constants", "kind", "own_dtype")

    def __init__(self, value: object) -> None:
        self.constants: dict[type[DType], Binding] = {}
        self.kind: Kind | None
        self.own_dtype: type[DType] | None = None
        self._array = _as_array(value)
        if self._array.dtype.kind in _OBJECT_KINDS:
            self._array = self._array.astype(object, copy=False)
            self.kind = _kind_of_objects(self._array)
            if not self._array.size and hasattr(value, "__array__"):
                self.kind = "string"
        else:
            self.own_dtype = dtype_of(self._array.dtype)
            self.kind = self.own_dtype._kind

    @property
    def natural_dtype(self) -> type[DType]:
        """The dtype that `ops.constant` gives it."""
        return self.own_dtype or _NATURAL[self.kind]

    def to_tensor(self, dtype: type[DType]) -> Tensor:
        return Tensor.of_array(self.to_array(dtype), dtype)

    def to_array(self, dtype: type[DType]) -> NDArray[Any]:
        """Floats may round; any other change of value is a `Misfit`."""
        element = numpy_dtype(dtype)
        if dtype is self.own_dtype:
            return self._array.astype(element, copy=False)
        if self.kind and dtype._kind not in _TARGET_KINDS[self.kind]:
            raise Misfit(f"{self._describe()} cannot become {dtype}")
        if not self._array.size:
            return np.empty(self._array.shape, element)
        if dtype._kind == "string":
            strings = [CHECKS["string"](item) for item in self._array.ravel()]
            return np.array(strings, dtype=object).reshape(self._array.shape)
        if dtype._kind == "bool":
            return self._array.astype(element)
        if dtype._kind in ("int", "quantized"):
            return _to_integers(self._array, dtype)
        return _to_floats(self._array, dtype, may_round=self.kind != "int")

    def _describe(self) -> str:
        if self._array.ndim == 0:
            return f"the {self.kind} {_spell(self._array.item())}"
        return f"{self.own_dtype or self.kind} values"


def choose_dtype(
    literals: Sequence[Literal],
    default: type[DType] | None,
    allowed: Collection[type[DType]] | None,
) -> type[DType]:
    """The dtype for literals that share a type attr with no operand."""
    naturals = sorted({item.natural_dtype for item in literals}, key=_dtypes.ALL.index)
    kept = [item.own_dtype for item in literals if item.own_dtype]
    choices = [*kept, *([default] if default else []), *naturals]
    choices = [dtype for dtype in choices if allowed is None or dtype in allowed]
    if allowed is not None and not kept:
        choices += [dtype for dtype in _SECOND_CHOICES if dtype in allowed]
    if len(choices) == 1:
        return choices[0]  # Converting to it will say what is wrong, if anything is.
    for dtype in choices:
        with suppress(Misfit):
            for literal in literals:
                literal.to_array(dtype)
            return dtype
    if allowed is None or naturals[0] in allowed:
        return naturals[0]
    given = literals[0]._describe()
    raise Misfit(f"it must be {one_of(allowed)}, but got {given}")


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
    is_tensorflows = any(hasattr(item_type, name) for name in _TENSORFLOW_METHODS)
    if is_tensorflows or issubclass(item_type, Operand):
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
    if kinds <= set(_NUMBER_KINDS):
        return max(kinds, key=_NUMBER_KINDS.index)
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
                f"{_spell(extreme)} does not fit {dtype}, "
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
                f"the int {_spell(int(before))} would round to {_spell(int(after))} as "
                f"{dtype}. Pass a float if it may round"
            )


def _spell(value: object) -> str:
    # Python refuses to print an integer of thousands of digits.
    if isinstance(value, int) and value.bit_length() > 256:
        return f"2**{value.bit_length() - 1} or more in size"
    return brief(value)
