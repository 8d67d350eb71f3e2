"""Finds the user's line behind a call, for errors that come later."""

import os
import sys
import warnings
from functools import cache
from types import CodeType
from typing import Any, TypeAlias

# For the user's frame and then its callers, the code and the offset in it, in turn.
# Finding the lines is slow, so it waits for an error.
Origin: TypeAlias = tuple[Any, ...]

_CALLERS = range(6)

_library_folders = [os.path.dirname(os.path.dirname(__file__)) + os.sep]


def hide_package(init_file: str) -> None:
    """Makes the frames of a generated package count as ours, not as the user's."""
    _library_folders.append(os.path.dirname(init_file) + os.sep)


@cache
def _is_library(filename: str) -> bool:
    return filename.startswith(tuple(_library_folders))


def capture(skip: int = 1) -> Origin:
    """The nearest caller outside our code; `skip` frames are known to be ours."""
    frame = sys._getframe(skip)
    while _is_library((code := frame.f_code).co_filename) and (caller := frame.f_back):
        frame = caller
    origin = [code, frame.f_lasti]
    for _ in _CALLERS:
        if (caller := frame.f_back) is None:
            break
        frame = caller
        origin += frame.f_code, frame.f_lasti
    return tuple(origin)


def describe(origin: Origin) -> str:
    """The origin as "file:line", and then where that was called from."""
    return place(origin) + callers(origin)


def place(origin: Origin) -> str:
    code: CodeType = origin[0]
    lines = (line for start, end, line in code.co_lines() if start <= origin[1] < end)
    return f"{code.co_filename}:{next(lines, code.co_firstlineno)}"


def callers(origin: Origin) -> str:
    """A clause for each caller in the user's own code, which is not installed code."""
    import sysconfig

    installed = ("<frozen", *map(sysconfig.get_path, ("stdlib", "purelib", "scripts")))
    return "".join(
        f", called from {place(origin[n:])}"
        for n in range(2, len(origin), 2)
        if not _is_library(name := origin[n].co_filename)
        and not name.startswith(installed)
    )


def warn(message: str, category: type[Warning]) -> None:
    """Warns at the user's line, where Python's default filters show it."""
    frame, level = sys._getframe(), 1
    while _is_library(frame.f_code.co_filename) and frame.f_back:
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)
