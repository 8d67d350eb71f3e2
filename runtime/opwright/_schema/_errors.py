"""The error for a wrong call, and the wording that such errors share."""

import reprlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager


class ArgumentError(TypeError, ValueError):
    """An op was called with an argument that it does not allow."""

    __module__ = "opwright"  # The name that a traceback should show.


class ShapeWarning(UserWarning):
    """An op was built on operands whose shapes cannot fit, so it will fail if it runs."""

    __module__ = "opwright"


class Misfit(Exception):
    """Says why a value cannot be used. The catcher adds the op and the argument."""


@contextmanager
def blaming(callee: str, label: str) -> Iterator[None]:
    """Turns a `Misfit` into the error for an argument of a hand-written helper."""
    try:
        yield
    except Misfit as misfit:
        raise ArgumentError(f"{callee}, argument '{label}': {misfit}.") from None


def one_of(choices: Iterable[object]) -> str:
    """Lists choices as "A, B or C"."""
    *others, last = map(str, choices)
    return f"{', '.join(others)} or {last}" if others else last


class _Brief(reprlib.Repr):
    def repr_instance(self, x: object, level: int) -> str:
        # An operand's name stands in the middle of its `repr`, where a cut would fall.
        if hasattr(type(x), "static_shape"):
            return _roomy.repr_instance(x, level)
        return super().repr_instance(x, level)


_roomy = reprlib.Repr()
_roomy.maxother = 160
_brief = _Brief()
_brief.maxother = _brief.maxstring = 70
brief = _brief.repr


def spell(value: object) -> str:
    # Python refuses to print an integer of thousands of digits.
    if isinstance(value, int) and value.bit_length() > 256:
        return f"2**{value.bit_length() - 1} or more in size"
    return brief(value)
