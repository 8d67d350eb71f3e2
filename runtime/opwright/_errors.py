"""The error for a wrong call, and the wording that such errors share."""

import reprlib
from collections.abc import Iterable


class ArgumentError(TypeError, ValueError):
    """An op was called with an argument that it does not allow."""


class Misfit(Exception):
    """Says why a value cannot be used. The catcher adds the op and the argument."""


def one_of(choices: Iterable[object]) -> str:
    """Lists choices as "A, B or C"."""
    *others, last = map(str, choices)
    return f"{', '.join(others)} or {last}" if others else last


_brief = reprlib.Repr()
_brief.maxother = _brief.maxstring = 70
brief = _brief.repr
