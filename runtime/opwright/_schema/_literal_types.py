"""The static types of the Python values that may stand in for an operand.

They nest to a fixed depth, since a recursive alias would take any `str` for a list.
Deeper lists work at run time, and check as NumPy arrays.
"""

from collections.abc import Sequence
from typing import Any, Protocol, TypeAlias, TypeVar

_T = TypeVar("_T")


class SupportsArray(Protocol):
    """A NumPy array or scalar, a `tf.Tensor`, or the like."""

    def __array__(self) -> Any: ...


# One list type at each level, or mypy cannot tell which a list display should be.
_Nested: TypeAlias = _T | Sequence[_T | Sequence[_T | Sequence[_T | Sequence[_T]]]]

BoolLike: TypeAlias = _Nested[bool | SupportsArray]
IntLike: TypeAlias = _Nested[int | SupportsArray]
FloatLike: TypeAlias = _Nested[float | SupportsArray]
ComplexLike: TypeAlias = _Nested[complex | SupportsArray]
StringLike: TypeAlias = _Nested[str | bytes | SupportsArray]
TensorLike: TypeAlias = _Nested[complex | str | bytes | SupportsArray]
