"""Keeps `==` from giving a Python bool where the user meant to compare elements.

An op would take that bool for a constant, and so compute something else in silence.
"""

from collections.abc import Sequence
from numbers import Number
from typing import NoReturn

from opwright._schema._errors import ArgumentError


def is_tensor_like(value: object) -> bool:
    """Whether it is a number, a string, a sequence, or a tensor of any library."""
    return (
        isinstance(value, Number | Sequence)
        or hasattr(value, "dtype")
        or hasattr(value, "__array__")
    )


def are_same(a: object, b: object) -> bool:
    """Whether two operands, or two nested tuples of them, are the very same."""
    if isinstance(a, tuple) and isinstance(b, tuple):
        return len(a) == len(b) and all(map(are_same, a, b))
    return a is b


def refuse_comparison(subject: str, advice: str) -> NoReturn:
    raise ArgumentError(f"`==` and `!=` cannot compare {subject}. {advice}.")


class SameVariable:
    """Whether two variables are one object, for `in` and `index`. No op takes it."""

    def __init__(self, answer: bool) -> None:
        self._answer = answer

    def __bool__(self) -> bool:
        return self._answer

    def __repr__(self) -> str:
        return repr(self._answer)
