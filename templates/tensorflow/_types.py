"""The static types of arguments, and the mark on a deprecated wrapper."""

# It runs on Python 3.9.
# ruff: noqa: UP007

from __future__ import annotations

import functools
import inspect
import warnings
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, Protocol, TypeVar, Union

# TensorFlow has types only where types-tensorflow is installed.
import tensorflow as tf  # type: ignore[import-untyped, import-not-found, unused-ignore]

__all__ = [
    "BoolLike",
    "ComplexLike",
    "FloatLike",
    "Function",
    "IntLike",
    "ShapeLike",
    "StringLike",
    "TensorLike",
    "deprecated",
    "tf",
]

_T = TypeVar("_T")


class _Array(Protocol):
    """A NumPy array or scalar, a Keras variable, or the like."""

    def __array__(self) -> Any: ...


class Function(Protocol):
    """What `get_concrete_function` of a `tf.function` gives."""

    def __call__(self, *args: Any, **kwargs: Any) -> Any: ...


# To a fixed depth, since a recursive alias would take any `str` for a list.
_Nested = Union[_T, Sequence[Union[_T, Sequence[Union[_T, Sequence[_T]]]]]]
_Tensor = Union[tf.Tensor, tf.Variable, _Array]

BoolLike = _Nested[Union[_Tensor, bool]]
IntLike = _Nested[Union[_Tensor, int]]
FloatLike = _Nested[Union[_Tensor, float]]
ComplexLike = _Nested[Union[_Tensor, complex]]
StringLike = _Nested[Union[_Tensor, str, bytes]]
TensorLike = _Nested[Union[_Tensor, complex, str, bytes]]
ShapeLike = Union[tf.TensorShape, Sequence[Union[int, None]], None]


if TYPE_CHECKING:
    from typing_extensions import deprecated
else:

    def deprecated(advice: str) -> Callable[[Any], Any]:
        def mark(function: Any) -> Any:
            @functools.wraps(function)
            def warn(*args: Any, **kwargs: Any) -> Any:
                message = f"{function.__name__} is deprecated. {advice}"
                warnings.warn(message, DeprecationWarning, stacklevel=2)
                return function(*args, **kwargs)

            warn.__deprecated__ = advice
            warn.__signature__ = inspect.signature(function)  # For dispatch.
            return warn

        return mark
