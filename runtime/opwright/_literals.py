"""Python values and NumPy arrays on their way to becoming tensors."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from contextlib import suppress
from typing import Any

import ml_dtypes
import numpy as np
from numpy.typing import NDArray

from opwright import _dtypes
from opwright._attr_values import CHECKS
from opwright._binding import Binding
from opwright._dtypes import DType, Kind
from opwright._errors import Misfit, brief, one_of
from opwright._tensors import Tensor, dtype_of, numpy_dtype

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
        if self._array.dtype.kind in "OSUT":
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
        """Floats may round; any other change of value is a `Misfit`."""
        return Tensor.of_array(self.to_array(dtype), dtype)

    def to_array(self, dtype: type[DType]) -> NDArray[Any]:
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
        return _to_floats(self._array, dtype)

    def _describe(self) -> str:
        if self._array.ndim == 0:
            return f"the {self.kind} {brief(self._array.item())}"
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
    if hasattr(value, "__array__"):
        return np.asarray(value)
    try:
        if _holds_arrays_of_one_dtype(value):
            return np.array(value)
        # As objects, so that NumPy merges no kinds and drops no trailing NULs.
        return np.array(value, dtype=object)
    except ValueError:
        raise Misfit("the list is ragged: its rows differ in length") from None


def _holds_arrays_of_one_dtype(value: object) -> bool:
    if not isinstance(value, list | tuple) or not value:
        return False
    arrays = all(isinstance(item, np.ndarray | np.number) for item in value)
    return arrays and len({item.dtype for item in value}) == 1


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
    if issubclass(item_type, np.generic):
        return dtype_of(np.dtype(item_type))._kind
    if issubclass(item_type, Sequence | np.ndarray):
        raise Misfit("the list is ragged: its rows differ in length")
    if hasattr(item_type, "expect"):
        raise Misfit("a constant cannot hold operands; join them with `ops.stack`")
    raise Misfit(
        "expected an operand, a number, a string, a list of those or a NumPy array, "
        f"but got {item_type.__name__}"
    )


def _to_integers(array: NDArray[Any], dtype: type[DType]) -> NDArray[Any]:
    element = numpy_dtype(dtype)
    storage = element[0] if element.names else element
    limits = ml_dtypes.iinfo(storage)  # type: ignore[no-untyped-call]
    for extreme in (int(array.min()), int(array.max())):
        if not limits.min <= extreme <= limits.max:
            raise Misfit(
                f"{brief(extreme)} does not fit {dtype}, "
                f"which holds {limits.min} to {limits.max}"
            )
    wide = array.astype(np.int64 if limits.min < 0 else np.uint64)
    return wide.astype(storage).view(element)


def _to_floats(array: NDArray[Any], dtype: type[DType]) -> NDArray[Any]:
    element = numpy_dtype(dtype)
    try:
        wide = array.astype(np.complex128 if dtype._kind == "complex" else np.float64)
    except OverflowError:
        raise Misfit(f"an integer is too large for {dtype}") from None
    limits = ml_dtypes.finfo(element)  # type: ignore[no-untyped-call]
    with np.errstate(all="ignore"):
        narrow = wide.astype(element)
        back = narrow.astype(wide.dtype)
    changed = (np.isnan(wide) != np.isnan(back)) | (np.isinf(wide) != np.isinf(back))
    # The smallest floats have no infinity to overflow to, and saturate instead.
    changed |= np.abs(wide.real) > np.abs(back.real) + float(limits.max) / 4
    if changed.any():
        raise Misfit(
            f"{wide[changed].flat[0]} does not fit {dtype}, "
            f"whose largest value is {float(limits.max):g}"
        )
    return narrow
