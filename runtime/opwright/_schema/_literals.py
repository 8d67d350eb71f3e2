"""Python values and NumPy arrays on their way to becoming tensors."""

from __future__ import annotations

import math
import struct
from collections.abc import Collection, Sequence
from contextlib import suppress
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, Any

from opwright._schema import _dtypes
from opwright._schema._dtypes import DType, Kind
from opwright._schema._errors import Misfit, one_of, spell
from opwright._schema._tensors import STRUCT_CODES, Tensor

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from opwright._schema._binding import Binding

# A value may move up this ladder, never down: a float does not become an integer.
NUMBER_KINDS: tuple[Kind, ...] = ("int", "float", "complex")
_TARGET_KINDS: dict[Kind, tuple[Kind, ...]] = {
    "bool": ("bool",),
    "string": ("string",),
    "quantized": (),
    "int": ("quantized", *NUMBER_KINDS),
    "float": NUMBER_KINDS[1:],
    "complex": NUMBER_KINDS[2:],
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


_MOST_SHARED_NUMBERS = 64
# Up to these sizes a number surely fits, and so needs no check by NumPy.
_SURE_LIMITS: dict[tuple[Kind | None, type[DType]], float] = {
    ("bool", _dtypes.Bool): 1,
    ("int", _dtypes.Int32): 2**31 - 1,
    ("int", _dtypes.Int64): 2**63 - 1,
    ("int", _dtypes.Float32): 2**24,
    ("int", _dtypes.Float64): 2**53,
    ("float", _dtypes.Float32): 3.4e38,
    ("float", _dtypes.Float64): 1.7e308,
    **{(None, dtype): 0 for dtype in STRUCT_CODES},
}


class Literal:
    """A value whose shape and kind are known, but not yet its dtype.

    Attributes:
        kind: What its elements are; None for an empty list, which fits any dtype.
        own_dtype: The dtype of a NumPy array.
        constants: The `Const` bindings made from it, since common numbers recur.
    """

    kind: Kind | None
    own_dtype: type[DType] | None = None

    def __init__(self, value: object) -> None:
        from opwright._schema._conversion import classify

        self.constants: dict[type[DType], Binding] = {}
        self._array, self.kind, self.own_dtype = classify(value)

    @property
    def natural_dtype(self) -> type[DType]:
        """The dtype that `ops.constant` gives it."""
        return self.own_dtype or _NATURAL[self.kind]

    def to_tensor(self, dtype: type[DType]) -> Tensor:
        return Tensor.of_array(self.to_array(dtype), dtype)

    def to_array(self, dtype: type[DType]) -> NDArray[Any]:
        """Floats may round; any other change of value is a `Misfit`."""
        is_change = dtype is not self.own_dtype and dtype._kind != "opaque"
        if is_change and self.kind and dtype._kind not in _TARGET_KINDS[self.kind]:
            raise Misfit(f"{self._describe()} cannot become {dtype}")
        from opwright._schema._conversion import convert

        return convert(self._array, self.kind, dtype, dtype is self.own_dtype)

    def _describe(self) -> str:
        if self._array.ndim == 0:
            return f"the {self.kind} {spell(self._array.item())}"
        return f"{self.own_dtype or self.kind} values"


class _Numbers(Literal):
    """A few of Python's numbers. In the common dtypes they need no NumPy."""

    def __init__(self, shape: tuple[int, ...], numbers: tuple[float, ...]) -> None:
        self.constants, self._shape, self._numbers = {}, shape, numbers
        types = set(map(type, numbers))
        kinds: dict[type, Kind] = {float: "float", int: "int", bool: "bool"}
        self.kind = next((kinds[each] for each in kinds if each in types), None)

    @cached_property
    def _array(self) -> NDArray[Any]:  # type: ignore[override]
        import numpy as np

        return np.array(self._numbers, object).reshape(self._shape)

    def to_tensor(self, dtype: type[DType]) -> Tensor:
        limit = _SURE_LIMITS.get((self.kind, dtype), -1)
        if limit < 0 or not all(
            abs(n) <= limit or abs(n) == math.inf for n in self._numbers
        ):
            return super().to_tensor(dtype)
        code = f"<{len(self._numbers)}{STRUCT_CODES[dtype]}"
        return Tensor(dtype, self._shape, struct.pack(code, *self._numbers))

    def _describe(self) -> str:
        return (
            f"{self.kind} values"
            if self._shape
            else f"the {self.kind} {spell(*self._numbers)}"
        )


def shared_literal(value: Any) -> Literal | None:
    """One object for all equal numbers, or short lists of them; None for the rest."""
    if type(value) in (float, int, bool):
        # Only their text tells 0.0 from -0.0.
        return _shared((), type(value) is float and not value and repr(value), value)
    if type(value) not in (list, tuple) or len(value) > _MOST_SHARED_NUMBERS:
        return None
    shape: tuple[int, ...] = (len(value),)
    items, types = value, set(map(type, value))
    while types and types <= {list, tuple} and len(shape) < 4:
        length, *others = set(map(len, items))
        if others or length * len(items) > _MOST_SHARED_NUMBERS:
            return None
        shape, items = (*shape, length), [x for item in items for x in item]
        types = set(map(type, items))
    if types <= {int, float} or types == {bool}:
        return _shared(shape, float in types and repr([*items]), *items)
    return None


@lru_cache(maxsize=1024, typed=True)
def _shared(shape: tuple[int, ...], text: object, *numbers: float) -> Literal:
    return _Numbers(shape, numbers)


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
                literal.to_tensor(dtype)
            return dtype
    if allowed is None or naturals[0] in allowed:
        return naturals[0]
    given = literals[0]._describe()
    raise Misfit(f"it must be {one_of(allowed)}, but got {given}")
