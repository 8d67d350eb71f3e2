"""Finds the user's line behind a call, for errors that come later."""

import os
import sys
import warnings
from functools import cache
from types import CodeType
from typing import TypeAlias

# The code and the offset in it. Finding the line is slow, so it waits for an error.
Origin: TypeAlias = tuple[CodeType, int]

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
    while _is_library(frame.f_code.co_filename) and frame.f_back:
        frame = frame.f_back
    return frame.f_code, frame.f_lasti


def describe(origin: Origin) -> str:
    """The origin as "file:line"."""
    code, offset = origin
    lines = (line for start, end, line in code.co_lines() if start <= offset < end)
    return f"{code.co_filename}:{next(lines, code.co_firstlineno)}"


def warn(message: str, category: type[Warning]) -> None:
    """Warns at the user's line, where Python's default filters show it."""
    frame, level = sys._getframe(), 1
    while _is_library(frame.f_code.co_filename) and frame.f_back:
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)


def warn_deprecated(message: str) -> None:
    warn(message, DeprecationWarning)
